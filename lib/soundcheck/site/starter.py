"""The stock files of a report, and copying them into an author's folder."""

import json
import re
from pathlib import Path
from typing import Any

from soundcheck.site.outputs import KEY
from soundcheck.system import files
from soundcheck.system.errors import UserError

PACKAGE = Path(__file__).parents[1]
# A wheel carries the chapters; in a checkout they are at the top.
STARTER = PACKAGE / "starter" if (PACKAGE / "starter").is_dir() else PACKAGE.parents[1]
IGNORED = ".soundcheck/\n_site/\n.quarto/\n/records/demo/\n/data/\n__pycache__/\n"
DEFAULT_STUDY = re.compile(r'(?m)^name = "([^"]*)"')


def read_notebook(path: Path) -> dict[str, Any]:
    try:
        notebook = json.loads(path.read_bytes())
        for cell in notebook["cells"]:
            cell["source"] = "".join(cell["source"])
        notebook["metadata"].setdefault(KEY, {})
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is not a valid notebook ({error}). Open it in JupyterLab, or restore it.") from None
    return notebook


def default_study(notebook: dict[str, Any]) -> str:
    named = DEFAULT_STUDY.search(notebook["cells"][0]["source"]) if notebook["cells"] else None
    return named[1] if named else "study"


def edition(notebook: dict[str, Any]) -> str:
    """A hash of what a chapter says, whichever study it opens by default."""
    return files.digest([DEFAULT_STUDY.sub("", cell["source"]) for cell in notebook["cells"]])[:16]


def stock_chapter(path: Path, study: str, notes: dict[str, Any] | None = None) -> bytes:
    """A copy that opens `study` by default and knows its edition. `notes` go over those in its metadata."""
    notebook = read_notebook(path)
    notebook["metadata"][KEY] |= (notes or {}) | {"stock": edition(notebook)}
    for cell in notebook["cells"]:
        cell["source"] = DEFAULT_STUDY.sub(f'name = "{study}"', cell["source"]).splitlines(keepends=True)
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode() + b"\n"


def add_chapters(root: Path, study: str) -> None:
    """The stock chapters that a folder lacks."""
    staged, folder = root / ".chapters.partial", root / "chapters"
    target = folder if folder.exists() else staged  # a new folder appears whole or not at all
    for path in (STARTER / "chapters").glob("[!.]*.*"):
        if not (folder / path.name).exists():
            files.write(
                target / path.name, stock_chapter(path, study) if path.suffix == ".ipynb" else path.read_bytes()
            )
    if target == staged:
        staged.rename(folder)


def furnish(root: Path) -> None:
    """Give a folder the report's other files that it lacks."""
    copy_missing(root, "_quarto.yml")
    if not (root / ".gitignore").exists():
        files.write(root / ".gitignore", IGNORED.encode())


def copy_missing(root: Path, name: str) -> Path:
    if not (root / name).exists():
        files.write(root / name, (STARTER / name).read_bytes())
    return root / name
