"""Mult-VAE's network in torch, trained on the whole softmax. Histories stay sparse."""

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch.nn import functional

from soundcheck.models.base import of_length_one


class Autoencoder:
    """items → [hidden →] latent → [hidden →] items, with tanh on the hidden layers."""

    def __init__(
        self, shape: tuple[int, int], hidden: int, latent: int, rate: float, seed: int, device: str, precision: str
    ):
        self.users, items = shape
        self.device, self.dtype = device, getattr(torch, precision)
        self.rng = torch.Generator(device).manual_seed(seed)
        first, last = hidden or 2 * latent, hidden or latent
        self.encoder, self.decoder = self._layer(items, first, first), self._layer(items, last, items)
        shapes = [(2 * latent, hidden), (hidden, latent)] if hidden else []
        self.middle = [self._layer(rows, columns, rows) for rows, columns in shapes]
        weights = [tensor for layer in (self.encoder, self.decoder, *self.middle) for tensor in layer]
        self.optimiser = torch.optim.Adam(weights, lr=rate, fused=True)

    def shuffled(self, batch: int) -> list[np.ndarray]:
        order = torch.randperm(self.users, generator=self.rng, device=self.device).cpu().numpy()
        return np.array_split(order, -(-self.users // batch))

    def step(self, histories: csr_matrix, dropout: float, beta: float) -> None:
        """One Adam step on the batch's mean of −log-likelihood + beta · KL."""
        kept = torch.rand(histories.nnz, generator=self.rng, device=self.device) >= dropout
        pairs = histories.tocoo()
        rows, items, values = (torch.as_tensor(a, device=self.device) for a in (pairs.row, pairs.col, pairs.data))
        with torch.autocast(self.device, self.dtype, enabled=self.dtype != torch.float32):
            mean, log_variance = self._encode(histories, kept / (1 - dropout))
            noise = torch.randn(mean.shape, generator=self.rng, device=self.device)
            likelihood = self._decode(mean + noise * (0.5 * log_variance).exp()).log_softmax(dim=1)[rows, items]
        kl = 0.5 * (log_variance.exp() + mean**2 - 1 - log_variance).sum()
        self.optimiser.zero_grad()
        ((beta * kl - (values * likelihood).sum()) / len(mean)).backward()
        self.optimiser.step()

    def end_epoch(self) -> None:
        """Adam has nothing to do between epochs."""

    @torch.no_grad()
    def logits(self, histories: csr_matrix) -> np.ndarray:
        return self._decode(self._encode(histories, 1)[0]).cpu().numpy()

    def _encode(self, histories: csr_matrix, scale: torch.Tensor | float) -> tuple[torch.Tensor, ...]:
        """The code's mean and log variance. Each history is given the length 1, and then its pairs are scaled."""
        rows = of_length_one(histories)
        items, starts, values = (torch.as_tensor(a, device=self.device) for a in (rows.indices, rows.indptr, rows.data))
        table, bias = self.encoder
        out = bias + functional.embedding_bag(items, table, starts[:-1], mode="sum", per_sample_weights=values * scale)
        return (functional.linear(out.tanh(), *self.middle[0]) if self.middle else out).float().chunk(2, dim=1)

    def _decode(self, latent: torch.Tensor) -> torch.Tensor:
        code = functional.linear(latent, *self.middle[1]).tanh() if self.middle else latent
        return functional.linear(code, *self.decoder)

    def _layer(self, rows: int, columns: int, biases: int) -> tuple[torch.Tensor, torch.Tensor]:
        weights = torch.nn.init.xavier_uniform_(torch.zeros(rows, columns, device=self.device), generator=self.rng)
        return weights.requires_grad_(), torch.zeros(biases, device=self.device, requires_grad=True)
