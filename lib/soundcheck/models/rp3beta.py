"""RP3β (Paudel et al., 2017): a random walk of three steps, with popular items held back. With d for degrees,

    W_ij = d_i^−alpha · d_j^−beta · Σ_u x_ui x_uj d_u^−alpha

Each row keeps its largest entries, is scaled to sum to 1 if `normalise`, and then each column keeps its largest.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from soundcheck.models.base import PLAYS, Count, NotNegative, Weigher, log_span, reweighted, span
from soundcheck.models.itemknn import ItemBased


@dataclass
class RP3Beta(ItemBased):
    label = "RP3β"
    colour = "#a39a1e"
    about = "follows random walks from a person's items, through other people, to new ones"
    citation = """@article{paudel2017, year = 2017, journal = {ACM Transactions on Interactive Intelligent Systems},
        author = {Paudel, Bibek and Christoffel, Fabian and Newell, Chris and Bernstein, Abraham}, volume = 7,
        title = {Updatable, Accurate, Diverse, and Scalable Recommendations for Interactive Applications},
        number = 1}"""
    cost = (2, 3)
    ranges = {
        "neighbours": log_span(10, 3000),
        "alpha": span(0, 2),
        "beta": span(0, 1),
        "normalise": {"choose": [True, False]},
        "plays": PLAYS,
    }
    starts = [
        {"neighbours": 150, "alpha": 0.4, "beta": 0.25, "normalise": True, "plays": 0},
        {"neighbours": 1500, "alpha": 1.2, "beta": 0.25, "normalise": True, "plays": 1.5},
        {"neighbours": 500, "alpha": 0.6, "beta": 0.4, "normalise": True, "plays": 0.5},
        {"neighbours": 1000, "alpha": 1, "beta": 0.1, "normalise": False, "plays": 0},
    ]

    neighbours: Count = 100
    alpha: NotNegative = 1.0
    beta: NotNegative = 0.6
    normalise: bool = False
    plays: NotNegative = 0.0

    def fit(self, train: csr_matrix) -> None:
        from soundcheck.models.neighbours import top_of_rows, top_products

        self.train, self.weigh = train, Weigher(train, self.plays)
        x = self.weigh(train)
        of_item, of_user = (np.asarray(x.sum(axis=axis), np.float64).ravel() for axis in (0, 1))
        by_item = x.T.tocsr()
        walks = reweighted(by_item, by_item.data * of_user[by_item.indices] ** -self.alpha)
        weights = top_products(walks, x, self.neighbours, of_item**self.alpha, of_item**self.beta)
        if self.normalise:
            weights.data /= np.repeat(np.asarray(weights.sum(axis=1)).ravel(), np.diff(weights.indptr))
        self.similarity = top_of_rows(weights.T.tocsr(), self.neighbours).T.tocsr()
