"""Mult-VAE (Liang et al., 2018): a variational autoencoder with a multinomial likelihood."""

from dataclasses import dataclass
from typing import Any, Literal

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
    Weigher,
    Whole,
    added,
    batch_size,
    log_span,
    span,
)


@dataclass
class MultVAE(Model):
    """`hidden: 0` leaves out the hidden layers. The shape, dropout, β and rate default to the paper's.

    With `negatives`, the softmax is trained on a user's own items and that many others, on a CPU and in float32.
    """

    label = "Mult-VAE"
    colour = "#cc79a7"
    about = "is a neural network that squeezes a history through a narrow code and learns to rebuild it"
    citation = """@inproceedings{liang2018,
        author = {Liang, Dawen and Krishnan, Rahul G. and Hoffman, Matthew D. and Jebara, Tony}, year = 2018,
        title = {Variational Autoencoders for Collaborative Filtering},
        booktitle = {Proceedings of WWW}, pages = {689--698}, doi = {10.1145/3178876.3186150}}"""
    cost = (250, 60)
    ranges = {
        "hidden": {"choose": [0, 600]},
        "latent": log_span(32, 768),
        "dropout": span(0.1, 0.9),
        "beta": log_span(0.03, 2),
        "learning_rate": log_span(0.0003, 0.005),
        "plays": PLAYS,
        "negatives": 1024,
    }
    starts = [
        {"hidden": 0, "latent": 256, "dropout": 0.7, "beta": 0.3, "learning_rate": 0.001, "plays": 0},
        {"hidden": 0, "latent": 384, "dropout": 0.35, "beta": 0.6, "learning_rate": 0.001, "plays": 0.5},
        {"hidden": 600, "latent": 200, "dropout": 0.5, "beta": 0.2, "learning_rate": 0.001, "plays": 0},
        {"hidden": 0, "latent": 128, "dropout": 0.5, "beta": 0.45, "learning_rate": 0.0012, "plays": 1},
    ]
    libraries = ("torch",)
    random = True
    adjustable = ("epochs",)

    hidden: Whole = 600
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
    negatives: Whole = added(0)
    seed: int = 0

    def __post_init__(self) -> None:
        if self.negatives and (self.device == "cuda" or self.precision == "bfloat16"):
            raise ValueError("`negatives`, which the default search uses, must be 0 for `cuda` or `bfloat16`")

    @classmethod
    def default_search(cls, train: TrainFacts) -> tuple[Settings, list[Settings]]:
        ranges, starts = super().default_search(train)
        return ranges | {"batch": batch_size(train.users)}, starts

    @classmethod
    def needs(cls, settings: Settings) -> tuple[str, ...]:
        return () if settings.get("negatives") else cls.libraries

    def resolved(self) -> dict[str, str]:
        """What `device` and `precision` come to on this machine."""
        if self.negatives:
            return {"device": "cpu", "precision": "float32"}
        import torch

        device = self.device if self.device != "auto" else "cuda" if torch.cuda.is_available() else "cpu"
        native = device == "cuda" or torch.cpu._is_avx512_bf16_supported()
        precision = self.precision if self.precision != "auto" else "bfloat16" if native else "float32"
        return {"device": device, "precision": precision}

    def fit(self, train: csr_matrix) -> None:
        self.train, self.weigh, self.trained = train, Weigher(train, self.plays), 0
        self.weighed = self.weigh(train)
        shape = self.hidden, self.latent, self.learning_rate
        self.network: Any
        if self.negatives:
            from soundcheck.models.sampled_network import SampledNetwork

            self.network = SampledNetwork(train, *shape, self.negatives, self.seed)
            self.first_check, self.patience, self.smooth = 6, 3, True  # a check costs as much as several epochs
        else:
            from soundcheck.models.autoencoder import Autoencoder

            on = self.resolved()
            self.network = Autoencoder(train.shape, *shape, self.seed, on["device"], on["precision"])

    def train_epoch(self) -> None:
        batches = self.network.shuffled(self.batch)
        for step, users in enumerate(batches):
            warmth = min(1, (self.trained + step / len(batches)) / self.anneal_epochs)
            self.network.step(self.weighed[users], self.dropout, self.beta * warmth)
        self.network.end_epoch()
        self.trained += 1

    def score_histories(self, rows: csr_matrix) -> np.ndarray:
        return self.network.logits(self.weigh(rows))

    def memory(self, users: int, items: int) -> int:
        if self.negatives:
            return items * 32 * (self.hidden or self.latent)
        return items * (48 * (self.hidden or 2 * self.latent) + 16 * self.batch)
