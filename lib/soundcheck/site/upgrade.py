"""Bringing the stock chapters that a report was given up to this version."""

import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from soundcheck.site import starter
from soundcheck.site.outputs import KEY
from soundcheck.system import files
from soundcheck.system.errors import UserError


@dataclass(frozen=True)
class Replaced:
    chapter: Path
    old_copy: Path
    edited: bool | None  # None if the copy does not say what it was made from


def stock_for(path: Path) -> Path | None:
    """The stock chapter that a notebook is an outdated copy of. Its number may have changed."""
    named = {_name(stock): stock for stock in starter.STARTER.glob("chapters/*.ipynb")}
    stock, notebook = named.get(_name(path)), starter.read_notebook(path)
    if stock is None:
        return None
    current, edition = starter.read_notebook(stock), starter.edition(notebook)
    mark = notebook["metadata"][KEY].get("stock")
    if starter.edition(current) in (mark, edition):
        return None
    # The mark goes along when an author begins a chapter from a copy, and the first release set none.
    placed = path.name == stock.name or notebook["metadata"][KEY].get("label") == current["metadata"][KEY].get("label")
    return stock if mark == edition or (placed and (mark or _headings(notebook) & _headings(current))) else None


def upgrade(root: str | os.PathLike[str] = ".") -> list[Replaced]:
    """Each old copy is kept in a new folder under `chapters/`. The author's own chapters are left alone."""
    chapters = Path(root, "chapters")
    if not chapters.is_dir():
        raise UserError(f"There is no folder {chapters}. Name a report that `soundcheck init` made.")
    folders = (chapters / f"before-upgrade-{n}" for n in itertools.count(1))
    aside, replaced = next(folder for folder in folders if not folder.exists()), []
    for path in sorted(chapters.glob("*.ipynb")):
        if stock := stock_for(path):
            old = starter.read_notebook(path)
            notes: dict[str, Any] = old["metadata"][KEY]
            new = starter.stock_chapter(stock, starter.default_study(old), notes)
            files.write(aside / path.name, path.read_bytes())
            files.write(path, new)
            edited = notes["stock"] != starter.edition(old) if "stock" in notes else None
            replaced.append(Replaced(path, aside / path.name, edited))
    return replaced


def _name(path: Path) -> str:
    return path.stem.lstrip("0123456789-_")


def _headings(notebook: dict[str, Any]) -> set[str]:
    prose = "\n".join(cell["source"] for cell in notebook["cells"] if cell["cell_type"] == "markdown")
    return set(re.findall(r"(?m)^#+ (.+ .+ .+)$", prose))  # one or two words could be anyone's
