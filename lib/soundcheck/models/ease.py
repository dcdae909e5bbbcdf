"""EASE (Steck, 2019), with its later variants as settings of one formula.

With n the items' and d the users' counts:

    G = Xᵀ diag(d^−activity) X      L_j = regularization + n_j · dropout / (1 − dropout)      P = (G + diag L)⁻¹
    B_ij = −P_ij · max(L_j, (1 − relaxation) / P_jj) · (n_i / n_j)^popularity

`dropout` is from Steck (2020), `relaxation` from Moon et al. (2023), `popularity` and `activity` from Park et al.
(2025). All four at zero give plain EASE. X may be weighed by its counts, but a request is always a binary row.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csr_matrix

from soundcheck.models.base import (
    PLAYS,
    Count,
    Model,
    NotNegative,
    Positive,
    Settings,
    Share,
    TrainFacts,
    Variant,
    Weigher,
    added,
    log_span,
    span,
)

LARGEST_EXACT = 20_000  # users or items, whichever are fewer; the inverse is then 1.5 GiB
EDLAE = """@inproceedings{steck2020, author = {Steck, Harald}, year = 2020, booktitle = {Proceedings of NeurIPS},
    title = {Autoencoders That Don't Overfit towards the Identity}}"""
RELAXED = """@inproceedings{moon2023, author = {Moon, Jaewan and Kim, Hye-young and Lee, Jongwuk}, year = 2023,
    title = {It's Enough: Relaxing Diagonal Constraints in Linear Autoencoders for Recommendation},
    booktitle = {Proceedings of SIGIR}}"""
NORMALISED = """@inproceedings{park2025, booktitle = {Proceedings of SIGIR}, year = 2025,
    author = {Park, Seongmin and Yoon, Mincheol and Kim, Hye-young and Lee, Jongwuk},
    title = {Why Is Normalization Necessary for Linear Recommenders?}}"""


@dataclass
class EASE(Model):
    label = "EASE"
    colour = "#d55e00"
    about = "learns one weight for every pair of items, in closed form"
    citation = """@inproceedings{steck2019,
        author = {Steck, Harald}, year = 2019,
        title = {Embarrassingly Shallow Autoencoders for Sparse Data},
        booktitle = {Proceedings of WWW}, pages = {3251--3257}, doi = {10.1145/3308558.3313710}}"""
    variants = {
        "dropout": Variant("dropout", EDLAE),
        "relaxation": Variant("a relaxed diagonal", RELAXED),
        **dict.fromkeys(("popularity", "activity"), Variant("normalisation for popularity and activity", NORMALISED)),
    }
    ranges = {
        "regularization": log_span(1, 5000),
        "dropout": span(0, 0.9),
        "relaxation": span(0, 0.8),
        "popularity": span(0, 0.6),
        "activity": span(0, 0.8),
        "plays": PLAYS,
    }
    starts = [
        {"regularization": 80, "dropout": 0.55, "relaxation": 0.25, "popularity": 0.2, "activity": 0.25, "plays": 0.5},
        {"regularization": 100, "dropout": 0.35, "relaxation": 0.05, "popularity": 0, "activity": 0.15, "plays": 0},
        {"regularization": 45, "dropout": 0.7, "relaxation": 0.25, "popularity": 0.2, "activity": 0.05, "plays": 0.5},
        {"regularization": 400, "dropout": 0.3, "relaxation": 0.2, "popularity": 0.15, "activity": 0, "plays": 0},
    ]
    sweep = {
        "regularization": [25, 50, 100, 200, 1000, 2500]
    }  # plain EASE, to set beside a variant; 500 is the default
    all_cores = True
    adjustable = ("relaxation", "popularity")

    regularization: Positive = 500.0
    dropout: Share = 0.0
    relaxation: Share = 0.0
    popularity: NotNegative = 0.0
    activity: NotNegative = 0.0
    plays: NotNegative = added(0.0)
    form: Literal["exact", "sparse"] = added("exact")
    neighbours: Count = added(300)  # of each item, in the sparse form

    @classmethod
    def for_size(cls, train: TrainFacts) -> Settings:
        return {"form": "sparse"} if min(train.users, train.items) > LARGEST_EXACT else {}

    @classmethod
    def trial_seconds(cls, users: int, items: int, pairs: int) -> float:
        side = min(users, items)
        return 3e-9 * users * items + (items / 3000 if side > LARGEST_EXACT else side**3 / 6e10)

    def fit(self, train: csr_matrix) -> None:
        from soundcheck.models import linear, local

        self.train, self.listeners = train, train.getnnz(axis=0)
        self.penalty = self.regularization + self.listeners * self.dropout / (1 - self.dropout)
        problem = Weigher(train, self.plays)(train), train.getnnz(axis=1).clip(1) ** -float(self.activity), self.penalty
        self.inverse = local.solve(*problem, self.neighbours) if self.form == "sparse" else linear.solve(*problem)
        self.adjust()

    def adjust(self) -> None:
        lift = self.listeners.clip(1) ** float(self.popularity)
        column = self.penalty.clip((1 - self.relaxation) / self.inverse.diagonal)
        self.weights = self.inverse.scaled(rows=lift, columns=column / lift)

    def score_histories(self, rows: csr_matrix) -> np.ndarray:
        return self.weights.score(rows)

    def memory(self, users: int, items: int) -> int:
        return 24 * items * min(self.neighbours, items) if self.form == "sparse" else 4 * min(users, items) ** 2
