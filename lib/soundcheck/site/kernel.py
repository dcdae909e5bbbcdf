"""What is set up inside a chapter's kernel, and how its charts leave it."""

import copy
import functools
import json
import os
import sys
from pathlib import Path
from typing import Any

import altair
import pandas as pd
from IPython import get_ipython

from soundcheck.site import outputs, privacy
from soundcheck.site.notebooks import KEY, cell_options, shows

WATCHED_ELSEWHERE = (".soundcheck", "records")
page: outputs.PageFiles | None = None  # in a build
defaults: dict[str, Any] = {}  # the `execute:` section of _quarto.yml
options: dict[str, Any] = {}  # those of the cell that is running
opened: set[str] = set()


def begin(folder: str, address: str, stem: str, study: str | None, execute: dict[str, Any]) -> None:
    """Before the first cell of a page that is being built. The kernel may have built another."""
    global page, defaults
    page, defaults = outputs.PageFiles(Path(folder), address, stem, study), execute
    _set_up(Path.cwd())
    get_ipython().reset(new_session=True)
    opened.clear()
    privacy.forget()


@functools.cache
def _set_up(root: Path) -> None:
    shell = get_ipython()
    draw_offline()
    formatters = shell.display_formatter.formatters
    formatters["text/html"].for_type(pd.DataFrame, _grid)
    formatters["text/html"].for_type_by_name("pandas.io.formats.style", "Styler", _styled)
    for kind in pd.DataFrame, pd.Series:
        formatters["text/plain"].for_type(kind, lambda data, out, _: out.text(privacy.as_text(data)))
    # Bytecode is checked only by size and whole seconds, so it could stand in for a module that is edited next.
    sys.dont_write_bytecode = True
    sys.addaudithook(_note_opening)
    shell.input_transformers_cleanup.append(_obeying_options)
    shell.events.register("post_run_cell", lambda _: _take_stock(root))


def _obeying_options(lines: list[str]) -> list[str]:
    """`eval` and `error` are about running a cell. Quarto sees to the other options."""
    global options
    options = defaults | cell_options("".join(lines))
    caught = (Exception,) if options.get("error") else ()
    get_ipython().set_custom_exc(caught, lambda _, kind, error, *rest, **more: print(f"{kind.__name__}: {error}"))
    return lines if options.get("eval", True) else []


def _grid(frame: pd.DataFrame) -> str:
    return privacy.anonymous(frame).to_html(border=0, justify="left", max_rows=pd.options.display.max_rows)


def _styled(styler: Any) -> str:
    shown = copy.copy(styler)
    shown.data = privacy.anonymous(styler.data)
    shown.index, shown.columns = shown.data.index, shown.data.columns
    return shown.to_html()


def draw_offline() -> None:
    """Left alone, an author's own charts are HTML that loads Vega from a CDN, and stop at 5,000 rows."""
    altair.renderers.register(KEY, lambda spec, **_: bundle(spec, {}))
    altair.renderers.enable(KEY)
    altair.data_transformers.disable_max_rows()


def bundle(spec: dict[str, Any], notes: dict[str, Any]) -> dict[str, Any]:
    """A chart as a notebook's output. In a build it has Markdown for the page too."""
    if privacy.handed_out:
        frames = {name: pd.DataFrame(rows, dtype=object) for name, rows in spec.get("datasets", {}).items()}
        hidden = {name: json.loads(privacy.anonymous(rows).to_json(orient="records")) for name, rows in frames.items()}
        spec = spec | {"datasets": hidden}
    picture = outputs.svg(spec)
    for_page = {"text/markdown": page.chart(spec, picture, notes, options)} if page and shows(options) else {}
    return outputs.for_notebook(spec, picture) | for_page


def _note_opening(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(arguments[0], str | os.PathLike) and not arguments[2] & os.O_WRONLY:
        opened.add(os.path.abspath(arguments[0]))


def _take_stock(root: Path) -> None:
    """Note the page's figures, and the modules and the report's files that it used, so that an edit rebuilds it."""
    assert page
    modules = {getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())}
    names = {name for name in modules if isinstance(name, str)} | {n for n in opened if n.startswith(f"{root}/")}
    skipped = Path(os.__file__).parent, Path(__file__).parents[1], *(root / folder for folder in WATCHED_ELSEWHERE)
    paths = (Path(name) for name in names if "-packages/" not in name and "__pycache__" not in name)
    kept = [path for path in paths if not any(map(path.is_relative_to, skipped))]
    reads = [str(path.relative_to(root) if path.is_relative_to(root) else path) for path in kept]
    (page.folder.parent / "made.json").write_text(json.dumps({"reads": reads, "figures": page.figures}))
