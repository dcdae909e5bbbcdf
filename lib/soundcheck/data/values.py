"""Turns a column of text into numbers or times. What cannot be read becomes NaN; what is ambiguous is refused."""

import re
import warnings
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from soundcheck.data.table import Table
from soundcheck.system.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by their digits
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){0,2})?$"
_SERIAL = 25_569, 55_000  # a spreadsheet's numbers of the first day of 1970, and of one in 2050
_UNIX = 6e8, 2.2e9  # seconds in 1989 and in 2039
_DAY_AND_MONTH = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)\b"


def _matches(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def _grouped(mark: str) -> str:
    return rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+$"


def numbers(table: Table, role: str, decimal: str | None) -> np.ndarray:
    cells = table.columns[role]
    if table.layout.format in ("parquet", "json", "trec"):
        decimal = "."
    # A count or a length of 25.000 may be twenty-five thousand, so those with a point get a closer look.
    whole = role.startswith(("count", "keep"))
    if decimal == "." or (decimal is None and (not whole or not pc.any(pc.match_substring(cells, ".")).as_py())):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64()).to_numpy()
    column = cells.dictionary_encode().combine_chunks()  # counts repeat, so there is far less text to clean
    codes, cells = column.indices.to_numpy(), column.dictionary
    cells = pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), r"['’ \x{a0}\x{202f}](\d{3})", r"\1")
    cells = pc.replace_substring(cells, "−", "-")
    decimal = decimal or _decimal_mark(cells, codes, table, whole)
    group = "." if decimal == "," else ","
    well_grouped = pc.match_substring_regex(cells, _grouped(group)[:-1] + rf"([{decimal}]\d*)?$")
    cells = pc.if_else(well_grouped, pc.replace_substring(cells, group, ""), pc.replace_substring(cells, group, "?"))
    cells = pc.replace_substring(cells, decimal, ".")
    readable = pc.match_substring_regex(cells, _PLAIN + "|^(?i)[-+]?inf(inity)?$")
    return pc.if_else(readable, cells, "nan").cast(pa.float64()).to_numpy()[codes]


def _decimal_mark(cells: pa.Array, codes: np.ndarray, table: Table, whole: bool) -> str:
    for mark in ".,":
        if (_matches(cells, rf"^[-+]?[\d.,]*[{mark}]\d+([eE][-+]?\d+)?$") & ~_matches(cells, _grouped(mark))).any():
            return mark
    points, commas = _matches(cells, _grouped(".")), _matches(cells, _grouped(","))
    if not points.any() and (not commas.any() or table.layout.separator == ","):
        return "."
    if not commas.any() and (not whole or points.all()):  # such as ratings written to three places
        return "."
    row = int(np.argmax((points | commas)[codes]))
    raise UserError(
        f"{table.where(row)}: {cells[codes[row]]} could be a whole number or a fraction; "
        "set `decimal` (--decimal) to the file's decimal mark, '.' or ','."
    )


def joined_times(first: pa.ChunkedArray, rest: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """A year and its smaller units as ISO dates, or else a date and a time of day side by side."""
    first, *rest = (pc.replace_substring_regex(pc.utf8_trim_whitespace(part), r"\.0$", "") for part in (first, *rest))
    if not _matches(first[:1000], r"^\d{4}$").any():
        return pc.binary_join_element_wise(first, *rest, " ")
    units = [pc.utf8_lpad(part, 2, "0") for part in rest] + ["01", "00", "00", "00"][len(rest) - 1 :]
    month, day, *clock = units
    date, time = pc.binary_join_element_wise(first, month, day, "-"), pc.binary_join_element_wise(*clock, ":")
    return pc.binary_join_element_wise(date, time, " ")


def spelling_of(times: np.ndarray) -> str | None:
    """The `time_format` of numbers that are dates, but not Unix times in one unit."""
    units, some = np.count_nonzero(np.unique(_unit(times))), times[:: len(times) // 10_000 + 1]
    serial = np.mean((_SERIAL[0] <= some) & (some < _SERIAL[1]))
    compact = _matches(pa.array([f"{time:.15g}" for time in some]), _COMPACT_DATE).mean()
    if compact > 0.9:
        return _COMPACT.get(len(f"{np.median(some):.0f}"))
    if serial > 0.9:
        return "serial"
    return "unix" if units > 1 or (units and serial + compact > 0.01) else None  # it refuses those others by line


def _unit(times: np.ndarray) -> np.ndarray:
    """How many of each time's unit make a second, if it is a Unix time of our days, or else 0."""
    units = (1, 1e3, 1e6, 1e9)
    return np.select([(_UNIX[0] * unit < times) & (times < _UNIX[1] * unit) for unit in units], units)


def times(table: Table, time_format: str | None, decimal: str | None) -> np.ndarray:
    """Numbers as they are, and dates as seconds since 1970. A time with no zone is taken as UTC."""
    cells = table.columns["time"]
    if time_format in ("number", "serial", "unix"):
        return _from_numbers(numbers(table, "time", decimal), time_format)
    if time_format in _COMPACT.values():  # numbers, however a tool wrote them
        digits = np.nan_to_num(numbers(table, "time", decimal), posinf=0, neginf=0).clip(0, 1e15).astype(np.int64)
        cells = pa.chunked_array([digits]).cast(pa.string())
    if time_format is None:
        if 2 * _matches(cells[:1000], r"^\s*[-+]?[\d,' ]+(\.\d*)?([eE][-+]?\d+)?\s*$").sum() > len(cells[:1000]):
            return numbers(table, "time", decimal)
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                return cells.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy() / 1e6
    column = cells.dictionary_encode().combine_chunks()
    codes, dates = column.indices.to_numpy(), pc.utf8_trim_whitespace(column.dictionary).to_pandas()
    if time_format:
        return _parse(dates, time_format)[codes]
    if not dates.str.match(_DAY_AND_MONTH).any():
        return _any_spelling(dates)[codes]
    return _either_order(dates, codes, table)[codes]


def _from_numbers(times: np.ndarray, spelling: str) -> np.ndarray:
    if spelling == "serial":
        return np.where((times > 0) & (times < 1e5), np.round((times - _SERIAL[0]) * 86_400, 3), np.nan)
    if spelling == "unix":
        return times / np.where((unit := _unit(times)) > 0, unit, np.nan)
    return times


def _parse(dates: pd.Series, spelling: str) -> np.ndarray:
    import pandas as pd

    try:
        moments = pd.to_datetime(dates, format=spelling, errors="coerce", utc=True)
    except ValueError, re.error:
        raise UserError(f"`time_format` {spelling!r} is not valid; write it like '%d/%m/%Y %H:%M'.") from None
    return np.array((moments - pd.Timestamp("1970-01-01", tz="UTC").as_unit("s")).dt.total_seconds(), float)


def _any_spelling(dates: pd.Series) -> np.ndarray:
    """Tries the quick ways first: reading each date on its own takes a minute per million."""
    from pandas.tseries.api import guess_datetime_format

    seconds = np.full(len(dates), np.nan)
    # Without this, "now" or a bare time of day would be read as some moment of today.
    dated = dates.str.contains(r"\d{4}|\d[-/ ][A-Za-z]{3}").to_numpy()
    with warnings.catch_warnings(action="ignore"):
        for spelling in ("ISO8601", None, "mixed"):
            left = np.isnan(seconds) & dated
            if left.any() and (spelling := spelling or guess_datetime_format(dates[left].iloc[0])):
                seconds[left] = _parse(dates[left], spelling)
    return seconds


def _either_order(dates: pd.Series, codes: np.ndarray, table: Table) -> np.ndarray:
    """Reads 01/02/2024 both ways, and takes the way that fits more of the file."""
    dates = dates.str.replace(r"^(\d\d?[-/.]\d\d?[-/.])([0-6]\d)\b", r"\g<1>20\2", regex=True)
    dates = dates.str.replace(r"^(\d\d?[-/.]\d\d?[-/.])(\d\d)\b", r"\g<1>19\2", regex=True)
    first, second = (dates.str.extract(_DAY_AND_MONTH)[n].astype(float) for n in (0, 1))
    day_first, month_first = int((first > 12).sum()), int((second > 12).sum())
    doubtful = ((first != second) & first.notna()).to_numpy()[codes]
    if day_first == month_first and doubtful.any() and not dates.str.match(r"\d+\.").any():
        row = int(np.argmax(doubtful))
        raise UserError(
            f"{table.where(row)}: in {dates.iloc[codes[row]]} either the day or the month could be first; "
            "set `time_format` (--time-format), for example to '%d/%m/%Y %H:%M'."
        )
    month, order = (second, r"\3-\2-\1") if day_first >= month_first else (first, r"\3-\1-\2")
    return _any_spelling(dates.str.replace(_DAY_AND_MONTH, order, regex=True).mask(month > 12, ""))
