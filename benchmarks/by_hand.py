"""Ranking and metrics in plain NumPy and SciPy, as people write them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from measuring import Case, K
from threadpoolctl import threadpool_limits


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
