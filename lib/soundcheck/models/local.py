"""EASE for a large catalogue: each item is regressed on its nearest items only, so no items × items array exists.

As in fsSLIM (Ning and Karypis, 2011) and sparse Markov fields (Steck, 2019). An item's neighbours are those with the
highest co-occurrence over the square root of their own count.
"""

import numba
import numpy as np
from scipy import sparse

from soundcheck.models import kernels
from soundcheck.models.kernels import Array, Rows
from soundcheck.models.linear import Inverse, Weights
from soundcheck.models.neighbours import top_products

STEPS = 12  # of conjugate gradients, at most
# The most played items are in nearly every system, so the products among them are worked out once.
HUBS, HUB_USERS = 1536, 64


def solve(x: sparse.csr_matrix, user_weights: Array, penalty: Array, k: int) -> Inverse:
    """Each column of (Xᵀ diag(user_weights) X + diag(penalty))⁻¹, from the block of its item and k neighbours."""
    root = (sparse.diags(np.sqrt(user_weights), dtype=np.float32) @ x).tocsr()  # rootᵀ · root is the Gram matrix
    by_item, counts, items = root.T.tocsr(), x.getnnz(axis=0), x.shape[1]
    scale = np.sqrt(counts.clip(1)).astype(np.float32)
    near = top_products(by_item, root, k, np.ones(items), scale)
    own = (np.asarray(by_item.power(2).sum(axis=1)).ravel() + penalty).astype(np.float32)

    hubs = np.argsort(-counts, kind="stable")[: min(HUBS, np.count_nonzero(counts >= HUB_USERS))]
    hub_of, of_user = np.full(items, -1, np.int32), root[:, hubs]
    hub_of[hubs] = np.arange(len(hubs))
    diagonal, among_hubs = np.empty(items), (of_user.T @ of_user).toarray()
    matrices = map(kernels.arrays, (near, by_item, of_user))
    kernels.striped(_regress, *matrices, root.indptr, hub_of, among_hubs, scale, own, diagonal)
    return Inverse(diagonal, Weights(near.T.tocsr(), np.ones(items), diagonal))


@numba.njit(cache=True, nogil=True)
def _regress(
    near: Rows,
    by_item: Rows,
    hubs_of_user: Rows,
    user_start: Array,
    hub_of: Array,
    among_hubs: Array,
    scale: Array,
    own: Array,
    diagonal: Array,
    stripe: int,
) -> None:
    """Put each item's regression weights in place of its similarities, and fill in the inverse's diagonal."""
    start, neighbour, weight = near
    room = np.empty(np.diff(start).max() ** 2, np.float32)
    place_of_hub = np.full(len(among_hubs), -1, np.int32)
    # For each user, those of their items met so far: a stretch of `place` and `value` as long as their history.
    met = np.full(len(user_start), -1, np.int32), np.empty(len(user_start), np.int64)
    lists = np.empty(user_start[-1], np.uint32), np.empty(user_start[-1], np.float32)
    for target in range(stripe, len(own), kernels.STRIPES):
        items, part = neighbour[start[target] : start[target + 1]], slice(start[target], start[target + 1])
        gram = room[: len(items) ** 2].reshape((len(items), len(items)))
        gram[:] = 0
        hubs = np.flatnonzero(hub_of[items] >= 0)
        which = hub_of[items[hubs]]
        for n in range(len(hubs)):
            place_of_hub[which[n]] = hubs[n]
            for m in range(n):
                gram[hubs[n], hubs[m]] = among_hubs[which[n], which[m]]
        for a in range(len(items)):
            if hub_of[items[a]] < 0:
                _add_row(gram[a], a, items[a], target, by_item, hubs_of_user, place_of_hub, user_start, met, lists)
        place_of_hub[which] = -1
        for a in range(len(items)):  # each pair has been added on one side of the diagonal
            gram[a, a] = own[items[a]]
            for b in range(a):
                gram[a, b] = gram[b, a] = gram[a, b] + gram[b, a]
        products = weight[part] * scale[items]
        weight[part] = _conjugate_gradients(gram, products, own[items])
        diagonal[target] = 1 / max(own[target] - (products * weight[part]).sum(), 1e-6 * own[target])


@numba.njit(cache=True, nogil=True)
def _add_row(
    row: Array,
    a: int,
    item: int,
    target: int,
    by_item: Rows,
    hubs_of_user: Rows,
    place_of_hub: Array,
    user_start: Array,
    met: tuple[Array, Array],
    lists: tuple[Array, Array],
) -> None:
    """An item's products with the system's hubs, and with the other items that came before it."""
    (met_for, end), (place, value) = met, lists
    for at in range(by_item[0][item], by_item[0][item + 1]):
        user, own_value = by_item[1][at], by_item[2][at]
        first = last = user_start[user]
        if met_for[user] == target:
            last = end[user]
        else:
            for n in range(hubs_of_user[0][user], hubs_of_user[0][user + 1]):
                if place_of_hub[hubs_of_user[1][n]] >= 0:
                    place[last], value[last] = place_of_hub[hubs_of_user[1][n]], hubs_of_user[2][n]
                    last += 1
        for n in range(first, last):
            row[place[n]] += own_value * value[n]
        place[last], value[last], met_for[user], end[user] = a, own_value, target, last + 1


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _conjugate_gradients(matrix: Array, right: Array, diagonal: Array) -> Array:
    solution, residual, image = np.zeros_like(right), right.copy(), np.empty_like(right)
    direction = residual / diagonal
    first = before = (residual * direction).sum()
    for _ in range(STEPS):
        if before <= 1e-7 * first:
            break
        for a in range(len(right)):
            total, row = np.float32(0), matrix[a]
            for b in range(len(right)):
                total += row[b] * direction[b]
            image[a] = total
        length = before / (direction * image).sum()
        solution += length * direction
        residual -= length * image
        after = (residual * residual / diagonal).sum()
        direction[:] = residual / diagonal + after / before * direction
        before = after
    return solution
