"""Reads chosen columns of a file as text, remembering each row's line so that a mistake can be pointed at."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from soundcheck.data import json_records, text
from soundcheck.data.columns import TIME_PARTS, as_kept, position
from soundcheck.data.layout import Layout, listed
from soundcheck.system.errors import UserError

# Other columns are kept as dictionaries: 17 million rows of plain text would not fit.
VALUES = ("count", "relevance", "score", "rank", "time", *TIME_PARTS)
MISSHAPEN = "rows with too few or too many columns"
Batch = tuple[list[pa.Array], np.ndarray]  # the wanted columns, and each row's line


@dataclass
class Table:
    source: str
    layout: Layout
    skip_invalid: bool = False
    columns: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    lines: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    keep: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    dropped: Counter[str] = field(default_factory=Counter)
    seen: dict[str, set[str]] = field(default_factory=dict)  # the values in each column of `keep`

    def where(self, row: int) -> str:
        return f"{self.source}, {'line' if self.layout.separator else 'row'} {self.lines[row]}"

    def drop(self, rows: np.ndarray, reason: str) -> None:
        self.dropped[reason] += int(np.count_nonzero(rows & self.keep))
        self.keep &= ~rows

    def reject(self, rows: np.ndarray, reason: str, problem: Callable[[int], str]) -> None:
        """Refuses the first of these rows, or drops them all if invalid rows are to be skipped."""
        if not self.skip_invalid and (rows & self.keep).any():
            row = int(np.argmax(rows & self.keep))
            raise InvalidRow(f"{self.where(row)}: {problem(row)}.")
        self.drop(rows, reason)

    def ids(self, role: str) -> tuple[np.ndarray, pa.Array]:
        """Each row's position in the column's distinct values, and those values."""
        column = self.columns.pop(role).unify_dictionaries().combine_chunks()
        # Surrounding spaces, and an accent stored apart from its letter, make ids that look the same but are not.
        tidy = pc.utf8_normalize(pc.utf8_trim_whitespace(column.dictionary), "NFC").dictionary_encode()
        return tidy.indices.to_numpy()[column.indices.to_numpy()], tidy.dictionary

    def required_ids(self, role: str) -> tuple[np.ndarray, pa.Array]:
        codes, ids = self.ids(role)
        self.require(role, codes, ids)
        return codes, ids

    def require(self, role: str, codes: np.ndarray, ids: pa.Array) -> None:
        self.reject(is_blank(codes, ids), f"rows with no {role}", lambda _: f"the {role} is empty")

    def fill(self, roles: list[str], batches: Iterator[Batch]) -> None:
        chunks: dict[str, list[pa.Array]] = {role: [] for role in roles}
        lines = [self.lines]
        while group := list(islice(batches, 128)):
            lines += [numbers for _, numbers in group]
            for n, role in enumerate(roles):
                column = pa.chunked_array([cells[n] for cells, _ in group])
                chunks[role] += [column.dictionary_encode().combine_chunks()] if role not in VALUES else column.chunks
        self.lines = np.concatenate(lines, dtype=np.int32)
        if not len(self.lines):
            raise UserError(f"{self.source} has no usable rows; give a file with a user and an item on each row.")
        self.keep = np.ones(len(self.lines), bool)
        self.columns = {role: pa.chunked_array(chunks[role]) for role in roles}


class InvalidRow(UserError):
    """A row that `skip_invalid` would have dropped."""


def is_blank(codes: np.ndarray, ids: pa.Array) -> np.ndarray:
    return codes == pc.index(ids, "").as_py()


def read(
    path: Path,
    layout: Layout,
    roles: dict[str, int],
    encoding: str,
    skip_invalid: bool = False,
    keep: Mapping[str, tuple[str, ...]] = {},
) -> Table:
    """The rows that `keep` leaves out are dropped before anything else in them is checked."""
    table = Table(path.name, layout, skip_invalid)
    roles = roles | {f"keep {name}": position(path.name, layout.header, layout.width, "`keep`", name) for name in keep}
    wanted, stored = list(roles.values()), layout.stored or layout.format
    if stored == "parquet":
        batches = _parquet_batches(path, layout, wanted)
    elif stored == "json":
        batches = _json_batches(path, layout, wanted, encoding)
    else:
        batches = _text_batches(path, layout, wanted, encoding, table)
    table.fill(list(roles), map(_unlisted, batches) if layout.format == "lists" else batches)
    for name, values in keep.items():
        codes, cells = table.ids(f"keep {name}")
        seen = [as_kept(cell) for cell in cells.to_pylist()]
        table.drop(~np.isin(seen, [as_kept(value) for value in values])[codes], "rows that `keep` leaves out")
        table.seen[name] = set(seen)
    return table


def refuse_unseen(keep: Mapping[str, tuple[str, ...]], seen: list[dict[str, set[str]]]) -> None:
    """A misspelt value would silently lose its rows."""
    for name, values in keep.items():
        found = set().union(*(of_file.get(name, ()) for of_file in seen))
        if absent := [value for value in values if as_kept(value) not in found]:
            raise UserError(f"No row has {absent[0]!r} in {name}; `keep` can take {', '.join(sorted(found)[:20])}.")


def _unlisted(batch: Batch) -> Batch:
    (users, cells), lines = batch
    lists = pa.array([listed(cell) for cell in cells.to_pylist()], pa.list_(pa.string()))
    rows = pc.list_parent_indices(lists).to_numpy()
    return [users.take(rows), lists.flatten()], lines[rows]


def _json_batches(path: Path, layout: Layout, wanted: list[int], encoding: str) -> Iterator[Batch]:
    records, keys, row = json_records.records(path, encoding), layout.header or [], 1
    while group := list(islice(records, 10_000)):
        cells = [pa.array([record.get(keys[column], "") for record in group], pa.string()) for column in wanted]
        yield cells, np.arange(row, row + len(group))
        row += len(group)


def _parquet_batches(path: Path, layout: Layout, wanted: list[int]) -> Iterator[Batch]:
    from soundcheck.data import parquet

    row = 1
    for cells in parquet.batches(path, layout.header or [], wanted):
        yield cells, np.arange(row, row + len(cells[0]))
        row += len(cells[0])


def _text_batches(path: Path, layout: Layout, wanted: list[int], encoding: str, table: Table) -> Iterator[Batch]:
    blocks = text.blocks(path, encoding)
    line = layout.start + 1
    for number, block in enumerate(blocks):
        if number == 0:
            block = block.split("\n", layout.start)[-1]
        if layout.quoted and block.count('"') % 2:
            block += next(blocks, "")  # the block may have been cut inside a quoted cell
        data = block.encode()
        size = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        if "\ufeff" not in block and (cells := _regular(data, size, layout, wanted)):
            yield cells, np.arange(line, line + size, dtype=np.int32)
        else:
            yield _irregular(block, line, layout, wanted, table)
        line += size


def _regular(data: bytes, size: int, layout: Layout, wanted: list[int]) -> list[pa.Array] | None:
    """Arrow's reading of a block, if it finds one plain row on every line. This is the usual case, and fast."""
    separator = layout.separator
    if separator == "::" and b"\t" not in data:
        data, separator = data.replace(b"::", b"\t"), "\t"
    if layout.format == "trec":
        if data.startswith(b"#") or b"\n#" in data:
            return None
        data = data.replace(b"\t", b" ")
    if layout.format == "lines" or len(separator.encode()) > 1 or (layout.quoted and f'{separator} "'.encode() in data):
        return None
    names = [str(column) for column in range(layout.width)]
    try:
        found = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=separator, quote_char=layout.quoted and '"'),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=[names[column] for column in sorted(set(wanted))],
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    cells = [found[names[column]].chunk(0) for column in wanted]
    blank = not pc.min(pc.binary_length(cells[0])).as_py()
    header_again = layout.header is not None and pc.index(cells[0], layout.header[wanted[0]]).as_py() >= 0
    return None if len(found) != size or blank or header_again else cells


def _irregular(block: str, line: int, layout: Layout, wanted: list[int], table: Table) -> Batch:
    rows, lines = [], []
    for offset, cells in text.split(block.split("\n")[:-1], layout.separator, layout.quoted):
        if not "".join(cells).strip() or (layout.format == "trec" and cells[0].startswith("#")):
            continue
        if layout.format == "lines":
            found = [[cells[0], item] for item in cells[1:] if item.strip()]
        elif cells == layout.header or cells[0].startswith("\ufeff"):  # files joined end to end
            found = [] if [cells[0].lstrip("\ufeff"), *cells[1:]] == layout.header else [[cells[0][1:], *cells[1:]]]
        else:
            found = [cells] if _whole(cells, line + offset, layout, wanted, table) else []
        rows += found
        lines += [line + offset] * len(found)
    return [pa.array([row[column] for row in rows], pa.string()) for column in wanted], np.array(lines, np.int32)


def _whole(cells: list[str], line: int, layout: Layout, wanted: list[int], table: Table) -> bool:
    """Empty cells at the end may come and go. Any other change of width may have shifted the columns."""
    width = layout.width
    if layout.format == "trec" and len(cells) > width > 4:  # trec_eval ignores what follows a run's tag
        return True
    if len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip()):
        swallowed = any("\n" in cell and cell.count(layout.separator) >= width - 1 for cell in cells)
        if not swallowed:
            return True
        raise UserError(f"{table.source}, line {line}: a quote is never closed; close it, or set `quoted: false`.")
    if max(wanted) < len(cells) < width and any(not row[-1] for row in layout.sample):
        return True
    if not table.skip_invalid:
        raise InvalidRow(f"{table.source}, line {line}: expected {width} columns and found {len(cells)}.")
    table.dropped[MISSHAPEN] += 1
    return False
