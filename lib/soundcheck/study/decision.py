"""Turning an author's choice into one finalist per search."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from soundcheck.record.events import BySearch
from soundcheck.record.history import History
from soundcheck.system.errors import UserError
from soundcheck.system.settings import Section, read_yaml


class Decision(Section):
    """A decision file: a reason, and for each model the settings that single out a trial, or none for its leaders."""

    reason: str
    finalists: dict[str, dict[str, Any]]


def read(path: Path, history: History) -> tuple[list[str], str]:
    decision = Decision.checked(read_yaml(path), path)
    names = []
    for model, settings in decision.finalists.items():
        if not settings and model in history.leaders:
            names.append(history.leaders[model])
            continue
        fits = [
            name
            for name, trial in history.planned.items()
            if trial.model == model
            and trial.role != "sweep"
            and all(history.settings(name).get(key) == value for key, value in settings.items())
        ]
        # A grid may hold the very settings of the untuned run.
        if not fits or any(history.settings(name) != history.settings(fits[0]) for name in fits):
            raise UserError(f"{path}: the settings for {model} fit {len(fits)} trials of the plan; they must fit one.")
        names.append(fits[0])
    return names, decision.reason


def finalists(history: History, names: Iterable[str], best: bool) -> BySearch:
    """A named trial stands for every search that holds it, and the others keep their leaders."""
    named: dict[tuple[str, int], str] = {}
    for name in names:
        trial = history.planned.get(name)
        if trial is None:
            raise UserError(f"{name} is not a trial of the plan. `soundcheck status PARAMS --trials` lists them.")
        if trial.role == "sweep":
            raise UserError(f"{name} is part of a sweep, which is outside the equal budget and cannot be promoted.")
        if history.results[name].ended == "pruned":
            raise UserError(f"{name} was cut short as hopeless, so it cannot be promoted.")
        if not history.competes(name):
            raise UserError(f"{name} ran without the fixed settings of {trial.model}, so it cannot stand for it.")
        for search in history.holders(name):
            if (other := named.setdefault((trial.model, search), name)) != name:
                raise UserError(f"{name} and {other} are both {trial.model}, and of one search; name one per search.")
    refuse_failed(history, named.values())
    missing = [model for model in history.leaders if model not in {model for model, _ in named}]
    if missing and not best:
        raise UserError(
            f"No finalist is named for {', '.join(missing)}. Every model goes to the holdout, so that no strong "
            "baseline is left out: name a trial for each, or add --best to take the leaders."
        )
    return {
        model: [named.get((model, search), leader) for search, leader in enumerate(leaders, 1)]
        for model, leaders in history.leaders_by_search.items()
    }


def refuse_failed(history: History, names: Iterable[str | None]) -> None:
    for name in filter(None, names):
        if failure := history.failure(name):
            raise UserError(f"{name} cannot be promoted, because it failed: {failure}")
