"""What a worker does: fit a configuration, and have the harness rank with it."""

import errno
import functools
import importlib
import importlib.metadata
import importlib.util
import pickle
import platform
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import eval_core
from soundcheck.config.params import MAX_K
from soundcheck.models import MODELS, Model
from soundcheck.models.base import Context
from soundcheck.record.history import History
from soundcheck.search import own, stopping, summaries
from soundcheck.search.own_code import Code
from soundcheck.search.pool import Data, Task
from soundcheck.system import files
from soundcheck.system.errors import UserError, installing


@dataclass(frozen=True)
class Fit:
    """One configuration under one seed."""

    trial: str
    model: str
    settings: dict[str, Any]
    seed: int
    code: Code | None = None  # of an author's model
    own_steps: bool = False  # whether that has `train_epoch`
    own_libraries: tuple[str, ...] = ()
    bar: float | None = None  # under early stopping, the score to have a hope of reaching

    @property
    def kind(self) -> type[Model]:
        return own.Own if self.code else MODELS[self.model]

    @property
    def libraries(self) -> tuple[str, ...]:
        return self.kind.needs(self.settings)

    @property
    def stepwise(self) -> bool:
        return self.own_steps if self.code else hasattr(self.kind, "train_epoch")

    @property
    def stops_early(self) -> bool:
        return self.stepwise and "epochs" not in self.settings

    def build(self) -> Any:
        if self.code:
            return own.Own(self.code.path, self.settings, self.seed, self.stepwise)
        return self.kind(**own.Constructor.of(self.kind).arguments(self.settings, self.seed, self.stepwise))

    def fitted(self, train: Any, context: Context | None = None) -> Any:
        progress = Progress()
        progress.reach(self, train, self.settings.get("epochs", 0), context)
        return progress.model

    def memory(self, users: int, items: int) -> int:
        return 0 if self.code else self.build().memory(users, items)


def fit_of(history: History, name: str, seed: int | None = None, code: Mapping[str, Code] | None = None) -> Fit:
    """An author's model takes its `code`."""
    planned = history.planned[name]
    model, seed = history.models[planned.model], planned.seed if seed is None else seed
    own = (code or {}).get(planned.model), model.stepwise, tuple(model.libraries)
    return Fit(name, planned.model, history.settings(name), seed, *own, planned.bar)


@dataclass
class Progress:
    """A model as far as it has been fitted, and the seconds that took, whether or not several trials share them."""

    model: Any = None
    epochs: int = 0
    seconds: float = 0.0

    def reach(self, fit: Fit, train: Any, epochs: int, context: Context | None = None) -> None:
        start = time.perf_counter()
        if self.model is None:
            self.model = fit.build()
            own.fit(self.model, train, context)
        elif not fit.stepwise:
            vars(self.model).update({name: fit.settings[name] for name in self.model.adjustable})
            self.model.adjust()
        while fit.stepwise and self.epochs < epochs:
            self.model.train_epoch()
            self.epochs += 1
        self.seconds += time.perf_counter() - start


@dataclass(frozen=True)
class Job:
    """Fits that differ only in adjustable settings, in rising order, so that each starts from the one before."""

    fits: list[Fit]
    metric: str
    k: int
    finalist: bool = False  # keep exact ranks, and summarise the lists
    shelf: Path | None = None  # where a fitted built-in model waits while the holdout is unsealed
    watch: Callable[[int, float], None] | None = None  # is told of each check under early stopping

    def task(self, shape: tuple[int, int]) -> Task:
        return Task(self, self.fits[0].kind.all_cores, self.fits[0].memory(*shape), self.fits[0].code)

    def __call__(self, data: Data, threads: int) -> list[dict[str, Any]]:
        outcomes, progress = [], Progress()
        with limited(self.fits[0], threads):
            for fit in self.fits:
                try:
                    outcome = self.outcome(fit, data, threads, progress)
                except (Exception, SystemExit) as error:
                    if getattr(error, "errno", None) == errno.ENOSPC:  # the machine's fault, not the trial's
                        raise
                    when = f" after {progress.epochs} epochs" if progress.epochs else ""
                    progress, outcome = Progress(), {"error": f"{type(error).__name__}{when}: {error}"}
                outcomes.append(outcome | {"threads": threads, "versions": versions(fit.libraries + fit.own_libraries)})
        return outcomes

    def outcome(self, fit: Fit, data: Data, threads: int, progress: Progress) -> dict[str, Any]:
        if fit.stops_early:
            return self._stopped_early(fit, data, threads, progress)
        # An author's fit may live outside its object, so it is never pickled: it is made again, under the same seed.
        shelved = self.shelf / f"{fit.trial}-{fit.seed}" if self.shelf and not fit.code else None
        if shelved and shelved.exists():
            with shelved.open("rb") as file:
                return self._evaluated(pickle.load(file), data, threads)
        progress.reach(fit, data.fitted_on, fit.settings.get("epochs", 0), data.context)
        if shelved:
            with files.replacing(shelved) as file:
                pickle.dump(progress, file, protocol=5)
        return self._evaluated(progress, data, threads)

    def _stopped_early(self, fit: Fit, data: Data, threads: int, progress: Progress) -> dict[str, Any]:
        """The outcome at the best check, with the curve."""
        progress.reach(fit, data.fitted_on, 0, data.context)
        best, curve = dict[str, Any](), stopping.Curve()
        for epoch in stopping.checks(progress.model.first_check):
            progress.reach(fit, data.fitted_on, epoch)
            outcome = self._evaluated(progress, data, threads)
            score = outcome["scores"][self.metric]
            if not best or score > best["scores"][self.metric]:
                best = outcome
            curve.append((epoch, round(score, 6)))
            if self.watch:
                self.watch(epoch, score)
            if ended := stopping.ending(curve, fit.bar, progress.model.patience, progress.model.smooth):
                break
        return best | {"curve": curve, "ended": ended}

    def _evaluated(self, progress: Progress, data: Data, threads: int) -> dict[str, Any]:
        start = time.perf_counter()
        by_item, lists = rank(progress.model, data, threads, top=self.k if self.finalist else 0)
        return {
            **scored(by_item, lists if self.finalist else None, data, self.k),
            **({"epochs": progress.epochs} if progress.epochs else {}),
            "fit_seconds": round(progress.seconds, 3),
            "rank_seconds": round(time.perf_counter() - start, 3),
        }


def scored(by_item: np.ndarray, lists: np.ndarray | None, data: Data, k: int) -> dict[str, Any]:
    """A run's ranks and scores. A finalist comes with its top `lists`, and keeps exact ranks and a summary."""
    held = np.diff(data.held_out.indptr)
    ranks = eval_core.ascending(np.minimum(by_item, MAX_K + 1) if lists is None else by_item, held)
    scores = {name: float(values.mean()) for name, values in eval_core.metrics(ranks, held, k).items()}
    return {"ranks": ranks, "scores": scores} | (
        {} if lists is None else {"lists": summaries.of_lists(lists, by_item, data)}
    )


def jobs(fits: list[Fit], metric: str, k: int, **options: Any) -> list[Job]:
    """Group the fits that can share their work."""
    groups: dict[str, list[Fit]] = {}
    for fit in sorted(fits, key=lambda fit: [fit.settings.get(name, 0) for name in fit.kind.adjustable]):
        fixed = {name: value for name, value in fit.settings.items() if name not in fit.kind.adjustable}
        shares = fit.kind.adjustable and not fit.stops_early
        groups.setdefault(files.digest([fit.model, fit.seed, fixed, None if shares else fit.trial]), []).append(fit)
    return [Job(group, metric, k, **options) for group in groups.values()]


def rank(model: Model, data: Data, threads: int, top: int = 0) -> tuple[np.ndarray, np.ndarray]:
    with threadpool_limits(1, "blas"):  # the harness runs whole blocks side by side instead
        score = (lambda users: model.score_histories(data.seen[users])) if data.folds_in else model.score
        return eval_core.rank(score, data.seen, data.held_out, threads=threads, top=top)


def refuse_missing(model: str, libraries: tuple[str, ...]) -> None:
    for library in libraries:
        if not importlib.util.find_spec(library):
            raise UserError(f"With these settings {model} needs {library}. Install it with `{installing(library)}`.")


@contextmanager
def limited(fit: Fit, threads: int) -> Iterator[None]:
    """Hold a model's libraries to a number of threads. A limit reaches only those that are already loaded."""
    for library in "scipy.linalg", *fit.libraries:
        try:
            importlib.import_module(library)
        except (ImportError, OSError) as error:
            fix = f"Install it with `{installing(library)}`"
            if "libgomp" in str(error):
                fix = "Install the system's OpenMP library (libgomp1 on Debian and Ubuntu)"
            raise UserError(f"{library} cannot be loaded: {error}. {fix}, and run the same command to go on.") from None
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
    found = {"python": platform.python_version()}
    for name in names:
        with suppress(importlib.metadata.PackageNotFoundError):  # the trial's own error then names it
            found[name] = importlib.metadata.version(name)
    return found
