"""The filter steps. Each takes distinct pairs and says which of them stay."""

import hashlib

import numpy as np

from soundcheck.data.settings import Filter


def apply(step: Filter, user: np.ndarray, item: np.ndarray, user_ids: list[str]) -> np.ndarray:
    """The positions of the pairs that pass."""
    kept = np.arange(len(user), dtype=np.int32)
    while True:
        before = len(kept)
        for side, least in ((item, step.min_users_per_item), (user, step.min_items_per_user)):
            if least > 1:
                codes = side[kept]
                kept = kept[(np.bincount(codes) >= least)[codes]]
        if not step.repeat or len(kept) == before:
            break
    if step.sample_users:
        kept = kept[_sample(user[kept], user_ids, step.sample_users, step.seed)]
    return kept


def _sample(user: np.ndarray, user_ids: list[str], size: int, seed: int) -> np.ndarray:
    """The users with the lowest hashes, so the draw depends on neither row order nor NumPy's random stream."""
    present = np.flatnonzero(np.bincount(user)).tolist()
    present.sort(key=lambda code: hashlib.sha256(f"sample:{seed}:{user_ids[code]}".encode()).digest())
    chosen = np.zeros(len(user_ids), bool)
    chosen[present[:size]] = True
    return chosen[user]


def in_words(step: Filter) -> str:
    parts = []
    if step.min_users_per_item > 1:
        parts.append(f"items with at least {step.min_users_per_item:,} users")
    if step.min_items_per_user > 1:
        parts.append(f"users with at least {step.min_items_per_user:,} items")
    if step.repeat and len(parts) == 2:
        parts = [" and ".join(parts) + ", repeated until both hold"]
    if step.sample_users:
        parts.append(f"a sample of {step.sample_users:,} users (seed {step.seed})")
    return ", then ".join(parts) or "no filter"
