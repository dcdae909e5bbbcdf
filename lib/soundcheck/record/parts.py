"""The parts of a split that anyone may read: train, search-test, the two together, and the names."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from soundcheck.config.params import Params
from soundcheck.models.base import Context
from soundcheck.system.errors import UserError


def folder(params: Params) -> Path:
    return params.work / "split"


def matrix_hash(matrix: sparse.csr_matrix) -> str:
    content = hashlib.sha256(np.array(matrix.shape, dtype="<i8").tobytes())
    for array, kind in (matrix.indptr, "<i8"), (matrix.indices, "<i4"), (matrix.data, "<f4"):
        content.update(array.astype(kind).tobytes())
    return content.hexdigest()


def added(later: sparse.csr_matrix, earlier: sparse.csr_matrix) -> sparse.csr_matrix:
    """The pairs that `later` has and `earlier` lacks, as a binary matrix."""
    return (later.astype(bool) > earlier.astype(bool)).astype(np.float32)


def rows_only(matrix: sparse.csr_matrix, kept: np.ndarray) -> sparse.csr_matrix:
    """With the other rows emptied."""
    sizes = np.diff(matrix.indptr)
    pairs = np.repeat(kept, sizes)
    return sparse.csr_matrix(
        (matrix.data[pairs], matrix.indices[pairs], np.r_[0, np.cumsum(sizes * kept)]), matrix.shape
    )


@dataclass(frozen=True)
class Parts:
    params: Params
    hashes: dict[str, str]  # as the log has them

    def matrix(self, name: str) -> sparse.csr_matrix:
        """`train`, `search_test` or `known` (both); after unsealing, `everything` too."""
        matrix = sparse.load_npz(folder(self.params) / f"{name}.npz")
        if matrix_hash(matrix) != self.hashes[name]:
            raise UserError(f"The stored {name} data is not what the log records. Delete {folder(self.params)}.")
        return matrix

    def context(self, name: str, shape: tuple[int, int]) -> Context:
        """Of a matrix's first rows and columns. Under a split by time, those hold all of its pairs."""
        labels, path = self.labels(), folder(self.params) / f"{name}-order.npz"
        order = dict(np.load(path)) if path.exists() else {}
        return Context(labels["user_ids"][: shape[0]], labels["item_ids"][: shape[1]], **order)

    def early(self) -> sparse.csr_matrix | None:
        """On dated data, the pairs of `known` from before one date."""
        path = folder(self.params) / "early.npz"
        return sparse.load_npz(path) if path.exists() else None

    def labels(self) -> dict[str, Any]:
        """`user_ids`, `item_ids` and `item_names` by row and column, and `tastes` if they were planted."""
        return json.loads((folder(self.params) / "labels.json").read_bytes())

    def sizes(self) -> np.ndarray:
        """users × 3: how many items each user has in train, search-test and the holdout."""
        return np.load(folder(self.params) / "sizes.npy")
