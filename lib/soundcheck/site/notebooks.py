"""Reading a chapter: a notebook or a .qmd file, with Quarto's options for the page and for each cell."""

import json
import re
from pathlib import Path
from typing import Any

import nbformat
import yaml

from soundcheck.system.errors import UserError

KEY = "soundcheck"  # in a notebook's or an output's metadata
Notebook = dict[str, Any]


def chapters(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!._]*") if path.suffix in (".ipynb", ".qmd"))


def read(path: Path) -> Notebook:
    """Each cell's source is one string."""
    try:
        notebook = _of_qmd(path.read_text("utf-8-sig")) if path.suffix == ".qmd" else json.loads(path.read_bytes())
        for cell in notebook["cells"]:
            cell["source"] = "".join(cell["source"])
        notebook["metadata"].setdefault(KEY, front_matter(notebook)[0].get(KEY, {}))
    except (ValueError, KeyError, TypeError, yaml.YAMLError) as error:
        raise UserError(f"{path} cannot be read as a chapter ({' '.join(str(error).split())}).") from None
    return notebook


def _of_qmd(content: str) -> Notebook:
    cells = []
    for at, source in enumerate(re.split(r"(?ms)^```\{python\} *\n(.*?)^``` *$", content)):
        cells.append((nbformat.v4.new_code_cell if at % 2 else markdown)(source.strip("\n")))
    return of_cells([cell for cell in cells if cell["source"]])


def markdown(source: str) -> dict[str, Any]:
    return {"cell_type": "markdown", "metadata": {}, "source": source}


def of_cells(cells: list[dict[str, Any]], **options: Any) -> Notebook:
    """`options` become the page's front matter."""
    opening = [
        {"cell_type": "raw", "metadata": {}, "source": f"---\n{yaml.safe_dump(options)}---"},
        markdown(""),  # or Quarto would take a later heading for the title
    ]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    cells = [{key: value for key, value in cell.items() if key != "id"} for cell in cells]
    return {"cells": opening + cells if options else cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}


def as_bytes(notebook: Notebook) -> bytes:
    return nbformat.v4.writes(nbformat.from_dict(notebook), indent=None).encode()


def front_matter(notebook: Notebook) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The page's own options, and its cells without them."""
    cells = list(notebook["cells"])
    for at, cell in enumerate(cells):
        found = re.match(r"(?s)---\n(\w.*?)\n--- *(\n|$)", source := "".join(cell["source"]))
        if found and cell["cell_type"] != "code" and isinstance(options := yaml.safe_load(found[1]), dict):
            cells[at] = cell | {"source": source[found.end() :]}
            return options, cells
    return {}, cells


def cell_options(source: str) -> dict[str, Any]:
    """From the `#|` lines at its top."""
    header = re.match(r"\s*(#\s?\|.*\n?)*", source)
    assert header
    try:
        given = yaml.safe_load(re.sub(r"(?m)^\s*#\s?\| ?", "", header[0])) or {}
    except yaml.YAMLError:
        given = None
    if not isinstance(given, dict):
        raise UserError(f"Write each cell option as `#| name: value`, not as {header[0].strip()!r}.")
    return given


def shows(options: dict[str, Any]) -> bool:
    """Whether a cell with these options has its outputs published."""
    return bool(options.get("include", True) and options.get("output", True))


def prose(notebook: Notebook) -> str:
    return "\n".join(cell["source"] for cell in notebook["cells"] if cell["cell_type"] == "markdown")
