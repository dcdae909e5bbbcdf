"""The times of a split: checking its cuts, and what the log keeps about them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import eval_core
from soundcheck.system.errors import UserError

BINS = 60
DATED = 1e8  # smaller times, which would lie before 1973, are taken to be plain numbers


def in_seconds(time: np.ndarray) -> np.ndarray:
    """Unix times come in seconds, or in thousandths of them and so on."""
    scale, typical = 1, np.median(time)
    while typical / scale > 1e11:
        scale *= 1000
    return time / scale


def are_dates(time: Any) -> bool:
    return bool(np.median(time) > DATED)


def refuse_a_timeline(by: str | None) -> None:
    """For a file that has only an order."""
    if by == "timeline":
        raise UserError(
            "`time: order` orders each user's items, and has no date on which to cut. Split by `last` or `time`."
        )


def shown(moment: float, dated: bool) -> str:
    if not dated:
        return f"{moment:.12g}"
    return str(np.datetime64(int(moment), "s")).replace("T", " ").removesuffix(" 00:00:00")


def checked(cuts: Sequence[float], first: np.ndarray) -> tuple[float, float]:
    """The cuts, if each of the three periods has some pairs."""
    dated = are_dates(first)
    span = f"the pairs' first plays run from {shown(first.min(), dated)} to {shown(first.max(), dated)}"
    search_test, holdout = (shown(cut, dated or cut > DATED) for cut in cuts)
    empty = [
        f"Nothing comes before the cut at {search_test}, so there is nothing to train on",
        f"Nothing lies between the cuts at {search_test} and {holdout}, so search-test is empty",
        f"Nothing comes after the cut at {holdout}, so the holdout is empty",
    ]
    sizes = np.bincount(eval_core.timeline(first, *cuts), minlength=3)
    for part in eval_core.TRAIN, eval_core.HOLDOUT, eval_core.SEARCH_TEST:
        if not sizes[part]:
            raise UserError(f"{empty[part]}: {span}. Set `split.search_test` and `split.holdout` to dates within that.")
    return cuts[0], cuts[1]


def described(first: np.ndarray, part: np.ndarray, cuts: tuple[float, float] | None) -> dict[str, Any]:
    """`future` is the share of train that is later than the average search-test pair. A timeline has its `cuts`, and
    `periods`: a part, a stretch of time and its number of pairs. The oldest few, often misdated, join the first."""
    train, tested = np.sort(first[part == eval_core.TRAIN]), first[part == eval_core.SEARCH_TEST]
    later = 1 - np.searchsorted(train, tested, side="right") / len(train)
    found: dict[str, Any] = {"dated": are_dates(first), "future": float(later.sum() / max(len(later), 1))}
    if cuts:
        start, end = np.quantile(train, 0.002, method="lower"), first.max() + (first.max() - cuts[0]) / 100
        found |= {"cuts": cuts, "periods": []}
        for which, (low, high) in enumerate(zip((start, *cuts), (*cuts, end), strict=True)):
            bins = max(1, round(BINS * (high - low) / (end - start)))
            counts, edges = np.histogram(first[part == which].clip(start), bins, (low, high))
            found["periods"] += [[which, *map(float, edges[n : n + 2]), int(count)] for n, count in enumerate(counts)]
    return found
