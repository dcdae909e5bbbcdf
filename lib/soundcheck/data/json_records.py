"""Reads JSON Lines and JSON arrays of records. Numbers stay as they were written, so ids stay text."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from soundcheck.data import text
from soundcheck.system.errors import UserError

_decode = json.JSONDecoder(parse_int=str, parse_float=str).decode


def records(path: Path, encoding: str) -> Iterator[dict[str, str]]:
    blocks = text.blocks(path, encoding)
    first, done = next(blocks, ""), 0
    lines = (line for block in chain([first], blocks) for line in block.split("\n") if line.strip())
    try:
        for record in _decode("".join([first, *blocks])) if first.lstrip().startswith("[") else map(_decode, lines):
            yield _flat(record)
            done += 1
    except (ValueError, AttributeError) as error:
        raise UserError(
            f"{path.name} is neither a JSON array of records nor one record a line (after {done:,} records: {error})."
        ) from None


def head(path: Path, encoding: str, rows: int) -> tuple[list[str], list[list[str]]]:
    """The keys, and the first records as rows."""
    first = list(islice(records(path, encoding), rows))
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
