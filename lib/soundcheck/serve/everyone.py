"""Every user's list, a block of users at a time, and writing those lists to a file."""

import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet
from scipy import sparse
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import eval_core
from soundcheck.system import files, grids, machine
from soundcheck.system.errors import UserError

SCORES_IN_A_BLOCK = 1 << 21
BLOCKS_IN_A_TURN = 64
Lists = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # each entry's user, item, rank and score
SCHEMA = pa.schema({"user": pa.string(), "item": pa.string(), "rank": pa.int32(), "score": pa.float32()})
KINDS = {".csv": "csv", ".parquet": "parquet", ".pq": "parquet", ".trec": "trec", ".run": "trec"}


def ranked(score: Callable[[np.ndarray], np.ndarray], seen: sparse.csr_matrix, k: int) -> Iterator[Lists]:
    """`score` gives a row for each of some users. Blocks run side by side, each on one thread."""
    (users, items), starts = seen.shape, seen.indptr
    size = max(16, SCORES_IN_A_BLOCK // items)

    def block(first: int) -> Lists:
        rows = np.arange(first, min(first + size, users))
        scores = np.asarray(score(rows), np.float32)
        lists = [
            eval_core.top_k(row, seen.indices[starts[u] : starts[u + 1]], k) for u, row in enumerate(scores, first)
        ]
        lengths, item = np.array([len(one) for one in lists]), np.concatenate(lists)
        user = np.repeat(rows, lengths)
        rank = np.arange(1, len(item) + 1) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        return user, item, rank, scores[user - first, item]

    firsts = range(0, users, size)
    with (
        ThreadPoolExecutor(machine.cores()) as pool,
        tqdm(desc="Lists", total=users, unit="user", mininterval=machine.pace()) as bar,
    ):
        for at in range(0, len(firsts), BLOCKS_IN_A_TURN):
            turn = firsts[at : at + BLOCKS_IN_A_TURN]
            with threadpool_limits(1, "blas"):
                user, item, rank, scores = map(np.concatenate, zip(*pool.map(block, turn), strict=True))
            bar.update(min(len(turn) * size, users - bar.n))
            yield user, item, rank, scores


def labelled(blocks: Iterable[Lists], user_ids: list[str], item_ids: list[str]) -> Iterator[pa.Table]:
    users, items = pa.array(user_ids, pa.string()), pa.array(item_ids, pa.string())
    for user, item, rank, score in blocks:
        yield pa.table([users.take(user), items.take(item), rank, score], schema=SCHEMA)


def kind_of(path: Path) -> str:
    if path.suffix.lower() not in KINDS:
        raise UserError(f"The name {path.name} does not say what to write; end it in .csv, .parquet or .trec.")
    return KINDS[path.suffix.lower()]


def write(path: Path, blocks: Iterable[Lists], user_ids: list[str], item_ids: list[str], tag: str) -> None:
    kind = kind_of(path)
    if kind == "csv":
        user_ids, item_ids = ([grids.inert(id_) for id_ in ids] for ids in (user_ids, item_ids))
    if kind == "trec" and (unfit := next(filter(re.compile(r"\s|^#").search, user_ids + item_ids), None)):
        raise UserError(f"TREC's format cannot hold the id {unfit!r}; write .csv or .parquet instead.")
    tables = labelled(blocks, user_ids, item_ids)
    with files.replacing(path) as file:
        if kind == "trec":
            for table in tables:
                user, item, rank, score = (column.cast(pa.string()) for column in table.columns)
                lines = pc.binary_join_element_wise(user, "Q0", item, rank, score, "_".join(tag.split()) + "\n", " ")
                file.write("".join(lines.to_pylist()).encode())
            return
        with (csv.CSVWriter if kind == "csv" else parquet.ParquetWriter)(file, SCHEMA) as writer:
            for table in tables:
                writer.write_table(table)
