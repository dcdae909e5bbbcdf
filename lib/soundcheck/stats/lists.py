"""Scoring ranked lists with the harness's metrics."""

import numpy as np

import eval_core


def scored(
    truth: np.ndarray, listed: np.ndarray, ranks: np.ndarray, k: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each user's metrics, and which of the lists' entries are hits.

    A pair is `user << 32 | item`. `truth` holds the held-out pairs in rising order, `listed` the lists' entries and
    `ranks` their places. A held-out item that is in no list is a miss.
    """
    at = np.minimum(np.searchsorted(truth, listed), len(truth) - 1)
    hit = truth[at] == listed
    found, held = np.full(len(truth), k + 1), np.bincount(truth >> 32)
    found[at[hit]] = ranks[hit]
    return eval_core.metrics(eval_core.ascending(found, held), held, k), hit
