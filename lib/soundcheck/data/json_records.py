"""Reads JSON Lines and JSON arrays of records. Numbers stay as they were written, so ids stay text."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from soundcheck.data import text
from soundcheck.system.errors import UserError

_decode = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode
_next = re.compile(r"[^\s,\[\]]").search
_NESTED = re.compile(r'"([^"]+)"\s*:\s*\[\s*\{')


def records(path: Path, encoding: str) -> Iterator[dict[str, Any]]:
    done = 0
    try:
        for record in _values(text.blocks(path, encoding)):
            if type(record) is not dict:
                raise ValueError(f"{record!r:.40} is no record")
            yield record
            done += 1
    except ValueError as error:
        raise text.Damaged(
            f"{path.name} is neither a JSON array of records nor one record a line (after {done:,} records: {error})."
        ) from None


def _values(blocks: Iterator[str]) -> Iterator[Any]:
    """The values of an array, or values one after another. A block ends with a line, which may be inside a value."""
    rest = opening = closing = ""
    for block in blocks:
        opening, closing = opening or block.lstrip()[:1], block.rstrip()[-1:] or closing
        block, at = rest + block, 0
        try:
            while start := _next(block, at):
                value, at = _decode(block, start.start())
                yield value
        except json.JSONDecodeError as error:
            if error.pos < len(block):
                raise ValueError(error.msg) from None
        rest = block[at:]
    if _next(rest) or (opening == "[" and closing != "]"):
        raise ValueError("it ends too soon")


def _refuse_nesting(path: Path, encoding: str) -> None:
    """An object that holds lists of records, and that no other object follows at the start of a line."""
    start = next(text.blocks(path, encoding)).strip()
    if start.startswith("{") and "\n{" not in start and (lists := list(dict.fromkeys(_NESTED.findall(start)))):
        raise UserError(
            f"{path.name} is one JSON object, with its records nested in lists ({', '.join(lists[:4])}). Save them "
            "with one record for each user and item, as pandas.json_normalize makes."
        )


def batches(path: Path, encoding: str, keys: list[str]) -> Iterator[list[pa.Array]]:
    remaining = records(path, encoding)
    while group := list(islice(remaining, 10_000)):
        yield [pa.array(_column(group, key), pa.string()) for key in keys]


def _column(group: list[dict[str, Any]], key: str) -> list[str]:
    return [cell if type(cell := record.get(key)) is str else _flat(record).get(key, "") for record in group]


def head(path: Path, encoding: str, rows: int) -> tuple[list[str], list[list[str]]]:
    """The keys, and the first records as rows."""
    _refuse_nesting(path, encoding)
    first = list(map(_flat, islice(records(path, encoding), rows)))
    keys = list(dict.fromkeys(chain.from_iterable(first)))
    if not keys:
        raise UserError(f"{path.name} is empty; give a file with a user and an item in each record.")
    return keys, [[record.get(key, "") for key in keys] for record in first]


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """A nested key is written `outer.inner`."""
    flat: dict[str, str] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = "" if value is None else str(int(value) if isinstance(value, bool) else value)
    return flat
