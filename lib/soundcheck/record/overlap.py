"""Telling whether two data sets share their pairs, from summaries that can be published.

A count sketch (Charikar, Chen and Farach-Colton, 2002) adds +1 or −1 for each pair to one of some buckets, both chosen
by the pair's hash. The product of two sketches estimates the number of shared pairs, and no pair can be read back.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

import eval_core

PAIRS_PER_BUCKET = 16  # at least, so that the others in its bucket hide each pair
FEWEST_BUCKETS, MOST_BUCKETS = 32, 2048
SHARE = 0.25  # of the smaller data set; unrelated ones with numbered ids share a few per cent by chance
STANDARD_ERRORS = 4


def keys(user_ids: Sequence[str], item_ids: Sequence[str], user: np.ndarray, item: np.ndarray) -> np.ndarray:
    """The distinct pairs' hashes, in rising order."""
    user_keys, item_keys = eval_core.id_keys(user_ids, "user data"), eval_core.id_keys(item_ids, "item data")
    found = np.sort(eval_core.pair_keys(user_keys[user], item_keys[item])).astype("<u8")
    return found[np.r_[True, found[1:] != found[:-1]]]


def sketch(keys: np.ndarray) -> dict[str, Any]:
    buckets = 2 ** int(np.log2(np.clip(len(keys) / PAIRS_PER_BUCKET, FEWEST_BUCKETS, MOST_BUCKETS)))
    signs = np.where(keys >> np.uint64(63), 1, -1)
    sums = np.bincount((keys % np.uint64(buckets)).astype(np.int64), signs, buckets)
    return {"pairs": len(keys), "sums": sums.astype(int).tolist()}


def substantial(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Whether the two share a good part of the smaller, and more than the sketches' own noise could show."""
    buckets = min(len(first["sums"]), len(second["sums"]))
    a, b = (np.reshape(one["sums"], (-1, buckets)).sum(axis=0).astype(float) for one in (first, second))
    noise = np.sqrt((a @ a) * (b @ b) / buckets)
    return bool(a @ b > max(SHARE * min(first["pairs"], second["pairs"]), STANDARD_ERRORS * noise))
