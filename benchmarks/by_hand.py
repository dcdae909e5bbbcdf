"""The peers that are not libraries: ranking in plain SciPy, and Mult-VAE in dense PyTorch, as people write them."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from measuring import Case, K
from threadpoolctl import threadpool_limits

VAE_BATCH = 250


def top_lists(score: Callable[[slice], np.ndarray], case: Case, block: int = 256, k: int = K) -> np.ndarray:
    def work(start: int) -> np.ndarray:
        users = slice(start, start + block)
        scores = score(users)
        scores[case.train[users].nonzero()] = -np.inf
        top = np.argpartition(scores, -k, axis=1)[:, -k:]
        return np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, axis=1), axis=1), axis=1)

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(case.threads) as pool:
        return np.vstack(list(pool.map(work, range(0, case.train.shape[0], block))))


def recall(lists: np.ndarray, case: Case) -> float:
    held = case.test.getnnz(axis=1)
    return float((case.test[np.arange(len(lists))[:, None], lists].getnnz(axis=1)[held > 0] / held[held > 0]).mean())


def ndcg(lists: np.ndarray, case: Case) -> np.ndarray:
    """Per scored user. The other four metrics are worked out too, since the other side pays for five."""
    held = case.test.getnnz(axis=1)
    hits = (case.test[np.arange(len(lists))[:, None], lists.clip(0)].toarray() > 0)[held > 0] & (lists[held > 0] >= 0)
    held, place = held[held > 0], np.arange(1, K + 1)
    discount = 1 / np.log2(place + 1)
    _ = (
        hits.mean(axis=1),
        hits.sum(axis=1) / held,
        (hits / place).max(axis=1),
        (hits * hits.cumsum(axis=1) / place).sum(axis=1) / held,
    )
    return hits @ discount / discount.cumsum()[np.minimum(held, K) - 1]


def dense_vae(
    counts: Any, threads: int, hidden: int, latent: int, dropout: float, beta: float, learning_rate: float, plays: float
) -> Iterator[Callable[[np.ndarray], np.ndarray]]:
    """The published network and schedule in float32, with fused Adam. Gives its scoring function after each epoch."""
    import torch
    from torch import nn

    torch.set_num_threads(threads)
    torch.manual_seed(0)
    x = counts.copy()
    x.data = np.log1p(x.data) ** plays
    x.data /= x.data.mean()

    def stack(*widths: int) -> Any:
        layers = [nn.Linear(a, b) for a, b in itertools.pairwise(filter(None, widths))]
        for layer in layers:
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
        return nn.Sequential(*[part for layer in layers for part in (layer, nn.Tanh())][:-1])

    @torch.no_grad()
    def score(users: np.ndarray) -> np.ndarray:
        rows = nn.functional.normalize(torch.from_numpy(x[users].toarray()))
        return decoder(encoder(rows).chunk(2, dim=1)[0]).numpy()

    encoder, decoder = stack(x.shape[1], hidden, 2 * latent), stack(latent, hidden, x.shape[1])
    adam = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], learning_rate, fused=True)
    for epoch in itertools.count():
        batches = np.array_split(torch.randperm(x.shape[0]).numpy(), -(-x.shape[0] // VAE_BATCH))
        for step, users in enumerate(batches):
            rows = torch.from_numpy(x[users].toarray())
            mean, log_variance = encoder(nn.functional.dropout(nn.functional.normalize(rows), dropout)).chunk(2, dim=1)
            logits = decoder(mean + torch.randn_like(mean) * (0.5 * log_variance).exp())
            kl = 0.5 * (log_variance.exp() + mean**2 - 1 - log_variance).sum(dim=1)
            warmth = min(1, (epoch + step / len(batches)) / 10)
            loss = (beta * warmth * kl - (logits.log_softmax(dim=1) * rows).sum(dim=1)).mean()
            adam.zero_grad()
            loss.backward()
            adam.step()
        yield score
