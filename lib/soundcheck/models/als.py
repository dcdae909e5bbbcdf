"""Weighted matrix factorisation (Hu, Koren and Volinsky, 2008)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csr_matrix

from soundcheck.models.base import (
    PLAYS,
    Count,
    Model,
    NotNegative,
    Settings,
    TrainFacts,
    Weigher,
    added,
    log_span,
    reweighted,
)

# Times each step of the middle sweeps. Anything under 2 still lowers the loss, and this about halves the sweeps needed.
OVERSHOOT = 1.6


class Factors(Model):
    """A model whose score is the dot product of a user's vector and an item's."""

    random = True
    factors: int
    user_factors: np.ndarray
    item_factors: np.ndarray

    def score(self, users: np.ndarray) -> np.ndarray:
        return self.user_factors[users] @ self.item_factors.T

    def memory(self, users: int, items: int) -> int:
        return 12 * (users + items) * self.factors


@dataclass
class ALS(Factors):
    """Confidence in a pair is 1 + `confidence` · log(1 + plays). Factors and regularisation default as in implicit."""

    label = "ALS"
    colour = "#2f86c9"
    about = "gives each person and item a short vector of *factors*, fitted so that their products reproduce the data"
    citation = """@inproceedings{hu2008,
        author = {Hu, Yifan and Koren, Yehuda and Volinsky, Chris}, year = 2008,
        title = {Collaborative Filtering for Implicit Feedback Datasets},
        booktitle = {Proceedings of ICDM}, pages = {263--272}, doi = {10.1109/ICDM.2008.22}}"""
    cost = (4, 20)
    ranges = {
        "factors": log_span(16, 768),
        "regularization": log_span(1, 3000),
        "confidence": log_span(1, 1000),
        "plays": PLAYS,
        "solver": "whitened",
        "iterations": 8,
    }
    starts = [
        {"factors": 96, "regularization": 60, "confidence": 12, "plays": 1.5},
        {"factors": 256, "regularization": 130, "confidence": 50, "plays": 1},
        {"factors": 384, "regularization": 40, "confidence": 7, "plays": 1},
        {"factors": 192, "regularization": 400, "confidence": 200, "plays": 0.5},
    ]
    sweep = {"factors": [8, 16, 32, 64, 128, 256], "regularization": [0.01, 30]}
    libraries = ("implicit",)

    factors: Count = 100
    regularization: NotNegative = 0.01
    confidence: NotNegative = 1.0
    iterations: Count = 15
    plays: NotNegative = added(1.0)  # the power of log(1 + plays); the pairs' mean weight stays the same
    solver: Literal["implicit", "whitened"] = added("implicit")  # of the same equations; ours is faster
    seed: int = 0

    @classmethod
    def default_search(cls, train: TrainFacts) -> tuple[Settings, list[Settings]]:
        """`confidence` is divided by the mean of log(1 + plays), so an average pair weighs the same on any data."""

        def scaled(value: float) -> float:
            return float(f"{value / train.mean_log_count:.3g}")

        ranges, starts = super().default_search(train)
        ranges["confidence"] = log_span(scaled(ranges["confidence"]["low"]), scaled(ranges["confidence"]["high"]))
        return ranges, [start | {"confidence": scaled(start["confidence"])} for start in starts]

    @classmethod
    def needs(cls, settings: Settings) -> tuple[str, ...]:
        return () if settings.get("solver") == "whitened" else cls.libraries

    def fit(self, train: csr_matrix) -> None:
        self.weigh, self.mean = Weigher(train, self.plays), np.log1p(train.data).mean()
        solve = self._by_implicit if self.solver == "implicit" else self._whitened
        self.user_factors, self.item_factors = solve(self._confidence(train))

    def score_histories(self, rows: csr_matrix) -> np.ndarray:
        from soundcheck.models.least_squares import improved

        start = np.zeros((rows.shape[0], self.factors), np.float32)
        return improved(start, self.item_factors, self._confidence(rows), self.regularization, 50) @ self.item_factors.T

    def _confidence(self, rows: csr_matrix) -> csr_matrix:
        extra = np.log1p(rows.data) if self.plays == 1 else self.mean * self.weigh(rows).data
        return reweighted(rows, 1 + self.confidence * extra)

    def _by_implicit(self, confidence: csr_matrix) -> tuple[np.ndarray, np.ndarray]:
        from implicit.cpu.als import AlternatingLeastSquares
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, "blas"):  # implicit warns and crawls beside a threaded BLAS
            als = AlternatingLeastSquares(
                self.factors, self.regularization, iterations=self.iterations, random_state=self.seed, num_threads=1
            )
            als.fit(confidence, show_progress=False)
        return als.user_factors, als.item_factors

    def _whitened(self, confidence: csr_matrix) -> tuple[np.ndarray, np.ndarray]:
        from soundcheck.models.least_squares import improved

        used = np.flatnonzero(confidence.getnnz(axis=0))  # any other item's vector is zero
        by_user = confidence[:, used]
        by_item = by_user.T.tocsr()
        users = np.zeros((by_user.shape[0], self.factors), np.float32)
        items = np.random.RandomState(self.seed).normal(0, 0.1, (len(used), self.factors)).astype(np.float32)
        for sweep in range(self.iterations):
            reach = OVERSHOOT if 1 < sweep < self.iterations - 1 else 1
            users = improved(users, items, by_user, self.regularization, reach=reach)
            items = improved(items, users, by_item, self.regularization, reach=reach)
        every_item = np.zeros((confidence.shape[1], self.factors), np.float32)
        every_item[used] = items
        return users, every_item
