"""The one place where a difference becomes a claim."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import scipy  # its `special` loads on first use

ALPHA = 0.05
POWER = 0.8
RESAMPLES = 5000
# With fewer users than these, a percentile interval on zero-heavy scores misses the truth too often.
MIN_USERS = 50
MIN_DIFFERING = 15
NOISE = 5e-13  # a difference below this is rounding


@dataclass(frozen=True)
class Claim:
    """`first` minus `second`, over the same users."""

    first: str
    second: str
    difference: float
    low: float  # 95% percentile interval over users
    high: float
    p_raw: float | None  # None for a pair that is not tested
    p: float | None  # after Holm's correction over all the pairs compared together
    seed_low: float | None  # 95% t-interval over the runs' means; None if both models have one run
    seed_high: float | None
    real: bool
    detectable: float  # the true difference that this comparison would call real four times in five
    withheld: str | None  # why no claim can be made either way
    wins: int
    ties: int
    losses: int

    @property
    def tested(self) -> bool:
        return self.p is not None

    def reversed(self) -> Claim:
        """`second` minus `first`."""
        low, high = (None if end is None else -end for end in (self.seed_high, self.seed_low))
        turned = replace(self, first=self.second, second=self.first, wins=self.losses, losses=self.wins)
        return replace(
            turned, difference=-self.difference, low=-self.high, high=-self.low, seed_low=low, seed_high=high
        )


@dataclass(frozen=True)
class Tests:
    """What decides each pair, as arrays over the pairs. The simulation needs no more than this."""

    first: np.ndarray
    second: np.ndarray
    gaps: np.ndarray  # pairs × users
    difference: np.ndarray
    resampled: np.ndarray  # pairs × resamples
    p_bootstrap: np.ndarray
    p_raw: np.ndarray
    p: np.ndarray
    seed_margin: np.ndarray
    detectable: np.ndarray
    real: np.ndarray
    tested: np.ndarray


def test(runs: list[np.ndarray], resampled: np.ndarray | None = None, focus: int | None = None) -> Tests:
    """Test every pair of models, given each one's scores as runs × users. A run is a search or, with one, a seed.

    A difference is real if the Holm-corrected p is under 0.05 and the interval over runs excludes zero. p is the larger
    of the paired bootstrap's and that of a t-test whose variance counts both users and runs: the bootstrap alone
    cannot see a lucky one. So the bootstrap's interval then excludes zero too.

    `resampled` takes the models' bootstrap means, if the caller has drawn them along with others. With a
    `focus`, only that model's pairs are tested, and corrected for.
    """
    by_user = np.stack([run.mean(axis=0) for run in runs])
    users = by_user.shape[1]
    a, b = np.triu_indices(len(runs), 1)
    means = (resample(by_user.T, pairs=len(a)) if resampled is None else resampled).T
    gaps, drawn = _exact(by_user[a] - by_user[b]), means[a] - means[b]
    difference = _exact(gaps.mean(axis=1))
    # Counting the sample itself as a resample keeps p above 0.
    tail = np.minimum(np.count_nonzero(drawn < NOISE, axis=1), np.count_nonzero(drawn > -NOISE, axis=1))
    p_bootstrap = np.minimum(2 * (tail + 1) / (drawn.shape[1] + 1), 1)

    from_users, *from_seeds = _variances(runs, gaps, a, b)
    seed_error, seed_df = _pooled(from_seeds)
    seed_margin = scipy.special.stdtrit(seed_df, 1 - ALPHA / 2) * seed_error
    error, df = _pooled([from_users, *from_seeds])
    p_t = 2 * scipy.special.stdtr(df, -np.abs(difference) / np.maximum(error, 1e-100))

    p_raw = np.maximum(p_bootstrap, p_t)
    tested, p = np.full(len(a), True) if focus is None else (a == focus) | (b == focus), np.ones(len(a))
    p[tested] = holm(p_raw[tested])
    enough = (users >= MIN_USERS) & (np.count_nonzero(gaps, axis=1) >= MIN_DIFFERING)
    real = enough & (p < ALPHA) & (np.abs(difference) > seed_margin)
    smallest = _smallest_gap(error, df, tested.sum())
    return Tests(a, b, gaps, difference, drawn, p_bootstrap, p_raw, p, seed_margin, smallest, real, tested)


def detectable(runs: list[np.ndarray], pairs: int, scales: list[float]) -> float:
    """A claim's `detectable` for two models, were the variances from the users and from each one's runs so scaled."""
    gaps = _exact(runs[0].mean(axis=0) - runs[1].mean(axis=0))[None]
    parts = zip(_variances(runs, gaps, np.array([0]), np.array([1])), scales, strict=True)
    error, df = _pooled([(variance * scale, freedom) for (variance, freedom), scale in parts])
    return float(_smallest_gap(error, df, pairs)[0])


def compare(
    scores: Mapping[str, np.ndarray], resampled: np.ndarray | None = None, focus: str | None = None
) -> list[Claim]:
    """What `test` allows us to claim about every pair of models, from their scores per user, or per run and user."""
    names, runs = list(scores), [np.atleast_2d(run) for run in scores.values()]
    if len(names) < 2:
        return []
    position = None if focus is None else names.index(focus) if focus in names else -1
    found, users = test(runs, resampled, position), runs[0].shape[1]
    low, high = _exact(np.quantile(np.sort(_exact(found.resampled), axis=1), [ALPHA / 2, 1 - ALPHA / 2], axis=1))
    claims = []
    for i, (a, b) in enumerate(zip(found.first, found.second, strict=True)):
        seeded, difference = max(len(runs[a]), len(runs[b])) > 1, float(found.difference[i])
        wins, losses = int((found.gaps[i] > 0).sum()), int((found.gaps[i] < 0).sum())
        claims.append(
            Claim(
                first=names[a],
                second=names[b],
                difference=difference,
                low=float(low[i]),
                high=float(high[i]),
                p_raw=float(found.p_raw[i]) if found.tested[i] else None,
                p=float(found.p[i]) if found.tested[i] else None,
                seed_low=difference - float(found.seed_margin[i]) if seeded else None,
                seed_high=difference + float(found.seed_margin[i]) if seeded else None,
                real=bool(found.real[i]),
                detectable=float(found.detectable[i]),
                withheld=_too_few(users, wins + losses) if found.tested[i] else "the plan tests only its focus",
                wins=wins,
                ties=users - wins - losses,
                losses=losses,
            )
        )
    return claims


def verdict(claim: Claim) -> str:
    if not claim.tested:
        return "not tested"
    if claim.withheld:
        return f"no claim: {claim.withheld}"
    if not claim.real:
        return "no detectable difference"
    winner, loser = (claim.first, claim.second) if claim.difference > 0 else (claim.second, claim.first)
    return f"{winner} beats {loser}"


def resamples(pairs: int) -> int:
    """Enough for a corrected p to fall well under 0.05."""
    return max(RESAMPLES, 200 * pairs)


def resample(scores: np.ndarray, pairs: int = 1) -> np.ndarray:
    """Bootstrap means of users × columns."""
    from soundcheck.stats.bootstrap import resampled_means

    return resampled_means(scores, resamples(pairs))


def holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p, kind="stable")
    corrected = np.empty(len(p))
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)


def mean_interval(scores: np.ndarray) -> tuple[float, float, float]:
    """A mean over users and its 95% normal interval. For drawing one model's score; it supports no claim."""
    mean, margin = scores.mean(), scipy.special.ndtri(1 - ALPHA / 2) * np.sqrt(_variance_of_mean(scores))
    return float(mean), float(mean - margin), float(mean + margin)


def _exact(differences: np.ndarray) -> np.ndarray:
    """Drop rounding noise, so that equal scores differ by exactly zero."""
    return np.round(differences, 12) + 0.0


def _variances(
    runs: list[np.ndarray], gaps: np.ndarray, a: np.ndarray, b: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each pair, what its users and each model's runs add to its variance, with their degrees of freedom."""
    variance = np.array([_variance_of_mean(run.mean(axis=1)) if len(run) > 1 else 0 for run in runs])
    freedom = np.array([max(len(run) - 1, 1) for run in runs])
    from_users = (_variance_of_mean(gaps), np.full(len(a), max(gaps.shape[1] - 1, 1)))
    return [from_users, (variance[a], freedom[a]), (variance[b], freedom[b])]


def _smallest_gap(error: np.ndarray, df: np.ndarray, pairs: int) -> np.ndarray:
    return (scipy.special.stdtrit(df, 1 - ALPHA / 2 / max(pairs, 1)) + scipy.special.ndtri(POWER)) * error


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
