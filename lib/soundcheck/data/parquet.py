"""Reads Parquet files, and writes data frames and sparse matrices as Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from soundcheck.data.text import Damaged
from soundcheck.system.errors import UserError


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except OSError, pa.ArrowException:
        raise Damaged(f"{path} cannot be read as Parquet; check that the file is there and whole.") from None


def head(path: Path, rows: int) -> tuple[list[str], list[list[str]]]:
    """The column names, and the first rows as text."""
    with _opened(path) as file:
        batch = next(file.iter_batches(rows), None)
    if not batch:
        raise UserError(f"{path.name} is empty; give a file with a user and an item on each row.")
    return batch.schema.names, as_rows(batch)


def as_rows(batch: pa.RecordBatch | pa.Table) -> list[list[str]]:
    return [["" if cell is None else str(cell) for cell in row.values()] for row in batch.to_pylist()]


def batches(path: Path, header: list[str], wanted: list[int]) -> Iterator[list[pa.Array]]:
    names = [header[column] for column in wanted]
    with _opened(path) as file:
        for batch in file.iter_batches(columns=list(dict.fromkeys(names))):
            yield [as_text(batch[name], name) for name in names]


def as_text(column: pa.Array, name: str) -> pa.Array:
    """Typed columns go through the same checks as text. Arrow's spelling of numbers and times loses nothing."""
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        return pa.array([str(cell or "") for cell in column.to_pylist()], pa.string())
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.int8())
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp(column.type.unit))  # UTC
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        raise UserError(f"The column {name} holds {column.type}; give one plain value on each row.") from None


def as_table(data: Any) -> pa.Table:
    """A data frame, or a sparse matrix with a row per user and a column per item, whose numbers become the ids."""
    if hasattr(data, "tocoo"):
        cells = data.tocoo()
        return pa.table({"user": cells.row, "item": cells.col, "count": cells.data.astype("float64")})
    if not hasattr(data, "reset_index"):
        raise UserError(f"Cannot read a {type(data).__name__}; give a path, a pandas data frame or a sparse matrix.")
    frame = data.reset_index(drop=not any(data.index.names)).rename(columns=str)
    if frame.columns.has_duplicates:
        raise UserError("The data frame has two columns of the same name; rename one.")
    mixed = {name: "string" for name, dtype in frame.dtypes.items() if dtype == "object"}
    return pa.Table.from_pandas(frame.astype(mixed), preserve_index=False)


def write_table(data: Any, path: Path) -> None:
    """Saves a pandas data frame or a SciPy sparse matrix as a file that `load` reads."""
    table = as_table(data)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)
