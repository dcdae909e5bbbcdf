"""An author's own model: finding its class, hashing its source, and fitting it like a built-in one."""

import importlib
import importlib.util
import inspect
import modulefinder
import random
import re
import sys
import threading
from pathlib import Path
from typing import Any

from soundcheck import files
from soundcheck.errors import UserError
from soundcheck.models.base import Model


def find(path: str, root: Path | None = None) -> type:
    """The class named `module.Class` or `module:Class`, from the report's folder or from what is installed."""
    module, name = _split(path, root)
    # Bytecode is checked only by size and whole seconds, so it could stand in for a source that was just edited.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        kind = getattr(importlib.import_module(module), name)
    except Exception as error:
        raise UserError(f"The model {path} cannot be imported: {type(error).__name__}: {error}") from None
    finally:
        sys.dont_write_bytecode = before
    if not all(callable(getattr(kind, method, None)) for method in ("fit", "score")):
        raise UserError(f"The model {path} needs the methods fit(train) and score(users).")
    return kind


def source_files(path: str, root: Path) -> list[Path]:
    """The model's module, and every module of the report's folder that it imports, directly or not."""
    module, _ = _split(path, root)
    try:
        finder = modulefinder.ModuleFinder(path=[str(root)])
        if any((root / f"{module.split('.')[0]}{ending}").exists() for ending in (".py", "/__init__.py")):
            finder.import_hook(module)
        else:
            finder.run_script(importlib.util.find_spec(module).origin)  # type: ignore[union-attr, arg-type]
    except (ImportError, AttributeError, SyntaxError) as error:
        reason = error if isinstance(error, SyntaxError) else f"there is no module {module} in {root} or installed"
        raise UserError(f"The model {path} cannot be imported: {reason}.") from None
    return sorted({Path(name) for found in finder.modules.values() if (name := vars(found)["__file__"])})


def source_hash(path: str, root: Path) -> str:
    return files.digest([path, *sorted(files.source_hash(file) for file in source_files(path, root))])


def settings(kind: type) -> dict[str, inspect.Parameter]:
    """The named arguments of a model's constructor, but for its seed."""
    return {
        name: parameter
        for name, parameter in inspect.signature(kind).parameters.items()
        if name != "seed" and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def checked(kind: type, given: dict[str, Any], where: str) -> dict[str, Any]:
    try:
        inspect.signature(kind).bind(**seeded(kind, given, 0))
    except TypeError as error:
        raise UserError(f"`{where}` does not fit {kind.__name__}: {error}.") from None
    return {name: _number(value) for name, value in given.items()}


def seeded(kind: type, given: dict[str, Any], seed: int) -> dict[str, Any]:
    return {**given, "seed": seed} if "seed" in inspect.signature(kind).parameters else given


class Own(Model):
    """Gives an author's class the guarantees that the built-in models keep by themselves."""

    all_cores = True
    _one_at_a_time = threading.Lock()

    def __init__(self, path: str, given: dict[str, Any], seed: int) -> None:
        import numpy as np

        kind = find(path)
        random.seed(seed)
        np.random.seed(seed)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(seed)
        self.model = kind(**seeded(kind, given, seed))

    def fit(self, train: Any) -> None:
        self.model.fit(train.copy())  # the original masks the ranking, and later trials use it too

    def score(self, users: Any) -> Any:
        import numpy as np

        with self._one_at_a_time:
            scores = self.model.score(users.copy())
            return scores.toarray() if hasattr(scores, "toarray") else np.asarray(scores).copy()


def _split(path: str, root: Path | None) -> tuple[str, str]:
    if root and str(root) not in sys.path:
        sys.path.append(str(root))
    module, _, name = str(path).replace(":", ".").rpartition(".")
    if not module:
        raise UserError(f"`class: {path}` must name a module and a class in it, as in `my_model.MyModel`.")
    return module, name


def _number(value: Any) -> Any:
    """PyYAML reads 1e-3 as text."""
    return float(value) if isinstance(value, str) and re.fullmatch(r"-?[\d.]+[eE][-+]?\d+", value) else value
