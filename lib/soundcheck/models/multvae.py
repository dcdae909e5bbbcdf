"""Mult-VAE (Liang et al., 2018): a variational autoencoder with a multinomial likelihood."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Ge

from soundcheck.models.base import (
    PLAYS,
    Count,
    Model,
    NotNegative,
    Positive,
    Settings,
    Share,
    TrainFacts,
    Weigher,
    added,
    log_span,
    span,
)

if TYPE_CHECKING:
    import numpy as np
    from scipy.sparse import csr_matrix


@dataclass
class MultVAE(Model):
    """`hidden: 0` leaves out the hidden layers. The shape, dropout, β and rate default to the paper's."""

    label = "Mult-VAE"
    colour = "#cc79a7"
    about = "is a neural network that squeezes a history through a narrow code and learns to rebuild it"
    citation = """@inproceedings{liang2018,
        author = {Liang, Dawen and Krishnan, Rahul G. and Hoffman, Matthew D. and Jebara, Tony}, year = 2018,
        title = {Variational Autoencoders for Collaborative Filtering},
        booktitle = {Proceedings of WWW}, pages = {689--698}, doi = {10.1145/3178876.3186150}}"""
    cost = (1500, 20)
    ranges = {
        "hidden": {"choose": [0, 600]},
        "latent": log_span(32, 768),
        "dropout": span(0.1, 0.9),
        "beta": log_span(0.03, 2),
        "learning_rate": log_span(0.0005, 0.015),
        "plays": PLAYS,
    }
    starts = [
        {"hidden": 0, "latent": 256, "dropout": 0.7, "beta": 0.3, "learning_rate": 0.002, "plays": 0},
        {"hidden": 0, "latent": 480, "dropout": 0.55, "beta": 0.55, "learning_rate": 0.002, "plays": 0.5},
        {"hidden": 600, "latent": 200, "dropout": 0.5, "beta": 0.2, "learning_rate": 0.001, "plays": 0},
        {"hidden": 0, "latent": 96, "dropout": 0.5, "beta": 0.6, "learning_rate": 0.004, "plays": 1},
    ]
    libraries = ("torch",)
    random = True
    adjustable = ("epochs",)

    hidden: Annotated[int, Ge(0)] = 600
    latent: Count = 200
    dropout: Share = 0.5
    beta: NotNegative = 0.2
    anneal_epochs: Count = 10  # the KL term's weight rises to beta over these, however many epochs follow
    learning_rate: Positive = 0.001
    batch: Count = 500
    epochs: Count = 20
    device: Literal["cpu", "cuda", "auto"] = "cpu"
    precision: Literal["float32", "bfloat16", "auto"] = "auto"  # of training; scores are always float32
    plays: NotNegative = added(0.0)
    seed: int = 0

    @classmethod
    def default_search(cls, train: TrainFacts) -> tuple[Settings, list[Settings]]:
        """`batch` is an eighth of the users, from 50 to 500, so that an epoch is never just a step or two."""
        ranges, starts = super().default_search(train)
        return ranges | {"batch": min(max(train.users // 8, 50), 500)}, starts

    def resolved(self) -> dict[str, str]:
        """What `device` and `precision` come to on this machine."""
        import torch

        device = self.device if self.device != "auto" else "cuda" if torch.cuda.is_available() else "cpu"
        native = device == "cuda" or torch.cpu._is_avx512_bf16_supported()
        precision = self.precision if self.precision != "auto" else "bfloat16" if native else "float32"
        return {"device": device, "precision": precision}

    def fit(self, train: csr_matrix) -> None:
        from soundcheck.models.autoencoder import Autoencoder

        self.train, self.weigh, self.trained = train, Weigher(train, self.plays), 0
        device, precision = self.resolved().values()
        self.network = Autoencoder(
            train.shape[1], self.hidden, self.latent, self.learning_rate, self.seed, device, precision
        )

    def train_epoch(self) -> None:
        batches = self.network.shuffled(self.train.shape[0], self.batch)
        for step, users in enumerate(batches):
            warmth = min(1, (self.trained + step / len(batches)) / self.anneal_epochs)
            self.network.step(self.weigh(self.train[users]), self.dropout, self.beta * warmth)
        self.trained += 1

    def score_histories(self, rows: csr_matrix) -> np.ndarray:
        return self.network.logits(self.weigh(rows))

    def memory(self, users: int, items: int) -> int:
        return items * (48 * (self.hidden or 2 * self.latent) + 16 * self.batch)
