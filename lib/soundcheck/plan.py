"""Turning a parameter file into every trial of its search, before the first one runs."""

import dataclasses
import inspect
from pathlib import Path
from typing import Any

import pydantic

from soundcheck import files, own, own_code, space
from soundcheck.errors import UserError
from soundcheck.history import History
from soundcheck.models import MODELS, MultVAE
from soundcheck.own_code import Code
from soundcheck.params import Params, Space, explain

# The built-in models' labels, and the names that Vega mistakes for properties of a JavaScript object.
TAKEN_LABELS = {model.label for model in MODELS.values()} | {"constructor", "toString", "valueOf", "hasOwnProperty"}


def spec(params: Params, code: dict[str, Code]) -> dict[str, Any]:
    """All that a plan depends on. A study resumes only while this stays the same."""
    return {
        "primary": params.primary.model_dump(),
        "search": params.search.model_dump(mode="json"),
        "sources": {name: source.hash for name, source in code.items()},
    }


def code(history: History, root: Path) -> dict[str, Code]:
    """The registered files of each of the author's models, as they are now."""
    found = {}
    for name, model in history.models.items():
        if "class" in model:
            listed = model["files"] if "files" in model else _inspected(model["class"], root)[1]  # format 1 has none
            found[name] = own_code.read(model["class"], root, listed)
    return found


def edges(history: History) -> dict[str, list[str]]:
    """For each finalist at an end of what was searched, the settings that are."""
    found = {}
    for model, name in history.finalists.items():
        trial, searched = history.planned[name], history.plan["spec"]["search"]["models"][model]
        if trial["role"] == "search":
            found[model] = space.edges({key: searched[key] for key in searched if key != "class"}, trial["settings"])
    return {model: settings for model, settings in found.items() if settings}


def changes(history: History, params: Params) -> list[str]:
    """What differs from the registered plan. Once a study is closed, a model's comments may."""
    if not history.plan:
        return []
    registered = history.plan["spec"]
    if not history.closed:
        return _differences(registered, spec(params, code(history, params.root)))
    now = spec(params, {}) | {"sources": dict(registered["sources"])}
    for name, model in history.models.items():
        if "syntax" in model:  # format 1 cannot tell a comment from a change, so there only a replay asks
            source = own_code.read(model["class"], params.root, model["files"])
            if source.syntax_hash != model["syntax"]:
                now["sources"][name] = source.hash
    return _differences(registered, now)


def _inspected(path: str, root: Path) -> tuple[own.Constructor, list[str]]:
    from soundcheck.search.pool import alone
    from soundcheck.search.task import Died, Task

    found = alone(Task(own.Inspection(path, root), all_cores=False, memory=0), None, root)
    if isinstance(found, Died):
        raise UserError(f"The model {path} cannot be imported: the process that tried {found.how}.")
    return found


def _differences(old: Any, new: Any, path: str = "") -> list[str]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return [] if old == new else [f"the source of {path[9:]}" if path.startswith(".sources.") else path[1:]]
    return [found for key in old | new for found in _differences(old.get(key), new.get(key), f"{path}.{key}")]


def draw_up(params: Params) -> dict[str, Any]:
    """The fields of the log's `plan` entry."""
    search = params.search
    for name in search.sweeps.keys() - search.models.keys():
        raise UserError(f"`search.sweeps.{name}` is not one of `search.models`. To add a model, put it under those.")
    models = {name: _Model(name, given, params) for name, given in search.models.items()}
    described, trials = spec(params, {name: model.code for name, model in models.items() if model.code}), []
    for name, model in models.items():
        for role, configurations in model.configurations().items():
            for settings in configurations:
                trial = {"model": name, "role": role, "settings": settings, "seed": search.seed}
                identity = files.digest([trial, described["sources"].get(name), params.primary.k])
                trials.append({"id": f"{name}-{identity[:8]}", **trial})
    return {
        "harness": files.harness(),
        "spec": described,
        "spec_hash": files.digest(described),
        "models": {name: model.description for name, model in models.items()},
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
        self.code: Code | None = None
        if self.built_in:
            self.constructor = own.Constructor.of(MODELS[name])
            self.description: dict[str, Any] = {"label": MODELS[name].label, "random": MODELS[name].random}
            return
        self.constructor, listed = _inspected(given["class"], params.root)
        self.code = own_code.read(given["class"], params.root, listed)
        self.description = {
            "label": f"{name} (own)" if name in TAKEN_LABELS else name,
            "random": True,
            "class": given["class"],
            "files": listed,
            "syntax": self.code.syntax_hash,
        }

    def configurations(self) -> dict[str, list[space.Settings]]:
        if not self.space and not self.constructor.settings:
            return {"search": [{}]}
        searched = space.configurations(self.space, self.where, self.search.trials, self.search.seed, self._whole)
        # A fixed setting is part of what the model is, so it holds in the untuned run and in the sweep too.
        fixed = space.fixed(self.space)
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
        for name in settings.keys() - known.keys():
            raise UserError(f"`{self.where}.{name}` is not a known parameter. There are: {', '.join(known) or 'none'}.")
        try:
            model: Any = pydantic.TypeAdapter(MODELS[self.name]).validate_python(settings)
        except pydantic.ValidationError as error:
            raise UserError(f"{self.where}: {explain(error)}") from None
        resolved = model.resolved() if isinstance(model, MultVAE) else {}
        return {key: value for key, value in (dataclasses.asdict(model) | resolved).items() if key != "seed"}
