"""Linear algebra: an in-place inverse on the matrix's smaller side, weights that stay factored, and an SVD."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from soundcheck.models import kernels

# With several threads, the rank-k update inside OpenBLAS's Cholesky crashes on a large matrix: from about 27,000 rows
# with its AVX-512 kernels. Above this size only general matrix products, which do not, see more than a block.
LARGEST_WHOLE = 20_000
BLOCK = 1024
POWER_STEPS, STRIP = 12, 128


@dataclass(frozen=True)
class Weights:
    """The item × item weights B = diag(rows) · M · diag(columns), exact off the diagonal.

    The diagonal only ever adds to the score of an item that the user has played, which is masked. M is `core`
    or, when users are fewer than items, Xᵀ · core · X with `through` holding Xᵀ; it is then never formed.
    """

    core: Any  # an array or, in the sparse form, a CSR matrix
    rows: np.ndarray
    columns: np.ndarray
    through: sparse.csr_matrix | None = None

    def score(self, histories: sparse.csr_matrix) -> np.ndarray:
        """x · B for each binary row x. A row's result is the same to the bit alone or in a batch."""
        return self.score_lists(histories.indptr, histories.indices)

    def score_lists(self, start: np.ndarray, items: np.ndarray) -> np.ndarray:
        """`score` on a CSR matrix's two index arrays, which spares a single request the cost of building one."""
        if sparse.issparse(self.core):
            scores = kernels.sum_sparse_lists(start, items, self.rows[items], self.core)
            return np.multiply(scores, self.columns, out=scores)
        if self.through is None:
            return kernels.sum_rows(start, items, self.rows[items], self.core, self.columns)
        x = sparse.csr_matrix((self.rows[items], items, start), shape=(len(start) - 1, len(self.rows)))
        neighbours = x @ self.through
        neighbours.sort_indices()
        mixed = product(neighbours, self.core)
        return np.multiply(product(self.through, np.ascontiguousarray(mixed.T)).T, self.columns, order="C")

    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The block B[sources, targets]."""
        if sparse.issparse(self.core):
            block = self.core[sources][:, targets].toarray()
        elif self.through is None:
            block = self.core[sources[:, None], targets]
        else:
            block = self.through[sources] @ product(self.through[targets], self.core).T
        return np.where(sources[:, None] == targets, 0, self.rows[sources, None] * block * self.columns[targets])


@dataclass(frozen=True)
class Inverse:
    """P = (G + diag L)⁻¹, as its diagonal and −P off the diagonal."""

    diagonal: np.ndarray
    negated: Weights

    def scaled(self, rows: np.ndarray, columns: np.ndarray) -> Weights:
        rows, columns = rows * self.negated.rows, columns * self.negated.columns
        return replace(self.negated, rows=rows.astype(np.float32), columns=columns.astype(np.float32))


def solve(x: sparse.csr_matrix, user_weights: np.ndarray, penalty: np.ndarray) -> Inverse:
    """Invert Xᵀ diag(user_weights) X + diag(penalty)."""
    users, items = x.shape
    if users >= items:
        p = _inverse_gram(x, user_weights, penalty)
        return Inverse(p.diagonal().astype(np.float64), Weights(p, np.ones(items), -np.ones(items)))
    # Woodbury: P = L⁻¹ − L⁻¹ Xᵀ K⁻¹ X L⁻¹, with K = X L⁻¹ Xᵀ + diag(1 / user_weights).
    through = x.T.tocsr()
    core = _inverse_gram(through, 1 / penalty, 1 / user_weights)
    diagonal = (1 - kernels.block_sums(through.indptr, through.indices, through.data, core) / penalty) / penalty
    return Inverse(diagonal, Weights(core, 1 / penalty, 1 / penalty, through))


def _inverse_gram(x: sparse.csr_matrix, weights: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """(Xᵀ diag(weights) X + diag(ridge))⁻¹, in one float32 array from start to end."""
    from scipy.linalg import lapack

    matrix = kernels.lower_gram(x, weights, ridge)
    if len(matrix) > LARGEST_WHOLE:
        _invert_by_blocks(matrix)
    else:  # LAPACK reads the transpose as Fortran order, so it needs no copy, and our lower triangle is its upper
        _solved(*lapack.spotrf(matrix.T, lower=0, clean=0, overwrite_a=1))
        _solved(*lapack.spotri(matrix.T, lower=0, overwrite_c=1))
    kernels.mirror_lower(matrix)
    return matrix


def _invert_by_blocks(matrix: np.ndarray) -> None:
    """Invert a lower triangle in place by the sweep operator (Goodnight, 1979), in as few steps as LAPACK takes."""
    from scipy.linalg import lapack

    size, tile = len(matrix), 4 * BLOCK
    for start in range(0, size, BLOCK):
        end = min(start + BLOCK, size)
        factor = _solved(*lapack.spotrf(matrix[start:end, start:end], lower=1))
        root = _solved(*lapack.strtri(factor, lower=1))  # rootᵀ · root is the inverse of the pivot block
        panel = np.zeros((size, end - start), dtype=np.float32)
        panel[:start], panel[end:] = matrix[start:end, :start].T @ root.T, matrix[end:, start:end] @ root.T
        for top in range(0, size, BLOCK):
            bottom = min(top + BLOCK, size)
            for left in range(0, bottom, tile) if top != start else ():
                right = min(left + tile, bottom)
                matrix[top:bottom, left:right] -= panel[top:bottom] @ panel[left:right].T
        matrix[start:end, :start], matrix[end:, start:end] = (panel[:start] @ root).T, panel[end:] @ root
        matrix[start:end, start:end] = -(root.T @ root)
    np.negative(matrix, out=matrix)


def _solved(result: np.ndarray, status: int) -> np.ndarray:
    if status != 0:
        raise ValueError("EASE's matrix is too near singular for float32; raise its regularization")
    return result


def product(left: sparse.csr_matrix, right: np.ndarray) -> np.ndarray:
    return kernels.sum_rows(left.indptr, left.indices, left.data, right, np.ones(right.shape[1], dtype=np.float32))


def right_singular_vectors(x: sparse.csr_matrix, rank: int) -> np.ndarray:
    """The top ones, as columns, of a matrix whose norm is 1, less those that are only rounding.

    By subspace iteration on the smaller side (Halko, Martinsson and Tropp, 2011), from a fixed start. Vectors near the
    cut come out mixed with their next neighbours, whose singular values are all but equal.
    """
    wide = x.shape[0] < x.shape[1]
    tall, across = (x.T.tocsr(), x) if wide else (x, x.T.tocsr())
    size = tall.shape[1]

    def squared(basis: np.ndarray) -> np.ndarray:
        """A few columns at a time, so that the longer side stays in the processor's cache."""
        strips = np.array_split(basis, -(-basis.shape[1] // STRIP), axis=1)
        return np.hstack([product(across, product(tall, np.ascontiguousarray(strip))) for strip in strips])

    basis = np.random.RandomState(0).normal(size=(size, min(size, rank + max(rank // 2, 32)))).astype(np.float32)
    for _ in range(POWER_STEPS // 2):
        basis = _orthonormal(squared(squared(basis)))
    squares, rotation = np.linalg.eigh((basis.T @ squared(basis)).astype(np.float64))
    kept = np.flatnonzero(squares > 1e-6)[-rank:]
    vectors = basis @ rotation[:, kept].astype(np.float32)
    return product(tall, vectors / np.sqrt(squares[kept], dtype=np.float32)) if wide else vectors


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """A basis of the same space, by Cholesky. A column that the others already span all but vanishes."""
    from scipy.linalg import blas

    precise = columns.astype(np.float64)
    gram = precise.T @ precise
    gram[np.diag_indices_from(gram)] += 1e-12 * gram.diagonal().max()
    return blas.strsm(1, np.linalg.cholesky(gram), columns.T, lower=1).T
