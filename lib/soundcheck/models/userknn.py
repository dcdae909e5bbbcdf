"""User-based nearest neighbours (Sarwar et al., 2000)."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from soundcheck.models.base import PLAYS, Count, Fraction, Model, NotNegative, Variant, Weigher, log_span, span
from soundcheck.models.itemknn import ASYMMETRY, Cosine


@dataclass
class UserKNN(Model):
    """An item scores the sum of the similarities of the user's neighbours who have it."""

    label = "UserKNN"
    colour = "#b0724a"
    about = "recommends what the people with the most similar histories have"
    citation = """@inproceedings{sarwar2000, year = 2000, booktitle = {Proceedings of EC}, pages = {158--167},
        author = {Sarwar, Badrul and Karypis, George and Konstan, Joseph and Riedl, John},
        title = {Analysis of Recommendation Algorithms for E-Commerce}}"""
    variants = dict.fromkeys(("asymmetry", "locality"), Variant("an asymmetric, sharpened cosine", ASYMMETRY))
    cost = (2, 3)
    ranges = {
        "neighbours": log_span(10, 2000),
        "shrinkage": log_span(0.1, 3000),
        "idf": span(0, 4),
        "asymmetry": span(0, 1),
        "locality": span(0, 4),
        "plays": PLAYS,
    }
    starts = [
        {"neighbours": 100, "shrinkage": 30, "idf": 2, "asymmetry": 0, "locality": 0, "plays": 0},
        {"neighbours": 170, "shrinkage": 1, "idf": 0.5, "asymmetry": 0.1, "locality": 1.2, "plays": 0},
        {"neighbours": 170, "shrinkage": 8, "idf": 2.2, "asymmetry": 0.4, "locality": 0.5, "plays": 0.3},
        {"neighbours": 130, "shrinkage": 500, "idf": 3, "asymmetry": 0.8, "locality": 0.5, "plays": 0.3},
    ]

    neighbours: Count = 100
    shrinkage: NotNegative = 0.0
    idf: NotNegative = 0.0
    asymmetry: Fraction = 0.0  # moves the norm to the neighbour, so that long histories count for less
    locality: NotNegative = 0.0  # similarities are raised to the power 1 + this
    plays: NotNegative = 0.0

    def fit(self, train: csr_matrix) -> None:
        self.weigh = Weigher(train, self.plays)
        self.histories = self.weigh(train)
        self.cosine = Cosine(self.histories, self.shrinkage, self.idf, self.asymmetry)
        self.nearest = self.cosine.nearest(self.histories, self.neighbours, own=True)

    def score(self, users: np.ndarray) -> np.ndarray:
        return self._votes(self.nearest[users])

    def score_histories(self, rows: csr_matrix) -> np.ndarray:
        return self._votes(self.cosine.nearest(self.weigh(rows), self.neighbours, own=False))

    def _votes(self, nearest: csr_matrix) -> np.ndarray:
        from soundcheck.models.kernels import sum_sparse_rows

        nearest.data **= 1 + self.locality
        return sum_sparse_rows(nearest, self.histories)

    def memory(self, users: int, items: int) -> int:
        return 16 * users * min(self.neighbours, users)
