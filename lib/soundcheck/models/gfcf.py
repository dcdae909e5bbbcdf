"""GF-CF (Shen et al., 2021): a linear filter on the graph of users and items, plus an ideal low-pass filter.

With D for degrees, R = D_u^−½ X D_i^−½ and V its top right singular vectors, the scores are
X · (RᵀR + weight · D_i^−½ V Vᵀ D_i^½).
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from soundcheck.models.base import PLAYS, Count, Model, NotNegative, Weigher, log_span, reweighted


@dataclass
class GFCF(Model):
    """Defaults are the paper's."""

    label = "GF-CF"
    colour = "#8468d8"
    about = "smooths a history over the graph of people and items"
    citation = """@inproceedings{shen2021, year = 2021, booktitle = {Proceedings of CIKM}, pages = {1619--1629},
        author = {Shen, Yifei and Wu, Yongji and Zhang, Yao and Shan, Caihua and Zhang, Jun and Letaief, Khaled B. and
        Li, Dongsheng}, title = {How Powerful Is Graph Convolution for Recommendation?}}"""
    cost = (40, 30)
    ranges = {"rank": log_span(8, 1024), "weight": log_span(0.01, 10), "plays": PLAYS}
    starts = [
        {"rank": 256, "weight": 0.3, "plays": 0},
        {"rank": 32, "weight": 1, "plays": 1},
        {"rank": 600, "weight": 0.15, "plays": 0.7},
    ]

    rank: Count = 256
    weight: NotNegative = 0.3
    plays: NotNegative = 0.0

    def fit(self, train: csr_matrix) -> None:
        from soundcheck.models.linear import right_singular_vectors

        self.train, self.weigh = train, Weigher(train, self.plays)
        x = self.weigh(train)
        of_item, of_user = (np.sqrt(np.asarray(x.sum(axis=axis)).ravel().clip(1e-20)) for axis in (0, 1))
        normalised = reweighted(x, x.data / of_item[x.indices] / np.repeat(of_user, np.diff(x.indptr)))
        self.by_item = normalised.T.tocsr()
        vectors = right_singular_vectors(normalised, self.rank)
        self.encoder, self.decoder = np.float32(self.weight) * vectors / of_item[:, None], vectors * of_item[:, None]

    def score_histories(self, rows: csr_matrix) -> np.ndarray:
        from soundcheck.models.kernels import sum_sparse_rows
        from soundcheck.models.linear import product

        x = self.weigh(rows)
        reached = sum_sparse_rows(x, self.by_item)  # X Rᵀ: a weight for every other user
        return product(self.by_item, reached.T.copy()).T + product(x, self.encoder) @ self.decoder.T

    def memory(self, users: int, items: int) -> int:
        return 24 * (users + items) * min(self.rank, users, items)
