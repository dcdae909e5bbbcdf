"""Keeping the user ids that a chapter asked for out of the charts and tables that it shows."""

import re

import numpy as np
import pandas as pd

import eval_core
from soundcheck.data.columns import ROLES, plain
from soundcheck.tables.users import ID

handed_out: set[str] = set()  # in this kernel
scores: list[pd.DataFrame] = []  # the frames that they came in
FEWEST = 10  # different numbers; with fewer, numbered groups could pass for a sample of numbered users
SPREAD = 0.75  # of the numbered ids, that a sample of them reaches across and ages or years do not


def note(frame: pd.DataFrame) -> None:
    """Learn the ids of a frame from `per_user`."""
    if ID in frame:
        handed_out.update(frame[ID])
        scores.append(frame.copy())


def forget() -> None:
    handed_out.clear()
    scores.clear()


def anonymous(frame: pd.DataFrame) -> pd.DataFrame:
    """With a running number in place of each id, so that grouping by user still works."""
    if not handed_out or frame.empty:
        return frame
    columns = [column for _, column in frame.items()]
    known = [column.astype(str).to_numpy() for column in columns if _is_headed(column) and _holds_ids(column)]
    result = frame.copy()
    for at, column in enumerate(columns):
        copied = len(frame) >= FEWEST and any((column.astype(str).to_numpy() == ids).all() for ids in known)
        if copied or _goes_with_its_scores(column, frame) or _holds_ids(column, beside_ids=bool(known)):
            result.isetitem(at, _numbered(column))
    result.index, result.columns = _labels(frame.index), _labels(frame.columns)
    return result


def as_text(data: pd.DataFrame | pd.Series) -> str:
    return repr(anonymous(data) if isinstance(data, pd.DataFrame) else anonymous(data.to_frame()).iloc[:, 0])


def _labels(index: pd.Index) -> pd.Index:
    levels = [index.get_level_values(at) for at in range(index.nlevels)]
    levels = [pd.Index(_numbered(level), name=level.name) if _holds_ids(level) else level for level in levels]
    return pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]


def _is_headed(values: pd.Series | pd.Index) -> bool:
    """As `user` or `listener_id`. A plural heads a count."""
    heading = plain(str(values.name))
    return heading in ROLES["plays"]["user"] and not heading.endswith("s")


def _goes_with_its_scores(column: pd.Series, frame: pd.DataFrame) -> bool:
    """Whether each value stands beside a score that the user of that id has, under whatever heading and type."""
    ids = column.astype(str)
    for metric in (metric for metric in eval_core.METRICS if list(frame.columns).count(metric) == 1):
        if frame[metric].nunique() > 2 and set(ids) <= handed_out:  # two values, as Hit has, would match by chance
            shown = pd.MultiIndex.from_arrays([ids, frame[metric]])
            if any(shown.isin(pd.MultiIndex.from_frame(given[[ID, metric]])).all() for given in scores):
                return True
    return False


def _holds_ids(values: pd.Series | pd.Index, beside_ids: bool = False) -> bool:
    headed = _is_headed(values)
    if not headed and pd.api.types.infer_dtype(values) not in ("string", "categorical"):
        return False
    distinct = {str(value) for value in values.dropna()}
    found = distinct & handed_out
    if headed or not all(map(_is_number, found)):
        return 2 * len(found) > len(distinct)
    # A number may be an id by chance. These are ids under another heading only if they look like a sample of them.
    if beside_ids or found != distinct or len(found) < FEWEST:
        return False
    places = np.flatnonzero([id_ in found for id_ in sorted(filter(_is_number, handed_out), key=int)])
    return bool(np.ptp(places) > SPREAD * len(handed_out))


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?[0-9]+", text))


def _numbered(values: pd.Series | pd.Index) -> list[str]:
    return [f"#{code + 1}" for code in pd.factorize(values)[0]]
