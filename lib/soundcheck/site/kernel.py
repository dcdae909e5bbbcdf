"""What is set up inside a chapter's kernel, and how its charts leave it."""

import copy
import json
import os
import sys
from pathlib import Path
from typing import Any

import altair
import pandas as pd
from IPython import get_ipython

from soundcheck.site import privacy, stills
from soundcheck.site.outputs import KEY, VEGA_LITE

WATCHED_ELSEWHERE = (".soundcheck", "records")
building = False  # whether this kernel's outputs are for the site


def prepare(reads: str) -> None:
    """Before the first cell of a chapter that is being built."""
    global building
    building = True
    draw_offline()
    formatters = get_ipython().display_formatter.formatters
    formatters["text/html"].for_type(pd.DataFrame, _grid)
    formatters["text/html"].for_type_by_name("pandas.io.formats.style", "Styler", _styled)
    for kind in pd.DataFrame, pd.Series:
        formatters["text/plain"].for_type(kind, lambda data, out, _: out.text(privacy.as_text(data)))
    # Bytecode is checked only by size and whole seconds, so it could stand in for a module that is edited next.
    sys.dont_write_bytecode = True
    _watch(Path(reads), Path.cwd())


def _grid(frame: pd.DataFrame) -> str:
    return privacy.anonymous(frame).to_html(border=0, justify="left", max_rows=pd.options.display.max_rows)


def _styled(styler: Any) -> str:
    shown = copy.copy(styler)
    shown.data = privacy.anonymous(styler.data)
    shown.index, shown.columns = shown.data.index, shown.data.columns
    return shown.to_html()


def draw_offline() -> None:
    """Left alone, an author's own charts are HTML that loads Vega from a CDN, and stop at 5,000 rows."""
    altair.renderers.register(KEY, lambda spec, **_: bundle(spec))
    altair.renderers.enable(KEY)
    altair.data_transformers.disable_max_rows()


def bundle(spec: dict[str, Any]) -> dict[str, Any]:
    """A chart as a notebook's output. Outside a build it has a picture too, for viewers that draw no charts."""
    if privacy.handed_out:
        frames = {
            name: privacy.anonymous(pd.DataFrame(rows, dtype=object)) for name, rows in spec.get("datasets", {}).items()
        }
        spec = {
            **spec,
            "datasets": {name: json.loads(frame.to_json(orient="records")) for name, frame in frames.items()},
        }
    if building:
        return {VEGA_LITE: spec}
    return {VEGA_LITE: stills.fixed_width(spec), "image/png": stills.png(stills.svg(spec, "this cell"))}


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
