"""The adaptive strategy. A search's next batch depends only on its finished ones, and so not on workers or timing."""

from importlib.metadata import version
from typing import Any

from soundcheck.config import space
from soundcheck.record import events
from soundcheck.record.history import History
from soundcheck.system import files

BATCH = 2
STARTS = 6  # registered with the plan; Optuna's TPE proposes the rest
CANDIDATES = 200  # more than its default of 24, which explores too freely for a budget of twenty
TRIES = 100  # for a point that has not been run yet


def due(history: History) -> list[events.Proposal]:
    """The next batch of each search that has budget left and no trial waiting."""
    return [
        _batch(history, model, search, min(BATCH, left))
        for (model, search), left in history.unproposed.items()
        if all(trial.id in history.results for trial in history.searched(model, search))
    ]


def _batch(history: History, model: str, search: int, size: int) -> events.Proposal:
    plan, own, earlier = history.plan, history.searches(model)[search], history.searched(model, search)
    points = own.starts[len(earlier) : len(earlier) + size]
    if len(points) < size:
        points += _sampled(history, model, search, size - len(points), taken=points)
    scores = [history.score(trial.id) for trial in earlier if not history.results[trial.id].error]
    # A trial's result may depend on those before it, so a search over other ranges never reuses it.
    context = [history.space(model), plan.sources.get(model), plan.primary]
    trials = []
    for place, settings in enumerate(points, len(earlier)):
        seed = plan.search.seed if place < history.shared(model) else own.seed
        trial: dict[str, Any] = {"model": model, "role": "search", "settings": settings, "seed": seed}
        trial |= {"bar": max(scores)} if scores and history.stops_early(model, settings) else {}
        name = f"{model}-{files.digest([trial, context, place])[:8]}"
        trials.append(events.PlannedTrial(id=name, search=search, **trial))
    return events.Proposal(model=model, trials=trials, versions={"optuna": version("optuna")})


def _sampled(
    history: History, model: str, search: int, count: int, taken: list[space.Settings]
) -> list[space.Settings]:
    """From a sampler that is seeded afresh for each batch, since a reloaded one would not go on where it left off."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    planned, own, earlier = history.models[model], history.searches(model)[search], history.searched(model, search)
    sampled = space.sampled(history.space(model), model)
    seed = int(files.digest([own.seed, model, len(earlier)])[:8], 16)
    sampler = optuna.samplers.TPESampler(
        n_startup_trials=1, n_ei_candidates=CANDIDATES, multivariate=True, constant_liar=True, seed=seed
    )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    distributions = {name: _distribution(kind, name in planned.whole) for name, kind in sampled.items()}
    for trial in earlier:
        given = {name: _position(kind, trial.settings[name]) for name, kind in sampled.items()}
        score = -1 if history.results[trial.id].error else history.score(trial.id)  # a failure is a place to avoid
        study.add_trial(optuna.create_trial(params=given, distributions=distributions, value=score))

    used, points = [*(trial.settings for trial in earlier), *taken], list[space.Settings]()
    for attempt in range(count + TRIES):
        if attempt == count + TRIES // 2:  # in a small space of integers, it can keep coming back to the best point
            study.sampler = optuna.samplers.RandomSampler(seed)
        asked = study.ask(distributions).params
        point = own.starts[0] | {
            name: _value(kind, asked[name], name in planned.whole) for name, kind in sampled.items()
        }
        if point not in used + points or attempt >= TRIES:
            points.append(point)
        if len(points) == count:
            break
    return points


def _distribution(kind: space.Range | space.Choice, whole: bool) -> Any:
    from optuna import distributions

    if isinstance(kind, space.Choice):
        return distributions.CategoricalDistribution(range(len(kind.choose)))  # by position: a choice can be any value
    if whole:
        return distributions.IntDistribution(round(kind.low), round(kind.high), log=kind.log and kind.low >= 1)
    return distributions.FloatDistribution(kind.low, kind.high, log=kind.log)


def _position(kind: space.Range | space.Choice, value: Any) -> Any:
    return kind.choose.index(value) if isinstance(kind, space.Choice) else value


def _value(kind: space.Range | space.Choice, position: Any, whole: bool) -> Any:
    return kind.choose[position] if isinstance(kind, space.Choice) else kind.rounded(position, whole)
