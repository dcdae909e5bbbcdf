"""The toy list of the harness chapter."""

import itertools
import math

import numpy as np
import pandas as pd

import eval_core
from soundcheck.config.view import metric_name
from soundcheck.record.ranks import Records
from soundcheck.tables.recipe import table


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
