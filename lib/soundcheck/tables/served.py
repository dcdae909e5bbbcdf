"""Who is served, and what was measured when the finalists were checked."""

from typing import Any

import numpy as np
import pandas as pd

from soundcheck import stats
from soundcheck.models import EMBEDDER, SERVED
from soundcheck.record.events import SEARCH_TEST
from soundcheck.record.ranks import Records
from soundcheck.tables.recipe import table

RULES = {"higher_mean": "Higher mean wins", "uncorrected": "Uncorrected bootstrap", "soundcheck": "This report's rule"}


@table
def by_history(records: Records, part: str, metric: str, k: int) -> pd.DataFrame:
    """Users in up to four groups of about equal size, by how many items the model was given for them."""
    size = records.masked(part)[records.held(part) > 0]
    upper = np.unique(np.r_[np.quantile(size, [0.25, 0.5, 0.75], method="lower"), size.max()])
    if len(upper) == 1 and size.min() < upper[0]:  # nearly everyone has the longest history
        upper = np.r_[size[size < upper[0]].max(), upper]
    group, scores, rows = np.searchsorted(upper, size), records.finalist_scores(part, k)[metric], []
    for at in range(len(upper)):
        members = group == at
        span = "–".join(map(str, sorted({size[members].min(), upper[at]})))
        for model in records.primary_scores(part):
            interval = stats.mean_interval(scores[model].mean(axis=0)[members])
            rows.append((records.history.label(model), span, int(members.sum()), *interval))
    return pd.DataFrame(rows, columns=["model", "history", "users", "score", "low", "high"]).dropna()


@table
def by_popularity(records: Records, part: str) -> pd.DataFrame:
    """The share of held-out items that reach the top k, at the primary cutoff."""
    rows = []
    for model in records.primary_scores(part):
        runs = [run.lists["segments"] for run in records.runs(model, part)]
        for segment, counts in runs[0].items():
            if counts["held_out"]:
                found = np.mean([run[segment]["hits"] for run in runs]) / counts["held_out"]
                rows.append((records.history.label(model), segment, counts["items"], counts["held_out"], found))
    return pd.DataFrame(rows, columns=["model", "segment", "items", "held_out", "found"])


@table
def lists(records: Records, part: str) -> pd.DataFrame:
    """Per finalist: its primary score, what its lists are like, and the cost of its quickest refit."""
    rows = []
    for model, scores in records.primary_scores(part).items():
        runs = pd.DataFrame(run.lists for run in records.runs(model, part))
        # A process's first fit also loads libraries, which can take many times as long as the fit itself.
        cost = min(run.fit_seconds * run.threads for of in (SEARCH_TEST, part) for run in records.runs(model, of))
        row = {"model": records.history.label(model), "score": scores.mean()}
        rows.append({**row, **runs.drop(columns="segments").mean(), "core_seconds": cost})
    return pd.DataFrame(rows)


@table
def calibration(records: Records) -> pd.DataFrame:
    found = _diagnosed(records, "calibration")
    luck = "search" if found.get("noisiest") and len(records.history.finalists_of(found["noisiest"])) > 1 else "seed"
    cases = {"steady": f"without {luck} noise", "seeded": f"with {luck} noise"}
    rows = [(name, text, found[case][rule]) for rule, name in RULES.items() for case, text in cases.items()]
    return pd.DataFrame(rows, columns=["rule", "case", "false_claims"])


@table
def slider(records: Records) -> pd.DataFrame:
    return pd.DataFrame(_diagnosed(records, "serving")["diversity"])


@table
def short_histories(records: Records) -> pd.DataFrame:
    return pd.DataFrame(_diagnosed(records, "serving")["history"])


def _diagnosed(records: Records, name: str) -> dict[str, Any]:
    history = records.history
    models = history.finalists.keys() & ({SERVED, EMBEDDER} if name == "serving" else history.finalists.keys())
    assert history.diagnosis
    records.consulted |= {history.diagnosis.line, *(history.results[history.finalists[m]].line for m in models)}
    return getattr(history.diagnosis, name)
