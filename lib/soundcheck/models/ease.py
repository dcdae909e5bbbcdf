"""EASE (Steck, 2019) on binary input, with its later variants as settings of one formula.

With n the items' and d the users' counts:

    G = Xᵀ diag(d^−activity) X      L_j = regularization + n_j · dropout / (1 − dropout)      P = (G + diag L)⁻¹
    B_ij = −P_ij · max(L_j, (1 − relaxation) / P_jj) · (n_i / n_j)^popularity

`dropout` is from Steck (2020), `relaxation` from Moon et al. (2023), `popularity` and `activity` from Park et al.
(2025). All four at zero give plain EASE.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from soundcheck.models.base import Model, NotNegative, Positive, Share, reweighted

if TYPE_CHECKING:
    import numpy as np
    from scipy.sparse import csr_matrix


@dataclass
class EASE(Model):
    label = "EASE"
    colour = "#d55e00"
    about = "learns one weight for every pair of items, in closed form"
    citation = """@inproceedings{steck2019,
        author = {Steck, Harald}, year = 2019,
        title = {Embarrassingly Shallow Autoencoders for Sparse Data},
        booktitle = {Proceedings of WWW}, pages = {3251--3257}, doi = {10.1145/3308558.3313710}}"""
    ranges = {
        "regularization": {"low": 10, "high": 1000, "log": True},
        "dropout": {"low": 0, "high": 0.7},
        "popularity": [0, 0.2],
    }
    all_cores = True
    adjustable = ("relaxation", "popularity")

    regularization: Positive = 500.0
    dropout: Share = 0.0
    relaxation: Share = 0.0
    popularity: NotNegative = 0.0
    activity: NotNegative = 0.0

    def fit(self, train: csr_matrix) -> None:
        from soundcheck.models.linear import solve

        self.history = reweighted(train)
        self.listeners = train.getnnz(axis=0)
        self.penalty = self.regularization + self.listeners * self.dropout / (1 - self.dropout)
        self.inverse = solve(self.history, train.getnnz(axis=1).clip(1) ** -float(self.activity), self.penalty)
        self.adjust()

    def adjust(self) -> None:
        lift = self.listeners.clip(1) ** float(self.popularity)
        column = self.penalty.clip((1 - self.relaxation) / self.inverse.diagonal)
        self.weights = self.inverse.scaled(rows=lift, columns=column / lift)

    def score(self, users: np.ndarray) -> np.ndarray:
        return self.weights.score(self.history[users])

    def memory(self, users: int, items: int) -> int:
        return 4 * min(users, items) ** 2
