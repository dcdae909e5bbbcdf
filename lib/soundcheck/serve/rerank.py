"""Maximal marginal relevance (Carbonell and Goldstein, 1998)."""

import numpy as np


def pool_size(k: int) -> int:
    return max(100, 5 * k)


def mmr(scores: np.ndarray, embeddings: np.ndarray, k: int, diversity: float) -> list[int]:
    """Pick k positions of a pool, one at a time, each maximising

        (1 − diversity) · relevance − diversity · the highest cosine similarity to a pick so far

    Relevance is the score rescaled to 0..1 within the pool, so that `diversity` means the same for every history.
    The pool comes best first, and a tie goes to the earlier position.
    """
    relevance = scores.astype(np.float64) - scores[-1]
    base = (1 - diversity) * (relevance / (relevance[0] or 1))
    vectors = unit(embeddings)
    picks, nearest = [0], np.full(len(scores), -np.inf)
    while len(picks) < min(k, len(scores)):
        base[picks[-1]] = -np.inf
        np.maximum(nearest, vectors @ vectors[picks[-1]], out=nearest)
        # Rounding makes a tie a tie in every implementation, whatever order it sums in.
        picks.append(int(np.floor((base - diversity * nearest) * 1e9 + 0.5).argmax()))
    return picks


def unit(embeddings: np.ndarray) -> np.ndarray:
    vectors = embeddings.astype(np.float64)
    return vectors / np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-30)[:, None]
