"""Starting a report: the chapters, and a parameter file that suits the data."""

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from soundcheck.models import MODELS
from soundcheck.site.outputs import KEY
from soundcheck.system import files
from soundcheck.system.errors import UserError

if TYPE_CHECKING:
    from soundcheck.data.settings import DataSettings

PACKAGE = Path(__file__).parents[1]
# A wheel carries the chapters; in a checkout they are at the top.
STARTER = PACKAGE / "starter" if (PACKAGE / "starter").is_dir() else PACKAGE.parents[1]
IGNORED = ".soundcheck/\n_site/\n.quarto/\n/records/demo/\n/data/\n__pycache__/\n"
MAX_ITEMS = 20_000  # EASE's matrix is then 1.5 GiB
MUSIC = {"user": "listener", "users": "listeners", "item": "artist", "items": "artists"}
PLAIN = {"user": "user", "users": "users", "item": "item", "items": "items"}

TEMPLATE = """\
name: study  # the file's own name; records go to records/study
title: {title}
words: {words}

data:
{data}
split:
  by: {by}  # random or time, within each user's history
  seed: 0

primary: {{metric: ndcg, k: 10}}  # the one score that decides

# Every tunable model gets `trials` trials, and `{{}}` searches a model's default ranges.
search:
  trials: {trials}
  sweeps:  # A sweep explains, as in Figure 3. It cannot be promoted.
{sweeps}  models:  # add your own at the end
{models}"""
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


def init(folder: str | os.PathLike[str], data: Any, **options: Any) -> Path:
    """Start a report on a file, a data frame or a sparse matrix. `options` are settings of the `data:` section."""
    from soundcheck.data.parquet import write_table
    from soundcheck.data.settings import DataSettings

    if isinstance(data, str | os.PathLike):
        return start(Path(folder), DataSettings.checked({"files": Path(data), **options}))[0]
    _vacant(Path(folder))
    saved = Path(folder, "data", "data.parquet")
    if saved.exists():
        raise UserError(f"{saved} already exists. Move it away, or pass its path as the data.")
    files.keep_out_of_git(saved.parent, f"/{saved.name}")
    try:
        write_table(data, saved)
        return start(Path(folder), DataSettings.checked({"files": saved, **options}))[0]
    except BaseException:
        saved.unlink(missing_ok=True)  # or it would stand in the way of the corrected call
        raise


def start(root: Path, given: "DataSettings") -> tuple[Path, "DataSettings", dict[str, Any]]:
    """Write the parameter file; return it with how the data was read."""
    from soundcheck.data.load import describe

    target = _vacant(root)
    settings, report = describe(given, Path())
    data = settings.model_dump(mode="json", exclude_defaults=True)
    for key in {"files", "test", "names"} & data.keys():
        paths = [_seen_from(root, path) for path in ([data[key]] if key == "names" else data[key])]
        data[key] = paths if len(paths) > 1 else paths[0]
    if min(report["users"], report["items"]) > MAX_ITEMS and not settings.filters and not settings.test:
        data["filters"] = [{"min_users_per_item": _floor(settings)}]
    pairs = report["pairs"]
    stem = Path(settings.files[0]).name.split(".")[0] or "study"
    text = TEMPLATE.format(
        title=json.dumps(stem[:1].upper() + stem[1:], ensure_ascii=False),
        words=_flow(MUSIC if "artist" in f"{settings.columns.item}{settings.columns.name}".lower() else PLAIN),
        data="".join(f"  {key}: {_flow(value)}\n" for key, value in data.items()),
        by="time" if report["timed"] and not settings.test else "random",
        trials=20 if pairs < 1_000_000 else 12,
        sweeps="".join(f"    {name}: {_flow(model.sweep)}\n" for name, model in MODELS.items() if model.sweep),
        models="".join(f"    {name}: {{}}\n" for name in MODELS),
    )
    root.mkdir(parents=True, exist_ok=True)
    add_chapters(root, "study")
    furnish(root)
    files.write(target, text.encode())
    return target, settings, report


def _vacant(root: Path) -> Path:
    target = root / "params" / "study.yml"
    if target.exists():
        raise UserError(f"{target} already exists. Edit it, or start the report in another folder.")
    return target


def _floor(settings: "DataSettings") -> int:
    """The fewest users per item that leaves a catalogue which EASE can invert in a minute or so."""
    import numpy as np

    from soundcheck.data.load import load

    return int(np.sort(np.bincount(load(settings, Path(), keep_time=False).item))[-MAX_ITEMS - 1]) + 1


def _seen_from(root: Path, path: str) -> str:
    """Relative, so that the two can move together, unless an absolute path was given to a file outside the report."""
    file, root = Path(path).expanduser().resolve(), root.resolve()
    nearby = file.is_relative_to(root) or not Path(path).expanduser().is_absolute()
    return Path(os.path.relpath(file, root) if nearby else file).as_posix()


def _flow(value: Any) -> str:
    import yaml

    in_a_list = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=10**6)
    return in_a_list.strip()[1:-1]
