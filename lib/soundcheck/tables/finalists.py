"""The finalists: each model as a mean over its searches and seeds, and what each search would have claimed alone."""

import functools
import itertools
from typing import Any

import numpy as np
import pandas as pd

from soundcheck import stats
from soundcheck.record.events import HOLDOUT, SEARCH_TEST, Scored
from soundcheck.record.ranks import Records
from soundcheck.tables.recipe import cutoffs, table, views


@table
def standing(records: Records, part: str, k: int) -> pd.DataFrame:
    """Best first. `low` and `high` are the interval of the gap to the plan's focus, or else to the first model, moved
    to sit around the score, and `verdict` is the test of that gap. That one model has neither."""
    order, focus = tuple(records.primary_scores(part)), records.history.plan.search.focus
    anchor = focus if focus and focus in order else order[0]
    means, claims = _compared(records, part, k, order)
    rows: dict[str, dict[str, Any]] = {model: {"model": records.history.label(model)} for model in order}
    for model, row in rows.items():
        finalists = dict.fromkeys(records.history.finalists_of(model).values())
        row["settings"] = "; ".join(map(records.history.settings_text, finalists)) or "none"
        row |= {f"score {view}": scores[model] for view, scores in means.items()}
    for view, family in claims.items():
        for claim in (claim if claim.first == anchor else claim.reversed() for claim in family):
            if claim.first == anchor:
                score = means[view][anchor]
                rows[claim.second] |= {f"low {view}": score - claim.high, f"high {view}": score - claim.low}
    for claim in _both_ways(records, part):
        if claim.second == anchor:
            rows[claim.first]["verdict"] = f"{_outcome(claim)} {records.history.label(anchor)}"
    return pd.DataFrame(rows.values())


@table
def verdicts(records: Records) -> pd.DataFrame:
    """Each model against each rival, in the primary metric and on the part that is reported."""
    label, found = records.history.label, _both_ways(records, records.history.reported_part)
    rows = [(label(c.first), _outcome(c), label(c.second), c.difference, c.low, c.high) for c in found]
    return pd.DataFrame(rows, columns=["model", "verdict", "rival", "difference", "low", "high"])


def _both_ways(records: Records, part: str) -> list[stats.Claim]:
    return [way for claim in records.claims(part) for way in (claim, claim.reversed())]


def _outcome(claim: stats.Claim) -> str:
    if claim.real:
        return "beats" if claim.difference > 0 else "loses to"
    return "no clear gap to" if claim.tested and not claim.withheld else "no claim about"


@table
def pairs(records: Records, part: str, k: int) -> pd.DataFrame:
    """Every pair, the model with the higher primary score first. Only the primary metric has a p and a verdict."""
    (_, claims), rows = _compared(records, part, k, tuple(records.primary_scores(part))), []
    for at, claim in enumerate(claims["{}@{}".format(*records.history.primary)]):
        first, second = records.history.label(claim.first), records.history.label(claim.second)
        verdict = "real" if claim.real else "no claim" if claim.withheld else "not detected"
        verdict = verdict if claim.tested else "not tested"
        row = {"pair": f"{first} − {second}", "first": first, "second": second, "verdict": verdict, "p": claim.p}
        row |= {"wins": claim.wins, "ties": claim.ties, "losses": claim.losses}
        for view, family in claims.items():
            row |= {f"{field} {view}": getattr(family[at], field) for field in ("difference", "low", "high")}
        rows.append(row)
    return pd.DataFrame(rows)


@table
def seeds(records: Records, k: int) -> pd.DataFrame:
    """Each search's finalist on search-test under every fresh seed and, if random, under the seed that it won with."""
    history, rows = records.history, []
    for model in records.primary_scores(SEARCH_TEST):
        random = history.models[model].random
        for search, refits in history.runs_by_search(model, SEARCH_TEST).items():
            runs: list[tuple[str, Scored]] = [("fresh seed" if random else "not random", run) for run in refits]
            if random:
                runs.append(("search seed", history.results[refits[0].trial]))
            for kind, run in runs:
                row = {
                    "model": history.label(model),
                    "search": search,
                    "trial": run.trial,
                    "seed": run.seed,
                    "run": kind,
                }
                rows.append(row | {f"score {view}": scores.mean() for view, scores in views(records, run, k)})
    return pd.DataFrame(rows)


@table
def two_parts(records: Records, k: int) -> pd.DataFrame:
    rows = []
    for part, name in (SEARCH_TEST, "search-test"), (HOLDOUT, "holdout"):
        for model in records.primary_scores(HOLDOUT):
            runs = [{v: scores.mean() for v, scores in views(records, run, k)} for run in records.runs(model, part)]
            scores = pd.DataFrame(runs).mean().add_prefix("score ")
            rows.append({"model": records.history.label(model), "part": name, **scores})
    return pd.DataFrame(rows)


@functools.lru_cache(maxsize=2)
def _compared(
    records: Records, part: str, k: int, order: tuple[str, ...]
) -> tuple[dict[str, dict[str, float]], dict[str, list[stats.Claim]]]:
    """Per view, each model's mean and every pair's comparison, all from one set of resamples."""
    by_view = {}
    for cutoff in cutoffs(records, k):
        for metric, scores in records.finalist_scores(part, cutoff).items():
            primary = (metric, cutoff) == records.history.primary  # the only one whose runs are judged
            by_view[f"{metric}@{cutoff}"] = {m: scores[m] if primary else scores[m].mean(axis=0)[None] for m in order}
    columns = np.column_stack([runs.mean(axis=0) for scores in by_view.values() for runs in scores.values()])
    resampled = np.split(stats.resample(columns, len(order) * (len(order) - 1) // 2), len(by_view), axis=1)
    means = {view: {model: float(runs.mean()) for model, runs in scores.items()} for view, scores in by_view.items()}
    focus = records.history.plan.search.focus
    return means, {
        view: stats.compare(by_view[view], some, focus) for view, some in zip(by_view, resampled, strict=True)
    }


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
