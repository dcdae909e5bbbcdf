"""Opens a text file, compressed or not, and hands it out in blocks of whole lines."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from compression import zstd
from pathlib import Path
from typing import Any

from soundcheck.system.errors import UserError

BLOCK = 1 << 20  # characters; small, because one irregular line sends its whole block down the slow path


class Damaged(UserError):
    """A file that cannot be read at all, as opposed to one that holds something else."""


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
COMPRESSED = (*_OPENERS, ".zip")
BINARY = [
    ".npz",
    ".npy",
    ".pkl",
    ".pickle",
    ".p",
    ".joblib",
    ".pt",
    ".mat",
    ".h5",
    ".hdf5",
    ".feather",
    ".arrow",
    ".rds",
    ".xls",
    ".xlsx",
    ".db",
    ".sqlite",
]


def blocks(path: Path, encoding: str) -> Generator[str]:
    """The file's text. Each block ends in a line feed and holds no carriage return."""
    opener = _OPENERS.get(path.suffix.lower(), lambda plain: plain.open("rb"))
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with io.TextIOWrapper(opener(path), codec, newline="\n") as file:
            while block := file.read(BLOCK) + file.readline():
                yield _plain_line_ends(block)
    except UnicodeError:
        raise not_text(path, encoding) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Damaged(f"{path} cannot be read ({cause}); check that the file is there and whole.") from None


def not_text(path: Path, encoding: str) -> UserError:
    if path.suffix.lower() in BINARY:
        return UserError(
            f"{path.name} is not a text file. Save it as CSV or Parquet; or load it in Python, and pass the sparse "
            "matrix or data frame to soundcheck.init(folder, data)."
        )
    return Damaged(
        f"{path.name} is not {encoding} text; set `encoding` (--encoding) to the one it was saved in, "
        "such as cp1252 or utf-16, or save it as UTF-8 CSV."
    )


def _plain_line_ends(block: str) -> str:
    if "\r" in block:
        # Among line feeds a bare carriage return is dirt inside a line, as in Last.fm-360K. Alone, it ends lines.
        bare = " " if block.find("\n", 0, -1) >= 0 else "\n"
        block = block.replace("\r\n", "\n").replace("\r", bare)
    return block if block.endswith("\n") else block + "\n"


def split(lines: Iterable[str], separator: str, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the offset of its first line. A space stands for any run of white space."""
    if not quoted:
        yield from enumerate(line.split(None if separator == " " else separator) for line in lines)
        return
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    offset = 0
    try:
        for cells in reader:
            yield offset, cells
            offset = reader.line_num
    except csv.Error:
        yield offset, ["an endless quotation"]  # one cell, so the row is refused like any other short one
