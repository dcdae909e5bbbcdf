"""Bringing the stock chapters that a report was given up to this version."""

import itertools
import os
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
    notes = notebook["metadata"].get(KEY, {})
    if stock is None or not notes:
        return None
    current = starter.edition(starter.read_notebook(stock))
    return None if current in (notes.get("stock"), starter.edition(notebook)) else stock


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
