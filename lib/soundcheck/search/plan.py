"""Turning a parameter file into a plan, and telling what has changed since it was registered."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np

from soundcheck.config.params import SEARCHES, Params
from soundcheck.models import MODELS
from soundcheck.models.base import TrainFacts
from soundcheck.record import dates, events, harness
from soundcheck.record.history import History
from soundcheck.search import own_code
from soundcheck.search.drafts import Draft, inspected
from soundcheck.search.own_code import Code
from soundcheck.search.pool import Data
from soundcheck.system import files
from soundcheck.system.errors import UserError

COUNTED = 0.01  # of the pairs. Fewer with an unusual count are stray repeats, and not worth a dimension of a search.
# The built-in models' labels, and the names that Vega mistakes for properties of a JavaScript object.
TAKEN_LABELS = {model.label for model in MODELS.values()} | {"constructor", "toString", "valueOf", "hasOwnProperty"}


def spec(params: Params, sources: dict[str, str]) -> dict[str, Any]:
    """All that a plan depends on. A study resumes only while this stays the same."""
    return {"primary": params.primary.hashed(), "search": params.search.hashed(), "sources": sources}


def code(history: History, root: Path) -> dict[str, Code]:
    """The registered files of each of the author's models, as they are now."""
    found = {}
    for name, model in history.models.items():
        if model.own_class:
            listed = inspected(model.own_class, root).files if model.files is None else model.files  # as in format 1
            found[name] = own_code.read(model.own_class, root, listed)
    return found


def changes(history: History, params: Params) -> list[str]:
    """What differs from the registered plan. Once a study is closed, a model's comments may."""
    if not history.plans:
        return []
    sources = dict(history.plan.sources)
    if not history.closed:
        sources = {name: source.hash for name, source in code(history, params.root).items()}
    for name, model in history.models.items():
        # Format 1 has no `syntax`, and cannot tell a comment from a change. There, only a replay asks.
        if history.closed and model.own_class and model.syntax:
            source = own_code.read(model.own_class, params.root, model.files or [])
            if source.syntax_hash != model.syntax:
                sources[name] = source.hash
    # Leaving the number of searches out, or spelling out the registered one, changes nothing.
    found = [path for path in _differences(history.plan.spec, spec(params, sources)) if path != "search.searches"]
    return found if params.search.searches in (None, history.plan.searches) else [*found, "search.searches"]


def _differences(old: Any, new: Any, path: str = "") -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for key in old | new for found in _differences(old.get(key), new.get(key), f"{path}.{key}")]
    if old == new:
        return []
    return [path.replace(".sources.", "the source of ") if path.startswith(".sources.") else path.removeprefix(".")]


def facts(data: Data) -> TrainFacts:
    """From what models are fitted on, and nothing else."""
    train, times = data.fitted_on, data.context.times if data.context else None
    counted = np.mean(train.data != np.median(train.data)) >= COUNTED
    mean_log_count = np.log1p(train.data, dtype=float).mean()
    days = None
    if times is not None and dates.are_dates(times):  # the oldest few are often misdated
        days = max(float(times.max() - np.quantile(times, 0.002)) / 86_400, 1 / 24)
    return TrainFacts(train.shape[0], train.shape[1], bool(counted), float(mean_log_count), times is not None, days)


def drafts(params: Params) -> list[Draft]:
    """Drawn once for made-up data, so that a mistake is found before anything is downloaded or read."""
    search = params.search
    if unknown := [name for name in search.sweeps if name not in search.models]:
        raise UserError(
            f"`search.sweeps.{unknown[0]}` is not one of `search.models`. To add a model, put it under those."
        )
    found = [Draft(name, params) for name in search.models]
    for draft in found:
        draft.draw(
            TrainFacts(users=1, items=1, counted=True, mean_log_count=1, ordered=True, days=1), search.strategy, 1
        )
    return found


def draw_up(params: Params, models: list[Draft], train: TrainFacts, history: History) -> events.Plan:
    """A first plan, or an amendment of the one in `history`."""
    described = spec(params, {draft.name: draft.code.hash for draft in models if draft.code})
    searches = params.search.searches or (history.plan.searches if history.plans else SEARCHES)
    planned, trials = {}, []
    for draft in models:
        planned[draft.name], own = _carried_over(draft, described, train, searches, history)
        trials += own
    return events.Plan(
        harness=harness.stamp(),
        spec=described,
        spec_hash=files.digest(described),
        models=_distinctly_labelled(planned),
        trials=trials,
        searches=searches,
        counted=train.counted,
    )


def _carried_over(
    draft: Draft, new: dict[str, Any], train: TrainFacts, searches: int, history: History
) -> tuple[events.PlannedModel, list[events.PlannedTrial]]:
    """A registered search is never drawn again. It goes on under another budget, and restarts on other ranges."""
    name, search = draft.name, draft.params.search

    def basis(spec: dict[str, Any]) -> list[Any]:
        given = dict(spec["search"]["models"][name])
        if "label" not in draft.given:  # unless the class takes a setting of that name
            given.pop("label", None)
        return [given, spec["sources"].get(name), spec["primary"], *map(spec["search"].get, ("seed", "strategy"))]

    if name not in history.models or basis(history.plan.spec) != basis(new):
        return draft.draw(train, search.strategy, searches)
    registered, old, begun = history.models[name], history.plan.search, history.searches(name)
    model, drawn = draft.draw(train, "tpe" if registered.strategy else "sobol", searches)
    resized = not registered.strategy and old.trials != search.trials and name in history.tunable
    if resized or (len(model.searches) > len(begun) and model.space != history.space(name)):
        return model, drawn

    kept = dict(itertools.islice(begun.items(), len(model.searches)))
    trials = [trial for n in kept for trial in history.searched(name, n)[: search.trials]]
    trials += [trial for trial in drawn if trial.search not in kept]
    others = [trial for trial in history.planned.values() if trial.model == name]
    trials += [trial for trial in others if trial.role == "untuned"]
    same_sweep = old.sweeps.get(name) == search.sweeps.get(name)
    trials += [trial for trial in (others if same_sweep else drawn) if trial.role == "sweep"]
    update: dict[str, Any] = {"searches": [*kept.values(), *model.searches[len(kept) :]]}
    update |= {"label": model.label, "colour": model.colour} if draft.code or draft.outside else {}
    return registered.model_copy(update=update), trials


def _distinctly_labelled(models: dict[str, events.PlannedModel]) -> dict[str, events.PlannedModel]:
    """Figures and claims know a model by its label. One class under two names goes by the names, in two colours."""
    labels, found = [model.label for model in models.values()], dict(models)
    for name, model in models.items():
        if not model.built_in and labels.count(model.label) > 1:
            model = model.model_copy(update={"label": name, "colour": None})
        if not model.built_in and model.label in TAKEN_LABELS:
            model = model.model_copy(update={"label": f"{model.label} (own)"})
        found[name] = model
    return found
