"""Loads a study's data: downloads it if need be, reads it, merges repeated pairs and filters."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from soundcheck.data import members, merge
from soundcheck.data.columns import by_order
from soundcheck.data.events import Events
from soundcheck.data.keep import refuse_unseen
from soundcheck.data.layout import Layout
from soundcheck.data.rows import read_names, read_rows, roles_of
from soundcheck.data.settings import FILE, DataSettings, Filter
from soundcheck.data.sources import locate
from soundcheck.system.errors import UserError

REPLACED = "ratings of a pair that has another"


def load(settings: DataSettings, root: Path, *, keep_time: bool, period: merge.Period | None = None) -> Events:
    """One row per pair, or with `keep_time` per pair and time. The result does not depend on the order of the rows."""
    events = _generate(settings, keep_time) if settings.generated else _read(settings, root, keep_time, period)
    report, rows = events.report, len(events.user)
    events = merge.add_repeats(events)
    steps = [_step("as read", events)]
    report["merged"] = rows - steps[0]["pairs"]
    for step in settings.filters:
        first = merge.starts(events.user, events.item)
        passes = np.zeros(np.count_nonzero(first), bool)
        passes[_passing(step, events.user[first], events.item[first], events.user_ids)] = True
        events = merge.select(events, passes[np.cumsum(first, dtype=np.int32) - 1])
        steps.append(_step(_in_words(step), events))
    if (trained := _with_training(events)) is not events:
        events = trained
        steps.append(_step("users with a training item", events))
        report["dropped"]["users with test items only"] = steps[-2]["users"] - steps[-1]["users"]
    if not len(events.user):
        emptied = next(step["step"] for step in steps if not step["pairs"])
        raise UserError(f'No pairs are left after the step "{emptied}"; loosen `filters` or check the files.')
    sizes = {key: steps[-1][key] for key in ("users", "items", "pairs")}
    return replace(merge.compact(events), report=report | {"steps": steps} | sizes)


def tables(paths: list[Path], settings: DataSettings) -> list[tuple[int, Layout]]:
    """The tables of pairs among the located paths, each with its part: 0 of `files`, 1 `validation` and 2 `test`."""
    found, remaining, by_file = [], iter(paths), settings.columns.user == FILE
    for part, names in enumerate((settings.files, settings.validation, settings.test)):
        given = [next(remaining) for _ in names]
        groups = [given] if by_file and given else [[path] for path in given]
        found += [(part, members.detect(group, settings, by_file=by_file)) for group in groups]
    return found


def _generate(settings: DataSettings, keep_time: bool) -> Events:
    from soundcheck.data.generated import generate

    assert settings.generated
    events = generate(**settings.generated.model_dump())
    if keep_time and events.time is None:
        raise UserError("Generated data has no times; split it at random.")
    report = {"rows": len(events.user), "dropped": {}, "timed": events.time is not None}
    return merge.in_order(replace(events, time=events.time if keep_time else None, report=report))


def _read(settings: DataSettings, root: Path, keep_time: bool, period: merge.Period | None) -> Events:
    paths = locate(settings, root, download=True)
    kinds, layouts = zip(*tables(paths, settings), strict=True)
    timed, ordered = all_timed(layouts, settings), _ordered(layouts, settings)
    with_time = keep_time or (settings.ratings and timed)
    parts = [read_rows(layout, settings, with_time and not ordered) for layout in layouts]
    refuse_unseen(settings.keep, [part.seen for part in parts])
    rows, dropped = sum(part.read for part in parts), sum((part.dropped for part in parts), Counter[str]())
    _refuse_nothing(paths[0], sum(len(part.count) for part in parts), dropped)
    names, skipped = read_names(paths[-1], settings) if settings.names else (None, 0)
    dropped["misshapen rows of the names table"] = skipped
    events = merge.join(parts, kinds, names)
    if settings.fill_ids:
        events = merge.with_ids_filled(events, parts)
    if with_time and ordered:
        events = replace(events, time=np.arange(len(events.user), dtype=float), ordered=True)
    del parts
    pa.default_memory_pool().release_unused()
    events = merge.in_order(events)
    if events.published is not None:
        leaked = merge.also_earlier(events)
        earlier = "an earlier part" if settings.validation else "train"
        dropped[f"test rows whose pair is also in {earlier}"] = int(leaked.sum())
        events = merge.select(events, ~leaked)
    if settings.ratings:
        events = _standing(events, settings.threshold, period, dropped)
        _refuse_nothing(paths[0], len(events.user), dropped)
        events = events if keep_time else replace(events, time=None)
    return replace(events, report={"rows": rows, "dropped": dict(+dropped), "timed": timed})


def _standing(events: Events, threshold: float | None, period: merge.Period | None, dropped: Counter[str]) -> Events:
    rated = merge.select(events, merge.latest(events, period))
    dropped[REPLACED] = len(events.user) - len(rated.user)
    if threshold is None:
        return rated
    liked = merge.select(rated, rated.count >= threshold)
    dropped[f"ratings below {threshold:g}"] = len(rated.user) - len(liked.user)
    return replace(liked, count=np.ones(len(liked.user)))


def _refuse_nothing(path: Path, rows: int, dropped: Counter[str]) -> None:
    if not rows:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in (+dropped).items())
        raise UserError(f"{path.name} has no usable rows ({reasons}); check `columns`, `keep` and `threshold`.")


def has_times(settings: DataSettings, root: Path) -> bool:
    if settings.generated:
        return False
    return all_timed([layout for _, layout in tables(locate(settings, root, download=True), settings)], settings)


def all_timed(layouts: Sequence[Layout], settings: DataSettings) -> bool:
    return _ordered(layouts, settings) or all("time" in roles_of(layout, settings) for layout in layouts)


def _ordered(layouts: Sequence[Layout], settings: DataSettings) -> bool:
    return all(by_order(layout, settings.columns.time) for layout in layouts)


def _with_training(events: Events) -> Events:
    if events.published is None:
        return events
    trained = np.isin(events.user, events.user[events.published == 0])
    return events if trained.all() else merge.select(events, trained)


def _step(text: str, events: Events) -> dict[str, Any]:
    users, items = (int(np.count_nonzero(np.bincount(codes))) for codes in (events.user, events.item))
    return {"step": text, "users": users, "items": items, "pairs": int(merge.starts(events.user, events.item).sum())}


def _passing(step: Filter, user: np.ndarray, item: np.ndarray, user_ids: list[str]) -> np.ndarray:
    """The positions of the pairs that pass."""
    kept = np.arange(len(user), dtype=np.int32)
    while True:
        before = len(kept)
        for side, least in ((item, step.min_users_per_item), (user, step.min_items_per_user)):
            if least > 1:
                codes = side[kept]
                kept = kept[(np.bincount(codes) >= least)[codes]]
        if not step.repeat or len(kept) == before:
            break
    if step.sample_users:
        kept = kept[_sample(user[kept], user_ids, step.sample_users, step.seed)]
    return kept


def _sample(user: np.ndarray, user_ids: list[str], size: int, seed: int) -> np.ndarray:
    """The users with the lowest hashes, so the draw depends on neither row order nor NumPy's random stream."""
    present = np.flatnonzero(np.bincount(user)).tolist()
    present.sort(key=lambda code: hashlib.sha256(f"sample:{seed}:{user_ids[code]}".encode()).digest())
    chosen = np.zeros(len(user_ids), bool)
    chosen[present[:size]] = True
    return chosen[user]


def _in_words(step: Filter) -> str:
    parts = []
    if step.min_users_per_item > 1:
        parts.append(f"items with at least {step.min_users_per_item:,} users")
    if step.min_items_per_user > 1:
        parts.append(f"users with at least {step.min_items_per_user:,} items")
    if step.repeat and len(parts) == 2:
        parts = [" and ".join(parts) + ", repeated until both hold"]
    if step.sample_users:
        parts.append(f"a sample of {step.sample_users:,} users (seed {step.seed})")
    return ", then ".join(parts) or "no filter"
