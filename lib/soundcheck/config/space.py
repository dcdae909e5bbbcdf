"""A model's search space: fixed values, lists to cross, and ranges or choices to sample."""

import itertools
import math
import warnings
from collections.abc import Callable, Iterator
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
        # Three digits are enough, and let a reader retype a configuration.
        return round(value) if whole else min(max(float(f"{value:.3g}"), self.low), self.high)

    def share(self, value: float) -> float:
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


class Choice(Section):
    choose: list[Any] = Field(min_length=1)


def configurations(space: Space, where: str, trials: int, seed: int, whole: Callable[[str], bool]) -> list[Settings]:
    """Exactly `trials` different configurations: the lists' grid at each of some Sobol points of the rest."""
    crossed = grid({name: value for name, value in space.items() if not isinstance(value, dict)}, where)
    sampled: dict[str, Range | Choice] = {
        name: Choice.checked(value, f"{where}.{name}") if "choose" in value else Range.checked(value, f"{where}.{name}")
        for name, value in space.items()
        if isinstance(value, dict)
    }
    wanted, left_over = divmod(trials, len(crossed))
    if left_over or (wanted > 1 and not sampled):
        need = "must divide" if sampled else "must equal"
        raise UserError(
            f"{where} crosses its values into {len(crossed)} configurations, which {need} `search.trials` ({trials}): "
            "every tunable model gets the same number of trials."
        )
    points: list[Settings] = [] if sampled else [{}]
    for point in _sobol(sampled, seed, 8 * wanted + 64, whole) if sampled else ():
        if point not in points and len(points) < wanted:
            points.append(point)
    if len(points) < wanted:
        raise UserError(f"{where} has too few different values for {trials} trials. Widen it or lower `search.trials`.")
    return [{name: (point | rest)[name] for name in space} for point in points for rest in crossed]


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
        values = given.get("choose", []) if isinstance(given, dict) else given if isinstance(given, list) else [given]
        if len(values) == 1:
            found[name] = values[0]
    return found


def edges(space: Space, settings: Settings) -> list[str]:
    """The settings whose value lies at an end of what was searched. Zero, which has nothing below it, is no edge."""
    found = []
    for name, searched in space.items():
        value: Any = settings.get(name)
        if isinstance(searched, dict) and "low" in searched:
            span = Range(**searched)
            low, high = span.low != 0 and span.share(value) <= EDGE, span.share(value) >= 1 - EDGE
        elif isinstance(searched, list) and len(searched) > 1 and type(value) in (int, float):
            numbers = [float(number) for number in searched if number is not None]
            low, high = value != 0 and value == min(numbers), value == max(numbers)
        else:
            continue
        if low or high:
            found.append(name)
    return found


def _sobol(
    sampled: dict[str, Range | Choice], seed: int, count: int, whole: Callable[[str], bool]
) -> Iterator[Settings]:
    from scipy.stats import qmc

    with warnings.catch_warnings(action="ignore"):  # a budget need not be a power of two
        points = qmc.Sobol(len(sampled), rng=seed).random(count).tolist()
    for point in points:
        yield {
            name: kind.at(u, whole(name)) if isinstance(kind, Range) else kind.choose[int(u * len(kind.choose))]
            for (name, kind), u in zip(sampled.items(), point, strict=True)
        }
