"""Item-based nearest neighbours (Deshpande and Karypis, 2004), and the similarity that UserKNN shares."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from soundcheck.models.base import (
    PLAYS,
    Count,
    Fraction,
    Model,
    NotNegative,
    Variant,
    Weigher,
    log_span,
    reweighted,
    span,
)

TYPICAL_MOST = 1000  # in a catalogue large enough to matter, few items have ever been seen with more than this many
ASYMMETRY = """@inproceedings{aiolli2013, author = {Aiolli, Fabio}, year = 2013, booktitle = {Proceedings of RecSys},
    title = {Efficient Top-{N} Recommendation for Very Large Scale Binary Rated Datasets}}"""


class ItemBased(Model):
    """A model whose scores are the weighted history times a sparse item × item matrix."""

    weigh: Weigher
    similarity: csr_matrix
    neighbours: int

    def score_histories(self, rows: csr_matrix) -> np.ndarray:
        from soundcheck.models.kernels import sum_sparse_rows

        return sum_sparse_rows(self.weigh(rows), self.similarity)

    def memory(self, users: int, items: int) -> int:
        return 24 * items * min(self.neighbours, items, TYPICAL_MOST)


class Cosine:
    """Similarity to the rows of x. With w_f = log(1 + rows / rows that have f)^idf, scaled to a mean of 1 over the
    pairs, and N_a = Σ w_f x_af²:

        similarity(a, b) = Σ w_f x_af x_bf / (N_a^((1 − asymmetry) / 2) · N_b^((1 + asymmetry) / 2) + shrinkage)

    An `idf` of 2 gives the cosine of TF-IDF vectors.
    """

    def __init__(self, x: csr_matrix, shrinkage: float, idf: float, asymmetry: float) -> None:
        rarity = np.log1p(x.shape[0] / x.getnnz(axis=0).clip(1)) ** idf
        self.rarity, self.shrinkage, self.asymmetry = rarity / rarity[x.indices].mean(), shrinkage, asymmetry
        self.others, self.norms = x.T.tocsr(), self._weighted(x)[1] ** ((1 + asymmetry) / 2)

    def nearest(self, rows: csr_matrix, k: int, own: bool) -> csr_matrix:
        """Each row's k most similar rows of x. With `own` the rows are x's, and none is its own neighbour."""
        from soundcheck.models.neighbours import top_products

        weighted, norms = self._weighted(rows)
        return top_products(
            weighted, self.others, k, norms ** ((1 - self.asymmetry) / 2), self.norms, self.shrinkage, own
        )

    def _weighted(self, rows: csr_matrix) -> tuple[csr_matrix, np.ndarray]:
        weighted = reweighted(rows, rows.data * self.rarity[rows.indices])
        return weighted, weighted.multiply(rows).sum(axis=1).A1


@dataclass
class ItemKNN(ItemBased):
    """An item scores the sum of its similarities to those of its neighbours that the user has."""

    label = "ItemKNN"
    colour = "#56b4e9"
    about = "scores an item by how often it goes with the person's own items"
    citation = """@article{deshpande2004, author = {Deshpande, Mukund and Karypis, George}, year = 2004,
        title = {Item-Based Top-{N} Recommendation Algorithms}, journal = {ACM Transactions on Information Systems},
        volume = 22, number = 1, pages = {143--177}}"""
    variants = {"asymmetry": Variant("an asymmetric cosine", ASYMMETRY)}
    cost = (2, 3)
    ranges = {
        "neighbours": log_span(10, 3000),
        "shrinkage": log_span(0.1, 1000),
        "idf": span(0, 4),
        "asymmetry": span(0, 1),
        "plays": PLAYS,
    }
    starts = [
        {"neighbours": 800, "shrinkage": 3, "idf": 2, "asymmetry": 0, "plays": 0},
        {"neighbours": 100, "shrinkage": 100, "idf": 0, "asymmetry": 0, "plays": 0},
        {"neighbours": 800, "shrinkage": 1, "idf": 2.5, "asymmetry": 0.3, "plays": 0.7},
        {"neighbours": 100, "shrinkage": 10, "idf": 2, "asymmetry": 0.8, "plays": 0.3},
    ]

    neighbours: Count = 100
    shrinkage: NotNegative = 0.0
    idf: NotNegative = 0.0
    asymmetry: Fraction = 0.0  # moves the norm from the scored item, which favours popular ones, to its neighbour
    plays: NotNegative = 0.0

    def fit(self, train: csr_matrix) -> None:
        self.train, self.weigh = train, Weigher(train, self.plays)
        items = self.weigh(train).T.tocsr()
        cosine = Cosine(items, self.shrinkage, self.idf, self.asymmetry)
        self.similarity = cosine.nearest(items, self.neighbours, own=True).T.tocsr()
