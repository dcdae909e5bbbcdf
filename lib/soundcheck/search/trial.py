"""What a worker does: fit a configuration, and have the harness rank with it."""

import errno
import functools
import importlib
import importlib.metadata
import pickle
import platform
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import eval_core
from soundcheck.config.params import MAX_K
from soundcheck.models import MODELS, Model
from soundcheck.search import own, summaries
from soundcheck.search.own_code import Code
from soundcheck.search.task import Data, Task
from soundcheck.system import files
from soundcheck.system.errors import UserError


@dataclass(frozen=True)
class Fit:
    """One configuration under one seed."""

    trial: str
    model: str
    settings: dict[str, Any]
    seed: int
    code: Code | None = None  # of an author's model

    def build(self) -> Model:
        if self.code:
            return own.Own(self.code.path, self.settings, self.seed)
        return self.kind(**own.Constructor.of(self.kind).seeded(self.settings, self.seed))

    @property
    def kind(self) -> type[Model]:
        return own.Own if self.code else MODELS[self.model]

    def memory(self, users: int, items: int) -> int:
        return 0 if self.code else self.build().memory(users, items)


@dataclass(frozen=True)
class Job:
    """Fits that differ only in adjustable settings, in rising order, so that each starts from the one before."""

    fits: list[Fit]
    k: int
    finalist: bool = False  # keep exact ranks, and summarise the lists
    shelf: Path | None = None  # where a fitted built-in model waits while the holdout is unsealed

    def task(self, shape: tuple[int, int]) -> Task:
        return Task(self, self.fits[0].kind.all_cores, self.fits[0].memory(*shape), self.fits[0].code)

    def __call__(self, data: Data, threads: int) -> list[dict[str, Any]]:
        outcomes, model, spent = [], None, 0.0
        with limited(self.fits[0], threads):
            for fit in self.fits:
                try:
                    model, spent = self._fitted(fit, data, model, spent)
                    outcome = self._evaluated(model, data, threads) | {"fit_seconds": round(spent, 3)}
                except (Exception, SystemExit) as error:
                    if getattr(error, "errno", None) == errno.ENOSPC:  # the machine's fault, not the trial's
                        raise
                    model, outcome = None, {"error": f"{type(error).__name__}: {error}"}
                outcomes.append(outcome | {"threads": threads, "versions": versions(fit.kind.libraries)})
        return outcomes

    def _fitted(self, fit: Fit, data: Data, model: Model | None, spent: float) -> tuple[Model, float]:
        """The model, and the seconds of fitting that went into it, whether or not other trials shared them."""
        # An author's fit may live outside its object, so it is never pickled: it is made again, under the same seed.
        shelved = self.shelf / f"{fit.trial}-{fit.seed}" if self.shelf and not fit.code else None
        if shelved and shelved.exists():
            with shelved.open("rb") as file:
                return pickle.load(file)
        start = time.perf_counter()
        if model is None:
            model, spent = fit.build(), 0.0
            model.fit(data.seen)
        else:
            vars(model).update({name: fit.settings[name] for name in model.adjustable})
            model.adjust()
        fitted = model, spent + time.perf_counter() - start
        if shelved:
            with files.replacing(shelved) as file:
                pickle.dump(fitted, file, protocol=5)
        return fitted

    def _evaluated(self, model: Model, data: Data, threads: int) -> dict[str, Any]:
        start, held = time.perf_counter(), np.diff(data.held_out.indptr)
        by_item, lists = rank(model, data, threads, top=self.k if self.finalist else 0)
        ranks = eval_core.ascending(by_item if self.finalist else np.minimum(by_item, MAX_K + 1), held)
        return {
            "ranks": ranks,
            "scores": {name: float(values.mean()) for name, values in eval_core.metrics(ranks, held, self.k).items()},
            **({"lists": summaries.of_lists(lists, by_item, data)} if self.finalist else {}),
            "rank_seconds": round(time.perf_counter() - start, 3),
        }


def jobs(fits: list[Fit], k: int, **options: Any) -> list[Job]:
    """Group the fits that can share their work."""
    groups: dict[str, list[Fit]] = {}
    for fit in sorted(fits, key=lambda fit: [fit.settings[name] for name in fit.kind.adjustable]):
        fixed = {name: value for name, value in fit.settings.items() if name not in fit.kind.adjustable}
        groups.setdefault(files.digest([fit.model, fit.seed, fixed, fit.kind.adjustable or fit.trial]), []).append(fit)
    return [Job(group, k, **options) for group in groups.values()]


def rank(model: Model, data: Data, threads: int, top: int = 0) -> tuple[np.ndarray, np.ndarray]:
    with threadpool_limits(1, "blas"):  # the harness runs whole blocks side by side instead
        return eval_core.rank(model.score, data.seen, data.held_out, threads=threads, top=top)


@contextmanager
def limited(fit: Fit, threads: int) -> Iterator[None]:
    """Hold a model's libraries to a number of threads. A limit reaches only those that are already loaded."""
    for library in "scipy.linalg", *fit.kind.libraries:
        try:
            importlib.import_module(library)
        except (ImportError, OSError) as error:
            fix = "Install the system's OpenMP library (libgomp1 on Debian and Ubuntu)"
            raise UserError(
                f"{library} cannot be loaded: {error}. {fix if 'libgomp' in str(error) else 'Install it again'}, "
                "and run the same command to go on."
            ) from None
    if fit.code:
        with suppress(UserError):  # building the model meets the same error, and it fails that trial
            own.find(fit.code.path)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(threads)
    with threadpool_limits(threads):
        yield


@functools.cache
def versions(libraries: tuple[str, ...]) -> dict[str, str]:
    names = "soundcheck", "numpy", "scipy", "numba", *libraries
    return {"python": platform.python_version(), **{name: importlib.metadata.version(name) for name in names}}
