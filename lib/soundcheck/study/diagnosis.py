"""What is measured once the finalists are known, and before the holdout is opened."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from soundcheck import stats
from soundcheck.config.params import Params
from soundcheck.models import FLOOR, MODELS, SERVED
from soundcheck.models.base import TrainFacts
from soundcheck.record import events
from soundcheck.record.events import HOLDOUT, SEARCH_TEST
from soundcheck.record.history import History
from soundcheck.record.parts import Parts
from soundcheck.record.ranks import Records
from soundcheck.search.task import Data, Died, Pool, Task
from soundcheck.search.trial import Fit
from soundcheck.serve import measure
from soundcheck.stats import calibration
from soundcheck.study import runner, served
from soundcheck.study.shortcut import Shortcut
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
        system = served.System.of(history)
        tasks["serving"] = Task(_Serving(system, *history.primary), True, system.scorer.memory(*history.split.shape))
    if len(rivals) > 1 and records.scored_users() >= stats.MIN_USERS:
        tasks["calibration"] = Task(_calibration(rivals, history, len(scores)), True, 0)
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
    personal = runner.fit_of(history, history.finalists[SERVED]) if SERVED in history.finalists else untuned
    work = Shortcut([Fit("", FLOOR, {}, 0), personal], early, known, *history.primary)
    return Task(work, True, personal.memory(*shape))


def _calibration(rivals: dict[str, np.ndarray], history: History, models: int) -> "_Calibration":
    """Every simulated model is run as the real one whose score is least certain: its searches, or else its seeds."""
    spreads = {model: float(runs.mean(axis=1).std(ddof=1)) for model, runs in rivals.items() if len(runs) > 1}
    noisiest = max(spreads, key=lambda model: spreads[model] ** 2 / len(rivals[model]), default=None)
    scores, search = np.stack([runs.mean(axis=0) for runs in rivals.values()]), history.plan.search
    spread, runs = (spreads[noisiest], len(rivals[noisiest])) if noisiest else (0.0, search.seeds)
    return _Calibration(scores, noisiest, spread, runs, models, bool(search.focus))


@dataclass(frozen=True)
class _Calibration:
    scores: np.ndarray
    noisiest: str | None
    spread: float
    runs: int
    models: int
    focus: bool

    def __call__(self, data: Data, threads: int) -> dict[str, Any]:
        simulated = calibration.simulate(self.scores, self.spread, self.runs, self.models, self.focus)
        return {"noisiest": self.noisiest, "runs": self.runs, **simulated}


@dataclass(frozen=True)
class _Serving:
    system: served.System
    metric: str
    k: int

    def __call__(self, data: Data, threads: int) -> dict[str, Any]:
        system = replace(self.system.fitted(data.fitted_on, threads), histories=data.seen)
        return measure.as_served(system, data.held_out, self.metric, self.k)
