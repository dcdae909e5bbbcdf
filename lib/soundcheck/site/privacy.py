"""Keeping the user ids that a chapter asked for out of the charts and tables that it shows."""

import re

import pandas as pd

from soundcheck.tables.users import ID

handed_out: set[str] = set()  # in this kernel
FEWEST = 20  # with fewer different values than this, a column of numbered groups could pass for numbered users


def anonymous(frame: pd.DataFrame) -> pd.DataFrame:
    """With a running number in place of each id, so that grouping by user still works."""
    if not handed_out or frame.empty:
        return frame
    result, known = frame.copy(), frame[ID].astype(str).to_numpy() if list(frame.columns).count(ID) == 1 else None
    for at, (_, column) in enumerate(frame.items()):
        copy_of_ids = known is not None and len(frame) >= FEWEST and (column.astype(str).to_numpy() == known).all()
        if copy_of_ids or _holds_ids(column):
            result.isetitem(at, _numbered(column))
    result.index, result.columns = _labels(frame.index), _labels(frame.columns)
    return result


def as_text(data: pd.DataFrame | pd.Series) -> str:
    return repr(anonymous(data) if isinstance(data, pd.DataFrame) else anonymous(data.to_frame()).iloc[:, 0])


def _labels(index: pd.Index) -> pd.Index:
    levels = [index.get_level_values(at) for at in range(index.nlevels)]
    levels = [pd.Index(_numbered(level), name=level.name) if _holds_ids(level) else level for level in levels]
    return pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]


def _holds_ids(values: pd.Series | pd.Index) -> bool:
    if values.name != ID and pd.api.types.infer_dtype(values) not in ("string", "categorical"):
        return False
    distinct = {str(value) for value in values.dropna()}
    found = distinct & handed_out
    certain = values.name == ID or len(found) >= FEWEST or not all(re.fullmatch(r"\d+", text) for text in found)
    return certain and 2 * len(found) > len(distinct)


def _numbered(values: pd.Series | pd.Index) -> list[str]:
    return [f"#{code + 1}" for code in pd.factorize(values)[0]]
