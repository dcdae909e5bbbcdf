"""Where a study stands, in words and as JSON."""

import shlex
from pathlib import Path
from statistics import fmean
from typing import Any

from soundcheck.config.params import Params
from soundcheck.config.view import metric_name
from soundcheck.record import tuning
from soundcheck.record.history import History
from soundcheck.record.ranks import Records
from soundcheck.system import grids

STEPS = {
    "promoted": "soundcheck unseal {}",
    "unsealing": "soundcheck unseal {}",
    "searched": 'soundcheck promote {} --best --reason "..."',
    "closed": "soundcheck audit {}",
}


def next_step(stage: str, params: Path) -> str:
    return "Next: " + STEPS.get(stage, "soundcheck run {}").format(shlex.quote(str(params)))


def describe(study: Params, records: Records) -> str:
    history, known = records.history, _progress(records.history)
    if not history.plans:
        return f"{study.name}: new; no plan is registered."
    failed = f", {known['failed']} failed" if known["failed"] else ""
    seal = "unsealed" if history.unsealed else "sealed"
    lines = [f"{study.name}: {history.stage}; {known['trials']} of {known['planned']} trials{failed}; holdout {seal}."]
    if history.finalists:
        lines += ["", "Promoted:" if history.promotion else "Leaders:"]
        models = sorted(history.finalists, key=lambda model: -history.score(history.finalists[model]))
        lines += [trials(history, [name for model in models for name in history.finalists_of(model).values()]), ""]
    if history.closed:
        means = {model: score for model, score in known["holdout"].items() if score is not None}
        each = ", ".join(f"{model} {means[model]:.4f}" for model in sorted(means, key=lambda model: -means[model]))
        lines += [f"On the holdout, over searches and seeds: {each}."] if means and history.plan.searches > 1 else []
    if history.reportable:
        lines += [f"Every trial of {model} failed." for model in history.models if model not in history.leaders]
    lines += [f"{model} failed on the holdout, and has no score there: {why}" for model, why in history.lost.items()]
    if history.failed_runs and not history.unsealed:
        lines += ["If the cause of a failure has passed, `soundcheck run` with --retry runs it again."]
    if history.tries:
        lines += [f"Tries by hand: {len(history.tries)}."]
    if history.reportable:
        lines += _variants(history)
    if history.reportable and not history.unsealed:
        lines += _searches(records)
    if known["detectable"] and not history.unsealed:
        name = metric_name(*history.primary)
        pair = f"{history.plan.search.focus} and its best rival" if history.plan.search.focus else "the two leaders"
        lines += [f"Between {pair}, the holdout can detect about {known['detectable']:.4f} in {name}."]
    return "\n".join(lines).rstrip()


def _searches(records: Records) -> list[str]:
    lines, found = [], tuning.of_models(records)
    for model, search in found.items():
        said = [search.verdict]
        said += [f"its finalists are {search.spread:.1%} apart"] if search.spread is not None else []
        said += [f"outscored by {search.outdone_by}"] if search.outdone_by else []
        edges = [name if name in search.pressing else f"{name} (at no cost)" for name in search.edges]
        said += [f"on the edge of its search in {', '.join(edges)}" if edges else "at no edge"]
        said += [f"not searched: {', '.join(search.unsearched)}"] if search.unsearched else []
        lines.append(f"{model}: {'; '.join(said)}.")
    if tuning.blind_to_order(records.history):
        lines.append(
            "The split is by time, but no baseline knows the order. Add `rules: {}` and, with dates, `trending: {}`, "
            "and --amend."
        )
    if any(search.doubts for search in found.values()):
        lines.append(
            "For the report to call the baselines tuned, raise `search.trials`, widen the ranges or search what is "
            "left out, and --amend."
        )
    return lines


def _variants(history: History) -> list[str]:
    lines = []
    for model in history.finalists:
        if used := tuning.chosen_variants(history, model):
            plain = tuning.plain_scores(history, model)
            beside = f"plain {model} reached {max(plain):.4f}" if plain else f"plain {model} was not tried"
            lines.append(f"{model}'s finalist is a later variant ({', '.join(used)}); {beside}.")
    return lines


def facts(records: Records) -> dict[str, Any]:
    searches = tuning.of_models(records) if records.history.reportable else {}
    return _progress(records.history) | {
        "tuning": {model: {"state": search.state, "edges": search.edges} for model, search in searches.items()},
        "doubts": {model: search.doubts for model, search in searches.items() if search.doubts},
    }


def _progress(history: History) -> dict[str, Any]:
    done = [name for name in history.planned if name in history.results]
    return {
        "stage": history.stage,
        "trials": len(done),
        "planned": len(history.planned) + history.unproposed_fits,
        "searches": history.plan.searches if history.plans else None,
        "tries": len(history.tries),
        "failed": sum(bool(history.results[name].error) for name in done),
        "best": {model: history.score(name) for model, name in history.leaders.items()},
        "finalists": history.promotion and history.promotion.finalists,
        "finalists_by_search": history.promotion and history.by_search,
        "detectable": history.diagnosis and history.diagnosis.detectable,
        "holdout": {model: _holdout(history, model) for model in history.finalists} if history.closed else None,
    }


def _holdout(history: History, model: str, trial: str | None = None) -> float | None:
    """The mean score of a model, or of one of its finalists."""
    if model in history.lost:
        return None
    return fmean(run.scores[history.primary[0]] for run in history.runs(model, "holdout") if trial in (None, run.trial))


def trials(history: History, names: list[str]) -> str:
    metric = metric_name(*history.primary)
    rows = [["trial", "role", f"search-test {metric}", "holdout" if history.closed else "", "settings"]]
    for name in dict.fromkeys(names):
        trial, failure = history.planned[name], history.failure(name)
        score = "failed" if failure else f"{history.score(name):.4f}" if name in history.results else "waiting"
        holdout = ""
        if history.closed and name in history.by_search.get(trial.model, []):
            holdout = "failed" if trial.model in history.lost else f"{_holdout(history, trial.model, name):.4f}"
        role: str = "pruned" if name in history.results and history.results[name].ended == "pruned" else trial.role
        if trial.role == "search" and len(history.searches(trial.model)) > 1:
            role += f" {','.join(map(str, history.holders(name)))}"
        rows.append([name, role, score, holdout, failure or history.settings_text(name)])
    return grids.plain(rows)
