"""Resampling users with replacement, once, for any number of score columns."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from soundcheck.system import machine


def resampled_means(scores: np.ndarray, resamples: int, seed: int = 0) -> np.ndarray:
    """The column means of a users × columns matrix under each resample: resamples × columns.

    A resample is a count per user, so a block of them is one matrix product. Every column sees the same
    resamples, which is what pairs them.
    """
    scores = np.ascontiguousarray(scores, dtype=np.float64)
    users, columns = scores.shape
    block = int(np.clip(columns, 8, max(8, 2**22 // users)))
    means = np.empty((resamples, columns))

    def work(first: int) -> None:
        counts = _counts(seed, first, min(block, resamples - first), users)
        means[first : first + block] = counts @ scores / users

    with threadpool_limits(1), ThreadPoolExecutor(machine.cores()) as pool:
        list(pool.map(work, range(0, resamples, block)))
    return means


@numba.njit(cache=True, nogil=True)
def _counts(seed: int, first: int, resamples: int, users: int) -> np.ndarray:
    """Draws come from SplitMix64 at a position set by the resample's number, so threads and NumPy do not matter."""
    counts = np.empty((resamples, users))
    tally = np.empty(users, dtype=np.uint8)  # small enough to stay in cache; a count of 256 does not happen
    draws = np.empty(users, dtype=np.uint32)
    for r in range(resamples):
        start = np.uint64((seed << 52) + (first + r) * users)
        for d in range(users):
            z = (start + np.uint64(d + 1)) * np.uint64(0x9E3779B97F4A7C15)
            z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            draws[d] = ((z >> np.uint64(32)) * np.uint64(users)) >> np.uint64(32)
        tally[:] = 0
        for d in range(users):
            tally[draws[d]] += 1
        for user in range(users):
            counts[r, user] = tally[user]
    return counts
