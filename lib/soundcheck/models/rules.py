"""Sequential rules (Ludewig and Jannach, 2018), with a window and a decaying history.

Wherever j follows i in a history after g steps, up to g = min(4 · window, 40), C_ij gains exp(−(g − 1) / window).
With n the items' user counts,

    W = diag(n^−alpha) · (C + backward · Cᵀ) · diag(n^−beta)

Each row keeps its largest entries. A request weighs the item that is r steps from its end by exp(−r / recency).
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from soundcheck.models.base import Context, Count, Fraction, Model, NotNegative, Positive, log_span, reweighted, span

FURTHEST = 40  # steps between the two items of a rule
FAINTEST = 30  # times `recency`; an item further back has no say in single precision


@dataclass
class Rules(Model):
    label = "Rules"
    colour = "#4f9d3a"
    about = "recommends what has tended to follow a person's latest items"
    departure = (
        "rules that decay exponentially, also count backwards, are scaled for popularity, and use the whole history "
        "and not only its last item"
    )
    citation = """@article{ludewig2018, author = {Ludewig, Malte and Jannach, Dietmar}, year = 2018,
        title = {Evaluation of Session-Based Recommendation Algorithms}, volume = 28, pages = {331--390},
        journal = {User Modeling and User-Adapted Interaction}}"""
    ordered = True
    cost = (2, 3)
    ranges = {
        "window": log_span(0.5, 100),
        "backward": span(0, 1),
        "alpha": span(0, 1.2),
        "beta": span(0, 1),
        "recency": log_span(0.2, 300),
    }
    starts = [
        {"window": 10, "backward": 0.3, "alpha": 0.5, "beta": 0, "recency": 1},
        {"window": 10, "backward": 0.5, "alpha": 0.5, "beta": 0.3, "recency": 3},
        {"window": 20, "backward": 0.8, "alpha": 0.7, "beta": 0.15, "recency": 30},
    ]

    window: Positive = 10.0
    backward: Fraction = 0.3
    alpha: NotNegative = 0.5
    beta: NotNegative = 0.0
    recency: Positive = 3.0
    neighbours: Count = 1000  # rules kept for each item

    def fit(self, train: csr_matrix, context: Context) -> None:  # type: ignore[override]
        from soundcheck.models.neighbours import strongest_rules

        assert context.places is not None
        sizes, users = np.diff(train.indptr), train.getnnz(axis=0).clip(1)
        sequences = np.empty_like(train.indices)
        sequences[np.repeat(train.indptr[:-1], sizes) + context.places] = train.indices
        after = np.exp(-np.arange(np.clip(int(4 * self.window), 1, FURTHEST)) / self.window)
        norms = users ** float(self.alpha), users ** float(self.beta)
        self.rules = strongest_rules(sequences, train.indptr, after, self.backward * after, self.neighbours, *norms)
        self.requests = reweighted(train, self._weights(np.repeat(sizes, sizes) - 1 - context.places))
        self.requests.eliminate_zeros()

    def score(self, users: np.ndarray) -> np.ndarray:
        from soundcheck.models.kernels import sum_sparse_rows

        return sum_sparse_rows(self.requests[users], self.rules)

    def score_sequence(self, items: np.ndarray) -> np.ndarray:
        """The scores after one history, given earliest first."""
        from soundcheck.models.kernels import sum_sparse_lists

        order = np.argsort(items)  # summed as a row of train is, so that ties fall the same way
        weights = self._weights(len(items) - 1 - order)
        return sum_sparse_lists(np.array([0, len(items)], np.int32), items[order], weights, self.rules)[0]

    def _weights(self, steps: np.ndarray) -> np.ndarray:
        return np.where(steps <= FAINTEST * self.recency, np.exp(-steps / self.recency), 0).astype(np.float32)

    def memory(self, users: int, items: int) -> int:
        return 24 * items * min(self.neighbours, items)
