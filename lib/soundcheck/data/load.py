"""Loads a study's data: downloads it if need be, reads it, merges repeated pairs and filters."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from soundcheck.data import filters, merge
from soundcheck.data.columns import TIME_PARTS
from soundcheck.data.events import Events
from soundcheck.data.rows import examine, read_names, read_rows
from soundcheck.data.settings import Columns, DataSettings
from soundcheck.data.sources import locate
from soundcheck.system.errors import UserError


def load(settings: DataSettings, root: Path, *, keep_time: bool) -> Events:
    """One row per pair, or with `keep_time` per pair and time. The result does not depend on the order of the rows."""
    events = _generate(settings, keep_time) if settings.generated else _read(settings, root, keep_time)
    report, rows = events.report, len(events.user)
    events = merge.add_repeats(events)
    steps = [_step("as read", events)]
    report["merged"] = rows - steps[0]["pairs"]
    for step in settings.filters:
        first = merge.starts(events.user, events.item)
        passes = np.zeros(np.count_nonzero(first), bool)
        passes[filters.apply(step, events.user[first], events.item[first], events.user_ids)] = True
        events = merge.select(events, passes[np.cumsum(first, dtype=np.int32) - 1])
        steps.append(_step(filters.in_words(step), events))
    if (trained := _with_training(events)) is not events:
        events = trained
        steps.append(_step("users with a training item", events))
        report["dropped"]["users with test items only"] = steps[-2]["users"] - steps[-1]["users"]
    if not len(events.user):
        emptied = next(step["step"] for step in steps if not step["pairs"])
        raise UserError(f'No pairs are left after the step "{emptied}"; loosen `filters` or check the files.')
    sizes = {key: steps[-1][key] for key in ("users", "items", "pairs")}
    return replace(merge.compact(events), report=report | {"steps": steps} | sizes)


def describe(settings: DataSettings, root: Path) -> tuple[DataSettings, Events]:
    """The settings with the format and columns that all the files share, and a full reading."""
    if settings.generated:
        return settings, load(settings, root, keep_time=False)
    paths = locate(settings, root, download=True)
    events = load(settings, root, keep_time=_timed(paths, settings))
    first, *others = (_detected(path, settings) for path in _with_pairs(paths, settings))
    shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    return settings.model_copy(update=shared), events


def _detected(path: Path, settings: DataSettings) -> dict[str, Any]:
    layout, roles = examine(path, settings)
    found: dict[str, Any] = {"format": layout.format, "separator": layout.separator or None}
    if layout.format != "lines":
        header = layout.header or [""] * layout.width
        named: dict[str, Any] = {
            role: header[n] if header[n] and header.count(header[n]) == 1 else n + 1 for role, n in roles.items()
        }
        if parts := [named.pop(role) for role in TIME_PARTS if role in named]:
            named["time"] = (named["time"], *parts)
        found["columns"] = Columns(**settings.columns.model_dump(exclude_none=True) | named)
    return found


def _with_pairs(paths: list[Path], settings: DataSettings) -> list[Path]:
    return paths[:-1] if settings.names else paths


def _generate(settings: DataSettings, keep_time: bool) -> Events:
    from soundcheck.data.generated import generate

    assert settings.generated
    events = generate(**settings.generated.model_dump())
    if keep_time and events.time is None:
        raise UserError("Generated data has no times; split it at random.")
    report = {"rows": len(events.user), "dropped": {}, "timed": events.time is not None}
    return merge.in_order(replace(events, time=events.time if keep_time else None, report=report))


def _read(settings: DataSettings, root: Path, keep_time: bool) -> Events:
    paths = locate(settings, root, download=True)
    parts = [read_rows(path, settings, keep_time) for path in _with_pairs(paths, settings)]
    rows, dropped = sum(part.read for part in parts), sum((part.dropped for part in parts), Counter[str]())
    if not any(len(part.count) for part in parts):
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
        raise UserError(f"{paths[0].name} has no usable rows ({reasons}); check `columns` and `threshold`.")
    names = read_names(paths[-1], settings) if settings.names else None
    kinds = [kind for kind, files in enumerate((settings.files, settings.validation, settings.test)) for _ in files]
    events = merge.join(parts, kinds, names)
    del parts
    pa.default_memory_pool().release_unused()
    events = merge.in_order(events)
    if events.published is not None:
        leaked = merge.also_earlier(events)
        earlier = "an earlier part" if settings.validation else "train"
        dropped[f"test rows whose pair is also in {earlier}"] = int(leaked.sum())
        events = merge.select(events, ~leaked)
    return replace(events, report={"rows": rows, "dropped": dict(+dropped), "timed": _timed(paths, settings)})


def has_times(settings: DataSettings, root: Path) -> bool:
    return not settings.generated and _timed(locate(settings, root, download=True), settings)


def _timed(paths: list[Path], settings: DataSettings) -> bool:
    return all("time" in examine(path, settings)[1] for path in _with_pairs(paths, settings))


def _with_training(events: Events) -> Events:
    if events.published is None:
        return events
    trained = np.isin(events.user, events.user[events.published == 0])
    return events if trained.all() else merge.select(events, trained)


def _step(text: str, events: Events) -> dict[str, Any]:
    users, items = (int(np.count_nonzero(np.bincount(codes))) for codes in (events.user, events.item))
    return {"step": text, "users": users, "items": items, "pairs": int(merge.starts(events.user, events.item).sum())}
