"""Turning a parameter file into every trial of its search, before the first one runs."""

import dataclasses
import inspect
from typing import Any

import pydantic

from soundcheck import files, own, space
from soundcheck.errors import UserError
from soundcheck.history import History
from soundcheck.models import MODELS, MultVAE
from soundcheck.params import Params, Space, explain

# The built-in models' labels, and the names that Vega mistakes for properties of a JavaScript object.
TAKEN_LABELS = {model.label for model in MODELS.values()} | {"constructor", "toString", "valueOf", "hasOwnProperty"}


def spec(params: Params) -> dict[str, Any]:
    """All that a plan depends on. A study resumes only while this stays the same."""
    classes = {name: settings["class"] for name, settings in params.search.models.items() if "class" in settings}
    return {
        "primary": params.primary.model_dump(),
        "search": params.search.model_dump(mode="json"),
        "sources": {name: own.source_hash(path, params.root) for name, path in classes.items()},
    }


def edges(history: History) -> dict[str, list[str]]:
    """For each finalist at an end of what was searched, the settings that are."""
    found = {}
    for model, name in history.finalists.items():
        trial, searched = history.planned[name], history.plan["spec"]["search"]["models"][model]
        if trial["role"] == "search":
            found[model] = space.edges({key: searched[key] for key in searched if key != "class"}, trial["settings"])
    return {model: settings for model, settings in found.items() if settings}


def changes(history: History, params: Params) -> list[str]:
    """What differs from the registered plan."""
    return _differences(history.plan["spec"], spec(params)) if history.plan else []


def _differences(old: Any, new: Any, path: str = "") -> list[str]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [f"the source of {path[9:]}" if path.startswith(".sources.") else path[1:]]
    return [found for key in old | new for found in _differences(old.get(key), new.get(key), f"{path}.{key}")]


def draw_up(params: Params) -> dict[str, Any]:
    """The fields of the log's `plan` entry."""
    search, described = params.search, spec(params)
    for name in search.sweeps.keys() - search.models.keys():
        raise UserError(f"`search.sweeps.{name}` is not one of `search.models`. To add a model, put it under those.")
    models, trials = {}, []
    for name, given in search.models.items():
        model = _Model(name, given, params)
        models[name] = model.description
        for role, configurations in model.configurations().items():
            for settings in configurations:
                trial = {"model": name, "role": role, "settings": settings, "seed": search.seed}
                identity = files.digest([trial, described["sources"].get(name), params.primary.k])
                trials.append({"id": f"{name}-{identity[:8]}", **trial})
    return {
        "harness": files.harness(),
        "spec": described,
        "spec_hash": files.digest(described),
        "models": models,
        "trials": trials,
    }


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
        self.kind: Any = MODELS[name] if self.built_in else own.find(given["class"], params.root)
        self.description = (
            {"label": MODELS[name].label, "random": MODELS[name].random}
            if self.built_in
            else {"label": f"{name} (own)" if name in TAKEN_LABELS else name, "random": True, "class": given["class"]}
        )

    def configurations(self) -> dict[str, list[space.Settings]]:
        if not self.space and not own.settings(self.kind):
            return {"search": [{}]}
        searched = space.configurations(self.space, self.where, self.search.trials, self.search.seed, self._whole)
        # Untuned means the class's own defaults, on the same hardware as the search.
        hardware: space.Settings = {key: searched[0][key] for key in ("device", "precision") if key in self.space}
        required = any(setting.default is inspect.Parameter.empty for setting in own.settings(self.kind).values())
        sweep = self.search.sweeps.get(self.name)
        roles: dict[str, list[space.Settings]] = {
            "search": searched,
            "untuned": [] if required or self.reproducing else [hardware],
            "sweep": space.grid(sweep, f"search.sweeps.{self.name}") if sweep else [],
        }
        return {role: [self._checked(settings) for settings in group] for role, group in roles.items()}

    def _whole(self, setting: str) -> bool:
        """Whether a range is of integers: by the setting's default or, without one, by how its ends are written."""
        known = own.settings(self.kind).get(setting)
        if known and type(known.default) in (int, float) and (self.built_in or type(known.default) is float):
            return type(known.default) is int
        return all(type(self.space[setting][end]) is int for end in ("low", "high"))

    def _checked(self, settings: space.Settings) -> space.Settings:
        if not self.built_in:
            return own.checked(self.kind, settings, self.where)
        known = own.settings(self.kind)
        for name in settings.keys() - known.keys():
            raise UserError(f"`{self.where}.{name}` is not a known parameter. There are: {', '.join(known) or 'none'}.")
        try:
            model = pydantic.TypeAdapter(self.kind).validate_python(settings)
        except pydantic.ValidationError as error:
            raise UserError(f"{self.where}: {explain(error)}") from None
        resolved = model.resolved() if isinstance(model, MultVAE) else {}
        return {key: value for key, value in (dataclasses.asdict(model) | resolved).items() if key != "seed"}
