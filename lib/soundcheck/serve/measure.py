"""Scoring the system as it is served: with diversity, with short histories, and with its fallback."""

from typing import Any

import numpy as np
from scipy import sparse

from soundcheck import stats
from soundcheck.serve import rerank
from soundcheck.serve.recommender import Recommender
from soundcheck.stats.lists import scored

MAX_USERS = 2000  # rows are in hashed order, so the first are a random sample
DIVERSITIES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
LENGTHS = (0, 1, 2, 5, None)


def as_served(system: Recommender, held_out: sparse.csr_matrix, metric: str, k: int) -> dict[str, Any]:
    """Every request masks the user's whole train history, so that all of them choose among the same items."""
    users = np.flatnonzero(np.diff(held_out.indptr))[:MAX_USERS]
    held_out, seen = held_out[users], system.histories[users]
    rng = np.random.RandomState(0)
    slider: dict[float, list[np.ndarray]] = {diversity: [] for diversity in DIVERSITIES}
    short: dict[int | None, list[np.ndarray]] = {length: [] for length in LENGTHS}
    for history in np.split(seen.indices, seen.indptr[1:-1]):
        shuffled = rng.permutation(history)
        for length, lists in short.items():
            scores = system.scores(np.sort(shuffled[:length]))
            lists.append(system.select(scores, history, k, 0))
        for diversity, lists in slider.items():  # the last scores are those of the whole history
            lists.append(system.select(scores, history, k, diversity))

    by_length = {str("all" if n is None else n): _accuracy(lists, held_out, metric, k) for n, lists in short.items()}
    against_fallback = {claim.second: claim for claim in stats.compare(by_length) if claim.first == "0"}
    return {
        "users": len(users),
        "diversity": [
            {
                "diversity": diversity,
                **_interval(_accuracy(lists, held_out, metric, k)),
                "list_diversity": float(np.mean([_spread(system.embeddings[items]) for items in lists])),
                "coverage": len(np.unique(np.concatenate(lists))) / seen.shape[1],
            }
            for diversity, lists in slider.items()
        ],
        "history": [
            {
                "length": length,
                **_interval(scores),
                "beats_fallback": bool((claim := against_fallback.get(length)) and claim.real and claim.difference < 0),
            }
            for length, scores in by_length.items()
        ],
    }


def _accuracy(lists: list[np.ndarray], held_out: sparse.csr_matrix, metric: str, k: int) -> np.ndarray:
    user, item = held_out.nonzero()
    listed = np.concatenate([at << 32 | items.astype(np.int64) for at, items in enumerate(lists)])
    ranks = np.concatenate([np.arange(1, len(items) + 1) for items in lists])
    return scored(np.sort(user.astype(np.int64) << 32 | item), listed, ranks, k)[0][metric]


def _interval(scores: np.ndarray) -> dict[str, float]:
    return dict(zip(("score", "low", "high"), stats.mean_interval(scores), strict=True))


def _spread(embeddings: np.ndarray) -> float:
    """One minus the mean cosine similarity over a list's pairs."""
    vectors, size = rerank.unit(embeddings), len(embeddings)
    return 1 - float((vectors.sum(axis=0) ** 2).sum() - (vectors**2).sum()) / (size * (size - 1)) if size > 1 else 0.0
