"""The peers that are not libraries: ranking in plain SciPy, and Mult-VAE in dense PyTorch, as people write them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from measuring import Case, K
from threadpoolctl import threadpool_limits


def top_lists(score: Callable[[slice], np.ndarray], case: Case, block: int = 256) -> np.ndarray:
    def work(start: int) -> np.ndarray:
        users = slice(start, start + block)
        scores = score(users)
        scores[case.train[users].nonzero()] = -np.inf
        top = np.argpartition(scores, -K, axis=1)[:, -K:]
        return np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, axis=1), axis=1), axis=1)

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(case.threads) as pool:
        return np.vstack(list(pool.map(work, range(0, case.train.shape[0], block))))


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
    x: Any, threads: int, seed: int = 0, bfloat16: bool = False, **given: Any
) -> Callable[[slice], np.ndarray]:
    """The published network and schedule, with fused Adam. Returns its scoring function."""
    import torch
    from torch import nn

    torch.set_num_threads(threads)
    torch.manual_seed(seed)
    s: dict[str, Any] = {
        "hidden": 600,
        "latent": 200,
        "dropout": 0.5,
        "beta": 0.2,
        "learning_rate": 1e-3,
        "batch": 500,
        "anneal_epochs": 10,
    } | given

    def stack(*widths: int) -> Any:
        widths = tuple(filter(None, widths))
        layers = [nn.Linear(a, b) for a, b in zip(widths, widths[1:], strict=False)]  # noqa: RUF007
        for layer in layers:
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
        return nn.Sequential(*[part for layer in layers for part in (layer, nn.Tanh())][:-1])

    encoder, decoder = stack(x.shape[1], s["hidden"], 2 * s["latent"]), stack(s["latent"], s["hidden"], x.shape[1])
    adam = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], s["learning_rate"], fused=True)
    for epoch in range(s["epochs"]):
        batches = np.array_split(torch.randperm(x.shape[0]).numpy(), -(-x.shape[0] // s["batch"]))
        for step, users in enumerate(batches):
            rows = torch.from_numpy(x[users].toarray())
            with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                mean, log_variance = encoder(nn.functional.dropout(nn.functional.normalize(rows), s["dropout"])).chunk(
                    2, dim=1
                )
                logits = decoder(mean + torch.randn_like(mean) * (0.5 * log_variance).exp())
                kl = 0.5 * (log_variance.exp() + mean**2 - 1 - log_variance).sum(dim=1)
                warmth = min(1, (epoch + step / len(batches)) / s["anneal_epochs"])
                loss = (s["beta"] * warmth * kl - (logits.log_softmax(dim=1) * rows).sum(dim=1)).mean()
            adam.zero_grad()
            loss.backward()
            adam.step()

    @torch.no_grad()
    def score(users: slice) -> np.ndarray:
        return decoder(
            encoder(nn.functional.normalize(torch.from_numpy(x[users].toarray()))).chunk(2, dim=1)[0]
        ).numpy()

    return score
