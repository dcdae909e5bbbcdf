"""Counting which items come near each other in the histories."""

from itertools import pairwise

import numba
import numpy as np
from scipy import sparse

from soundcheck.models.neighbours import top_products

Array = np.ndarray
OCCURRENCES = 2**16  # at a time, or so, since each brings up to 80 others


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
