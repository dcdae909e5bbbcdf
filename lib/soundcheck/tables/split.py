"""The split, from each user's three counts."""

import numpy as np
import pandas as pd

from soundcheck.models import MODELS
from soundcheck.record.ranks import Records
from soundcheck.tables.recipe import table

PARTS = ("train", "search-test", "holdout")
MAX_BARS = 300


@table
def histories(records: Records) -> pd.DataFrame:
    """Users in order of history length, alike ones merged. Past `MAX_BARS` kinds, evenly spaced users stand for all."""
    sizes = records.array(records.history.split)
    group = (sizes[:, 1:] > 0) @ [1, 2] if records.history.split.rule["by"] == "users" else np.zeros(len(sizes))
    sizes = sizes[np.lexsort((*sizes.T, sizes.sum(axis=1), group))]
    first = np.flatnonzero(np.r_[True, np.diff(sizes, axis=0).any(axis=1)])
    if len(first) > MAX_BARS:
        first = np.unique(np.linspace(0, len(sizes) - 1, MAX_BARS).astype(int))
    frame = pd.DataFrame(sizes[first], columns=PARTS)
    return frame.assign(first_user=first, users=np.diff(first, append=len(sizes)))


@table
def periods(records: Records) -> pd.DataFrame:
    """A timeline's pairs by the time of their first play, in stretches that end at the cuts."""
    rows = [(PARTS[part], *stretch) for part, *stretch in records.history.split.times["periods"]]
    return pd.DataFrame(rows, columns=["part", "from", "to", "pairs"])


@table
def shortcut(records: Records) -> pd.DataFrame:
    """Two models' primary scores at one cut in time, without and with other users' later pairs."""
    assert records.history.diagnosis
    scores = records.history.diagnosis.shortcut["scores"]
    return pd.DataFrame({"model": MODELS[model].label, **both} for model, both in scores.items())


@table
def test_shares(records: Records) -> pd.DataFrame:
    """Each user's share of test items: in this split, and had the same number of pairs been drawn from one pool."""
    train, test, _ = records.array(records.history.split).T
    size = train + test
    drawn = np.random.RandomState(0).permutation(np.repeat(np.arange(len(size)), size))[: test.sum()]
    edges = np.linspace(0, 1, 21)
    frames = []
    for split, count in ("per user", test), ("global", np.bincount(drawn, minlength=len(size))):
        bins = {
            "from": edges[:-1],
            "to": edges[1:],
            "users": np.histogram(count / size + 1e-9, edges + (edges == 1))[0],
        }
        lacking = {"no_test": int((count == 0).sum()), "no_train": int((count == size).sum())}
        low, high = np.quantile(count / size, [0.05, 0.95])
        frames.append(pd.DataFrame({"split": split, **bins, **lacking, "percentile_5": low, "percentile_95": high}))
    return pd.concat(frames)
