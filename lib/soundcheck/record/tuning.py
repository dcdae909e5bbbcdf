"""Whether each model's search was shown to be enough, judged from search-test scores alone."""

from dataclasses import dataclass
from math import comb
from statistics import fmean

from soundcheck.config import space
from soundcheck.models import MODELS
from soundcheck.models.base import TrainFacts
from soundcheck.record import events
from soundcheck.record.history import History
from soundcheck.record.ranks import Records

FEWEST = 9  # trials, below which nothing can be shown
MARGIN = 0.01  # a smaller share of the score counts as no gain
AGREEMENT = 0.02  # of the best finalist's score, within which the other searches' must be
LEVELLED, IMPROVING, UNKNOWN = "levelled off", "still improving", "too few trials to tell"


@dataclass(frozen=True)
class Tuning:
    late_gain: float | None  # the share of the best score that the last third of the budget brought
    spread: float | None  # between the searches' finalists, as a share of the best one's score
    capped: bool  # a finalist's training was still rising at the last epoch allowed
    outdone_by: str | None  # what scored clearly better than the finalists, such as "a sweep"
    edges: list[str]  # the finalists' settings that are at an end of their range
    pressing: list[str]  # those of them where no trial away from that end scored as well
    unsearched: list[str]  # the settings that its default ranges search and the author's do not

    @property
    def rising(self) -> bool:
        return self.capped or (self.late_gain or 0) > MARGIN

    @property
    def disagree(self) -> bool:
        return (self.spread or 0) > AGREEMENT

    @property
    def state(self) -> str:
        if self.late_gain is None and not self.capped:
            return UNKNOWN
        return IMPROVING if self.rising or self.disagree or self.outdone_by else LEVELLED

    @property
    def verdict(self) -> str:
        """`state` for a reader: a search that was outscored, or contradicted by another, need not have been rising."""
        return "not fully tuned" if self.state == IMPROVING and not self.rising else self.state

    @property
    def doubts(self) -> list[str]:
        """Why the model cannot be called tuned."""
        applies = {
            UNKNOWN: self.state == UNKNOWN,
            IMPROVING: self.rising,
            "searches that disagree": self.disagree,
            f"outscored by {self.outdone_by}": self.outdone_by,
            "held back by the edge of a range": self.pressing,
            "settings left unsearched": self.unsearched,
        }
        return [doubt for doubt, holds in applies.items() if holds]


def of_models(records: Records) -> dict[str, Tuning]:
    return {model: of_model(records, model) for model in records.history.tunable if model in records.history.by_search}


def blind_to_order(history: History) -> bool:
    """Whether the study is by time, and has none of the baselines that could use that."""
    return history.split.by_time and not any(
        MODELS[name].ordered for name in history.finalists if name in history.built_in
    )


def doubted(records: Records) -> dict[str, list[str]]:
    """For each doubt, the labels of the models that it applies to."""
    found: dict[str, list[str]] = {}
    for model, search in of_models(records).items():
        for doubt in search.doubts:
            found.setdefault(doubt, []).append(records.history.label(model))
    return found


def best_so_far(history: History, model: str, scores: list[list[float]]) -> list[float]:
    """After each number of trials, as a mean over the searches. One with failed trials stays at its last best."""
    curves = [_curve(own, ordered=bool(history.models[model].strategy)) for own in scores if own]
    return [fmean(curve[min(n, len(curve) - 1)] for curve in curves) for n in range(max(map(len, curves), default=0))]


def _curve(scores: list[float], ordered: bool) -> list[float]:
    """A grid or a Sobol sample has no order, so there it is the mean over all orders."""
    if ordered:
        return [max(scores[:n]) for n in range(1, len(scores) + 1)]
    rising, size = sorted(scores), len(scores)
    return [sum(comb(at, n - 1) / comb(size, n) * score for at, score in enumerate(rising)) for n in range(1, size + 1)]


def of_model(records: Records, model: str) -> Tuning:
    history = records.history
    finalists = list(history.finalists_of(model).values())
    scores = [history.score(name) for name in finalists]
    best = best_so_far(
        history, model, [[history.score(run.trial) for run in runs] for runs in history.searched_runs(model)]
    )
    edges, pressing = _edges(history, model)
    return Tuning(
        late_gain=1 - best[round(2 * len(best) / 3) - 1] / best[-1] if len(best) >= FEWEST and best[-1] else None,
        spread=1 - min(scores) / max(scores) if len(scores) > 1 and max(scores) else None,
        capped=any(history.results[name].ended == "capped" for name in finalists),
        outdone_by=_outdone_by(records, model, searched=best[-1] if best else 0),
        edges=edges,
        pressing=pressing,
        unsearched=_unsearched(history, model),
    )


def _outdone_by(records: Records, model: str, searched: float) -> str | None:
    """A clearly better run from outside the searches shows that they looked in the wrong place."""
    history = records.history
    metric, k = history.primary
    finalists = [history.results[name] for name in history.finalists_of(model).values()]
    reached = {k: fmean(run.scores[metric] for run in finalists)}  # by cutoff, since an amendment may move it
    if any(history.score(run.trial) > searched * (1 + MARGIN) for run in history.finished("untuned", model)):
        return "its defaults"
    leaders = filter(None, history.leaders_by_search[model])
    if any(
        history.score(name) > run.scores[metric] * (1 + MARGIN) for name, run in zip(leaders, finalists, strict=True)
    ):
        return "a trial that was not promoted"
    then = history.plans[0].primary[1]
    for entry in history.entries:
        if isinstance(entry, events.Plan):
            then = entry.primary[1]
        elif (
            isinstance(entry, events.Trial | events.Try)
            and entry.model == model
            and (kind := _outsider(history, entry))
        ):
            cutoff = (entry.k or then) if isinstance(entry, events.Try) else then
            if cutoff not in reached:
                reached[cutoff] = fmean(records.metrics(run, cutoff)[metric].mean() for run in finalists)
            if entry.scores.get(metric, 0) > reached[cutoff] * (1 + MARGIN):
                return kind
    return None


def _outsider(history: History, run: events.Trial | events.Try) -> str | None:
    if isinstance(run, events.Try):
        return "a try by hand"
    if run.trial not in history.planned:
        return "a trial of an earlier plan"
    return "a sweep" if history.planned[run.trial].role == "sweep" else None


def _edges(history: History, model: str) -> tuple[list[str], list[str]]:
    limits = MODELS[model].upper_limits() if model in history.built_in else {}
    at_edges = {
        run.trial: space.edges(history.space(model), history.planned[run.trial].settings, limits)
        for run in history.finished("search", model)
    }
    edges, pressing = [], []
    for finalist in history.finalists_of(model).values():
        rivals = [name for name in at_edges if history.score(name) >= history.score(finalist) * (1 - MARGIN)]
        edges += at_edges.get(finalist, [])
        pressing += [edge for edge in at_edges.get(finalist, []) if all(edge in at_edges[name] for name in rivals)]
    return list(dict.fromkeys(edges)), list(dict.fromkeys(pressing))


def _unsearched(history: History, model: str) -> list[str]:
    if model not in history.built_in or not history.plan.search.models[model]:
        return []
    usual, _ = MODELS[model].default_search(TrainFacts(1, 1, history.plan.counted, 1))
    varied = history.space(model).keys() - space.fixed(history.space(model)).keys()
    return [name for name in usual if name not in space.fixed(usual) and name not in varied]


def variants(history: History, name: str) -> list[str]:
    """The settings by which a trial is a later variant of its model."""
    trial = history.planned[name]
    known = MODELS[trial.model].variants if trial.model in history.built_in else {}
    return [setting for setting in known if trial.settings.get(setting)]


def chosen_variants(history: History, model: str) -> list[str]:
    """The same for any of a model's finalists."""
    return list(
        dict.fromkeys(used for name in history.finalists_of(model).values() for used in variants(history, name))
    )


def plain_scores(history: History, model: str) -> list[float]:
    """Those of a model's trials, in any role, that use no later variant."""
    runs = [run for role in ("search", "untuned", "sweep") for run in history.finished(role, model)]
    return [history.score(run.trial) for run in runs if not variants(history, run.trial)]
