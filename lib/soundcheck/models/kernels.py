"""The models' compiled loops. Those that score avoid fast-math, so that their sums repeat to the bit."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
from scipy.sparse import csr_matrix

Array = np.ndarray
Rows = tuple[Array, Array, Array]  # a CSR matrix, as compiled code takes it: starts, columns and values
STRIPES = 4
FOLD_IN_SWEEPS = 200


def arrays(matrix: csr_matrix) -> Rows:
    return matrix.indptr, matrix.indices, matrix.data


@numba.njit(inline="always")
def dot(a: Array, b: Array) -> np.float32:
    total = np.float32(0)
    for f in range(len(a)):
        total += a[f] * b[f]
    return total


@numba.njit(inline="always")
def add(total: Array, factor: np.float32, other: Array) -> None:
    for f in range(len(total)):
        total[f] += factor * other[f]


@numba.njit(cache=True, nogil=True)
def sum_rows(start: Array, index: Array, value: Array, matrix: Array, scale: Array) -> Array:
    """(CSR rows · matrix) · diag(scale), each sum taken in the order of `index`.

    It is bound by memory. Whole rows, which the processor prefetches, measured faster than tiles of columns.
    """
    out = np.empty((len(start) - 1, matrix.shape[1]), dtype=np.float32)
    for row in range(len(out)):
        total, at, end = out[row], start[row], start[row + 1]
        total[:] = 0
        while at + 4 <= end:  # four rows a pass keep four reads in flight
            a, b, c, d = matrix[index[at]], matrix[index[at + 1]], matrix[index[at + 2]], matrix[index[at + 3]]
            wa, wb, wc, wd = value[at], value[at + 1], value[at + 2], value[at + 3]
            for j in range(len(total)):
                total[j] = total[j] + wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j]
            at += 4
        for rest in range(at, end):
            a, wa = matrix[index[rest]], value[rest]
            for j in range(len(total)):
                total[j] += wa * a[j]
        for j in range(len(total)):
            total[j] *= scale[j]
    return out


def sum_sparse_rows(left: csr_matrix, right: csr_matrix) -> Array:
    """The product of two sparse matrices, as a dense one."""
    return sum_sparse_lists(left.indptr, left.indices, left.data, right)


def sum_sparse_lists(start: Array, index: Array, value: Array, right: csr_matrix) -> Array:
    out = np.zeros((len(start) - 1, right.shape[1]), dtype=np.float32)
    _scatter(start, index, value, right.indptr, right.indices.view(np.uint32), right.data, out)
    return out


@numba.njit(cache=True, nogil=True)
def _scatter(start: Array, index: Array, value: Array, first: Array, column: Array, weight: Array, out: Array) -> None:
    for row in range(len(out)):
        total = out[row]
        for at in range(start[row], start[row + 1]):
            source, factor = slice(first[index[at]], first[index[at] + 1]), value[at]
            columns, weights = column[source], weight[source]
            for j in range(len(columns)):
                total[columns[j]] += factor * weights[j]


def lower_gram(x: csr_matrix, weights: Array, ridge: Array) -> Array:
    """The lower triangle of Xᵀ diag(weights) X + diag(ridge)."""
    columns = x.T.tocsr()
    by_column = columns.indptr, columns.indices, columns.data * weights[columns.indices].astype(np.float64)
    matrix = np.zeros((len(ridge), len(ridge)), dtype=np.float32)  # NumPy, unlike numba, asks for huge pages
    striped(_fill_gram, arrays(x), by_column, ridge.astype(np.float64), matrix)
    return matrix


@numba.njit(cache=True, nogil=True)
def _fill_gram(rows: Rows, columns: Rows, ridge: Array, matrix: Array, stripe: int) -> None:
    (start, index, value), (by_start, by_index, by_value) = rows, columns
    total = np.zeros(len(matrix))
    for i in range(stripe, len(matrix), STRIPES):
        total[i] = ridge[i]
        for by in range(by_start[i], by_start[i + 1]):
            for at in range(start[by_index[by]], start[by_index[by] + 1]):
                if index[at] > i:
                    break
                total[index[at]] += by_value[by] * value[at]
        for j in range(i + 1):
            matrix[i, j], total[j] = total[j], 0


def mirror_lower(matrix: Array) -> None:
    striped(_mirror, matrix)


def striped(kernel: Callable[..., None], *arguments: object) -> None:
    """Run a kernel on interleaved stripes of rows, side by side."""
    with ThreadPoolExecutor(STRIPES) as pool:
        list(pool.map(functools.partial(kernel, *arguments), range(STRIPES)))


@numba.njit(cache=True, nogil=True)
def _mirror(matrix: Array, stripe: int) -> None:
    size = len(matrix)
    for top in range(64 * stripe, size, 64 * STRIPES):
        for left in range(top, size, 64):
            for i in range(top, min(top + 64, size)):
                for j in range(max(left, i + 1), min(left + 64, size)):
                    matrix[i, j] = matrix[j, i]


@numba.njit(cache=True, nogil=True)
def block_sums(start: Array, index: Array, value: Array, matrix: Array) -> Array:
    """xᵀ · matrix · x for each CSR row x."""
    sums = np.zeros(len(start) - 1)
    for row in range(len(sums)):
        for a in range(start[row], start[row + 1]):
            for b in range(start[row], start[row + 1]):
                sums[row] += value[a] * value[b] * matrix[index[a], index[b]]
    return sums


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def bpr_steps(users: Array, items: Array, train: Rows, triples: Any, rate: np.float32, penalty: np.float32) -> None:
    """One gradient step on weight · log σ(u · (i − j)) per user, pair and negative, unless the user has played that."""
    (start, index, weight), (user, pair, negative) = train, triples
    keep = np.float32(1) - rate * penalty
    for t in range(len(user)):
        played, clash = index[start[user[t]] : start[user[t] + 1]], False
        for at in range(len(played)):
            clash |= played[at] == negative[t]
        if clash:
            continue
        u, i, j = users[user[t]], items[index[pair[t]]], items[negative[t]]
        margin = np.float32(0)
        for f in range(len(u)):
            margin += u[f] * (i[f] - j[f])
        step = rate * weight[pair[t]] / (np.float32(1) + np.exp(margin))
        for f in range(len(u)):
            uf, pf, nf = u[f], i[f], j[f]
            u[f] = keep * uf + step * (pf - nf)
            i[f] = keep * pf + step * uf
            j[f] = keep * nf - step * uf


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def bpr_fold_in(items: Array, histories: Rows, rate: np.float32, penalty: np.float32) -> Array:
    """A vector for each history: the same steps with the items held still, averaged over the later half of them.

    Every history draws the same stream of negatives, so its vector does not depend on the others in the batch.
    """
    start, index, weight = histories
    users, keep = np.zeros((len(start) - 1, items.shape[1]), np.float32), np.float32(1) - rate * penalty
    played = np.zeros(len(items), np.bool_)
    for row in range(len(users)):
        u, own, state = np.zeros(items.shape[1], np.float32), index[start[row] : start[row + 1]], np.uint64(0)
        played[own] = True
        for sweep in range(FOLD_IN_SWEEPS):
            for at in range(start[row], start[row + 1]):
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                negative = ((state >> np.uint64(32)) * np.uint64(len(items))) >> np.uint64(32)
                if played[negative]:
                    continue
                i, j, margin = items[index[at]], items[negative], np.float32(0)
                for f in range(len(u)):
                    margin += u[f] * (i[f] - j[f])
                step = rate * weight[at] / (np.float32(1) + np.exp(margin))
                for f in range(len(u)):
                    u[f] = keep * u[f] + step * (i[f] - j[f])
            if 2 * sweep >= FOLD_IN_SWEEPS:
                users[row] += u
        played[own] = False
    return users / np.float32(FOLD_IN_SWEEPS // 2)
