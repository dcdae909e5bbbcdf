"""What is measured once the finalists are known, and before the holdout is opened."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

import eval_core
from soundcheck import stats
from soundcheck.config.params import Params
from soundcheck.models import FLOOR, MODELS, SERVED
from soundcheck.models.base import TrainFacts
from soundcheck.record import events
from soundcheck.record.events import HOLDOUT, SEARCH_TEST
from soundcheck.record.history import History
from soundcheck.record.parts import Parts, added, rows_only
from soundcheck.record.ranks import Records
from soundcheck.search import trial
from soundcheck.search.pool import Data, Died, Pool, Task
from soundcheck.search.trial import Fit
from soundcheck.serve import measure
from soundcheck.stats import calibration
from soundcheck.study import served
from soundcheck.system.errors import UserError


def diagnose(params: Params, records: Records, pool: Pool) -> events.Diagnosis:
    history = records.history
    scores = records.primary_scores(SEARCH_TEST)
    # The fallback stands far from the rest, and would make simulated models differ more than rivals do.
    rivals = {model: runs for model, runs in scores.items() if model != FLOOR or len(scores) < 3}
    tasks = {}
    if history.split.times and (early := Parts(params, history.split.hashes).early()) is not None:
        tasks["shortcut"] = _shortcut(history, early, Parts(params, history.split.hashes).matrix("known"))
    if not params.reproduces and SERVED in history.finalists:
        fits = served.fits(history)
        work = partial(_as_served, fits, *history.primary)
        tasks["serving"] = Task(work, True, fits[0].memory(*history.split.shape))
    if len(rivals) > 1 and records.scored_users() >= stats.MIN_USERS:
        tasks["calibration"] = _calibration(rivals, history, len(scores))
    results = {list(tasks)[at]: result for at, result in pool.run(list(tasks.values()))}
    for name, result in results.items():
        if isinstance(result, Died):
            raise UserError(f"The worker that measures the {name} {result.how}. Run again to go on.")
    finalists: dict[str, Any] = {"finalists": history.finalists, "by_search": history.by_search}
    return events.Diagnosis(plan=history.plan.spec_hash, detectable=detectable(records), **finalists, **results)


def detectable(records: Records) -> float | None:
    """The gap that the holdout should detect in the first pair that is tested, judged from search-test."""
    claims = [claim for claim in records.claims(SEARCH_TEST) if claim.tested]
    if not claims or records.scored_users(HOLDOUT) < stats.MIN_USERS:
        return None
    pair, ratio = (claims[0].first, claims[0].second), records.scored_users() / records.scored_users(HOLDOUT)
    runs = [records.primary_scores(SEARCH_TEST)[model] for model in pair]
    # More users shrink the noise of users and of seeds, and leave that of the searches as it is.
    scales = [ratio if len(records.history.finalists_of(model)) == 1 else 1 for model in pair]
    return stats.detectable(runs, len(claims), [ratio, *scales])


def _shortcut(history: History, early: sparse.csr_matrix, known: sparse.csr_matrix) -> Task:
    shape = history.split.shape
    untuned = Fit("", SERVED, MODELS[SERVED].for_size(TrainFacts(*shape, counted=False, mean_log_count=1)), 0)
    personal = trial.fit_of(history, history.finalists[SERVED]) if SERVED in history.finalists else untuned
    work = _Shortcut([Fit("", FLOOR, {}, 0), personal], early, known, *history.primary)
    return Task(work, True, personal.memory(*shape))


def _calibration(rivals: dict[str, np.ndarray], history: History, models: int) -> Task:
    """Every simulated model is run as the real one whose score is least certain: its searches, or else its seeds."""
    spreads = {model: float(runs.mean(axis=1).std(ddof=1)) for model, runs in rivals.items() if len(runs) > 1}
    noisiest = max(spreads, key=lambda model: spreads[model] ** 2 / len(rivals[model]), default=None)
    scores, search = np.stack([runs.mean(axis=0) for runs in rivals.values()]), history.plan.search
    spread, runs = (spreads[noisiest], len(rivals[noisiest])) if noisiest else (0.0, search.seeds)
    simulation = partial(calibration.simulate, scores, spread, runs, models, bool(search.focus))
    return Task(partial(_simulated, simulation, {"noisiest": noisiest, "runs": runs}), True, 0)


def _simulated(simulation: Callable[[], dict[str, Any]], notes: dict[str, Any], *_: object) -> dict[str, Any]:
    return notes | simulation()


def _as_served(fits: tuple[Fit, Fit], metric: str, k: int, data: Data, threads: int) -> dict[str, Any]:
    system = replace(served.fitted(*fits, data.fitted_on, threads), histories=data.seen)
    return measure.as_served(system, data.held_out, metric, k)


@dataclass(frozen=True)
class _Shortcut:
    """What other people's future is worth, measured on train and search-test alone.

    The pairs are cut at one date. Everyone is scored on what they found after it: once by models that know only what
    came before, and once by models that have also seen what the other half of the users did afterwards.
    """

    fits: list[trial.Fit]
    early: sparse.csr_matrix
    known: sparse.csr_matrix
    metric: str
    k: int

    def __call__(self, data: Data, threads: int) -> dict[str, Any]:
        scored, odd = self.early.getnnz(axis=1) > 0, np.arange(self.early.shape[0]) % 2 == 1
        later = rows_only(added(self.known, self.early), scored)
        users = int(np.count_nonzero(later.getnnz(axis=1)))
        scores = {}
        for fit in self.fits if users else []:
            with_future = [
                self._total(
                    fit, rows_only(self.early, half) + rows_only(self.known, ~half), rows_only(later, half), threads
                )
                for half in (odd, ~odd)
            ]
            scores[fit.model] = {
                "past": self._total(fit, self.early, later, threads) / users,
                "future": sum(with_future) / users,
            }
        return {"users": users, "scores": scores}

    def _total(self, fit: trial.Fit, train: sparse.csr_matrix, targets: sparse.csr_matrix, threads: int) -> float:
        with trial.limited(fit, threads):
            ranks, _ = trial.rank(fit.fitted(train), Data(train, targets), threads)
        ranks[train.getnnz(axis=0)[targets.indices] == 0] = eval_core.NEVER
        held = np.diff(targets.indptr)
        return float(eval_core.metrics(eval_core.ascending(ranks, held), held, self.k)[self.metric].sum())
