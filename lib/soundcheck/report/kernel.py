"""What is set up inside a chapter's kernel before its first cell."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import altair
from IPython import get_ipython

from soundcheck.report.outputs import KEY, VEGA_LITE

WATCHED_ELSEWHERE = (".soundcheck", "records")


def prepare(reads: str) -> None:
    # Left alone, an author's own charts are HTML that loads Vega from a CDN.
    altair.renderers.register(KEY, lambda spec, **_: {VEGA_LITE: spec})
    altair.renderers.enable(KEY)
    # Bytecode is checked only by size and whole seconds, so it could stand in for a module that is edited next.
    sys.dont_write_bytecode = True
    _watch(Path(reads), Path.cwd())


def _watch(reads: Path, root: Path) -> None:
    """Keep a list of the modules and the report's files that the chapter uses, so that editing one rebuilds it."""
    opened: set[str] = set()
    python, package = Path(os.__file__).parent, Path(__file__).parents[1]

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | os.PathLike) and not arguments[2] & os.O_WRONLY:
            opened.add(os.path.abspath(arguments[0]))

    def save(result: object) -> None:
        modules = {getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())}
        names = {name for name in modules if isinstance(name, str)} | {n for n in opened if n.startswith(f"{root}/")}
        skipped = python, package, *(root / folder for folder in WATCHED_ELSEWHERE)
        paths = (Path(name) for name in names if "-packages/" not in name and "__pycache__" not in name)
        kept = [path for path in paths if not any(map(path.is_relative_to, skipped))]
        reads.write_text(json.dumps([str(p.relative_to(root) if p.is_relative_to(root) else p) for p in kept]))

    sys.addaudithook(note)
    get_ipython().events.register("post_run_cell", save)
