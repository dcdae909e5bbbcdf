"""A model's search space: fixed values, lists to cross, and ranges or choices to sample."""

import itertools
import math
import random
import re
import warnings
from collections.abc import Collection, Sequence
from typing import Any, Self

from pydantic import Field, model_validator

from soundcheck.config.params import Space
from soundcheck.system.errors import UserError
from soundcheck.system.settings import Section

Settings = dict[str, Any]
EDGE = 0.05  # a winner in this outer share of a range is flagged


class Range(Section):
    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 on a log scale")
        return self

    def at(self, share: float, whole: bool) -> float:
        value = self.low * (self.high / self.low) ** share if self.log else self.low + share * (self.high - self.low)
        return self.rounded(value, whole)

    def rounded(self, value: float, whole: bool) -> float:
        """Three digits are enough, and let a reader retype a configuration."""
        return round(value) if whole else min(max(float(f"{value:.3g}"), self.low), self.high)

    def share(self, value: float) -> float:
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


class Choice(Section):
    choose: list[Any] = Field(min_length=1)


def sampled(space: Space, where: str) -> dict[str, Range | Choice]:
    return {
        name: (Choice if "choose" in value else Range).checked(value, f"{where}.{name}")
        for name, value in space.items()
        if isinstance(value, dict)
    }


def adaptive(space: Space) -> bool:
    """Whether TPE can search it: it has a range, and no list to cross."""
    values = space.values()
    return any(isinstance(v, dict) and "low" in v for v in values) and not any(isinstance(v, list) for v in values)


def has_chance(space: Space) -> bool:
    """Whether two searches of it would differ, as two of a grid would not."""
    return any(isinstance(given, dict) and name not in fixed(space) for name, given in space.items())


def configurations(space: Space, where: str, trials: int, seed: int, whole: Collection[str]) -> list[Settings]:
    """`trials` different configurations: the lists' grid at each of some Sobol points of the rest."""
    crossed = grid({name: value for name, value in space.items() if not isinstance(value, dict)}, where)
    drawn = sampled(space, where)
    wanted, left_over = divmod(trials, len(crossed))
    if left_over or (wanted > 1 and not drawn):
        need = "must divide" if drawn else "must equal"
        raise UserError(
            f"{where} crosses its values into {len(crossed)} configurations, which {need} `search.trials` ({trials}): "
            "every tunable model gets the same number of trials."
        )
    points = _different(drawn, _sobol(len(drawn), seed, 8 * wanted + 64), whole, where, wanted) if drawn else [{}]
    return [{name: (point | rest)[name] for name in space} for point in points[:wanted] for rest in crossed]


def first_points(
    space: Space, where: str, trials: int, seed: int, whole: Collection[str], count: int
) -> list[Settings]:
    """Where an adaptive search begins: a Latin hypercube of `count` points, or fewer if the space has no more."""
    drawn, draws = sampled(space, where), random.Random(seed)
    shares: list[Sequence[float]] = []
    while len(shares) < 8 * trials + 64:  # further cubes stand in for points that round to the same values
        strata = (sorted(range(count), key=lambda _: draws.random()) for _ in drawn)
        shares += zip(*([(at + draws.random()) / count for at in order] for order in strata), strict=True)
    return [space | point for point in _different(drawn, shares, whole, where, trials)[:count]]


def grid(space: Space, where: str) -> list[Settings]:
    axes = [value if isinstance(value, list) else [value] for value in space.values()]
    for name, values in zip(space, axes, strict=True):
        if not values or any(value in values[:at] for at, value in enumerate(values)):
            raise UserError(f"{where}.{name} must list at least one value, and each value once.")
    return [dict(zip(space, values, strict=True)) for values in itertools.product(*axes)]


def fixed(space: Space) -> Settings:
    """The settings that have only one value, however it is written."""
    found = {}
    for name, given in space.items():
        if len(values := _listed(given)) == 1:
            found[name] = values[0]
    return found


def _listed(given: Any) -> list[Any]:
    """A setting's values; none for a range."""
    if isinstance(given, dict):
        return given.get("choose", [])
    return given if isinstance(given, list) else [given]


def highest(space: Space) -> Settings:
    """The top of each setting that is a number."""
    found = {}
    for name, given in space.items():
        values = [given["high"]] if isinstance(given, dict) and "high" in given else _listed(given)
        if all(type(value) in (int, float) for value in values):
            found[name] = max(values)
    return found


def outside(space: Space, settings: Settings) -> list[str]:
    """The settings whose value the space does not allow."""
    kinds, found = sampled(space, "the plan"), []
    for name, given in space.items():
        kind, value = kinds.get(name), settings.get(name)
        if isinstance(kind, Range):
            slack = 0.5 if type(value) is int and not (kind.low.is_integer() and kind.high.is_integer()) else 0
            allowed = isinstance(value, int | float) and kind.low - slack <= value <= kind.high + slack
        else:  # `auto` is resolved when the plan is registered
            allowed = value in _listed(given) or "auto" in _listed(given)
        if not allowed:
            found.append(name)
    return found


def with_numbers(value: Any) -> Any:
    """PyYAML reads 1e-3 as text."""
    if isinstance(value, dict):
        return {key: with_numbers(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [with_numbers(inner) for inner in value]
    return float(value) if isinstance(value, str) and re.fullmatch(r"-?\d+\.?\d*[eE][-+]?\d+", value) else value


def edges(space: Space, settings: Settings, limits: Settings | None = None) -> list[str]:
    """The settings whose value lies at an end of what was searched. Zero and a setting's upper limit are no edges."""
    found = []
    for name, searched in space.items():
        value: Any = settings.get(name)
        if isinstance(searched, dict) and "low" in searched:
            span = Range(**searched)
            low, high = span.low != 0 and span.share(value) <= EDGE, span.share(value) >= 1 - EDGE
            high = high and span.high != (limits or {}).get(name)
        elif isinstance(searched, list) and len(searched) > 1 and type(value) in (int, float):
            numbers = [float(number) for number in searched if number is not None]
            low, high = value != 0 and value == min(numbers), value == max(numbers)
        else:
            continue
        if low or high:
            found.append(name)
    return found


def _sobol(dimensions: int, seed: int, count: int) -> list[Sequence[float]]:
    from scipy.stats import qmc

    with warnings.catch_warnings(action="ignore"):  # a budget need not be a power of two
        return qmc.Sobol(dimensions, rng=seed).random(count).tolist()


def _different(
    drawn: dict[str, Range | Choice], shares: list[Sequence[float]], whole: Collection[str], where: str, needed: int
) -> list[Settings]:
    """The settings at these shares of each range, without repeats."""
    points: list[Settings] = []
    for place in shares:
        point = {
            name: kind.at(u, name in whole) if isinstance(kind, Range) else kind.choose[int(u * len(kind.choose))]
            for (name, kind), u in zip(drawn.items(), place, strict=True)
        }
        if point not in points:
            points.append(point)
    if len(points) < needed:
        raise UserError(f"{where} has too few different values for its trials. Widen it or lower `search.trials`.")
    return points
