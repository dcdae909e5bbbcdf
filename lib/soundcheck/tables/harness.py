"""What the harness would give: for a toy list, and against sampled negatives, worked out from the exact ranks."""

import itertools
import math

import numpy as np
import pandas as pd
from scipy.special import gammaln

import eval_core
from soundcheck.config.view import metric_name
from soundcheck.record.events import SEARCH_TEST
from soundcheck.record.ranks import Records
from soundcheck.tables.recipe import table

NEGATIVES = (20, 50, 100, 200, 500, 1000)
MAX_PAIRS = 60_000  # rows are in hashed order, so the first users are a random sample


@table
def toy_lists(records: Records, length: int, held_out: int) -> pd.DataFrame:
    """The harness's scores for every pattern of hits in a list, each beside the arithmetic that gives it."""
    rows = []
    for pattern in itertools.product("01", repeat=length):
        hits = [rank for rank, mark in enumerate(pattern, 1) if mark == "1"]
        ranks = np.array(hits + [length + 1] * (held_out - len(hits)))
        working = _working(hits, length, held_out)
        for metric, (score,) in eval_core.metrics(ranks, np.array([held_out]), length).items():
            rows.append(("".join(pattern), metric_name(metric, length), score, working[metric]))
    return pd.DataFrame(rows, columns=["hits", "metric", "score", "working"])


def _working(hits: list[int], k: int, held_out: int) -> dict[str, str]:
    ideal = sum(1 / math.log2(rank + 1) for rank in range(1, min(k, held_out) + 1))
    gains = "+".join(f"{1 / math.log2(rank + 1):.4g}" for rank in hits) or "0"
    precisions = " + ".join(f"{nth}/{rank}" for nth, rank in enumerate(hits, 1)) or "0"
    return {
        "precision": f"{len(hits)} / {k}",
        "recall": f"{len(hits)} / {held_out}",
        "ndcg": f"({gains}) / {ideal:.4f}",
        "mrr": f"1 / {hits[0]}" if hits else "no hit",
        "map": f"({precisions}) / {held_out}",
        "hit": "a hit" if hits else "no hit",
    }


@table
def sampled(records: Records, metric: str, k: int) -> pd.DataFrame:
    held, items = records.held(), records.history.split.fitted_shape(SEARCH_TEST)[1]
    held = held[: max(1, np.searchsorted(np.cumsum(held), MAX_PAIRS, side="right"))]
    outside = records.history.outside  # their lists end too soon
    models = [model for model in records.history.finalists if model not in outside]
    if not models:
        return pd.DataFrame()
    ranked = records.array(records.runs(models[0], SEARCH_TEST)[0])[: held.sum()]
    rankable = np.bincount(np.repeat(np.arange(len(held)), held), ranked < eval_core.NEVER, len(held)).astype(int)
    negatives = np.maximum(items - records.masked(SEARCH_TEST)[: len(held)] - rankable, 0)
    sizes = [m for m in NEGATIVES if m < items] or [items // 2]
    rows = []
    for model in models:
        runs = [records.array(run)[: held.sum()] for run in records.runs(model, SEARCH_TEST)]
        full = np.mean([eval_core.metrics(ranks, held, k)[metric].mean() for ranks in runs])
        for m in sizes:
            score = np.mean([expected(ranks, held, negatives, m, metric, k).mean() for ranks in runs])
            rows.append((records.history.label(model), m, score, full, int((held > 0).sum())))
    frame = pd.DataFrame(rows, columns=["model", "negatives", "sampled", "full", "users"])
    places = frame.groupby("negatives")[["sampled", "full"]].rank(method="min", ascending=False).astype(int)
    return frame.join(places.add_suffix("_place")).sort_values(["full_place", "negatives"])


def expected(ranks: np.ndarray, held: np.ndarray, negatives: np.ndarray, m: int, metric: str, k: int) -> np.ndarray:
    """Each scored user's expected score when every held-out item is ranked alone against m of the user's negatives.

    The negatives ahead of an item number its rank − 1 − the held-out items ahead of it, and how many of those land
    in a sample drawn without replacement is hypergeometric.
    """
    user = np.repeat(np.arange(len(held)), held)
    known = ranks < eval_core.NEVER  # an item that the model did not know of is a miss in any sample
    ahead = np.where(known, ranks - 1 - (np.arange(len(ranks)) - (np.cumsum(held) - held)[user]), 0)
    pool = np.maximum(negatives[user], ahead)
    drawn = np.minimum(m, pool)
    # A negative index reaches the infinite tail, which gives an impossible draw the probability 0.
    log_factorial = np.r_[gammaln(np.arange(max(pool.max(), k) + 1) + 1), np.full(m + k + 1, np.inf)]
    fixed = log_factorial[[ahead, pool - ahead, drawn, pool - drawn]].sum(axis=0) - log_factorial[pool]
    gain = eval_core.metrics(np.arange(1, k + 1), np.ones(k, dtype=int), k)[metric]
    spare, score = pool - ahead - drawn, np.zeros(len(ranks))
    for j in range(k):
        varying = log_factorial[ahead - j] + log_factorial[drawn - j] + log_factorial[spare + j]
        score += gain[j] * np.exp(fixed - varying - log_factorial[j])
    return np.bincount(user, score * known, len(held))[held > 0] / held[held > 0]
