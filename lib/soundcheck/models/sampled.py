"""Training on a sample of the catalogue, which BPR and Mult-VAE share.

A batch of users is scored against its own items and against one sample of the others. Popular items are drawn more
often and count for less, so a sum over the sample estimates the sum over every item (Jean et al., 2015). A step reads
and writes only the rows that its batch touches.
"""

from collections.abc import Callable

import numba
import numpy as np
from scipy.sparse import csr_matrix

from soundcheck.models.kernels import Array, Rows, add, arrays, dot
from soundcheck.models.linear import product

Loss = Callable[[Array, Array, Array, Array, Array], None]
APPEAL = 0.75  # an item's chance goes by its users, plus one, to this power
FORGETTING = 0.5  # of the squared gradients, after each epoch
RECENCY = 4  # an epoch weighs in the average by its number to about this power
compiled = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")


class Table:
    """Rows of weights. A row's step is `rate` times its gradient, over the root of its recent squared gradients.

    The steps never shrink, so scores come from `mean`, the rows' average over the later epochs.
    """

    def __init__(self, rows: Array, rate: float) -> None:
        self.rows, self.mean = rows.astype(np.float32), rows.astype(np.float32)
        self.rate, self.squares, self.epochs = np.float32(rate), np.zeros(len(rows), np.float32), 0

    def descend(self, gradient: Array, named: Array | None = None) -> None:
        """A step for the `named` rows, or for all."""
        _descend(self.rows, self.squares, self.rate, np.arange(len(gradient)) if named is None else named, gradient)

    def descend_pairs(
        self, pairs: csr_matrix, sources: Array, extra: tuple[Array, Array] | None = None, decay: Array | None = None
    ) -> None:
        """The gradient is pairsᵀ · sources, plus the `extra` of some named rows, plus `decay` times each row."""
        by_row, size = pairs.tocsc(), len(self.rows)
        named, given = extra or (np.zeros(0, int), sources)
        decay = np.zeros(size, np.float32) if decay is None else decay
        _descend_pairs((self.rows, self.squares, self.rate), arrays(by_row), sources, _slots(named, size), given, decay)

    def end_epoch(self) -> None:
        self.epochs += 1
        self.squares *= FORGETTING
        _blend(self.mean.ravel(), self.rows.ravel(), np.float32((1 + RECENCY) / (self.epochs + RECENCY)))


class Catalogue(Table):
    """The items' vectors, of which each step draws about `size`."""

    def __init__(self, rows: Array, rate: float, train: csr_matrix, size: int, rng: np.random.RandomState) -> None:
        super().__init__(rows, rate)
        chance = (train.getnnz(axis=0) + 1.0) ** APPEAL
        for _ in range(20):  # what is cut off at 1 goes to the others
            chance = (chance * size / chance.sum()).clip(max=1)
        self.chance, self.rng = chance.astype(np.float32), rng

    def learn(self, codes: Array, batch: csr_matrix, loss: Loss, penalty: float = 0) -> Array:
        """Take a step on a loss of the scores codes · rowsᵀ, and return its gradient by the codes.

        `loss` turns exp(score) into the gradient by that score, in place. Each pair also costs `penalty` / 2 times the
        squared length of its own item and of an average one.
        """
        items = len(self.rows)
        sample = np.flatnonzero(self.rng.random_sample(items) < self.chance)
        drawn, stands_for = self.rows[sample], 1 / self.chance[sample]
        others = codes @ drawn.T
        own = _own_scores(codes, self.rows, batch.indptr, batch.indices, _slots(sample, items), others)
        loss(batch.indptr, batch.data, np.exp(own, out=own), np.exp(others, out=others), stands_for)
        by_own = csr_matrix((own, batch.indices, batch.indptr), batch.shape)
        by_code = product(by_own, self.rows) + others @ drawn
        uses = np.bincount(batch.indices, minlength=items).astype(np.float32)
        uses[sample] += stands_for * (batch.nnz / items)
        self.descend_pairs(by_own, codes, (sample, others.T @ codes), penalty * uses)
        return by_code


def batches(train: csr_matrix, size: int, rng: np.random.RandomState) -> list[Array]:
    """An epoch's batches of the users who have a pair."""
    users = rng.permutation(np.flatnonzero(np.diff(train.indptr)))
    return np.array_split(users, -(-len(users) // size))


def _slots(named: Array, size: int) -> Array:
    """Each row's place among the named ones, or −1."""
    slot = np.full(size, -1, np.int32)
    slot[named] = np.arange(len(named))
    return slot


@compiled
def _own_scores(codes: Array, rows: Array, start: Array, index: Array, slot: Array, others: Array) -> Array:
    """The pairs' scores. A user's own items leave the sample, and all is shifted and clipped so that exp is safe."""
    own, reach = np.empty(len(index), np.float32), np.float32(30)
    for user in range(len(codes)):
        mine, theirs = own[start[user] : start[user + 1]], others[user]
        played = index[start[user] : start[user + 1]]
        for at in range(len(mine)):
            mine[at] = dot(codes[user], rows[played[at]])
        middle = np.float32(mine.mean())
        for scores in mine, theirs:
            for at in range(len(scores)):
                scores[at] = min(max(scores[at] - middle, -reach), reach)
        for item in played:
            if slot[item] >= 0:
                theirs[slot[item]] = -np.inf
    return own


@compiled
def pairwise(start: Array, weight: Array, own: Array, others: Array, stands_for: Array, items: int) -> None:
    """BPR's loss: for each pair, its weight times the mean over all items of −log σ(its score − theirs)."""
    total, share = np.empty(others.shape[1], np.float32), stands_for / np.float32(items)
    for user in range(len(others)):
        theirs = others[user]
        total[:] = 0
        for at in range(start[user], start[user + 1]):
            mine, pull, weighs = own[at], np.float32(0), weight[at]
            for j in range(len(theirs)):
                wrong = weighs * share[j] * theirs[j] / (theirs[j] + mine)
                total[j] += wrong
                pull += wrong
            own[at] = -pull
        for j in range(len(theirs)):
            theirs[j] = total[j]


@compiled
def multinomial(start: Array, weight: Array, own: Array, others: Array, stands_for: Array) -> None:
    """Mult-VAE's loss: for each pair, its weight times −log softmax."""
    for user in range(len(others)):
        part, theirs = slice(start[user], start[user + 1]), others[user]
        mine, weights = own[part], weight[part]
        scale = weights.sum() / (mine.sum() + dot(theirs, stands_for))
        for at in range(len(mine)):
            mine[at] = scale * mine[at] - weights[at]
        for j in range(len(theirs)):
            theirs[j] *= scale * stands_for[j]


@compiled
def _descend(rows: Array, squares: Array, rate: np.float32, named: Array, gradient: Array) -> None:
    for at, row in enumerate(named):
        _step(rows, squares, rate, row, gradient[at])


@compiled
def _descend_pairs(table: tuple, by_row: Rows, sources: Array, slot: Array, given: Array, decay: Array) -> None:
    (rows, squares, rate), (start, index, value) = table, by_row
    gradient = np.empty(rows.shape[1], np.float32)
    for row in range(len(rows)):
        if start[row] == start[row + 1] and slot[row] < 0:
            continue
        vector, shrink = rows[row], decay[row]
        for f in range(len(gradient)):
            gradient[f] = shrink * vector[f]
        if slot[row] >= 0:
            add(gradient, np.float32(1), given[slot[row]])
        for at in range(start[row], start[row + 1]):
            add(gradient, value[at], sources[index[at]])
        _step(rows, squares, rate, row, gradient)


@numba.njit(inline="always")
def _step(rows: Array, squares: Array, rate: np.float32, row: int, gradient: Array) -> None:
    squares[row] += dot(gradient, gradient) / np.float32(len(gradient))
    add(rows[row], -rate / (np.sqrt(squares[row]) + np.float32(1e-12)), gradient)


@compiled
def _blend(mean: Array, latest: Array, share: np.float32) -> None:
    for at in range(len(mean)):
        mean[at] += share * (latest[at] - mean[at])
