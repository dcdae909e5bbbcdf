"""Joins the files' rows into one set of events, in an order that owes nothing to the order of the rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from soundcheck.data.events import Events
from soundcheck.data.rows import Rows

Period = Callable[[np.ndarray], np.ndarray]  # which side of a timeline's cuts each time is on


def join(parts: list[Rows], kinds: Sequence[int], names: pa.Table | None) -> Events:
    """Every row, with the ids numbered in text order. `kinds` has each file's value of `published`."""
    user, user_ids = _in_text_order([part.user for part in parts])
    item, item_ids = _in_text_order([part.item for part in parts])
    count = np.concatenate([part.count for part in parts])
    times = [part.time for part in parts if part.time is not None]
    time = np.concatenate(times) if times else None
    published = np.repeat(np.array(kinds, np.int8), [len(part.count) for part in parts]) if any(kinds) else None
    chosen = _commonest([part.names for part in parts]) | (_commonest([names]) if names else {})
    return Events(user_ids, item_ids, [chosen.get(id_, id_) for id_ in item_ids], user, item, count, time, published)


def with_ids_filled(events: Events, parts: list[Rows]) -> Events:
    """An item that is known only by its name joins the item with an id of that name, if there is just one."""
    votes = pa.concat_tables(part.names for part in parts).filter(pc.field("name") != "")
    ids: dict[str, set[str]] = {}
    for id_, name in zip(votes["item"].to_pylist(), votes["name"].to_pylist(), strict=True):
        ids.setdefault(name, set()).add(id_)
    code, target = {id_: n for n, id_ in enumerate(events.item_ids)}, np.arange(len(events.item_ids), dtype=np.int32)
    for name, found in ids.items():
        stand_ins = found & {name, f"name:{name}"}
        if len(real := found - stand_ins) == 1:
            target[[code[id_] for id_ in stand_ins]] = code[real.pop()]
    return replace(events, item=target[events.item])


def in_order(events: Events) -> Events:
    """Sorted by user, item, part and time. A sum of fractions depends on its order, so they are sorted too."""
    fractions = None if np.array_equal(events.count, np.floor(events.count)) else events.count
    keys = [key for key in (fractions, events.time, events.published) if key is not None]
    pair = events.user.astype(np.int64) << 32 | events.item
    return select(events, np.lexsort([*keys, pair]) if keys else np.argsort(pair))


def _in_text_order(columns: list[pa.DictionaryArray]) -> tuple[np.ndarray, list[str]]:
    column = pa.chunked_array(columns).unify_dictionaries().combine_chunks()
    order = pc.sort_indices(column.dictionary).to_numpy()
    return np.argsort(order).astype(np.int32)[column.indices.to_numpy()], column.dictionary.take(order).to_pylist()


def _commonest(votes: list[pa.Table]) -> dict[str, str]:
    """Each item's commonest name; among equals, the first in text order."""
    table = pa.concat_tables(votes).filter(pc.field("name") != "")
    table = table.group_by(["item", "name"]).aggregate([("votes", "sum")])
    table = table.sort_by([("votes_sum", "ascending"), ("name", "descending")])
    return dict(zip(table["item"].to_pylist(), table["name"].to_pylist(), strict=True))


def select(events: Events, rows: np.ndarray) -> Events:
    """These rows, as a mask or as positions. Ids that are left with no row stay until `compact`."""
    columns = {name: getattr(events, name) for name in ("user", "item", "count", "time", "published")}
    return replace(events, **{name: column[rows] for name, column in columns.items() if column is not None})


def starts(*columns: np.ndarray | None) -> np.ndarray:
    """Marks each row that differs from the one before it in any of the columns."""
    given = [column for column in columns if column is not None]
    changed = np.ones(len(given[0]), bool)
    changed[1:] = np.logical_or.reduce([column[1:] != column[:-1] for column in given])
    return changed


def also_earlier(events: Events) -> np.ndarray:
    """Marks the rows of pairs that an earlier part of a published split has too. Those sort first within a pair."""
    assert events.published is not None
    first = starts(events.user, events.item)
    return events.published > events.published[first][np.cumsum(first) - 1]


def latest(events: Events, period: Period | None) -> np.ndarray:
    """The row of each pair's latest rating, or of its lowest where time cannot tell them apart.

    On a timeline, it is the latest in the period of the pair's first, so that nothing after a cut changes the past.
    """
    first = starts(events.user, events.item)
    pair, time = np.cumsum(first) - 1, np.zeros(len(first)) if events.time is None else events.time
    periods = period(time) if period else np.zeros(len(first))
    order = np.lexsort([events.count, -time, periods, pair])
    return order[first]


def add_repeats(events: Events) -> Events:
    first = np.flatnonzero(starts(events.user, events.item, events.time))
    return replace(select(events, first), count=np.add.reduceat(events.count, first))


def compact(events: Events) -> Events:
    """Forgets the ids that have no row."""
    users, items = np.flatnonzero(np.bincount(events.user)), np.flatnonzero(np.bincount(events.item))
    return replace(
        events,
        user_ids=[events.user_ids[code] for code in users],
        item_ids=[events.item_ids[code] for code in items],
        item_names=[events.item_names[code] for code in items],
        user=_renumber(events.user, users),
        item=_renumber(events.item, items),
        tastes=events.tastes and (events.tastes[0][users], events.tastes[1][items]),
    )


def _renumber(codes: np.ndarray, used: np.ndarray) -> np.ndarray:
    new = np.zeros(used[-1] + 1, np.int32)
    new[used] = np.arange(len(used))
    return new[codes]
