"""Weighted matrix factorisation (Hu, Koren and Volinsky, 2008), fitted by `implicit`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from soundcheck.models.base import Count, Model, NotNegative, reweighted

if TYPE_CHECKING:
    import numpy as np
    from scipy.sparse import csr_matrix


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
    ranges = {
        "factors": {"low": 16, "high": 256, "log": True},
        "regularization": {"low": 1, "high": 200, "log": True},
        "confidence": {"low": 0.5, "high": 30, "log": True},
    }
    sweep = {"factors": [8, 16, 32, 64, 128, 256], "regularization": [0.01, 30]}
    libraries = ("implicit",)

    factors: Count = 100
    regularization: NotNegative = 0.01
    confidence: NotNegative = 1.0
    iterations: Count = 15
    seed: int = 0

    def fit(self, train: csr_matrix) -> None:
        import numpy as np
        from implicit.cpu.als import AlternatingLeastSquares
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, "blas"):  # implicit warns and crawls beside a threaded BLAS
            als = AlternatingLeastSquares(
                self.factors, self.regularization, iterations=self.iterations, random_state=self.seed, num_threads=1
            )
            als.fit(reweighted(train, 1 + self.confidence * np.log1p(train.data)), show_progress=False)
        self.user_factors, self.item_factors = als.user_factors, als.item_factors
