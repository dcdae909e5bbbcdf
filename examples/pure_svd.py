"""A model of your own: PureSVD (Cremonesi, Koren and Turrin, 2010). See docs/own-models.md."""

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import svds


class PureSVD:
    def __init__(self, factors: int = 50, seed: int = 0) -> None:
        self.factors, self.seed = factors, seed

    def fit(self, train: csr_matrix) -> None:
        """`train` is users × items, and holds play counts."""
        self.played = (train > 0).astype(np.float32)
        rank = min(self.factors, min(train.shape) - 1)
        self.basis = svds(self.played, k=rank, rng=self.seed)[2].T

    def score(self, users: np.ndarray) -> np.ndarray:
        """One row per user and one column per item; higher is better. Soundcheck masks and ranks."""
        return self.played[users] @ self.basis @ self.basis.T
