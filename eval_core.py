"""The frozen ruler: how the pairs are split, how items are ranked, and how ranks become scores.

Every study is stamped with this file's SHA-256, and a search does not resume under another. It imports nothing
else of Soundcheck, so a reviewer needs to read only this file to know what a number means.
"""

import functools
import hashlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

TRAIN, SEARCH_TEST, HOLDOUT = 0, 1, 2
METRICS = ("precision", "recall", "ndcg", "mrr", "map", "hit")
BLOCK = 256  # users scored at a time, or fewer if their scores would number more than CELLS
CELLS = 2**24
SHOWN = 0.8  # of a held-out user's history
NEVER = 2**30  # the rank of an item that the model did not know of: a miss at every cutoff


# The split


def id_keys(ids: Iterable[str], key: str) -> np.ndarray:
    """A 64-bit keyed hash of each id: the same on every platform and in every version of NumPy."""
    digests = (hashlib.blake2b(f"{key}\0{text}".encode(), digest_size=8).digest() for text in ids)
    return np.frombuffer(b"".join(digests), dtype="<u8")


def pair_keys(user_keys: np.ndarray, item_keys: np.ndarray) -> np.ndarray:
    """A hash of each (user, item) pair: SplitMix64's finaliser over the two ids' keys."""
    z = user_keys ^ item_keys
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def split(
    user: np.ndarray, keys: np.ndarray, search_test: float, holdout: float, time: np.ndarray | None = None
) -> np.ndarray:
    """Label each pair TRAIN, SEARCH_TEST or HOLDOUT within its own user's history.

    A history is ordered by `keys`, or by `time` with ties by `keys`. Its last `holdout` share is held out and the
    `search_test` share before that is for the search. Shares round half up, and one item always stays in train.
    """
    size = np.bincount(user)
    return _from_the_end(user, keys, time, np.floor(size * search_test + 0.5), np.floor(size * holdout + 0.5))


def last(user: np.ndarray, keys: np.ndarray, time: np.ndarray | None = None) -> np.ndarray:
    """As `split`, but the holdout is each history's last item, and search-test the one before."""
    one = np.ones(user.max() + 1)
    return _from_the_end(user, keys, time, one, one)


def _from_the_end(
    user: np.ndarray, keys: np.ndarray, time: np.ndarray | None, n_search: np.ndarray, n_holdout: np.ndarray
) -> np.ndarray:
    order = np.lexsort((keys, user) if time is None else (keys, time, user))
    size = np.bincount(user)
    n_holdout = np.minimum(n_holdout, size - 1)
    n_search = np.minimum(n_search, size - 1 - n_holdout)

    owner = user[order]
    from_end = np.cumsum(size)[owner] - np.arange(len(user))
    part = np.empty(len(user), dtype=np.int8)
    part[order] = np.select(
        [from_end <= n_holdout[owner], from_end <= (n_holdout + n_search)[owner]], [HOLDOUT, SEARCH_TEST], TRAIN
    )
    return part


def timeline(time: np.ndarray, search_test_from: float, holdout_from: float) -> np.ndarray:
    """Label each pair by the time of its first play, against two cuts that are the same for everyone."""
    return np.select([time >= holdout_from, time >= search_test_from], [HOLDOUT, SEARCH_TEST], TRAIN).astype(np.int8)


def cuts(time: np.ndarray, search_test: float, holdout: float) -> tuple[float, float]:
    """The cuts that come nearest to these shares of the pairs. Equal times always fall on one side."""
    moments, counts = np.unique(time, return_counts=True)
    before = (np.cumsum(counts) - counts) / len(time)
    first, second = (moments[np.abs(before - share).argmin()] for share in (1 - search_test - holdout, 1 - holdout))
    return float(first), float(second)


def held_out_users(
    user: np.ndarray, keys: np.ndarray, user_keys: np.ndarray, search_test: float, holdout: float
) -> tuple[np.ndarray, np.ndarray]:
    """Put each user in one part, by `user_keys`. Returns the pairs' labels and the users' parts.

    A search-test or holdout user is in no model's train. The SHOWN share of their history is labelled TRAIN, since the
    model is handed it when it is asked for their list, and the rest is ranked.
    """
    group = split(np.zeros(len(user_keys), dtype=np.int64), user_keys, search_test, holdout)
    ranked = split(user, keys, 0, round(1 - SHOWN, 9)) == HOLDOUT
    return np.where(ranked, group[user], TRAIN).astype(np.int8), group


# Ranking. Items are ordered by score, highest first, and a tie goes to the lower item index.


def rank(
    score: Callable[[np.ndarray], Any], seen: Any, held_out: Any, *, threads: int = 1, top: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The exact rank, from 1, of every held-out item among all the items that its user has not been `seen` with.

    `seen` and `held_out` are users × items CSR matrices, and `score(users)` gives one row of scores per user.
    `held_out` may have further columns, for items that the model does not know; their rank is NEVER.
    Users are scored a block at a time, so no users × items matrix ever exists. Returns the ranks in the order of
    `held_out.indices`, and each scored user's `top` best items (-1 where there are fewer).
    """
    ranks = np.zeros(held_out.nnz, dtype=np.int32)
    lists = np.full((seen.shape[0], top), -1, dtype=np.int32)
    count = _compiled(_rank_block)

    def work(users: np.ndarray) -> None:
        scores = checked(score(users), (len(users), seen.shape[1]))
        if not count(scores, users, seen.indptr, seen.indices, held_out.indptr, held_out.indices, ranks):
            raise ValueError("the model gave a NaN or infinite score")
        if top:
            for row, user in zip(scores, users, strict=True):
                best = top_k(row, seen.indices[seen.indptr[user] : seen.indptr[user + 1]], top)
                lists[user, : len(best)] = best

    scored = np.flatnonzero(np.diff(held_out.indptr))
    block = int(np.clip(CELLS // seen.shape[1], 1, BLOCK))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, [scored[start : start + block] for start in range(0, len(scored), block)]))
    return ranks, lists


def checked(scores: Any, shape: tuple[int, int]) -> np.ndarray:
    """Scores as a float array of the right shape. Only float32 stays float32: rounding others would invent ties."""
    scores = np.asarray(scores)
    if scores.shape != shape:
        raise ValueError(f"score() must return an array of shape (users, items) = {shape}, not {scores.shape}")
    return np.ascontiguousarray(scores, dtype=np.float32 if scores.dtype == np.float32 else np.float64)


def _rank_block(
    scores: np.ndarray,
    users: np.ndarray,
    seen_start: np.ndarray,
    seen_items: np.ndarray,
    held_start: np.ndarray,
    held_items: np.ndarray,
    ranks: np.ndarray,
) -> bool:
    """Fill in `ranks` by counting the items ahead of each target, with no sort. False if a score is not finite."""
    row = np.empty(scores.shape[1], dtype=scores.dtype)  # a copy: masking must not change the model's own array
    for b, user in enumerate(users):
        finite = True
        for j in range(len(row)):
            row[j] = scores[b, j]
            finite &= abs(row[j]) < np.inf
        if not finite:
            return False
        for item in seen_items[seen_start[user] : seen_start[user + 1]]:
            row[item] = -np.inf
        for t in range(held_start[user], held_start[user + 1]):
            target = held_items[t]
            if target >= len(row):
                ranks[t] = NEVER
                continue
            lower, higher, mark = row[:target], row[target + 1 :], row[target]
            ahead = np.int32(0)  # 32 bits throughout lets the compiler count many items per instruction
            for j in range(len(lower)):
                ahead = np.int32(ahead + (lower[j] >= mark))
            for j in range(len(higher)):
                ahead = np.int32(ahead + (higher[j] > mark))
            ranks[t] = ahead + 1
    return True


def top_k(scores: np.ndarray, seen: np.ndarray, k: int) -> np.ndarray:
    """One user's k best unseen items, in the order that `rank` counts. Shorter than k when fewer are left."""
    return _compiled(_top_k)(scores, seen, min(k, len(scores)))


def _top_k(scores: np.ndarray, seen: np.ndarray, k: int) -> np.ndarray:
    row = scores.copy()
    row[seen] = -np.inf
    best = np.empty(k, dtype=np.int32)
    size, floor = 0, -np.inf
    for item in range(len(row)):
        if row[item] > floor:
            place = min(size, k - 1)
            while place > 0 and row[best[place - 1]] < row[item]:
                best[place] = best[place - 1]
                place -= 1
            best[place] = item
            size = min(size + 1, k)
            if size == k:
                floor = row[best[k - 1]]
    return best[:size]


@functools.cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    import numba  # only ranking pays for this import

    return numba.njit(cache=True, nogil=True)(function)


# Metrics


def ascending(ranks: np.ndarray, held: np.ndarray) -> np.ndarray:
    """The ranks sorted within each user, as `metrics` takes them. `held[u]` counts user u's held-out items."""
    offset = np.repeat(np.arange(len(held), dtype=np.int64) << 32, held)
    return (np.sort(offset + ranks) - offset).astype(np.int32)


def metrics(ranks: np.ndarray, held: np.ndarray, k: int) -> dict[str, np.ndarray]:
    """Six metrics at cutoff k, as trec_eval defines them, for each user who has held-out items.

    With R held-out items, a hit being one of them at rank k or better:
      precision  hits / k
      recall     hits / R
      ndcg       the sum of 1 / log2(rank + 1) over hits, divided by that sum for ranks 1 to min(R, k)
      mrr        1 / the rank of the first hit, or 0
      map        the sum over hits of the precision at that hit's rank, divided by R
      hit        1 if there is a hit, or 0

    A user with nothing held out is left out, never scored as zero.
    """
    held = held[held > 0]
    at = np.flatnonzero(ranks <= k)
    user = np.repeat(np.arange(len(held), dtype=np.int32), held)[at]
    nth = at - (np.cumsum(held) - held)[user] + 1  # this is the user's nth hit
    hit = ranks[at].astype(np.float64)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(user, weights=values, minlength=len(held))

    hits = total(np.ones(len(at)))
    ideal_size = np.minimum(held, k)
    ideal = np.cumsum(1 / np.log2(np.arange(ideal_size.max(initial=0)) + 2))[ideal_size - 1]
    return {
        "precision": hits / k,
        "recall": hits / held,
        "ndcg": total(1 / np.log2(hit + 1)) / ideal,
        "mrr": total((nth == 1) / hit),
        "map": total(nth / hit) / held,
        "hit": np.minimum(hits, 1),
    }
