"""Reads the rows that `keep` keeps, by a column's values or by its numbers."""

from collections.abc import Mapping

import numpy as np

from soundcheck.data import table, values
from soundcheck.data.columns import as_kept, position
from soundcheck.data.layout import Layout
from soundcheck.data.settings import Bounds, Dialect, Kept
from soundcheck.system.errors import UserError

LEFT_OUT = "rows that `keep` leaves out"
_WITHIN = {"at_least": np.greater_equal, "at_most": np.less_equal, "above": np.greater, "below": np.less}


def read(
    layout: Layout, roles: dict[str, int], dialect: Dialect, keep: Mapping[str, Kept], skip_invalid: bool = False
) -> table.Table:
    """The rows that are left out are dropped before anything else in them is checked."""
    judged = {f"keep {name}": position(layout, "`keep`", name) for name in keep}
    rows = table.read(layout, roles | judged, dialect.encoding, skip_invalid)
    for name, kept in keep.items():
        if not isinstance(kept, Bounds):
            codes, cells = rows.ids(f"keep {name}")
            seen = [as_kept(cell) for cell in cells.to_pylist()]
            rows.drop(~np.isin(seen, [as_kept(value) for value in kept])[codes], LEFT_OUT)
            rows.seen[name] = set(seen)
    for name, kept in keep.items():
        if isinstance(kept, Bounds):
            _by_number(rows, name, kept, dialect.decimal)
    return rows


def _by_number(rows: table.Table, name: str, bounds: Bounds, decimal: str | None) -> None:
    role = f"keep {name}"
    cells = rows.columns[role] = rows.columns[role].cast("string")
    numbers = values.numbers(rows, role, decimal)
    rows.reject(
        np.isnan(numbers),
        f"rows whose {name} is not a number",
        lambda n: f"{name} is {cells[n].as_py()!r}, not a number",
    )
    for kind, bound in bounds:
        if bound is not None:
            rows.drop(~_WITHIN[kind](numbers, bound), LEFT_OUT)


def refuse_unseen(keep: Mapping[str, Kept], seen: list[dict[str, set[str]]]) -> None:
    """A misspelt value would silently lose its rows."""
    for name, kept in keep.items():
        found = set().union(*(of_file.get(name, ()) for of_file in seen))
        if not isinstance(kept, Bounds) and (absent := [value for value in kept if as_kept(value) not in found]):
            raise UserError(f"No row has {absent[0]!r} in {name}; `keep` can take {', '.join(sorted(found)[:20])}.")
