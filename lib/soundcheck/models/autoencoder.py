"""Mult-VAE's network in torch. Histories stay sparse: no batch × items input or target is ever built."""

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch.nn import functional


class Autoencoder:
    """items → [hidden →] latent → [hidden →] items, with tanh on the hidden layers.

    The two item-sized layers are nearly all of the work, so their gradients are written out by hand.
    Autograd does the small layers between them.
    """

    def __init__(
        self, shape: tuple[int, int], hidden: int, latent: int, rate: float, seed: int, device: str, precision: str
    ):
        self.users, items = shape
        self.device, self.dtype = device, getattr(torch, precision)
        self.rng = torch.Generator(device).manual_seed(seed)
        first, last = hidden or 2 * latent, hidden or latent
        self.encoder, self.encoder_bias = self._glorot(items, first), self._zeros(first)
        self.decoder, self.decoder_bias = self._glorot(items, last), self._zeros(items)
        shapes = [(2 * latent, hidden), (hidden, latent)] if hidden else []
        self.middle = [(self._glorot(*size), self._zeros(size[0])) for size in shapes]
        self.small = [self.encoder_bias, *(tensor for layer in self.middle for tensor in layer)]
        for tensor in self.small:
            tensor.requires_grad_()
        large = [self.encoder, self.decoder, self.decoder_bias]
        for tensor in large:
            tensor.grad = torch.zeros_like(tensor)
        self.cast_decoder = self.decoder.to(self.dtype)
        self.optimiser = torch.optim.Adam(self.small + large, lr=rate, fused=True)

    def shuffled(self, batch: int) -> list[np.ndarray]:
        order = torch.randperm(self.users, generator=self.rng, device=self.device).cpu().numpy()
        return np.array_split(order, -(-self.users // batch))

    def step(self, histories: csr_matrix, dropout: float, beta: float) -> None:
        """One Adam step on the batch's mean of −log-likelihood + beta · KL."""
        self.gradients(histories, dropout, beta)
        self.optimiser.step()
        self.cast_decoder.copy_(self.decoder)

    def end_epoch(self) -> None:
        """Adam has nothing to do between epochs."""

    def gradients(self, histories: csr_matrix, dropout: float, beta: float) -> None:
        rows, items, values, inputs = self._pairs(histories)
        sizes = torch.as_tensor(np.asarray(histories.sum(axis=1)).ravel(), device=self.device)
        kept = torch.rand(len(rows), generator=self.rng, device=self.device) >= dropout
        weights = inputs[kept] / (1 - dropout)
        summed = _sums(self.encoder, rows[kept], items[kept], weights, len(sizes)).requires_grad_()
        with torch.autocast(self.device, self.dtype, enabled=self.dtype != torch.float32):
            mean, log_variance = self._encode(summed)
            noise = torch.randn(mean.shape, generator=self.rng, device=self.device)
            code = self._decode(mean + noise * (0.5 * log_variance).exp()).to(self.dtype)
        kl = 0.5 * (log_variance.exp() + mean**2 - 1 - log_variance).sum() / len(sizes)

        for tensor in self.small:
            tensor.grad = None
        by_code = self._output_gradients(code.detach(), rows, items, values, sizes)
        torch.autograd.backward([code, beta * kl], [by_code, None])
        # The encoder's gradient is the same kind of sum, taken per item over users.
        by_item = items[kept].argsort(stable=True)
        self.encoder.grad = _sums(
            summed.grad, items[kept][by_item], rows[kept][by_item], weights[by_item], len(self.encoder)
        )

    @torch.no_grad()
    def logits(self, histories: csr_matrix) -> np.ndarray:
        rows, items, _, inputs = self._pairs(histories)
        mean, _ = self._encode(_sums(self.encoder, rows, items, inputs, histories.shape[0]))
        return _product(self._decode(mean), self.decoder.T).add_(self.decoder_bias).cpu().numpy()

    def _output_gradients(
        self, code: torch.Tensor, rows: torch.Tensor, items: torch.Tensor, values: torch.Tensor, sizes: torch.Tensor
    ) -> torch.Tensor:
        """Set the last layer's gradients and return the code's. By the logits, a user's is size · softmax − history."""
        error = _product(code, self.cast_decoder.T).add_(self.decoder_bias.to(self.dtype)).softmax(dim=1)
        error[rows, items] -= (values / sizes[rows]).to(self.dtype)
        share = (sizes / len(sizes)).to(self.dtype)[:, None]
        self.decoder.grad.copy_(_product(error.T, code * share))
        self.decoder_bias.grad.copy_(_product(share.T, error)[0])
        return _product(error, self.cast_decoder) * share

    def _encode(self, summed: torch.Tensor) -> tuple[torch.Tensor, ...]:
        out = summed + self.encoder_bias
        return (functional.linear(out.tanh(), *self.middle[0]) if self.middle else out).float().chunk(2, dim=1)

    def _decode(self, latent: torch.Tensor) -> torch.Tensor:
        return functional.linear(latent, *self.middle[1]).tanh() if self.middle else latent

    def _pairs(self, histories: csr_matrix) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]:
        """Each pair's row, item and value, and its value once its row has the length 1."""
        owners = np.repeat(np.arange(histories.shape[0]), np.diff(histories.indptr))
        squares = np.bincount(owners, histories.data**2).astype(np.float32)[owners]
        rows, items = (torch.as_tensor(a, dtype=torch.int64, device=self.device) for a in (owners, histories.indices))
        values, squared = (torch.as_tensor(a, device=self.device) for a in (histories.data, squares))
        return rows, items, values, values * squared.rsqrt()

    def _glorot(self, rows: int, columns: int) -> torch.Tensor:
        return torch.nn.init.xavier_uniform_(self._zeros(rows, columns), generator=self.rng)

    def _zeros(self, *shape: int) -> torch.Tensor:
        return torch.zeros(shape, device=self.device)


def _sums(table: torch.Tensor, bag: torch.Tensor, row: torch.Tensor, weight: torch.Tensor, bags: int) -> torch.Tensor:
    """For each bag, the weighted sum of its rows of `table`. `bag` must be sorted."""
    offsets = torch.searchsorted(bag, torch.arange(bags, device=bag.device))
    return functional.embedding_bag(row, table, offsets, mode="sum", per_sample_weights=weight)


def _product(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """In float32 on a CPU, this goes to NumPy, whose BLAS is up to three times as fast as torch's on AMD processors."""
    if left.is_cpu and left.dtype == torch.float32:
        return torch.from_numpy(left.numpy() @ right.numpy())
    return left @ right
