"""Item-based nearest neighbours (Deshpande and Karypis, 2004), and the similarity that UserKNN shares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from soundcheck.models.base import PLAYS, Count, Fraction, Model, NotNegative, Variant, log_span, span, weighed

if TYPE_CHECKING:
    import numpy as np
    from scipy.sparse import csr_matrix

ASYMMETRY = """@inproceedings{aiolli2013, author = {Aiolli, Fabio}, year = 2013, booktitle = {Proceedings of RecSys},
    title = {Efficient Top-{N} Recommendation for Very Large Scale Binary Rated Datasets}}"""


class Product(Model):
    """A model whose scores are the product of two sparse matrices."""

    left: csr_matrix
    right: csr_matrix
    neighbours: int

    def score(self, users: np.ndarray) -> np.ndarray:
        from soundcheck.models.kernels import sum_sparse_rows

        return sum_sparse_rows(self.left[users], self.right)

    def memory(self, users: int, items: int) -> int:
        return 24 * items * min(self.neighbours, items)


def nearest(x: csr_matrix, k: int, shrinkage: float, idf: float, own_power: float, other_power: float) -> csr_matrix:
    """Each row's k most similar rows. With w_f = log(1 + rows / rows that have f)^idf, scaled to a mean of 1 over the
    pairs, and N_a = Σ w_f x_af²:

        similarity(a, b) = Σ w_f x_af x_bf / (N_a^own_power · N_b^other_power + shrinkage)

    Powers of ½ give the cosine, and an `idf` of 2 is the cosine of TF-IDF vectors.
    """
    import numpy as np

    from soundcheck.models.base import reweighted
    from soundcheck.models.neighbours import top_products

    rarity = (np.log1p(x.shape[0] / x.getnnz(axis=0).clip(1)) ** idf)[x.indices]
    weighted = reweighted(x, x.data * rarity / rarity.mean())
    norms = np.asarray(weighted.multiply(x).sum(axis=1)).ravel()
    return top_products(weighted, x.T.tocsr(), k, norms**own_power, norms**other_power, shrinkage)


@dataclass
class ItemKNN(Product):
    """An item scores the sum of its similarities to those of its neighbours that the user has."""

    label = "ItemKNN"
    colour = "#56b4e9"
    about = "scores an item by how often it goes with the person's own items"
    citation = """@article{deshpande2004, author = {Deshpande, Mukund and Karypis, George}, year = 2004,
        title = {Item-Based Top-{N} Recommendation Algorithms}, journal = {ACM Transactions on Information Systems},
        volume = 22, number = 1, pages = {143--177}}"""
    variants = {"asymmetry": Variant("an asymmetric cosine", ASYMMETRY)}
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
        self.left = weighed(train, self.plays)
        powers = (1 - self.asymmetry) / 2, (1 + self.asymmetry) / 2
        self.right = nearest(self.left.T.tocsr(), self.neighbours, self.shrinkage, self.idf, *powers).T.tocsr()
