"""Show a study's stage, progress and leaders."""

import argparse
import json
from typing import TYPE_CHECKING

from soundcheck.cli import terminal
from soundcheck.config.view import metric_name
from soundcheck.system import grids

if TYPE_CHECKING:
    from soundcheck.config.params import Params
    from soundcheck.record.history import History


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_params(parser)
    parser.add_argument("--trials", action="store_true", help="list every trial, with the names that promote takes")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    from soundcheck.config import params
    from soundcheck.record.log import Log
    from soundcheck.search import plan
    from soundcheck.study import guards

    study = params.load(args.params)
    history = Log(study.records).history
    guards.never_resealed(history, study)
    if args.json:
        print(json.dumps(_facts(history), indent=2))
    elif args.trials and history.plans:
        print(_trials(history, list(history.planned)))
    else:
        print(describe(study, history))
        if changes := plan.changes(history, study):
            remedy = "Undo that" if history.unsealed else 'Undo that, or use `soundcheck run` with --amend "the reason"'
            print(f"The plan has changed since it was registered: {', '.join(changes)}. {remedy}.")
        else:
            print(terminal.next_step(history.stage, args.params))


def describe(study: "Params", history: "History") -> str:
    facts = _facts(history)
    if not history.plans:
        return f"{study.name}: new; no plan is registered."
    failed = f", {facts['failed']} failed" if facts["failed"] else ""
    seal = "unsealed" if history.unsealed else "sealed"
    lines = [f"{study.name}: {history.stage}; {facts['trials']} of {facts['planned']} trials{failed}; holdout {seal}."]
    if history.finalists:
        lines += ["", "Promoted:" if history.promotion else "Leaders:"]
        lines += [_trials(history, sorted(history.finalists.values(), key=history.score, reverse=True)), ""]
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
        lines += _searches(history)
    if facts["detectable"] and not history.unsealed:
        name = metric_name(*history.primary)
        pair = f"{history.plan.search.focus} and its best rival" if history.plan.search.focus else "the two leaders"
        lines += [f"Between {pair}, the holdout can detect about {facts['detectable']:.4f} in {name}."]
    return "\n".join(lines).rstrip()


def _searches(history: "History") -> list[str]:
    from soundcheck.record import tuning

    lines, found = [], tuning.of_models(history)
    for model, search in found.items():
        edges = [name if name in search.pressing else f"{name} (at no cost)" for name in search.edges]
        edge = f"on the edge of its search in {', '.join(edges)}" if edges else "at no edge"
        lines.append(f"{model}: {search.state}; its finalist is {edge}.")
    for model, name in history.outdone.items():
        reached, finalist = (f"{history.score(trial):.4f}" for trial in (name, history.finalists[model]))
        if reached != finalist:
            lines.append(f"{model}'s sweep reached {reached} ({history.settings_text(name)}), above its finalist.")
    if not all(search.enough for search in found.values()):
        lines.append(
            "For the report to call the baselines tuned, raise `search.trials` or widen the ranges, and --amend."
        )
    return lines


def _variants(history: "History") -> list[str]:
    from soundcheck.record import tuning

    lines = []
    for model, name in history.finalists.items():
        if used := tuning.variants(history, name):
            plain = tuning.plain_scores(history, model)
            beside = f"plain {model} reached {max(plain):.4f}" if plain else f"plain {model} was not tried"
            lines.append(f"{model}'s finalist is a later variant ({', '.join(used)}); {beside}.")
    return lines


def _facts(history: "History") -> dict:
    from soundcheck.record import tuning

    searches = tuning.of_models(history) if history.reportable else {}
    done = [name for name in history.planned if name in history.results]
    return {
        "stage": history.stage,
        "trials": len(done),
        "planned": len(history.planned) + sum(history.owed.values()),
        "tries": len(history.tries),
        "tuning": {model: {"state": search.state, "edges": search.edges} for model, search in searches.items()},
        "failed": sum(bool(history.results[name].error) for name in done),
        "best": {model: history.score(name) for model, name in history.leaders.items()},
        "finalists": history.promotion and history.promotion.finalists,
        "detectable": history.diagnosis and history.diagnosis.detectable,
        "holdout": {model: _holdout(history, model) for model in history.finalists} if history.closed else None,
    }


def _holdout(history: "History", model: str) -> float | None:
    if model in history.lost:
        return None
    scores = [run.scores[history.primary[0]] for run in history.runs(model, "holdout")]
    return sum(scores) / len(scores)


def _trials(history: "History", names: list[str]) -> str:
    rows = [
        [
            "trial",
            "role",
            f"search-test {metric_name(*history.primary)}",
            "holdout" if history.closed else "",
            "settings",
        ]
    ]
    for name in names:
        trial, failure = history.planned[name], history.failure(name)
        score = "failed" if failure else f"{history.score(name):.4f}" if name in history.results else "waiting"
        holdout = ""
        if history.closed and name in history.finalists.values():
            holdout = "failed" if trial.model in history.lost else f"{_holdout(history, trial.model):.4f}"
        role = "pruned" if name in history.results and history.results[name].ended == "pruned" else trial.role
        rows.append([name, role, score, holdout, failure or history.settings_text(name)])
    return grids.plain(rows)
