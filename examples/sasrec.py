"""A model of your own that knows the order: SASRec (Kang and McAuley, 2018). See docs/own-models.md.

It departs from its paper in its loss: a softmax over a sample of items, in place of one negative for each step.
"""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import nn

BATCH, NEGATIVES = 256, 1024


class SASRec:
    label = "SASRec"
    citation = """@inproceedings{kang2018, author = {Kang, Wang-Cheng and McAuley, Julian}, year = 2018,
        title = {Self-Attentive Sequential Recommendation}, booktitle = {Proceedings of ICDM}, pages = {197--206}}"""

    def __init__(self, factors: int = 64, length: int = 20, dropout: float = 0.3, learning_rate: float = 0.003) -> None:
        self.factors, self.length, self.dropout, self.learning_rate = factors, length, dropout, learning_rate

    def fit(self, train: csr_matrix, context: Any) -> None:
        """Only set up: each user's latest items, at the right of a row. Items count from 1, since 0 is padding."""
        if context.places is None:
            raise ValueError("SASRec needs a split by time")
        sizes = np.diff(train.indptr)
        user = np.repeat(np.arange(train.shape[0]), sizes)
        column = context.places - sizes[user] + self.length + 1
        rows = np.zeros((train.shape[0], self.length + 1), np.int64)
        rows[user[column >= 0], column[column >= 0]] = train.indices[column >= 0] + 1
        self.rows = torch.from_numpy(rows)

        self.items = nn.Embedding(train.shape[1] + 1, self.factors)
        self.positions = nn.Embedding(self.length, self.factors)
        for table in self.items, self.positions:
            nn.init.normal_(table.weight, std=0.02)
        layer = nn.TransformerEncoderLayer(self.factors, 1, self.factors, self.dropout, batch_first=True)
        self.blocks = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.entry = nn.Sequential(nn.LayerNorm(self.factors), nn.Dropout(self.dropout))
        self.network = nn.ModuleList([self.items, self.positions, self.entry, self.blocks])
        self.optimiser = torch.optim.Adam(self.network.parameters(), self.learning_rate)

    def train_epoch(self) -> None:
        """After each item, tell the next from a sample of others."""
        self.network.train()
        learnable = self.rows[self.rows[:, -2] > 0]
        for rows in learnable[torch.randperm(len(learnable))].split(BATCH):
            real = rows[:, :-1] > 0
            states, targets = self.states(rows[:, :-1])[real], rows[:, 1:][real]
            others = torch.randint(1, self.items.num_embeddings, (NEGATIVES,))
            right = (states * self.items(targets)).sum(dim=1, keepdim=True)
            loss = -torch.cat([right, states @ self.items(others).T], dim=1).log_softmax(dim=1)[:, 0].mean()
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()

    def score(self, users: np.ndarray) -> np.ndarray:
        self.network.eval()
        with torch.no_grad():
            return (self.states(self.rows[users, 1:])[:, -1] @ self.items.weight[1:].T).numpy()

    def states(self, rows: torch.Tensor) -> torch.Tensor:
        """A vector after each item, which has seen none of the later ones."""
        later = nn.Transformer.generate_square_subsequent_mask(self.length)
        return self.blocks(self.entry(self.items(rows) + self.positions.weight), later, is_causal=True)
