"""Testing the test: simulated studies whose truth is known, put through the function that makes real claims."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from soundcheck import stats

STUDIES = 1000
MAX_USERS = 2000
BATCH = 50


def simulate(
    scores: np.ndarray, seed_spread: float, seeds: int, models: int, focus: bool = False, studies: int = STUDIES
) -> dict[str, Any]:
    """`scores` is models × users from a real study, best model first; `seed_spread` is a run's effect on a mean.

    Simulated users are drawn from the real ones, so their scores are as skewed and as full of zeros. For coverage,
    the truth is the real gap between the first two models. For false claims, each of `models` models takes, user by
    user, the score of a real model chosen at random, so their true means are equal. Each is then given `seeds`
    runs, as searches or seeds, and `one_run` is the rule's rate of false claims when it sees only the first.
    """
    rng = np.random.RandomState(0)
    users = min(scores.shape[1], MAX_USERS)
    spread = seed_spread * np.sqrt(scores.shape[1] / users)  # as large beside the users' noise as in the real study
    truth = scores[0].mean() - scores[1].mean()
    covered = one_run = 0
    false: dict[str, list[list[bool]]] = {"steady": [], "seeded": []}
    for sample, means in _samples(scores, users, models, studies, rng):
        (claim,) = stats.compare({"a": sample[0], "b": sample[1]}, means[:, :2])
        covered += claim.low <= truth <= claim.high
        equal, means = sample[2:], means[:, 2:]
        false["steady"].append(_mistakes(equal, means, focus))
        shifts = rng.normal(0, spread, (models, seeds))
        false["seeded"].append(_mistakes(equal[:, None] + shifts[:, :, None], means + shifts.mean(axis=1), focus))
        one_run += _mistakes(equal + shifts[:, :1], means + shifts[:, 0], focus)[0]
    rules = ("soundcheck", "uncorrected", "higher_mean")
    return {
        "studies": studies,
        "users": users,
        "models": models,
        "focus": focus,
        "seed_spread": seed_spread,
        "coverage": covered / studies,
        "one_run": one_run / studies,
        **{case: dict(zip(rules, np.mean(found, axis=0).tolist(), strict=True)) for case, found in false.items()},
    }


def margin(studies: int) -> float:
    """Half the 95% interval of a simulated rate that is in truth the test's level."""
    return 1.96 * (stats.ALPHA * (1 - stats.ALPHA) / studies) ** 0.5


def _samples(
    scores: np.ndarray, users: int, models: int, studies: int, rng: np.random.RandomState
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Per study, the two real models and the equal ones, with their bootstrap means."""
    for done in range(0, studies, BATCH):
        size = min(BATCH, studies - done)
        model = rng.randint(len(scores), size=(size, 2 + models, users))
        model[:, 0], model[:, 1] = 0, 1
        samples = scores[model, rng.randint(scores.shape[1], size=(size, 1, users))]
        drawn = stats.resample(samples.reshape(-1, users).T, pairs=models * (models - 1) // 2)
        means = np.ascontiguousarray(drawn.T).reshape(size, 2 + models, -1)
        yield from zip(samples, means.transpose(0, 2, 1), strict=True)


def _mistakes(equal: np.ndarray, means: np.ndarray, focus: bool) -> list[bool]:
    """Whether each rule finds a winner among models that are in truth equal."""
    found = stats.test([np.atleast_2d(scores) for scores in equal], means, 0 if focus else None)
    return [
        bool(claims.any()) for claims in (found.real, found.p_bootstrap[found.tested] < stats.ALPHA, found.difference)
    ]
