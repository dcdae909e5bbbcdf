"""Reads chosen columns of a file as text, remembering each row's line so that a mistake can be pointed at."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from soundcheck.data import json_records, text
from soundcheck.data.columns import ITEM_PARTS, TIME_PARTS
from soundcheck.data.layout import Layout, listed
from soundcheck.system.errors import UserError

# Other columns are kept as dictionaries: 17 million rows of plain text would not fit.
VALUES = ("count", "relevance", "score", "rank", "time", *TIME_PARTS)
MISSHAPEN = "rows with too few or too many columns"
Batch = tuple[list[pa.Array], np.ndarray]  # the wanted columns, and each row's line


@dataclass
class Table:
    layout: Layout
    skip_invalid: bool = False
    columns: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    lines: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    keep: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    dropped: Counter[str] = field(default_factory=Counter)
    seen: dict[str, set[str]] = field(default_factory=dict)  # the values in each column of `keep`
    before: list[int] = field(default_factory=list)  # `lines` run on through the members; this many precede each

    def where(self, row: int) -> str:
        at = bisect_left(self.before, self.lines[row]) - 1
        member = self.layout.members[at]
        return f"{member.name}, {'line' if member.separator else 'row'} {self.lines[row] - self.before[at]}"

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
            raise UserError(f"{self.layout.name} has no usable rows; give a file with a user and an item on each row.")
        self.keep = np.ones(len(self.lines), bool)
        self.columns = {role: pa.chunked_array(chunks[role]) for role in roles}


class InvalidRow(UserError):
    """A row that `skip_invalid` would have dropped."""


def is_blank(codes: np.ndarray, ids: pa.Array) -> np.ndarray:
    return codes == pc.index(ids, "").as_py()


def read(layout: Layout, roles: dict[str, int], encoding: str, skip_invalid: bool = False) -> Table:
    table = Table(layout, skip_invalid)
    batches = _batches(table, list(roles.values()), encoding)
    if layout.format == "lists" and "item" in roles:
        names = [role for role in roles if role not in ITEM_PARTS]
        table.fill(names, (_unlisted(dict(zip(roles, cells, strict=True)), lines) for cells, lines in batches))
    else:
        table.fill(list(roles), batches)
    return table


def _batches(table: Table, wanted: list[int], encoding: str) -> Iterator[Batch]:
    """Member after member. A column that one lacks is blank there."""
    layout, done = table.layout, 0
    for member in layout.members:
        table.before.append(done)
        added = {n: member.added.get(key, "") for n, key in enumerate(layout.added, layout.width - len(layout.added))}
        if member.format == "json":  # a key may first occur after the records that were looked at
            member = replace(member, header=list(dict.fromkeys([*(member.header or []), *(layout.header or [])])))
        places = {column: layout.place(column, member) for column in wanted if column not in added}
        held = {column: place for column, place in places.items() if place is not None}
        for cells, lines in _stored(member, list(held.values()) or [0], encoding, table):
            found = dict(zip(held, cells, strict=False))
            filled = [found[n] if n in found else pa.repeat(added.get(n, ""), len(lines)) for n in wanted]
            done = table.before[-1] + int(lines.max(initial=done - table.before[-1]))
            yield filled, table.before[-1] + lines


def _unlisted(cells: dict[str, pa.Array], lines: np.ndarray) -> Batch:
    """A row for each item in the cells of lists."""
    joined = pc.binary_join_element_wise(cells["item"], *(cells.pop(r) for r in ITEM_PARTS if r in cells), " ")
    lists = pa.array([listed(cell) for cell in joined.to_pylist()], pa.list_(pa.string()))
    rows = pc.list_parent_indices(lists).to_numpy()
    return [lists.flatten() if role == "item" else column.take(rows) for role, column in cells.items()], lines[rows]


def _stored(layout: Layout, wanted: list[int], encoding: str, table: Table) -> Iterator[Batch]:
    """The batches of one file."""
    stored, header, row = layout.stored or layout.format, layout.header or [], 1
    if stored == "parquet":
        from soundcheck.data import parquet

        batches = parquet.batches(layout.path, header, wanted)
    elif stored == "json":
        batches = json_records.batches(layout.path, encoding, [header[column] for column in wanted])
    else:
        yield from _text_batches(layout, wanted, encoding, table)
        return
    for cells in batches:
        yield cells, np.arange(row, row + len(cells[0]))
        row += len(cells[0])


def _text_batches(layout: Layout, wanted: list[int], encoding: str, table: Table) -> Iterator[Batch]:
    blocks = text.blocks(layout.path, encoding)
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
        raise UserError(f"{layout.name}, line {line}: a quote is never closed; close it, or set `quoted: false`.")
    if max(wanted) < len(cells) < width and any(not row[-1] for row in layout.sample):
        return True
    if not table.skip_invalid:
        raise InvalidRow(f"{layout.name}, line {line}: expected {width} columns and found {len(cells)}.")
    table.dropped[MISSHAPEN] += 1
    return False
