"""Whether each model's search was shown to be enough, judged from search-test scores alone."""

from dataclasses import dataclass
from math import comb

from soundcheck.config import space
from soundcheck.models import MODELS
from soundcheck.record.history import History

FEWEST = 9  # trials, below which nothing can be shown
MARGIN = 0.01  # a smaller share of the score counts as no gain
LEVELLED, IMPROVING, UNKNOWN = "levelled off", "still improving", "too few trials to tell"


@dataclass(frozen=True)
class Tuning:
    state: str
    late_gain: float | None  # the share of the best score that the last third of the budget brought
    capped: bool  # the finalist's training was still rising at the last epoch allowed
    edges: list[str]  # the finalist's settings that are at an end of their range
    pressing: list[str]  # those of them where no trial away from that end scored as well

    @property
    def enough(self) -> bool:
        return self.state == LEVELLED and not self.pressing


def of_models(history: History) -> dict[str, Tuning]:
    return {model: _tuning(history, model) for model in history.tunable if model in history.finalists}


def best_so_far(history: History, model: str, scores: list[float]) -> list[float]:
    """After each number of trials. A grid or a Sobol sample has no order, so there it is the mean over all orders."""
    if history.models[model].strategy:
        return [max(scores[:n]) for n in range(1, len(scores) + 1)]
    rising, size = sorted(scores), len(scores)
    return [sum(comb(at, n - 1) / comb(size, n) * score for at, score in enumerate(rising)) for n in range(1, size + 1)]


def _tuning(history: History, model: str) -> Tuning:
    runs, finalist = history.finished("search", model), history.finalists[model]
    scores, ranges = [history.score(run.trial) for run in runs], history.space(model)
    late_gain = None
    if len(scores) >= FEWEST and max(scores) > 0:
        best = best_so_far(history, model, scores)
        late_gain = 1 - best[round(2 * len(best) / 3) - 1] / best[-1]
    # Defaults or a sweep that clearly beat the search show that it looked in the wrong place.
    others = [history.score(run.trial) for role in ("untuned", "sweep") for run in history.finished(role, model)]
    missed = max(others, default=0) > max(scores, default=0) * (1 + MARGIN)
    capped = history.results[finalist].ended == "capped"
    if capped or (late_gain is not None and (missed or late_gain > MARGIN)):
        state = IMPROVING
    else:
        state = UNKNOWN if late_gain is None else LEVELLED

    planned, limits = history.planned[finalist], MODELS[model].upper_limits() if model in MODELS else {}
    edges = space.edges(ranges, planned.settings, limits) if planned.role == "search" else []
    rivals = [run.trial for run in runs if history.score(run.trial) >= history.score(finalist) * (1 - MARGIN)]
    at_edges = [space.edges(ranges, history.planned[name].settings, limits) for name in rivals]
    return Tuning(state, late_gain, capped, edges, [name for name in edges if all(name in found for found in at_edges)])


def variants(history: History, name: str) -> list[str]:
    """The settings by which a trial is a later variant of its model."""
    trial = history.planned[name]
    known = MODELS[trial.model].variants if trial.model in MODELS else {}
    return [setting for setting in known if trial.settings.get(setting)]


def plain_scores(history: History, model: str) -> list[float]:
    """Those of a model's trials, in any role, that use no later variant."""
    runs = [run for role in ("search", "untuned", "sweep") for run in history.finished(role, model)]
    return [history.score(run.trial) for run in runs if not variants(history, run.trial)]
