"""Works out from a file's first lines how it is laid out: separator, quoting, header and where the rows start."""

import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from soundcheck.data import json_records, text
from soundcheck.data.columns import ROLES, is_heading, kind_of, plain
from soundcheck.data.settings import FILE, Dialect, Format
from soundcheck.system.errors import UserError

SAMPLE = 1000  # lines
PREAMBLE = 20  # rows in which a header is looked for
_NUMPY = re.compile(r"np\.\w+\(|\)(?=, np\.|\]$)")  # around each number of a list that NumPy 2 printed
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Layout:
    format: Format
    header: list[str] | None
    sample: list[list[str]] = field(repr=False)  # the first rows, all of one width
    separator: str = ""
    quoted: bool = False
    start: int = 0  # lines before the first row
    titles: int = 0  # those of them that are neither blank nor the header
    stored: Format | None = None  # the kind of file that holds `lists`
    path: Path = Path()
    name: str = ""  # as messages give it
    members: tuple[Layout, ...] = field(default=(), repr=False)  # the files of a table, each with its own layout
    left_out: tuple[str, ...] = ()  # files of another shape beside them
    added: dict[str, str] = field(default_factory=dict)  # last columns that come from a member's path, and its values

    @property
    def width(self) -> int:
        return len(self.header or self.sample[0])

    @property
    def fixed(self) -> bool:
        """Whether the format itself says which column is which."""
        return self.format in ("lines", "trec") or (self.format == "lists" and self.width == 2)

    @property
    def pooled(self) -> bool:
        """Whether the last column holds each member's listener."""
        return FILE in self.added

    def place(self, column: int, member: Layout) -> int | None:
        """Where a member has one of the table's columns, if it has it."""
        if not self.header or not member.header or self.header[: member.width] == member.header:
            return column if column < member.width else None
        headings, wanted = list(map(plain, member.header)), plain(self.header[column])
        return headings.index(wanted) if wanted in headings else None


def of_file(path: Path, dialect: Dialect, ragged: bool, rows: int = SAMPLE) -> Layout:
    """With `ragged`, uneven rows with no header are taken for user-then-items lines, and cells of ids for lists."""
    layout = replace(_detect(path, dialect, ragged, rows), path=path)
    guessing = ragged and dialect.format is None and layout.format != "lines"
    if dialect.format == "lists" or (guessing and _holds_lists(layout)):
        return replace(layout, format="lists", stored=layout.format)
    return layout


def _detect(path: Path, dialect: Dialect, ragged: bool, size: int) -> Layout:
    unsaid = dialect.format in (None, "lists")
    if dialect.format == "parquet" or (unsaid and path.suffix.lower() in (".parquet", ".pq")):
        from soundcheck.data import parquet

        return Layout("parquet", *parquet.head(path, size))
    lines = first_lines(path, dialect.encoding, size)
    opens_a_record = r'.*\{\s*"' if path.suffix.lower() in (".json", ".jsonl") else r'\s*\[?\s*\{\s*"'
    if dialect.format == "json" or (unsaid and re.match(opens_a_record, "".join(lines[:9]))):
        return Layout("json", *json_records.head(path, dialect.encoding, size))
    separator = dialect.separator or _separator(lines)
    quoted = len(separator) == 1 and (_quoted(lines, separator) if dialect.quoted is None else dialect.quoted)
    rows = [(at, [cell.strip() for cell in cells]) for at, cells in text.split(lines, separator, quoted)]
    rows = [(at, cells) for at, cells in rows if any(cells)]
    while rows and rows[0][1][0].startswith(("#", "%", "sep=")) and not _names_columns(rows[0][1]):
        rows.pop(0)
    if lines[0].startswith("%%MatrixMarket"):
        if not re.search("coordinate .* general", lines[0]):
            raise UserError(f"{path.name} does not list every pair; pass scipy.io.mmread of it to soundcheck.init.")
        rows, dialect = rows[1:], dialect.model_copy(update={"format": "delimited", "header": False})  # the sizes
    if not any(len(cells) > 1 for _, cells in rows):
        raise UserError(f"{path.name} has no rows of two or more columns; if it should, set `separator` (--separator).")
    if dialect.format == "lines" or (ragged and dialect.format is None and _uneven(rows, separator)):
        sample = [[cells[0], " ".join(cells[1:])] for _, cells in rows]
        return Layout("lines", ["user", "item"], sample, separator, quoted, rows[0][0])
    return _table(path, lines, rows, separator, quoted, dialect.header)


def listed(cell: str) -> list[str]:
    """The ids in a cell such as `11 12` or `[11, 12]`."""
    return re.findall(r"""[^\s,\[\]'"]+""", _NUMPY.sub("", cell))


def _holds_lists(layout: Layout) -> bool:
    """Kaggle's shape: each user once, beside a cell of ids."""
    if layout.width != 2 or len({row[0] for row in layout.sample}) < len(layout.sample):
        return False
    lists = [listed(row[1]) for row in layout.sample]
    return any(len(ids) > 1 for ids in lists) and all(re.search(r"\d", id_) for ids in lists for id_ in ids)


def first_lines(path: Path, encoding: str, size: int = SAMPLE) -> list[str]:
    with closing(text.blocks(path, encoding)) as blocks:
        lines = next(blocks, "").split("\n", size)[:-1]
    if any("\0" in line for line in lines) or path.suffix.lower() in text.BINARY:
        raise text.not_text(path, encoding)
    if not "".join(lines).strip():
        raise UserError(f"{path.name} is empty; give a file with a user and an item on each row.")
    return lines


def _separator(lines: list[str]) -> str:
    body = [line for line in lines if line.strip() and not line.startswith(("#", "%", "sep="))]
    for mark in "\t,;|":
        if any(_names_columns(line.split(mark)) for line in body[:PREAMBLE]):
            return mark
    body = body[min(len(body) // 2, PREAMBLE) :][:100]  # a title would mislead
    for sure in ("\t", "::"):  # names are full of commas, and almost never hold these
        if 2 * sum(sure in line.strip(" ") for line in body) > len(body):
            return sure
    if not any(mark in line for line in body for mark in ",;|"):
        return " "
    if len(everywhere := [mark for mark in ",;|" if all(mark in line for line in body)]) == 1:
        return everywhere[0]
    # A decimal comma or a name can put a comma on every line, so among equals the other marks are likelier.
    best = max(";|,", key=lambda mark: _even_rows(body, mark))
    return best if 2 * sum(best in line for line in body) >= len(body) else " "


def _even_rows(body: list[str], mark: str) -> int:
    """How many lines the mark cuts into the same number of cells."""
    return max(Counter(len(cells) for _, cells in text.split(body, mark, True) if len(cells) > 1).values(), default=0)


def _quoted(lines: list[str], separator: str) -> bool:
    """In tab-separated files a quote is usually part of a name, unless a CSV writer evidently put it there."""
    if separator == " ":
        return any(line.startswith('"') for line in lines)
    if separator != "\t":
        return True
    widths = [{len(row) for _, row in text.split(lines, "\t", quoted) if any(row)} for quoted in (False, True)]
    if len(widths[0]) > len(widths[1]) == 1:
        return True  # quotes hold tabs or line breaks
    cells = [cell for line in lines for cell in line.split("\t") if cell.startswith('"')]
    well_formed = all(re.fullmatch(r'"([^"]|"")*"', cell) for cell in cells)
    return well_formed and (len(cells) >= len(lines) - 1 > 0 or any(re.search('""|,', cell) for cell in cells))


def _names_columns(cells: list[str]) -> bool:
    return sum(map(is_heading, cells)) >= 2 and not any(kind_of([cell]) == "number" for cell in cells)


def _uneven(rows: list[Row], separator: str) -> bool:
    """Whether each line is a user and their items: users do not repeat, and widths vary as a table's would not."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    users = {cells[0] for _, cells in rows}
    if any(_names_columns(cells) for _, cells in rows[:PREAMBLE]) or len(users) < 0.9 * len(rows):
        return False
    usual, count = widths.most_common(1)[0]
    if separator != " ":
        return 2 * count < widths.total()
    if len(widths) > 1:
        return usual == 2 or usual > 6 or count < 0.9 * widths.total()
    # Lines of one length. A table this wide would have a time, or a constant as TREC's files do.
    columns = zip(*(cells for _, cells in rows if len(cells) > 1), strict=True)
    return usual > 3 and all(kind_of(column) == "number" and len(set(column)) > 1 for column in columns)


def _table(path: Path, lines: list[str], rows: list[Row], separator: str, quoted: bool, headed: bool | None) -> Layout:
    widths = Counter(len(cells) for _, cells in reversed(rows) if len(cells) > 1)
    usual = widths.most_common(1)[0][0]
    named = (n for n, (_, cells) in enumerate(rows[:PREAMBLE]) if _names_columns(cells))
    filled = (n for n, (_, cells) in enumerate(rows) if sum(map(bool, cells)) > 1 and _fits(cells, usual, separator))
    first = next(filled, 0) if headed is False else next(named, next(filled, 0))
    (start, top), below = rows[first], [cells for _, cells in rows[first + 1 :]]
    if headed is None:
        headed = _names_columns(top) or _unlike(top, [cells for cells in below if len(cells) == len(top)])
    if headed and not below:
        raise UserError(f"{path.name} has a header and no rows; give a file with a user and an item on each row.")
    titles = sum(any(cell.strip() for cell in line.split(separator)) for line in lines[:start])
    if not headed:
        sample = [cells for cells in [top, *below] if len(cells) == usual]
        return Layout("delimited", None, sample, separator, quoted, start, titles)
    if len(top) == usual - 1 and len({cells[0] for cells in below}) == len(below) and separator in " \t":
        top = ["", *top]  # R's write.table gives its row names no heading
    if len(top) == usual + 1 and top[0] == "#":
        top = top[1:]  # NumPy's savetxt writes the header as a comment
    sample = [(cells + [""] * len(top))[: len(top)] for cells in below]
    return Layout("delimited", top, sample, separator, quoted, rows[first + 1][0], titles)


def _fits(cells: list[str], usual: int, separator: str) -> bool:
    """Whether a row can belong to the table. A broken first row must be refused, not skipped as a title."""
    return len(cells) == usual or separator != " "


def _unlike(top: list[str], below: list[list[str]]) -> bool:
    """A header in words we do not know: text only, never seen again, and with no digit where its column has them."""
    if not below or any(cell and kind_of([cell]) != "text" for cell in top):
        return False
    columns = list(zip(*below, strict=True))
    repeated = any(cell and cell in column for cell, column in zip(top, columns, strict=True))
    coded = any(
        kind_of(column) in ("number", "time", "unix")
        or (len(column) > 2 and not re.search(r"\d", cell) and all(re.search(r"\d", other) for other in column))
        for cell, column in zip(top, columns, strict=True)
    )
    return not repeated and (coded or any(plain(cell) in ROLES["plays"]["user"] for cell in top))
