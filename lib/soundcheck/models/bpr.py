"""Bayesian personalised ranking as published (Rendle et al., 2009), with uniform negatives.

implicit's BPR draws negatives by popularity, which makes it a much weaker baseline.
"""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from soundcheck.models.als import Factors
from soundcheck.models.base import (
    PLAYS,
    Count,
    NotNegative,
    Positive,
    Weigher,
    Whole,
    added,
    batch_size,
    log_span,
)


@dataclass
class BPR(Factors):
    """An epoch is as many steps as there are pairs. Defaults are implicit's.

    With `negatives`, the same loss is minimised in batches: an epoch sets each pair against that many items.
    """

    label = "BPR"
    colour = "#e69f00"
    about = "fits such vectors too, by trying to rank each chosen item above a random one"
    citation = """@inproceedings{rendle2009,
        author = {Rendle, Steffen and Freudenthaler, Christoph and Gantner, Zeno and Schmidt-Thieme, Lars}, year = 2009,
        title = {{BPR}: {B}ayesian Personalized Ranking from Implicit Feedback},
        booktitle = {Proceedings of UAI}, pages = {452--461}}"""
    cost = (350, 80)
    ranges = {
        "factors": log_span(16, 768),
        "learning_rate": log_span(0.002, 0.1),
        "regularization": log_span(0.0003, 0.05),
        "plays": PLAYS,
        "negatives": 512,
    }
    starts = [
        {"factors": 256, "learning_rate": 0.02, "regularization": 0.004, "plays": 0},
        {"factors": 384, "learning_rate": 0.025, "regularization": 0.002, "plays": 1.5},
        {"factors": 128, "learning_rate": 0.02, "regularization": 0.012, "plays": 0.5},
        {"factors": 512, "learning_rate": 0.003, "regularization": 0.0018, "plays": 0},  # for data that overfits soon
    ]
    first_check = 10
    adjustable = ("epochs",)

    factors: Count = 100
    learning_rate: Positive = 0.01
    regularization: NotNegative = 0.01
    epochs: Count = 100
    plays: NotNegative = added(0.0)
    negatives: Whole = added(0)
    seed: int = 0

    def fit(self, train: csr_matrix) -> None:
        from soundcheck.models import sampled

        self.train, self.weigh = train, Weigher(train, self.plays)
        self.weighed = self.weigh(train)
        self.rng = np.random.RandomState(self.seed)  # a stream that NumPy keeps fixed across versions
        self.user_factors, self.item_factors = (
            self.rng.uniform(-0.02, 0.02, (rows, self.factors)).astype(np.float32) for rows in train.shape
        )
        if self.negatives:
            self.users = sampled.Table(self.user_factors, 3 * self.learning_rate)  # they move once an epoch
            self.items = sampled.Catalogue(self.item_factors, self.learning_rate, train, self.negatives, self.rng)
            self.user_factors, self.item_factors = self.users.mean, self.items.mean
            self.patience, self.smooth = 4, True

    def train_epoch(self) -> None:
        if self.negatives:
            self._in_batches()
        else:
            self._by_triples()

    def _in_batches(self) -> None:
        from soundcheck.models import sampled

        users, items = self.train.shape
        loss = functools.partial(sampled.pairwise, items=items)
        for batch in sampled.batches(self.train, batch_size(users), self.rng):
            vectors, pairs = self.users.rows[batch], self.weighed[batch]
            gradient = self.items.learn(vectors, pairs, loss, self.regularization)
            decay = self.regularization * pairs.getnnz(axis=1).astype("float32")
            self.users.descend(gradient + decay[:, None] * vectors, batch)
        self.users.end_epoch()
        self.items.end_epoch()

    def _by_triples(self) -> None:
        from soundcheck.models.kernels import arrays, bpr_steps

        train, rates = self.weighed, (np.float32(self.learning_rate), np.float32(self.regularization))
        pair = self.rng.randint(train.nnz, size=train.nnz, dtype=np.int32)
        negative = self.rng.randint(train.shape[1], size=train.nnz, dtype=np.int32)
        owner = np.repeat(np.arange(train.shape[0], dtype=np.int32), np.diff(train.indptr))
        bpr_steps(self.user_factors, self.item_factors, arrays(train), (owner[pair], pair, negative), *rates)

    def score_histories(self, rows: csr_matrix) -> np.ndarray:
        from soundcheck.models.kernels import arrays, bpr_fold_in

        rates = np.float32(self.learning_rate), np.float32(self.regularization)
        return bpr_fold_in(self.item_factors, arrays(self.weigh(rows)), *rates) @ self.item_factors.T
