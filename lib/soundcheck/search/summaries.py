"""Small tables about a finalist's lists. They need item identities, which the records do not keep."""

from typing import Any

import numpy as np

from soundcheck.search.pool import Data

SEGMENTS = ("head", "middle", "tail", "unseen")


def of_lists(lists: np.ndarray, ranks: np.ndarray, data: Data) -> dict[str, Any]:
    """Coverage, novelty and hits by popularity. `ranks` is in the order of the held-out matrix's entries."""
    users, items = data.fitted_on.shape
    listeners = np.bincount(data.fitted_on.indices, minlength=data.held_out.shape[1])
    owner, listed = np.nonzero(lists >= 0)[0], lists[lists >= 0]
    segment = segments(listeners)
    of_target = segment[data.held_out.indices]
    summary: dict[str, Any] = {
        "coverage": len(np.unique(listed)) / items,
        "novelty": float(-np.log2(listeners[listed].clip(1) / users).mean()),
        "segments": {
            name: {
                "items": int((segment == at).sum()),
                "held_out": int((of_target == at).sum()),
                "hits": int((ranks[of_target == at] <= lists.shape[1]).sum()),
            }
            for at, name in enumerate(SEGMENTS)
        },
    }
    if data.tastes:
        user_taste, item_taste = data.tastes
        summary["on_taste"] = float((user_taste[owner] == item_taste[listed]).mean())
        summary["on_taste_by_chance"] = float(
            (np.bincount(item_taste, minlength=users) / len(item_taste))[user_taste[owner]].mean()
        )
    return summary


def segments(listeners: np.ndarray) -> np.ndarray:
    """Head, middle and tail each hold a third of the pairs, most popular items first."""
    order = np.argsort(-listeners, kind="stable")
    segment = np.empty(len(listeners), dtype=np.int64)
    segment[order] = 3 * (np.cumsum(listeners[order]) - listeners[order]) // listeners.sum()
    return np.where(listeners == 0, SEGMENTS.index("unseen"), segment)
