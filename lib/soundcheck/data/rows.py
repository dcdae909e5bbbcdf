"""Reads one source file into checked rows of user, item, count and time."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from soundcheck.data import columns, keep, members, values
from soundcheck.data.layout import Layout
from soundcheck.data.settings import Bounds, DataSettings, Dialect
from soundcheck.data.table import MISSHAPEN, InvalidRow, Table, is_blank, read
from soundcheck.system.errors import UserError

OTHER_FILES = "files of another shape"
_OR_SKIP = "Correct it, or set `skip_invalid: true` (--skip-invalid)."


@dataclass
class Rows:
    user: pa.DictionaryArray
    item: pa.DictionaryArray
    count: np.ndarray
    time: np.ndarray | None
    names: pa.Table  # item, name, and the number of rows that use this name
    read: int
    dropped: Counter[str]
    seen: dict[str, set[str]]


def roles_of(layout: Layout, settings: DataSettings) -> dict[str, int]:
    named = [*(name for name, kept in settings.keep.items() if not isinstance(kept, Bounds)), *settings.ignore]
    spoken_for = [columns.position(layout, "`keep` or `ignore`", name) for name in named]
    roles = columns.of(layout, settings.columns.model_dump(), spoken_for)
    if missing := [role for role in ("user", "item") if role not in roles]:
        listed = ", ".join(layout.header) if layout.header else f"1 to {layout.width}"
        raise UserError(
            f"{layout.name}: cannot tell which column ({listed}) is the {missing[0]}; "
            f"name it with `columns: {{{missing[0]}: ...}}` (--{missing[0]})."
        )
    return roles


def read_rows(layout: Layout, settings: DataSettings, keep_time: bool) -> Rows:
    roles = roles_of(layout, settings)
    if keep_time and "time" not in roles:
        raise UserError(
            f"{layout.name} has no time column; name one with `columns: {{time: ...}}`, or split at random."
        )
    if settings.threshold is not None and "count" not in roles:
        raise UserError(
            f"{layout.name} has no ratings for `threshold`; name them with `columns: {{count: ...}}` (--count)."
        )
    roles = {role: column for role, column in roles.items() if keep_time or role not in ("time", *columns.TIME_PARTS)}
    try:
        table = keep.read(layout, roles, settings, settings.keep, settings.skip_invalid)
        rows = _checked(table, settings)
    except InvalidRow as error:
        raise UserError(f"{error} {_OR_SKIP}") from None
    titles = sum(member.titles for member in layout.members)
    rows.read += titles
    rows.dropped.update({"lines above the table": titles, OTHER_FILES: len(layout.left_out)})
    return rows


def _checked(table: Table, settings: DataSettings) -> Rows:
    user, user_ids = table.required_ids("user")
    item, item_ids = table.ids("item")
    for part in columns.ITEM_PARTS:
        if part in table.columns:
            item, item_ids = _named_by_both(item, item_ids, *table.ids(part))
    name, names = table.ids("name") if "name" in table.columns else (None, pa.array([], pa.string()))
    if name is not None:
        item, item_ids = _identify_by_name(item, item_ids, name, names)
    table.require("item", item, item_ids)
    time = _times(table, settings) if "time" in table.columns else None
    count = _counts(table, settings) if "count" in table.columns else np.ones(len(user))
    kept = table.keep
    return Rows(
        pa.DictionaryArray.from_arrays(user[kept], user_ids),
        pa.DictionaryArray.from_arrays(item[kept], item_ids),
        count[kept],
        None if time is None else time[kept],
        _name_votes(item[:0], item_ids, item[:0], names) if name is None else _name_votes(item, item_ids, name, names),
        len(kept) + table.dropped[MISSHAPEN],
        table.dropped,
        table.seen,
    )


def _named_by_both(
    first: np.ndarray, ones: pa.Array, second: np.ndarray, others: pa.Array
) -> tuple[np.ndarray, pa.Array]:
    """An item that two columns name, such as an artist and a title. It is blank if either is."""
    pairs, codes = np.unique(first.astype(np.int64) << 32 | second, return_inverse=True)
    one, other = ones.take(pairs >> 32), others.take(pairs & 0xFFFFFFFF)
    blank = pc.or_(pc.equal(one, ""), pc.equal(other, ""))
    joined = pc.if_else(blank, "", pc.binary_join_element_wise(one, other, " – ")).dictionary_encode()
    return joined.indices.to_numpy()[codes], joined.dictionary


def _identify_by_name(
    item: np.ndarray, ids: pa.Array, name: np.ndarray, names: pa.Array
) -> tuple[np.ndarray, pa.Array]:
    # The band 311 must not merge with item number 311.
    clashes = pc.and_(pc.is_in(names, ids), pc.not_equal(names, ""))
    stand_ins = pc.if_else(clashes, pc.binary_join_element_wise("name", names, ":"), names)
    merged = pa.concat_arrays([ids, stand_ins]).dictionary_encode()
    return merged.indices.to_numpy()[np.where(is_blank(item, ids), name + len(ids), item)], merged.dictionary


def _name_votes(item: np.ndarray, ids: pa.Array, name: np.ndarray, names: pa.Array) -> pa.Table:
    pairs, votes = np.unique(item.astype(np.int64) << 32 | name, return_counts=True)
    return pa.table({"item": ids.take(pairs >> 32), "name": names.take(pairs & 0xFFFFFFFF), "votes": votes})


def _counts(table: Table, settings: DataSettings) -> np.ndarray:
    cells, count = table.columns["count"], values.numbers(table, "count", settings.decimal)
    table.reject(
        ~np.isfinite(count),
        "rows whose count is not a number",
        lambda row: f"the count {cells[row].as_py()!r} is not a number (--count none ignores the column)",
    )
    if settings.threshold is not None:
        if settings.ratings:  # the threshold waits until it is known which rating stands
            return count
        table.drop(count < settings.threshold, f"ratings below {settings.threshold:g}")
        return np.ones(len(count))
    advice = "(--count none ignores the column, and --threshold keeps the high values)"
    table.reject(count < 0, "rows with a negative count", lambda row: f"the count {cells[row]} is negative {advice}")
    table.drop(count == 0, "rows with a count of 0")
    limits = np.finfo(np.float32)
    table.reject(
        (count > limits.max) | (count < limits.tiny),
        "rows whose count is out of range",
        lambda row: f"the count {cells[row]} is not between {limits.tiny:.1e} and {limits.max:.1e}, as models need",
    )
    return count


def _times(table: Table, settings: DataSettings) -> np.ndarray:
    if parts := [table.columns.pop(role) for role in columns.TIME_PARTS if role in table.columns]:
        table.columns["time"] = values.joined_times(table.columns["time"], parts)
    cells, time = table.columns["time"], values.times(table, settings.time_format, settings.decimal)
    table.reject(
        ~np.isfinite(time),
        "rows whose time cannot be read",
        lambda row: f"cannot read the time {cells[row].as_py()!r} (see `time_format`; --time none ignores times)",
    )
    return time


def names_columns(path: Path, settings: DataSettings) -> tuple[Layout, dict[str, int]]:
    """A side table from id to name: the columns with such headings, or else the first and the next that holds words."""
    layout = members.detect([path], Dialect(encoding=settings.encoding), ragged=False)
    headings = {"name": ["name", "title", "artistname", "itemname"], "item": ["id", *columns.ROLES["plays"]["item"]]}
    roles = columns.by_heading(layout.header or [], headings, {})
    item = roles.setdefault("item", 1 if roles.get("name") == 0 else 0)
    others = [n for n in range(layout.width) if n != item]
    worded = [n for n in others if columns.kind_of([row[n] for row in layout.sample]) == "text"]
    if "name" not in roles and not worded:
        raise UserError(f"{path.name} has no column of names; head one `name`.")
    return layout, {"item": item, "name": roles["name"] if "name" in roles else worded[0]}


def read_names(path: Path, settings: DataSettings) -> tuple[pa.Table, int]:
    """The names, and how many rows were skipped."""
    try:
        table = read(*names_columns(path, settings), settings.encoding, settings.skip_invalid)
    except InvalidRow as error:
        raise UserError(f"{error} {_OR_SKIP}") from None
    return _name_votes(*table.ids("item"), *table.ids("name")), table.dropped[MISSHAPEN]
