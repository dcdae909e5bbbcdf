"""Reads held-out items and other tools' ranked lists, in TREC's formats or as tables."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from soundcheck.data import columns, values
from soundcheck.data.layout import Layout, detect
from soundcheck.data.merge import starts
from soundcheck.data.settings import Dialect
from soundcheck.data.table import Table, read
from soundcheck.system.errors import UserError

_IDS = {role: columns.LIST_HEADINGS[role] + columns.HEADINGS[role] for role in ("user", "item")}
_TRUTH = _IDS | {"relevance": columns.LIST_HEADINGS["relevance"] + columns.HEADINGS["count"]}
_RUN = _IDS | {role: columns.LIST_HEADINGS[role] for role in ("score", "rank")}


@dataclass(frozen=True)
class Truth:
    user_ids: pa.Array  # in text order, so that the bootstrap does not depend on the order of the lines
    item_ids: pa.Array
    pairs: np.ndarray  # user << 32 | item, sorted
    graded: bool  # the relevances above 0 are not all the same
    empty_users: int  # users whose every line has relevance 0


@dataclass(frozen=True)
class Run:
    """The first k entries of each user's list."""

    user_ids: pa.Array
    item_ids: pa.Array
    user: np.ndarray
    item: np.ndarray
    rank: np.ndarray
    tied: np.ndarray  # the entry's score equals another's in its list
    ordered_by: str  # score, rank or line


def read_truth(path: Path, dialect: Dialect) -> Truth:
    layout = detect(path, dialect)
    table = read(path, layout, _truth_columns(path, layout), dialect.encoding)
    (user, user_ids), (item, item_ids) = table.required_ids("user"), table.required_ids("item")
    relevance = _numbers(table, "relevance", dialect) if "relevance" in table.columns else np.ones(len(user))
    held = relevance > 0
    if not held.any():
        raise UserError(f"{path.name} has no held-out items; give at least one line a relevance above 0.")
    scored = user_ids.take(np.unique(user[held])).sort()
    pairs = np.unique(positions(user_ids, scored)[user[held]] << 32 | item[held])
    return Truth(scored, item_ids, pairs, bool(np.ptp(relevance[held])), len(user_ids) - len(scored))


def read_run(path: Path, dialect: Dialect, k: int) -> Run:
    layout = detect(path, dialect)
    if layout.header is None and layout.width > 4 and not _is_trec(layout) and _once_each(layout):
        layout = replace(layout, format="lines", header=["user", "item"])
    roles = _run_columns(path, layout)
    table = read(path, layout, roles, dialect.encoding)
    (user, user_ids), (item, item_ids) = table.required_ids("user"), table.required_ids("item")
    _refuse_repeats(table, user, item, user_ids, item_ids)
    ordered_by = next((role for role in ("score", "rank") if role in roles), "line")
    if ordered_by == "line":
        order, tied = np.argsort(user, kind="stable"), np.zeros(len(user), bool)
    else:
        given = _numbers(table, ordered_by, dialect)
        if layout.header is None and layout.width == 3:
            _refuse_if_ranks(table, user, given)
        order, tied = _order(user, given if ordered_by == "score" else -given, item, item_ids)
    sizes = np.bincount(user)
    rank = np.arange(1, len(user) + 1) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    top = np.flatnonzero(rank <= k)
    return Run(user_ids, item_ids, user[order[top]], item[order[top]], rank[top], tied[top], ordered_by)


def positions(ids: pa.Array, among: pa.Array) -> np.ndarray:
    """Where each id is among the others, or -1."""
    return pc.index_in(ids, among).fill_null(-1).to_numpy().astype(np.int64)


def _is_trec(layout: Layout) -> bool:
    """TREC's second column is a constant that nobody reads."""
    second = {row[1] for row in layout.sample}
    return layout.header is None and layout.width >= 4 and second <= {"0", "1", "Q0", "q0"}


def _once_each(layout: Layout) -> bool:
    return len({row[0] for row in layout.sample}) == len(layout.sample)


def _truth_columns(path: Path, layout: Layout) -> dict[str, int]:
    if layout.header:
        roles = _named(path, layout.header, _TRUTH)
        for heading in layout.header:
            if columns.plain(heading) in ("score", *columns.LIST_HEADINGS["rank"]):
                raise UserError(
                    f"{path.name} has a {heading} column, as a run does, but the truth comes first. If it is the "
                    "truth, head that column relevance, or remove it."
                )
        return roles
    if layout.width == 4 and _is_trec(layout):
        return {"user": 0, "item": 2, "relevance": 3}
    if layout.width > 4:
        raise UserError(
            f"{path.name} has {layout.width} unnamed columns; the truth comes first, as user,item or qrels."
        )
    roles = columns.choose(path.name, None, layout.sample, {"user": 1, "item": 2, "count": None})
    return {"relevance" if role == "count" else role: column for role, column in roles.items()}


def _run_columns(path: Path, layout: Layout) -> dict[str, int]:
    if layout.header:
        roles = _named(path, layout.header, _RUN)
        others = [heading for n, heading in enumerate(layout.header) if heading and n not in roles.values()]
        if len(roles) == 2 and others:
            raise UserError(f"{path.name} has no score or rank; give one of those headings to {' or '.join(others)}.")
        return {role: column for role, column in roles.items() if role != "rank" or "score" not in roles}
    if layout.width >= 5 and _is_trec(layout):
        return {"user": 0, "item": 2, "score": 4}
    if layout.width > 3:
        raise UserError(f"{path.name} is not a TREC run; add a header that names its user, item and score or rank.")
    return dict(zip(("user", "item", "score"), range(layout.width), strict=False))


def _named(path: Path, header: list[str], headings: dict[str, list[str]]) -> dict[str, int]:
    roles = columns.by_heading(header, headings, {})
    if missing := [role for role in ("user", "item") if role not in roles]:
        raise UserError(
            f"{path.name}: cannot tell which of {', '.join(header)} is the {missing[0]}; head it {missing[0]}."
        )
    return roles


def _numbers(table: Table, role: str, dialect: Dialect) -> np.ndarray:
    cells, found = table.columns[role], values.numbers(table, role, dialect.decimal)
    table.reject(np.isnan(found), role, lambda row: f"the {role} {cells[row].as_py()!r} is not a number")
    return found


def _refuse_repeats(table: Table, user: np.ndarray, item: np.ndarray, users: pa.Array, items: pa.Array) -> None:
    pairs = user.astype(np.int64) << 32 | item
    ordered = np.sort(pairs)
    if len(repeated := ordered[~starts(ordered)]):
        row = int(np.flatnonzero(pairs == repeated[0])[1])
        raise UserError(
            f"{table.where(row)}: user {users[user[row]].as_py()!r} has item {items[item[row]].as_py()!r} twice; "
            "list each item once."
        )


def _refuse_if_ranks(table: Table, user: np.ndarray, given: np.ndarray) -> None:
    """1, 2, 3 reads as well as scores as it does as ranks, and the two give opposite orders."""
    sizes, first = np.bincount(user), given.min()
    counting = np.array_equal(np.bincount(user, given - first), sizes * (sizes - 1) / 2)
    if first in (0, 1) and counting and sizes.max() > 1:
        raise UserError(
            f"{table.source}: the third column could be ranks or scores; "
            "add the header user,item,rank or user,item,score."
        )


def _order(user: np.ndarray, score: np.ndarray, item: np.ndarray, item_ids: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """trec_eval's order, and which of its entries tie: by score in single precision, then by item id, both falling."""
    with np.errstate(over="ignore"):
        bits = (score.astype(np.float32) + np.float32(0)).view(np.int32)  # adding 0 turns -0 into 0
    rising = bits ^ ((bits >> 31) & 0x7FFFFFFF)  # integers in the order of the floats
    key = (user.astype(np.int64) << 32) - rising
    order = np.argsort(key, kind="stable")  # which is quick on lists that are in order already
    new = starts(key[order])
    tied = ~(new & np.append(new[1:], True))
    rows, place = order[tied], pc.rank(item_ids).to_numpy().astype(np.int64)
    order[tied] = rows[np.argsort((np.cumsum(new[tied]) << 32) - place[item[rows]])]
    return order, tied
