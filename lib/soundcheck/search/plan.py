"""Turning a parameter file into every trial of its search, before the first one runs."""

import dataclasses
import inspect
from pathlib import Path
from typing import Any

import pydantic

from soundcheck.config import space
from soundcheck.config.params import Params, Space
from soundcheck.models import MODELS
from soundcheck.record import events
from soundcheck.record.history import History
from soundcheck.search import own, own_code
from soundcheck.search.own_code import Code
from soundcheck.system import files
from soundcheck.system.errors import UserError
from soundcheck.system.settings import explain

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
            listed = _inspected(model.own_class, root).files if model.files is None else model.files  # as in format 1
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
    return _differences(history.plan.spec, spec(params, sources))


def _differences(old: Any, new: Any, path: str = "") -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for key in old | new for found in _differences(old.get(key), new.get(key), f"{path}.{key}")]
    if old == new:
        return []
    return [path.replace(".sources.", "the source of ") if path.startswith(".sources.") else path.removeprefix(".")]


def draw_up(params: Params) -> events.Plan:
    search = params.search
    if unknown := [name for name in search.sweeps if name not in search.models]:
        raise UserError(
            f"`search.sweeps.{unknown[0]}` is not one of `search.models`. To add a model, put it under those."
        )
    models = {name: _Model(name, given, params) for name, given in search.models.items()}
    sources, trials = {name: model.code.hash for name, model in models.items() if model.code}, []
    for name, model in models.items():
        for role, configurations in model.configurations().items():
            for settings in configurations:
                trial: dict[str, Any] = {"model": name, "role": role, "settings": settings, "seed": search.seed}
                identity = files.digest([trial, sources.get(name), params.primary.k])
                trials.append(events.PlannedTrial(id=f"{name}-{identity[:8]}", **trial))
    described = spec(params, sources)
    return events.Plan(
        harness=files.harness(),
        spec=described,
        spec_hash=files.digest(described),
        models=_distinctly_labelled({name: model.description for name, model in models.items()}),
        trials=trials,
    )


def _distinctly_labelled(models: dict[str, events.PlannedModel]) -> dict[str, events.PlannedModel]:
    """Figures and claims know a model by its label. One class under two names goes by the names, in two colours."""
    labels, found = [model.label for model in models.values()], dict(models)
    for name, model in models.items():
        if model.own_class and labels.count(model.label) > 1:
            model = model.model_copy(update={"label": name, "colour": None})
        if model.own_class and model.label in TAKEN_LABELS:
            model = model.model_copy(update={"label": f"{model.label} (own)"})
        found[name] = model
    return found


def _inspected(path: str, root: Path) -> own.Inspected:
    from soundcheck.search.pool import alone
    from soundcheck.search.task import Died, Task

    found = alone(Task(own.Inspection(path, root), all_cores=False, memory=0), None, root)
    if isinstance(found, Died):
        raise UserError(f"The model {path} cannot be imported: the process that tried {found.how}.")
    return found


class _Model:
    def __init__(self, name: str, given: Space, params: Params) -> None:
        self.name, self.search, self.where = name, params.search, f"search.models.{name}"
        self.space = {key: value for key, value in given.items() if key != "class"}
        self.built_in, self.reproducing = name in MODELS, params.reproduces is not None
        if self.built_in == ("class" in given):
            raise UserError(
                f"`{self.where}`: a model is one of {', '.join(MODELS)}, or has a name of its own and a `class`."
            )
        if "seed" in self.space:
            raise UserError(f"`{self.where}.seed` cannot be set: a seed is not a setting to choose. See `search.seed`.")
        self.code: Code | None = None
        if self.built_in:
            self.constructor = own.Constructor.of(MODELS[name])
            self.description = events.PlannedModel(label=MODELS[name].label, random=MODELS[name].random)
            return
        found = _inspected(given["class"], params.root)
        self.constructor, self.code = found.constructor, own_code.read(given["class"], params.root, found.files)
        described = {"class": given["class"], "files": found.files, "syntax": self.code.syntax_hash}
        self.description = events.PlannedModel.model_validate(
            {"label": name, "random": True} | found.declared | described
        )

    def configurations(self) -> dict[str, list[space.Settings]]:
        # A fixed setting is part of what the model is, so it holds in the untuned run and in the sweep too.
        fixed = space.fixed(self.space)
        if not self.space and not self.constructor.settings:
            return {"search": [{}]}
        if self.code and self.space and fixed.keys() == self.space.keys():  # the report says that it was not tuned
            return {"search": [self._checked(fixed)]}
        searched = space.configurations(self.space, self.where, self.search.trials, self.search.seed, self._whole)
        required = {name for name, s in self.constructor.settings.items() if s.default is inspect.Parameter.empty}
        sweep = self.search.sweeps.get(self.name)
        roles: dict[str, list[space.Settings]] = {
            "search": searched,
            "untuned": [] if required - fixed.keys() or self.reproducing else [fixed],
            "sweep": [fixed | point for point in space.grid(sweep, f"search.sweeps.{self.name}")] if sweep else [],
        }
        return {role: [self._checked(settings) for settings in group] for role, group in roles.items()}

    def _whole(self, setting: str) -> bool:
        """Whether a range is of integers: by the setting's default or, without one, by how its ends are written."""
        known = self.constructor.settings.get(setting)
        if known and type(known.default) in (int, float) and (self.built_in or type(known.default) is float):
            return type(known.default) is int
        return all(type(self.space[setting][end]) is int for end in ("low", "high"))

    def _checked(self, settings: space.Settings) -> space.Settings:
        if not self.built_in:
            return self.constructor.checked(settings, self.where)
        known = self.constructor.settings
        if unknown := [name for name in settings if name not in known]:
            options = ", ".join(known) or "none"
            raise UserError(f"`{self.where}.{unknown[0]}` is not a known parameter. There are: {options}.")
        try:
            model: Any = pydantic.TypeAdapter(MODELS[self.name]).validate_python(settings)
        except pydantic.ValidationError as error:
            raise UserError(f"{self.where}: {explain(error)}") from None
        # A setting that format 1 did not have stays out of a trial that does not use it, and so out of its name.
        unused = {field.name for field in dataclasses.fields(model) if field.metadata.get("added")} - settings.keys()
        return {key: value for key, value in (vars(model) | model.resolved()).items() if key not in {"seed", *unused}}
