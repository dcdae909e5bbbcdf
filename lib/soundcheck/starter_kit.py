"""Starting a report: the chapters, and a parameter file that suits the data."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from soundcheck import files
from soundcheck.errors import UserError

if TYPE_CHECKING:
    from soundcheck.data.settings import DataSettings

PACKAGE = Path(__file__).parent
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

# A list is crossed with the rest; a range or a choice is sampled. Every tunable model gets `trials` in all.
search:
  trials: {trials}
  models:  # add your own here
    popularity: {{}}
    als:
      factors: {{low: 16, high: 256, log: true}}
      regularization: {{low: 1, high: 200, log: true}}
      confidence: {{low: 0.5, high: 30, log: true}}
    bpr:
      factors: {{low: 32, high: 256, log: true}}
      learning_rate: {{low: 0.02, high: 0.1, log: true}}
      regularization: {{low: 0.002, high: 0.03, log: true}}
      epochs: [50, 150]
    bm25:
      neighbours: {{low: 30, high: 1000, log: true}}
      k1: {{low: 0.1, high: 20, log: true}}
      b: {{low: 0, high: 1}}
      counts: {{choose: [log, binary]}}
    multvae:
      hidden: {{choose: [0, 600]}}
      beta: {{low: 0.05, high: 1, log: true}}
      learning_rate: {{low: 0.001, high: 0.005, log: true}}
      batch: {batch}
      epochs: {epochs}
    ease:
      regularization: {{low: 10, high: 1000, log: true}}
      dropout: {{low: 0, high: 0.7}}
      popularity: [0, 0.2]
  sweeps:  # Figure 3. A sweep explains; it cannot be promoted.
    als: {{factors: [8, 16, 32, 64, 128, 256], regularization: [0.01, 30]}}
"""


def add_chapters(root: Path, study: str) -> None:
    """The stock chapters that a folder lacks. They open `study` by default."""
    staged, folder = root / ".chapters.partial", root / "chapters"
    target = folder if folder.exists() else staged  # a new folder appears whole or not at all
    for path in (STARTER / "chapters").glob("[!.]*.*"):
        if not (folder / path.name).exists():
            content = path.read_bytes().replace(rb"name = \"demo\"", rf"name = \"{study}\"".encode())
            files.write(target / path.name, content)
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
    from soundcheck.data.load import write_table
    from soundcheck.data.settings import DataSettings

    if isinstance(data, str | os.PathLike):
        return start(Path(folder), DataSettings.checked(files=Path(data), **options))[0]
    _vacant(Path(folder))
    saved = Path(folder, "data", "data.parquet")
    if saved.exists():
        raise UserError(f"{saved} already exists. Move it away, or pass its path as the data.")
    files.keep_out_of_git(saved.parent, f"/{saved.name}")
    try:
        write_table(data, saved)
        return start(Path(folder), DataSettings.checked(files=saved, **options))[0]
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
    pairs, users = report["pairs"], report["users"]
    stem = Path(settings.files[0]).name.split(".")[0] or "study"
    text = TEMPLATE.format(
        title=json.dumps(stem[:1].upper() + stem[1:], ensure_ascii=False),
        words=_flow(MUSIC if "artist" in f"{settings.columns.item}{settings.columns.name}".lower() else PLAIN),
        data="".join(f"  {key}: {_flow(value)}\n" for key, value in data.items()),
        by="time" if report["timed"] and not settings.test else "random",
        trials=20 if pairs < 200_000 else 12 if pairs < 1_000_000 else 6,
        batch=100 if users < 5000 else 500,
        epochs=[15, 40] if users < 20_000 else [10, 20],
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

    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=10**6).strip()[
        1:-1
    ]
