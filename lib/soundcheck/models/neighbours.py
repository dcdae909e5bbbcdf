"""The kernel under the neighbourhood models and the rules: a sparse product that keeps each row's largest entries."""

from itertools import pairwise

import numba
import numpy as np
from scipy import sparse

from soundcheck.models.kernels import Array, Rows, arrays

OCCURRENCES = 2**16  # at a time, or so, since each brings up to 80 others
ROWS = 2048  # at a time, so that only what is kept takes memory


def top_products(
    left: sparse.csr_matrix,
    right: sparse.csr_matrix,
    k: int,
    row_norm: Array,
    column_norm: Array,
    shrinkage: float = 0,
    own: bool = True,
) -> sparse.csr_matrix:
    """The k largest of (left · right)_ij / (row_norm_i · column_norm_j + shrinkage) in each row i.

    With `own`, rows and columns are the same things, and j = i is left out.
    """
    norms = row_norm.astype(np.float32), column_norm.astype(np.float32), np.float32(shrinkage)
    operands = arrays(left), (right.indptr, right.indices.view(np.uint32), right.data), norms
    k, rows = min(k, right.shape[1]), left.shape[0]
    blocks = [_top_products(*operands, own, k, first, min(first + ROWS, rows)) for first in range(0, rows, ROWS)]
    sizes, columns, values = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    return sparse.csr_matrix((values, columns, np.r_[0, np.cumsum(sizes)]), shape=(rows, right.shape[1]))


def top_of_rows(matrix: sparse.csr_matrix, k: int) -> sparse.csr_matrix:
    """The k largest entries of each row of a square matrix."""
    ones = np.ones(matrix.shape[0])
    return top_products(sparse.identity(len(ones), np.float32, "csr"), matrix, k, ones, ones)


@numba.njit(cache=True, nogil=True)
def _top_products(left: Rows, right: Rows, norms: tuple, own: bool, k: int, first: int, last: int) -> Rows:
    """Every value is above zero. Among equals, those met first are kept; that order comes from a hash of the ids."""
    (start, index, value), (right_start, right_index, right_value) = left, right
    row_norm, column_norm, shrinkage = norms
    total, met = np.zeros(len(column_norm), np.float32), np.empty(len(column_norm) + 1, np.uint32)
    found, spare = np.empty(len(column_norm), np.float32), np.empty(len(column_norm), np.int32)
    sizes = np.zeros(last - first, np.int64)
    columns, values = np.empty((last - first) * k, np.int32), np.empty((last - first) * k, np.float32)
    kept = 0
    for row in range(first, last):
        count = 0
        if own:
            total[row] = 1  # so that it is never met
        for at in range(start[row], start[row + 1]):
            part, factor = slice(right_start[index[at]], right_start[index[at] + 1]), value[at]
            others, weights = right_index[part], right_value[part]
            for n in range(len(others)):
                before = total[others[n]]
                met[count] = others[n]
                count += before == 0
                total[others[n]] = before + max(factor * weights[n], np.float32(1e-30))
        if own:
            total[row] = 0
        for n in range(count):
            found[n] = total[met[n]] / (row_norm[row] * column_norm[met[n]] + shrinkage)
            total[met[n]] = 0
        floor, ties = _kth_largest(found[:count], k, spare) if count > k else (np.float32(0), 0)
        for n in range(count):
            if found[n] > floor or (found[n] == floor and ties > 0):
                ties -= found[n] == floor
                columns[kept], values[kept] = met[n], found[n]
                kept += 1
                sizes[row - first] += 1
    return sizes, columns[:kept].copy(), values[:kept].copy()


@numba.njit(cache=True, nogil=True)
def _kth_largest(values: Array, k: int, spare: Array) -> tuple[np.float32, int]:
    """The kth largest of some positive numbers, and how many that equal it are among the k. A radix select, since
    positive floats are in the order of their bits."""
    size, tally = len(values), np.empty(256, np.int32)
    spare[:size] = values.view(np.int32)
    for shift in (23, 15, 7, 0):
        tally[:] = 0
        for n in range(size):
            tally[(spare[n] >> shift) & 255] += 1
        digit = 255
        while tally[digit] < k:
            k -= tally[digit]
            digit -= 1
        left = 0
        for n in range(size):
            spare[left] = spare[n]
            left += (spare[n] >> shift) & 255 == digit
        size = left
    return spare[:1].view(np.float32)[0], k


def strongest_rules(
    sequences: Array, start: Array, after: Array, before: Array, k: int, row_norm: Array, column_norm: Array
) -> sparse.csr_matrix:
    """For each item, the k others with the largest summed weights, over the two norms.

    `sequences` holds the histories in order, each from its `start`. `after[g]` and `before[g]` weigh an item that is
    g + 1 steps away.
    """
    items, where = len(row_norm), np.argsort(sequences, kind="stable")
    first = np.r_[0, np.cumsum(np.bincount(sequences, minlength=items))]
    owner = np.repeat(np.arange(len(start) - 1), np.diff(start))
    weights = after.astype(np.float32), before[before > 0].astype(np.float32)
    edges = np.unique(np.r_[0, np.searchsorted(first, np.arange(0, len(where), OCCURRENCES)), items])
    blocks = []
    for low, high in pairwise(edges):
        own = where[first[low] : first[high]]
        near = sparse.csr_matrix(_around(own, sequences, start, owner, *weights), (len(own), items))
        ones = np.ones(len(own), np.float32), np.arange(len(own)), first[low : high + 1] - first[low]
        of_item = sparse.csr_matrix(ones, (high - low, len(own)))
        blocks.append(top_products(of_item, near, k, row_norm[low:high], column_norm, own=False))
    return sparse.vstack(blocks, "csr")


@numba.njit(cache=True, nogil=True)
def _around(
    places: Array, sequences: Array, start: Array, owner: Array, after: Array, before: Array
) -> tuple[Array, Array, Array]:
    """A CSR row for each of these places in `sequences`: the items near it in its history, with their weights."""
    room = len(places) * (len(after) + len(before))
    weights, items, ends = np.empty(room, np.float32), np.empty(room, np.int32), np.zeros(len(places) + 1, np.int32)
    size = 0
    for row, at in enumerate(places):
        for step in range(min(len(after), start[owner[at] + 1] - at - 1)):
            weights[size], items[size] = after[step], sequences[at + 1 + step]
            size += 1
        for step in range(min(len(before), at - start[owner[at]])):
            weights[size], items[size] = before[step], sequences[at - 1 - step]
            size += 1
        ends[row + 1] = size
    return weights[:size], items[:size], ends
