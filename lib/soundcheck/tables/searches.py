"""What each search would have claimed by itself, tested over users alone, as most papers do."""

import itertools

import numpy as np
import pandas as pd

from soundcheck import stats
from soundcheck.record.ranks import Records
from soundcheck.tables.recipe import table


@table
def single_searches(records: Records, part: str) -> pd.DataFrame:
    """Each search's wins between models, under the study's own correction. A model with one search stands in all."""
    history, scores, rows = records.history, _by_search(records, part), []
    for search in range(1, history.plan.searches + 1):
        alone = {
            model: own[search] if search in own else np.mean(list(own.values()), axis=0)
            for model, own in scores.items()
        }
        ordered = dict(sorted(alone.items(), key=lambda pair: -pair[1].mean()))
        wins = [claim for claim in stats.compare(ordered, focus=history.plan.search.focus) if claim.real]
        rows += [(search, history.label(win.first), history.label(win.second), win.difference) for win in wins]
    return pd.DataFrame(rows, columns=["search", "first", "second", "difference"])


@table
def against_itself(records: Records, part: str) -> pd.DataFrame:
    """Each two searches of one model, compared with no correction. Every `real` among them is a false claim."""
    rows = []
    for model, own in _by_search(records, part).items():
        for a, b in itertools.combinations(own, 2):
            (claim,) = stats.compare({"a": own[a], "b": own[b]})
            rows.append(
                (records.history.label(model), f"{a} − {b}", claim.difference, claim.low, claim.high, claim.real)
            )
    return pd.DataFrame(rows, columns=["model", "searches", "difference", "low", "high", "real"])


def _by_search(records: Records, part: str) -> dict[str, dict[int, np.ndarray]]:
    """model → search → each user's primary score, as a mean over seeds."""
    found = {}
    for model, runs in records.primary_scores(part).items():
        searches = list(records.history.finalists_of(model))
        found[model] = dict(zip(searches, runs if len(searches) > 1 else [runs.mean(axis=0)], strict=True))
    return found
