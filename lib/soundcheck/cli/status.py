"""Show a study's stage, progress and leaders."""

import argparse
import json
from typing import TYPE_CHECKING

from soundcheck.cli import terminal
from soundcheck.wording import metric_name, settings_text, text_table

if TYPE_CHECKING:
    from soundcheck.history import History
    from soundcheck.params import Params


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_params(parser)
    parser.add_argument("--trials", action="store_true", help="list every trial, with the names that promote takes")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    from soundcheck import params, plan
    from soundcheck.history import History
    from soundcheck.log import Log

    study = params.load(args.params)
    history = History(Log(study.records).entries)
    if args.json:
        print(json.dumps(_facts(history), indent=2))
    elif args.trials and history.plan:
        print(_trials(history, list(history.planned)))
    else:
        print(describe(study, history))
        if changes := plan.changes(history, study):
            remedy = "Undo that" if history.unsealed else 'Undo that, or use `soundcheck run` with --amend "the reason"'
            print(f"The plan has changed since it was registered: {', '.join(changes)}. {remedy}.")
        else:
            print(terminal.next_step(history.stage, args.params))


def describe(study: "Params", history: "History") -> str:
    from soundcheck.plan import edges

    facts = _facts(history)
    if not history.plan:
        return f"{study.name}: new; no plan is registered."
    failed = f", {facts['failed']} failed" if facts["failed"] else ""
    seal = "unsealed" if history.unsealed else "sealed"
    lines = [f"{study.name}: {history.stage}; {facts['trials']} of {facts['planned']} trials{failed}; holdout {seal}."]
    if history.finalists:
        lines += ["", "Promoted:" if history.promotion else "Leaders:"]
        lines += [_trials(history, sorted(history.finalists.values(), key=history.score, reverse=True)), ""]
    if history.reportable:
        lines += [f"Every trial of {model} failed." for model in history.models if model not in history.leaders]
    if history.reportable and not history.unsealed:
        lines += [
            f"{model} is on the edge of its search in {', '.join(found)}." for model, found in edges(history).items()
        ]
        lines += [
            f"{model}'s sweep reached {history.score(name):.4f} ({settings_text(history, name)}), above its finalist."
            for model, name in history.outdone.items()
        ]
    if facts["detectable"] and not history.unsealed:
        name = metric_name(*history.primary)
        lines += [f"Between the two leaders, the holdout can detect about {facts['detectable']:.4f} in {name}."]
    return "\n".join(lines).rstrip()


def _facts(history: "History") -> dict:
    done = [name for name in history.planned if name in history.results]
    return {
        "stage": history.stage,
        "trials": len(done),
        "planned": len(history.planned),
        "failed": sum("error" in history.results[name] for name in done),
        "best": {model: history.score(name) for model, name in history.leaders.items()},
        "finalists": history.promotion.get("finalists"),
        "detectable": history.diagnosis.get("detectable"),
        "holdout": {model: _holdout(history, name) for model, name in history.finalists.items()}
        if history.closed
        else None,
    }


def _holdout(history: "History", name: str) -> float:
    scores = [history.refits["holdout", name, seed]["scores"][history.primary[0]] for seed in history.seeds(name)]
    return sum(scores) / len(scores)


def _trials(history: "History", names: list[str]) -> str:
    rows = [["trial", "role", f"search-test {metric_name(*history.primary)}", "holdout" * history.closed, "settings"]]
    for name in names:
        trial, failure = history.planned[name], history.failure(name)
        score = "failed" if failure else f"{history.score(name):.4f}" if name in history.results else "waiting"
        holdout = f"{_holdout(history, name):.4f}" if history.closed and name in history.finalists.values() else ""
        rows.append([name, trial["role"], score, holdout, failure or settings_text(history, name)])
    return text_table(rows)
