"""Bayesian personalised ranking as published (Rendle et al., 2009), with uniform negatives.

implicit's BPR draws negatives by popularity, which makes it a much weaker baseline.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from soundcheck.models.als import Factors
from soundcheck.models.base import Count, NotNegative, Positive

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass
class BPR(Factors):
    """An epoch is as many steps as there are pairs. Defaults are implicit's."""

    label = "BPR"
    colour = "#e69f00"
    about = "fits such vectors too, by trying to rank each chosen item above a random one"
    citation = """@inproceedings{rendle2009,
        author = {Rendle, Steffen and Freudenthaler, Christoph and Gantner, Zeno and Schmidt-Thieme, Lars}, year = 2009,
        title = {{BPR}: {B}ayesian Personalized Ranking from Implicit Feedback},
        booktitle = {Proceedings of UAI}, pages = {452--461}}"""
    ranges = {
        "factors": {"low": 32, "high": 256, "log": True},
        "learning_rate": {"low": 0.02, "high": 0.1, "log": True},
        "regularization": {"low": 0.002, "high": 0.03, "log": True},
        "epochs": [50, 150],
    }
    adjustable = ("epochs",)

    factors: Count = 100
    learning_rate: Positive = 0.01
    regularization: NotNegative = 0.01
    epochs: Count = 100
    seed: int = 0

    def fit(self, train: csr_matrix) -> None:
        import numpy as np

        self.train, self.trained = train, 0
        self.rng = np.random.RandomState(self.seed)  # a stream that NumPy keeps fixed across versions
        self.user_factors, self.item_factors = (
            self.rng.uniform(-0.02, 0.02, (rows, self.factors)).astype(np.float32) for rows in train.shape
        )
        self.adjust()

    def adjust(self) -> None:
        import numpy as np

        from soundcheck.models.kernels import bpr_steps

        train = self.train
        owner = np.repeat(np.arange(train.shape[0], dtype=np.int32), np.diff(train.indptr))
        rates = np.float32(self.learning_rate), np.float32(self.regularization)
        for _ in range(self.trained, self.epochs):
            pair = self.rng.randint(train.nnz, size=train.nnz, dtype=np.int32)
            negative = self.rng.randint(train.shape[1], size=train.nnz, dtype=np.int32)
            triples = owner[pair], train.indices[pair], negative
            bpr_steps(self.user_factors, self.item_factors, *triples, train.indptr, train.indices, *rates)
        self.trained = self.epochs
