"""What a report's folder shows about holdouts that were opened: by other studies, or by this one before."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scipy import sparse

from soundcheck.config import params
from soundcheck.config.params import Params
from soundcheck.data import sources
from soundcheck.record import overlap
from soundcheck.record.events import Split
from soundcheck.record.history import History
from soundcheck.record.log import Log
from soundcheck.system.errors import UserError

RELEASED = "split/everything.npz"  # in a study's cache from the unsealing on


def resealed(history: History, study: Params) -> str | None:
    """What is wrong, if the log says that the holdout is sealed and the rest of the folder shows otherwise."""
    if history.unsealed:
        return None
    if (study.work / RELEASED).exists():
        witness = f"{study.work.relative_to(study.root)} holds its opened holdout"
    elif any((study.records / "holdout").glob("*.npy.xz")):
        witness = "its records hold scores on the holdout"
    elif later := next((name for name, other in _others(study) if study.name in other.siblings), None):
        witness = f"the log of {later} says so"
    else:
        return None
    return (
        f"{study.name} has been unsealed before ({witness}), but its log no longer shows that, so it was cut short, "
        f"stashed or deleted. Either restore records/{study.name} as it was after the unsealing (with `git stash pop` "
        "or from a later commit), or start a replication: copy the parameter file under another name."
    )


def opened(study: Params, split: Split) -> list[str]:
    """The report's other studies that have unsealed a holdout of much the same data."""
    splits = {name: other.split for name, other in _others(study) if other.unsealed}
    for cache in study.work.parent.glob(f"*/{RELEASED}"):  # a study whose records are gone still counts
        name, index = cache.parents[1].name, cache.with_name("split.json")
        if name != study.name and name not in splits and index.exists():
            splits[name] = Split(**json.loads(index.read_bytes())["split"])
    return sorted(name for name, theirs in splits.items() if _same_data(study, split, name, theirs))


def _same_data(study: Params, ours: Split, name: str, theirs: Split) -> bool:
    if ours.data == theirs.data or (ours.sources and ours.sources == theirs.sources):
        return True
    sketch = theirs.sketch or _sketch_of_cache(study.work.with_name(name) / RELEASED)  # format 1 logs none
    if sketch and ours.sketch:
        return overlap.substantial(ours.sketch, sketch)
    path = params.find(study.root, name)
    try:
        return bool(path and _files(params.load(path)) & _files(study))
    except UserError:
        return False


def _files(study: Params) -> set[Path]:
    return {sources.place(study.data, study.root, name).resolve() for name in study.data.files}


def _sketch_of_cache(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    pairs, labels = sparse.load_npz(path).tocoo(), json.loads(path.with_name("labels.json").read_bytes())
    return overlap.sketch(overlap.keys(labels["user_ids"], labels["item_ids"], pairs.row, pairs.col))


def _others(study: Params) -> Iterator[tuple[str, History]]:
    for path in sorted(study.records.parent.glob("*/log.jsonl")):
        if path.parent != study.records:
            yield path.parent.name, Log(path.parent).history
