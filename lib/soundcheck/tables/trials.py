"""The search, trial by trial, on search-test."""

import numpy as np
import pandas as pd
from scipy.special import comb

from soundcheck import stats
from soundcheck.models import EMBEDDER
from soundcheck.record.events import Trial
from soundcheck.record.ranks import Records
from soundcheck.tables.recipe import table, views

HALVINGS = 200
MAX_HALVED_USERS = 20_000


@table
def leaderboard(records: Records, k: int) -> pd.DataFrame:
    """Every configuration that was ever scored, with those that an amendment dropped."""
    history, rows = records.history, []
    for name, run in history.results.items():
        if not run.error:
            role = history.planned[name].role if name in history.planned else "dropped"
            row = {**_named(records, run), "role": "finalist" if name in history.finalists.values() else role}
            rows.append(row | _intervals(records, run, k))
    return pd.DataFrame(rows).sort_values("trial")


@table
def capacity(records: Records, k: int) -> pd.DataFrame:
    rows = []
    for run in records.history.finished("sweep", EMBEDDER):
        settings = records.history.planned[run.trial].settings
        row = {**_named(records, run), "factors": settings["factors"], "regularisation": settings["regularization"]}
        rows.append(row | _intervals(records, run, k))
    return pd.DataFrame(rows)


@table
def tuning(records: Records, k: int) -> pd.DataFrame:
    """Each model's best trial beside its untuned one."""
    rows = []
    for model, name in records.history.leaders.items():
        best = records.history.results[name]
        row = _named(records, best) | {f"tuned {view}": scores.mean() for view, scores in views(records, best, k)}
        for run in records.history.finished("untuned", model):
            row |= {f"untuned {view}": scores.mean() for view, scores in views(records, run, k)}
        rows.append(row)
    return pd.DataFrame(rows)


@table
def best_of(records: Records, metric: str, k: int) -> pd.DataFrame:
    """The expected best score among n of a model's trials drawn at random, for each n."""
    rows = []
    for model in records.history.leaders:
        scores = np.sort([records.metrics(run, k)[metric].mean() for run in records.history.finished("search", model)])
        for n in range(1, len(scores) + 1) if len(scores) > 1 else ():
            chance_of_being_best = comb(np.arange(len(scores)), n - 1) / comb(len(scores), n)
            rows.append((records.history.label(model), n, chance_of_being_best @ scores))
    return pd.DataFrame(rows, columns=["model", "trials", "best"])


@table
def optimism(records: Records, metric: str, k: int) -> pd.DataFrame:
    """Choose each model's best trial on half of the users, and score it on the other half.

    Every halving is used both ways round, so that one half being easier than the other cancels out.
    """
    users, rng = min(records.scored_users(), MAX_HALVED_USERS), np.random.RandomState(0)
    half = np.stack([rng.permutation(users) % 2 for _ in range(HALVINGS)]).astype(np.float64)
    weights = [side / side.sum(axis=1, keepdims=True) for side in (half, 1 - half)]
    rows = []
    for model in records.history.leaders:
        runs = records.history.finished("search", model)
        if len(runs) > 1:
            scores = np.column_stack([records.metrics(run, k)[metric][:users] for run in runs])
            a, b = (np.round(side @ scores, 12) for side in weights)
            choosing, other = np.vstack([a, b]), np.vstack([b, a])
            chosen, fresh = choosing.max(axis=1), other[np.arange(len(other)), choosing.argmax(axis=1)]
            low, high = np.quantile((chosen - fresh).reshape(2, -1).mean(axis=0), [0.05, 0.95])
            rows.append(
                (records.history.label(model), chosen.mean(), fresh.mean(), (chosen - fresh).mean(), low, high, users)
            )
    return pd.DataFrame(rows, columns=["model", "where_chosen", "elsewhere", "flattery", "low", "high", "users"])


def _named(records: Records, run: Trial) -> dict[str, str]:
    settings = records.history.settings_text(run.trial) or "none"
    return {"trial": run.trial, "model": records.history.label(run.model), "settings": settings}


def _intervals(records: Records, run: Trial, k: int) -> dict[str, float]:
    row: dict[str, float] = {}
    for view, scores in views(records, run, k):
        mean, _, high = stats.mean_interval(scores)
        row |= {f"score {view}": mean, f"margin {view}": round(high - mean, 4)}
    return row
