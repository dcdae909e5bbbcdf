"""Mult-VAE's network under a sampled softmax, in NumPy. A layer's last column is its bias."""

import numpy as np
from scipy.sparse import csr_matrix

from soundcheck.models import sampled
from soundcheck.models.base import of_length_one
from soundcheck.models.linear import product

Array = np.ndarray
# Times `learning_rate`, so that a rate which suits Adam on the whole softmax suits these steps too.
ENCODER, MIDDLE, DECODER = 20, 2, 10


class SampledNetwork:
    """items → [hidden →] latent → [hidden →] items, with tanh on the hidden layers."""

    def __init__(self, train: csr_matrix, hidden: int, latent: int, rate: float, negatives: int, seed: int) -> None:
        self.train, self.rng, self.noise = train, np.random.RandomState(seed), np.random.default_rng(seed)
        items, first, last = train.shape[1], hidden or 2 * latent, hidden or latent
        self.encoder = sampled.Table(self._glorot(items, first), ENCODER * rate)
        self.encoder_bias = sampled.Table(np.zeros((1, first)), ENCODER * rate)
        shapes = [(2 * latent, hidden), (hidden, latent)] if hidden else []
        self.middle = [sampled.Table(_beside(self._glorot(*shape), 0), MIDDLE * rate) for shape in shapes]
        decoder = _beside(self._glorot(items, last), 0)
        self.decoder = sampled.Catalogue(decoder, DECODER * rate, train, negatives, self.rng)

    def shuffled(self, batch: int) -> list[Array]:
        return sampled.batches(self.train, batch, self.rng)

    def step(self, histories: csr_matrix, dropout: float, beta: float) -> None:
        """One step on the batch's sum of −log-likelihood + beta · KL."""
        inputs = of_length_one(histories)
        inputs.data *= (self.rng.random_sample(inputs.nnz) >= dropout) / np.float32(1 - dropout)
        inputs.eliminate_zeros()
        middle = [layer.rows for layer in self.middle]
        inner, mean, log_variance = _encoded(inputs, self.encoder.rows, self.encoder_bias.rows, middle)
        spread = np.exp(0.5 * log_variance)
        noise = self.noise.standard_normal(mean.shape, np.float32) * spread
        latent = _beside(mean + noise, 1)
        code = _decoded(latent, middle)

        by_code = self.decoder.learn(code, histories, sampled.multinomial)[:, :-1]
        by_latent = _back(self.middle[1], latent, by_code * (1 - code[:, :-1] ** 2)) if middle else by_code
        by_sum = np.hstack([by_latent + beta * mean, 0.5 * (by_latent * noise + beta * (spread * spread - 1))])
        if middle:
            by_sum = _back(self.middle[0], inner, by_sum) * (1 - inner[:, :-1] ** 2)
        self.encoder.descend_pairs(inputs, by_sum)
        self.encoder_bias.descend(by_sum.sum(axis=0, keepdims=True))

    def end_epoch(self) -> None:
        for table in self.encoder, self.encoder_bias, *self.middle, self.decoder:
            table.end_epoch()

    def logits(self, histories: csr_matrix) -> Array:
        middle = [layer.mean for layer in self.middle]
        _, mean, _ = _encoded(of_length_one(histories), self.encoder.mean, self.encoder_bias.mean, middle)
        return _decoded(_beside(mean, 1), middle) @ self.decoder.mean.T

    def _glorot(self, rows: int, columns: int) -> Array:
        return (2 * self.noise.random((rows, columns), np.float32) - 1) * (6 / (rows + columns)) ** 0.5


def _encoded(inputs: csr_matrix, encoder: Array, bias: Array, middle: list[Array]) -> tuple[Array, Array, Array]:
    """The first layer's output, and the code's mean and log variance."""
    inner = out = product(inputs, encoder) + bias
    if middle:
        inner = _beside(np.tanh(inner), 1)
        out = inner @ middle[0].T
    mean, log_variance = np.hsplit(out, 2)
    return inner, mean, log_variance


def _decoded(latent: Array, middle: list[Array]) -> Array:
    return _beside(np.tanh(latent @ middle[1].T), 1) if middle else latent


def _back(layer: sampled.Table, inputs: Array, by_output: Array) -> Array:
    """Take a layer's step, and return the gradient by its inputs."""
    by_input = by_output @ layer.rows[:, :-1]
    layer.descend(by_output.T @ inputs)
    return by_input


def _beside(matrix: Array, value: float) -> Array:
    return np.hstack([matrix, np.full((len(matrix), 1), value, np.float32)])
