"""The search, trial by trial, on search-test."""

import itertools

import numpy as np
import pandas as pd

from soundcheck import stats
from soundcheck.models import EMBEDDER
from soundcheck.record.events import Trial
from soundcheck.record.ranks import Records
from soundcheck.record.tuning import best_so_far
from soundcheck.tables.recipe import table, views

HALVINGS = 200
MAX_HALVED_USERS = 20_000


@table
def leaderboard(records: Records, k: int) -> pd.DataFrame:
    """Every configuration that was ever scored, with those that an amendment dropped."""
    history, rows = records.history, []
    finalists = set(itertools.chain(*history.by_search.values()))
    for name, run in history.results.items():
        if not run.error:
            role: str = history.planned[name].role if name in history.planned else "dropped"
            role = "pruned" if role == "search" and run.ended == "pruned" else role
            row = {**_named(records, run), "role": "finalist" if name in finalists else role}
            row["search"] = ", ".join(map(str, history.holders(name) if name in history.planned else [])) or "none"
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
    """A search's mean best score after each number of trials: as it went if adaptive, or else as expected."""
    history, rows = records.history, []
    for model in history.leaders:
        scores = [
            [float(records.metrics(run, k)[metric].mean()) for run in own] for own in history.searched_runs(model)
        ]
        if len(curve := best_so_far(history, model, scores)) > 1:
            rows += [(history.label(model), n, best) for n, best in enumerate(curve, 1)]
    return pd.DataFrame(rows, columns=["model", "trials", "best"])


@table
def curves(records: Records) -> pd.DataFrame:
    """The primary score at each check of the trials that the harness stopped. `chosen` marks a finalist's epoch."""
    history, rows = records.history, []
    finalists = set(itertools.chain(*history.by_search.values()))
    for run in (run for role in ("search", "untuned") for run in history.finished(role) if run.curve):
        records.consulted.add(run.line)
        kind = "finalist" if run.trial in finalists else "pruned" if run.ended == "pruned" else "other"
        for epoch, score in run.curve:
            point = {"epoch": epoch, "score": score, "kind": kind, "chosen": kind == "finalist" and epoch == run.epochs}
            rows.append(_named(records, run) | point)
    return pd.DataFrame(rows)


@table
def optimism(records: Records, metric: str, k: int) -> pd.DataFrame:
    """Choose each search's best trial on half of the users, and score it on the other half.

    Every halving is used both ways round, so that one half being easier than the other cancels out.
    """
    users, rng = min(records.scored_users(), MAX_HALVED_USERS), np.random.RandomState(0)
    half = np.stack([rng.permutation(users) % 2 for _ in range(HALVINGS)]).astype(np.float64)
    weights = [side / side.sum(axis=1, keepdims=True) for side in (half, 1 - half)]
    rows = []
    for model in records.history.leaders:
        searches = [runs for runs in records.history.searched_runs(model) if len(runs) > 1]
        if searches:
            scores = (np.column_stack([records.metrics(run, k)[metric][:users] for run in runs]) for runs in searches)
            chosen, fresh = np.mean([_halved(own, weights) for own in scores], axis=0)
            low, high = np.quantile((chosen - fresh).reshape(2, -1).mean(axis=0), [0.05, 0.95])
            rows.append(
                (records.history.label(model), chosen.mean(), fresh.mean(), (chosen - fresh).mean(), low, high, users)
            )
    return pd.DataFrame(rows, columns=["model", "where_chosen", "elsewhere", "flattery", "low", "high", "users"])


def _halved(scores: np.ndarray, weights: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For each half, the score of the best of some trials there, and that trial's score on the other half."""
    a, b = (np.round(side @ scores, 12) for side in weights)
    choosing, other = np.vstack([a, b]), np.vstack([b, a])
    return choosing.max(axis=1), other[np.arange(len(other)), choosing.argmax(axis=1)]


def _named(records: Records, run: Trial) -> dict[str, str]:
    settings = records.history.settings_text(run.trial) or "none"
    return {"trial": run.trial, "model": records.history.label(run.model), "settings": settings}


def _intervals(records: Records, run: Trial, k: int) -> dict[str, float]:
    row: dict[str, float] = {}
    for view, scores in views(records, run, k):
        mean, _, high = stats.mean_interval(scores)
        row |= {f"score {view}": mean, f"margin {view}": round(high - mean, 4)}
    return row
