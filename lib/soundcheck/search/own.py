"""An author's own model: finding its class, learning its settings, and fitting it like a built-in one."""

import annotationlib
import importlib
import inspect
import random
import re
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from soundcheck.models.base import Context, Model
from soundcheck.search import own_code
from soundcheck.system.errors import UserError, installing


def find(path: str) -> type:
    """The class named `module.Class` or `module:Class`. Only a worker calls this, since it runs the author's code."""
    module, name = own_code.split(path)
    try:
        kind = getattr(importlib.import_module(module), name)
    except (Exception, SystemExit) as error:
        reason = f"{type(error).__name__}: {error}"
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            reason = f"there is no module {module} in the report's folder or installed."
        elif isinstance(error, ModuleNotFoundError) and error.name == "torch":
            reason = f"it needs torch. Install it with `{installing('torch')}`."
        raise UserError(f"The model {path} cannot be imported: {reason}") from None
    if not all(callable(getattr(kind, method, None)) for method in ("fit", "score")):
        raise UserError(f"The model {path} needs the methods fit(train) and score(users).")
    return kind


def fit(model: Any, train: Any, context: Context | None) -> None:
    """Built in or not, a model gets the context by naming it as an argument."""
    try:
        asks = "context" in _signature(model.fit).parameters
    except ValueError:  # a compiled method need not say
        asks = False
    if asks:
        model.fit(train, context=context)
    else:
        model.fit(train)


@dataclass(frozen=True)
class Constructor:
    """What a model's class takes, in a form that can leave the process that imported it."""

    name: str
    signature: inspect.Signature  # each default is a number, or None in place of anything else

    @classmethod
    def of(cls, kind: type) -> Constructor:
        try:
            parameters = list(_signature(kind).parameters.values())
        except ValueError:  # a compiled class need not say
            parameters = [inspect.Parameter("settings", inspect.Parameter.VAR_KEYWORD)]
        plain = []
        for parameter in parameters:
            kept = parameter.default is parameter.empty or type(parameter.default) in (int, float)
            plain.append(parameter.replace(annotation=parameter.empty, default=parameter.default if kept else None))
        return cls(kind.__name__, inspect.Signature(plain))

    @property
    def settings(self) -> dict[str, inspect.Parameter]:
        """The named arguments, but for the seed."""
        return {
            name: parameter
            for name, parameter in self.signature.parameters.items()
            if name != "seed" and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }

    def arguments(self, given: dict[str, Any], seed: int, stepwise: bool) -> dict[str, Any]:
        """The harness counts the epochs, so a class gets `epochs`, like `seed`, only if it asks for them."""
        named = self.signature.parameters
        arguments = {name: value for name, value in given.items() if name != "epochs" or name in named or not stepwise}
        return {**arguments, "seed": seed} if "seed" in named else arguments

    def checked(self, given: dict[str, Any], where: str, stepwise: bool) -> dict[str, Any]:
        try:
            self.signature.bind(**self.arguments(given, 0, stepwise))
        except TypeError as error:
            raise UserError(f"`{where}` does not fit {self.name}: {error}.") from None
        return given


@dataclass(frozen=True)
class Inspected:
    constructor: Constructor
    files: list[str]  # of the report's folder
    declared: dict[str, str]  # those of its label, colour and citation that the class gives
    ranges: dict[str, Any]
    stepwise: bool
    folds_in: bool
    libraries: list[str]


@dataclass(frozen=True)
class Inspection:
    """A worker's task: import the class, and say what it takes and which of the report's files it is made of."""

    path: str
    root: Path

    def __call__(self, data: object, threads: int) -> Inspected:
        # Bytecode is checked only by size and whole seconds, so it could stand in for a source that is edited next.
        sys.dont_write_bytecode = True
        kind = find(self.path)
        given = {name: getattr(kind, name, None) for name in ("label", "colour", "citation")}
        declared = {name: value for name, value in given.items() if isinstance(value, str) and value.strip()}
        if not re.fullmatch("#[0-9a-fA-F]{6}", declared.get("colour", "#000000")):
            raise UserError(f"The colour of {self.path} is {declared['colour']!r}; write it like '#8468d8'.")
        ranges, files = getattr(kind, "ranges", None), own_code.local_files(self.path, self.root)
        libraries = _libraries(own_code.read(self.path, self.root, files).imports)
        ranges = ranges if isinstance(ranges, dict) else {}
        return Inspected(
            Constructor.of(kind), files, declared, ranges, _stepwise(kind), hasattr(kind, "score_histories"), libraries
        )


class Own(Model):
    """Gives an author's class the guarantees that the built-in models keep by themselves."""

    all_cores = True
    _one_at_a_time = threading.Lock()

    def __init__(self, path: str, given: dict[str, Any], seed: int, stepwise: bool) -> None:
        kind = find(path)
        random.seed(seed)
        np.random.seed(seed)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(seed)
        self.model = kind(**Constructor.of(kind).arguments(given, seed, stepwise))
        self.first_check = getattr(kind, "first_check", 1)

    def fit(self, train: Any, context: Context | None = None) -> None:
        fit(self.model, train.copy(), context)  # the original masks the ranking

    def train_epoch(self) -> None:
        self.model.train_epoch()

    def score(self, users: Any) -> Any:
        return self._answer(self.model.score, users)

    def score_histories(self, rows: Any) -> Any:
        return self._answer(self.model.score_histories, rows)

    def _answer(self, method: Any, argument: Any) -> Any:
        with self._one_at_a_time:
            scores = method(argument.copy())
            return scores.toarray() if hasattr(scores, "toarray") else np.asarray(scores).copy()


def _signature(function: Any) -> inspect.Signature:
    """Its annotations are not evaluated, since they may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=annotationlib.Format.STRING)


def _stepwise(kind: type) -> bool:
    """A `train_epoch` that needs arguments is the class's own business."""
    try:
        _signature(getattr(kind, "train_epoch", None)).bind("self")
    except TypeError:
        return False
    except ValueError:  # a compiled method need not say
        pass
    return True


def _libraries(modules: set[str]) -> list[str]:
    """The installed packages that provide some top-level modules."""
    from importlib.metadata import packages_distributions

    outside = modules - sys.stdlib_module_names - {"numpy", "scipy", "numba"}
    provided = packages_distributions() if outside else {}
    return sorted({package for module in outside for package in provided.get(module, [])})
