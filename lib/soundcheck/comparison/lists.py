"""Reads held-out items and other tools' ranked lists, in TREC's formats or as tables."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from soundcheck.comparison import roles
from soundcheck.comparison.roles import Options
from soundcheck.data import columns, keep, values
from soundcheck.data.merge import starts
from soundcheck.data.settings import Dialect
from soundcheck.data.table import Table
from soundcheck.survey.sheet import Question, Sheet
from soundcheck.system import grids
from soundcheck.system.errors import UserError

PADDING = "-1"  # what implicit and faiss put where a list runs out


@dataclass(frozen=True)
class Truth:
    user_ids: pa.Array  # in text order, so that the bootstrap does not depend on the order of the lines
    item_ids: pa.Array
    pairs: np.ndarray  # user << 32 | item, sorted
    graded: bool  # the relevances above 0 are not all the same
    empty_users: int  # users whose every line has relevance 0
    sheet: Sheet
    seen: dict[str, set[str]]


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
    sheet: Sheet
    seen: dict[str, set[str]]


def read_truth(path: Path, options: Options) -> Truth:
    sheet = roles.of_truth(path, options)
    table = _rows(sheet, options)
    (user, user_ids), (item, item_ids) = table.required_ids("user"), table.required_ids("item")
    if options.threshold is not None and "relevance" not in table.columns:
        raise UserError(f"{path.name} has no ratings for --threshold; name their column with --relevance.")
    relevance = _numbers(table, "relevance", options) if "relevance" in table.columns else np.ones(len(user))
    held = table.keep & (relevance > 0 if options.threshold is None else relevance >= options.threshold)
    if not held.any():
        raise UserError(f"{path.name} has no held-out items; give a line a relevance above 0, or at the threshold.")
    if options.threshold is not None:
        pair = user.astype(np.int64) << 32 | item
        torn = ~held & np.isin(pair, pair[held])
        table.reject(torn, "", lambda _: "this pair is also rated at or above the threshold; keep one rating of it")
    scored = user_ids.take(np.unique(user[held])).sort()
    pairs = np.unique(positions(user_ids, scored)[user[held]] << 32 | item[held])
    graded = options.threshold is None and bool(np.ptp(relevance[held]))
    return Truth(scored, item_ids, pairs, graded, len(user_ids) - len(scored), sheet, table.seen)


def read_run(path: Path, options: Options, k: int, users: pa.Array, items: pa.Array) -> Run:
    """`users` and `items` are the ids that the lists are to be matched with."""
    sheet = roles.of_run(path, options)
    table = _rows(sheet, options)
    (user, user_ids), (item, item_ids) = table.required_ids("user"), table.required_ids("item")
    user_ids, item_ids = _as_meant(user_ids, users), _as_meant(item_ids, items)
    if pc.index(items, PADDING).as_py() < 0:
        table.drop(_padding(user, item == pc.index(item_ids, PADDING).as_py()), "padding")
    given = {role: _numbers(table, role, options)[table.keep] for role in ("score", "rank") if role in table.columns}
    user, item, table.lines = user[table.keep], item[table.keep], table.lines[table.keep]
    if not len(user):
        raise UserError(f"{path.name} has no row left to score; check --keep.")
    _refuse_repeats(table, user, item, user_ids, item_ids)
    ordered_by = next(iter(given), "line")
    if ordered_by == "line":
        order, tied = np.argsort(user, kind="stable"), np.zeros(len(user), bool)
    else:
        order, tied = _order(user, given["score"] if "score" in given else -given["rank"], item, item_ids)
    guessed = "score" in given and not options.score and not columns.is_heading(sheet.heading(sheet.roles["score"]))
    if guessed and sheet.layout.width == 3:
        _ask_if_ranks(sheet, user, given["score"])
    if len(given) == 2:
        disagree = _against_ranks(user[order], given["score"][order], given["rank"][order])
        sheet.notes[sheet.roles.pop("rank")] = "gives another order (--rank uses it)" if disagree else "agrees"
    sizes = np.bincount(user)
    rank = np.arange(1, len(user) + 1) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    top = np.flatnonzero(rank <= k)
    used, user = np.unique(user[order[top]], return_inverse=True)
    return Run(
        user_ids.take(used), item_ids, user, item[order[top]], rank[top], tied[top], ordered_by, sheet, table.seen
    )


def _as_meant(ids: pa.Array, known: pa.Array) -> pa.Array:
    """Without the apostrophes that guard a CSV's cells, unless the known ids show that they are part of the ids."""
    if not pc.any(pc.starts_with(ids, "'")).as_py():
        return ids
    bare = pa.array([grids.unguarded(id_) for id_ in ids.to_pylist()], pa.string())
    guarded = [grids.inert(id_) for id_ in bare.to_pylist()] == ids.to_pylist()
    return bare if guarded and (positions(bare, known) >= 0).sum() >= (positions(ids, known) >= 0).sum() else ids


def _padding(user: np.ndarray, suspect: np.ndarray) -> np.ndarray:
    """Padding ends a list, or repeats in one. An item that only happens to be called -1 keeps its place."""
    if not suspect.any() or np.bincount(user[suspect]).max() > 1:
        return suspect
    last = np.zeros(user.max() + 1, np.int64)
    np.maximum.at(last, user, np.arange(len(user)))
    return suspect & (last[user] == np.arange(len(user)))


def _rows(sheet: Sheet, options: Options) -> Table:
    return keep.read(sheet.layout, sheet.roles, options, options.keep_in(sheet.layout))


def positions(ids: pa.Array, among: pa.Array) -> np.ndarray:
    """Where each id is among the others, or -1."""
    return pc.index_in(ids, among).fill_null(-1).to_numpy().astype(np.int64)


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


def _against_ranks(user: np.ndarray, score: np.ndarray, rank: np.ndarray) -> bool:
    """The entries are in the order of their scores."""
    tie = np.flatnonzero(starts(user, score))
    return bool(((np.diff(np.minimum.reduceat(rank, tie)) < 0) & (np.diff(user[tie]) == 0)).any())


def _ask_if_ranks(sheet: Sheet, user: np.ndarray, given: np.ndarray) -> None:
    """1, 2, 3 reads as well as scores as it does as ranks, and the two give opposite orders."""
    sizes, first, column = np.bincount(user), given.min(), sheet.roles["score"]
    counting = np.array_equal(np.bincount(user, given - first), sizes * (sizes - 1) / 2)
    if first in (0, 1) and counting and sizes.max() > 1:
        answers = {sheet.flag("score", column): "the highest first", sheet.flag("rank", column): "the lowest first"}
        sheet.ask([Question(f"{sheet.label(column)} could be ranks or scores.", answers)])


def _order(user: np.ndarray, score: np.ndarray, item: np.ndarray, item_ids: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """trec_eval's order, and which of its entries tie: by score, then by item id, both falling."""
    order = np.argsort(user, kind="stable")
    listed = score[order]
    if ((listed[1:] > listed[:-1]) & ~starts(user[order])[1:]).any():  # most lists are written in order
        order = np.argsort(-score)
        order = order[np.argsort(user[order], kind="stable")]
    new = starts(user[order], score[order])
    tied = ~(new & np.append(new[1:], True))
    rows, place = order[tied], pc.rank(item_ids).to_numpy().astype(np.int64)
    order[tied] = rows[np.argsort((np.cumsum(new[tied]) << 32) - place[item[rows]])]
    return order, tied
