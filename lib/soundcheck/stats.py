"""The one place where a difference becomes a claim."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

ALPHA = 0.05
POWER = 0.8
RESAMPLES = 5000
# With fewer users than these, a percentile interval on zero-heavy scores misses the truth too often.
MIN_USERS = 50
MIN_DIFFERING = 15


@dataclass(frozen=True)
class Claim:
    """`first` minus `second`, over the same users."""

    first: str
    second: str
    difference: float
    low: float  # 95% percentile interval over users
    high: float
    p_raw: float
    p: float  # after Holm's correction over all the pairs compared together
    seed_low: float | None  # 95% t-interval over the seeds' means; None if neither model is random
    seed_high: float | None
    real: bool
    detectable: float  # the true difference that this comparison would call real four times in five
    withheld: str | None  # why no claim can be made either way
    wins: int
    ties: int
    losses: int


def compare(scores: Mapping[str, np.ndarray], resampled: np.ndarray | None = None) -> list[Claim]:
    """Compare every pair of models, given each one's scores per user, or per seed and user.

    A difference is real if the paired bootstrap's interval excludes zero, the Holm-corrected p is under 0.05 and,
    where a model is random, the interval over seeds excludes zero too. p is the larger of the bootstrap's and that
    of a t-test whose variance counts both users and seeds: the bootstrap alone cannot see a lucky seed.

    `resampled` takes the models' bootstrap means, if the caller has drawn them along with others.
    """
    names = list(scores)
    if len(names) < 2:
        return []
    runs = [np.atleast_2d(scores[name]) for name in names]
    by_user = np.stack([run.mean(axis=0) for run in runs])
    users = by_user.shape[1]
    a, b = np.triu_indices(len(names), 1)
    if resampled is None:
        resampled = resample(by_user.T, pairs=len(a))

    gaps = _exact(by_user[a] - by_user[b])
    difference = _exact(gaps.mean(axis=1))
    low, high, p_bootstrap = _percentiles(_exact(resampled.T[a] - resampled.T[b]))

    seed_variance = np.array([_variance_of_mean(run.mean(axis=1)) for run in runs])
    seed_freedom = np.array([max(len(run) - 1, 1) for run in runs])
    from_seeds = [(seed_variance[side], seed_freedom[side]) for side in (a, b)]
    from_users = (_variance_of_mean(gaps), np.full(len(a), max(users - 1, 1)))
    seed_error, seed_df = _pooled(from_seeds)
    seed_margin = special.stdtrit(seed_df, 1 - ALPHA / 2) * seed_error
    error, df = _pooled([from_users, *from_seeds])
    p_t = 2 * special.stdtr(df, -np.abs(difference) / np.maximum(error, 1e-100))

    p_raw = np.maximum(p_bootstrap, p_t)
    p = holm(p_raw)
    real = ((low > 0) | (high < 0)) & (p < ALPHA) & (np.abs(difference) > seed_margin)
    detectable = (special.stdtrit(df, 1 - ALPHA / 2 / len(a)) + special.ndtri(POWER)) * error
    wins, losses = (gaps > 0).sum(axis=1), (gaps < 0).sum(axis=1)

    claims = []
    for i in range(len(a)):
        seeded = max(len(runs[a[i]]), len(runs[b[i]])) > 1
        withheld = _too_few(users, int(wins[i] + losses[i]))
        claims.append(
            Claim(
                first=names[a[i]],
                second=names[b[i]],
                difference=float(difference[i]),
                low=float(low[i]),
                high=float(high[i]),
                p_raw=float(p_raw[i]),
                p=float(p[i]),
                seed_low=float(difference[i] - seed_margin[i]) if seeded else None,
                seed_high=float(difference[i] + seed_margin[i]) if seeded else None,
                real=bool(real[i]) and not withheld,
                detectable=float(detectable[i]),
                withheld=withheld,
                wins=int(wins[i]),
                ties=int(users - wins[i] - losses[i]),
                losses=int(losses[i]),
            )
        )
    return claims


def verdict(claim: Claim) -> str:
    if claim.withheld:
        return f"no claim: {claim.withheld}"
    if not claim.real:
        return "no detectable difference"
    winner, loser = (claim.first, claim.second) if claim.difference > 0 else (claim.second, claim.first)
    return f"{winner} beats {loser}"


def resample(scores: np.ndarray, pairs: int = 1) -> np.ndarray:
    """Bootstrap means of users × columns, with enough resamples for a corrected p to fall well under 0.05."""
    from soundcheck.bootstrap import resampled_means

    return resampled_means(scores, max(RESAMPLES, 200 * pairs))


def holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p, kind="stable")
    corrected = np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)


def mean_interval(scores: np.ndarray) -> tuple[float, float, float]:
    """A mean over users and its 95% normal interval. For drawing one model's score; it supports no claim."""
    mean, margin = scores.mean(), special.ndtri(1 - ALPHA / 2) * np.sqrt(_variance_of_mean(scores))
    return float(mean), float(mean - margin), float(mean + margin)


def _exact(differences: np.ndarray) -> np.ndarray:
    """Drop rounding noise, so that equal scores differ by exactly zero."""
    return np.round(differences, 12) + 0.0


def _percentiles(resampled: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per row, the 95% interval and a two-sided p. Counting the sample itself as a resample keeps p above 0."""
    low, high = _exact(np.quantile(np.sort(resampled, axis=1), [ALPHA / 2, 1 - ALPHA / 2], axis=1))
    tail = np.minimum((resampled <= 0).sum(axis=1), (resampled >= 0).sum(axis=1))
    return low, high, np.minimum(2 * (tail + 1) / (resampled.shape[1] + 1), 1)


def _variance_of_mean(values: np.ndarray) -> np.ndarray:
    n = values.shape[-1]
    return values.var(axis=-1) / max(n - 1, 1)


def _pooled(parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The standard error of a sum of independent parts, and Satterthwaite's degrees of freedom for it."""
    variance = np.sum([part for part, _ in parts], axis=0)
    spread = np.sum([part**2 / freedom for part, freedom in parts], axis=0)
    return np.sqrt(variance), np.divide(variance**2, spread, out=np.ones(len(variance)), where=spread > 0)


def _too_few(users: int, differing: int) -> str | None:
    if users < MIN_USERS:
        return f"{users} scored users are too few for the bootstrap, which needs {MIN_USERS}"
    if 0 < differing < MIN_DIFFERING:
        return f"scores differ for only {differing} of the users, and the bootstrap needs {MIN_DIFFERING}"
    return None
