"""The stock files of a report: copying them into an author's folder, and bringing old copies up to this version."""

import itertools
import json
import re
from pathlib import Path
from typing import Any

import yaml

from soundcheck.site import notebooks
from soundcheck.site.notebooks import KEY, Notebook
from soundcheck.system import files
from soundcheck.system.errors import UserError
from soundcheck.system.settings import read_yaml

PACKAGE = Path(__file__).parents[1]
# A wheel carries the chapters; in a checkout they are at the top.
STARTER = PACKAGE / "starter" if (PACKAGE / "starter").is_dir() else PACKAGE.parents[1]
IGNORED = ".soundcheck/", "_site/", ".quarto/", "/studies/", "/index.ipynb", "/records/demo/", "/data/", "__pycache__/"
DEFAULT_STUDY = re.compile(r'(?m)^name = "([^"]*)"')
# What `_quarto.yml` had while Quarto only filled in a template of ours. These would now undo the theme.
OBSOLETE = {"theme": "none", "minimal": True, "section-divs": False, "html-table-processing": "none"}


def furnish(root: Path, study: str, chapters: bool) -> None:
    """Give a folder the report's files that it lacks. Its stock chapters open `study` by default."""
    staged, folder = root / ".chapters.partial", root / "chapters"
    target = folder if folder.exists() else staged  # a new folder appears whole or not at all
    if chapters or not notebooks.chapters(folder):  # an author may have removed some on purpose
        for path in (STARTER / "chapters").glob("[!.]*.*"):
            if not (folder / path.name).exists():
                files.write(target / path.name, _copy(path, study) if path.suffix == ".ipynb" else path.read_bytes())
    if target == staged:
        staged.rename(folder)
    copy_missing(root, "_quarto.yml")
    if not (root / ".gitignore").exists():
        files.keep_out_of_git(root, *IGNORED)


def copy_missing(root: Path, name: str) -> Path:
    if not (root / name).exists():
        files.write(root / name, (STARTER / name).read_bytes())
    return root / name


def quarto_options(root: Path) -> dict[str, Any]:
    options = read_yaml(copy_missing(root, "_quarto.yml"))
    if not _is_a_project(options):
        raise UserError(f"{root / '_quarto.yml'} does not name Soundcheck's steps. Run `soundcheck upgrade`.")
    return options


def is_stock(path: Path) -> bool:
    """Whether a chapter says just what this version's does."""
    stock = STARTER / "chapters" / path.name
    return stock.exists() and _edition(notebooks.read(stock)) == _edition(notebooks.read(path))


def stock_for(path: Path) -> Path | None:
    """The stock chapter that a notebook is an outdated copy of. Its number may have changed."""
    named = {_name(stock): stock for stock in STARTER.glob("chapters/*.ipynb")}
    if not (stock := named.get(_name(path))) or path.suffix != ".ipynb":
        return None
    notebook, current = notebooks.read(path), notebooks.read(stock)
    mark, edition = notebook["metadata"][KEY].get("stock"), _edition(notebook)
    if _edition(current) in (mark, edition):
        return None
    # The mark goes along when an author begins a chapter from a copy, and the first release set none.
    placed = path.name == stock.name or notebook["metadata"][KEY].get("label") == current["metadata"][KEY].get("label")
    return stock if mark == edition or (placed and (mark or _headings(notebook) & _headings(current))) else None


def upgrade(root: Path) -> tuple[Path, dict[Path, bool]]:
    """The folder that keeps the old copies, and each file that was replaced, with whether it may have been edited."""
    if not (root / "chapters").is_dir():
        raise UserError(f"There is no folder {root / 'chapters'}. Name a report that `soundcheck init` made.")
    new, edited = {}, {}
    for path in notebooks.chapters(root / "chapters"):
        if stock := stock_for(path):
            old = notebooks.read(path)
            named = DEFAULT_STUDY.search(old["cells"][0]["source"])
            new[path] = _copy(stock, named[1] if named else "study", old["metadata"][KEY])
            edited[path] = old["metadata"][KEY].get("stock") != _edition(old)
    if not _is_a_project(options := read_yaml(path := copy_missing(root, "_quarto.yml"))):
        new[path], edited[path] = _project_with(options), False
    folders = (root / "chapters" / f"before-upgrade-{n}" for n in itertools.count(1))
    aside = next(folder for folder in folders if not folder.exists())
    for path, content in new.items():
        files.write(aside / path.name, path.read_bytes())
        files.write(path, content)
    return aside, edited


def _is_a_project(options: dict[str, Any]) -> bool:
    return "soundcheck quarto" in str(options.get("project"))


def _project_with(old: dict[str, Any]) -> bytes:
    """The stock `_quarto.yml`, with the options that an author had added to an earlier one."""
    stock = read_yaml(STARTER / "_quarto.yml")
    html = {key: value for key, value in old.get("format", {}).get("html", {}).items() if OBSOLETE.get(key) != value}
    if html.get("code-summary") == "Code":  # Quarto's default
        del html["code-summary"]
    merged = stock | old | {"project": stock["project"], "execute": stock["execute"] | old.get("execute", {})}
    merged["format"] = stock["format"] | {"html": stock["format"]["html"] | html}
    return (
        (STARTER / "_quarto.yml").read_bytes() if merged == stock else yaml.safe_dump(merged, sort_keys=False).encode()
    )


def _copy(path: Path, study: str, notes: dict[str, Any] | None = None) -> bytes:
    """A stock chapter that opens `study` by default and knows its edition. `notes` go over those in its metadata."""
    notebook = notebooks.read(path)
    notebook["metadata"][KEY] |= (notes or {}) | {"stock": _edition(notebook)}
    for cell in notebook["cells"]:
        cell["source"] = DEFAULT_STUDY.sub(f'name = "{study}"', cell["source"]).splitlines(keepends=True)
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode() + b"\n"


def _edition(notebook: Notebook) -> str:
    """A hash of what a chapter says, whichever study it opens by default."""
    return files.digest([DEFAULT_STUDY.sub("", cell["source"]) for cell in notebook["cells"]])[:16]


def _name(path: Path) -> str:
    return path.stem.lstrip("0123456789-_")


def _headings(notebook: Notebook) -> set[str]:
    return set(re.findall(r"(?m)^#+ (.+ .+ .+)$", notebooks.prose(notebook)))  # one or two words could be anyone's
