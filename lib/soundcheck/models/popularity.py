"""The same list for everyone."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from soundcheck.models.base import Model


@dataclass
class Popularity(Model):
    """An item's score is its number of users."""

    label = "Popularity"
    colour = "#8a8f98"
    about = "ranks items by how many people have them"

    def fit(self, train: csr_matrix) -> None:
        self.train = train
        self.listeners = train.getnnz(axis=0).astype("float32")

    def score_histories(self, rows: csr_matrix) -> np.ndarray:
        return self.listeners[None].repeat(rows.shape[0], axis=0)
