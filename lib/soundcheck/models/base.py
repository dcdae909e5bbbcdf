"""What the search asks of a built-in model."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Ge, Gt, Le, Lt
from scipy.sparse import csr_matrix

Count = Annotated[int, Ge(1)]
Positive = Annotated[float, Gt(0)]
Whole = Annotated[int, Ge(0)]
NotNegative = Annotated[float, Ge(0)]
Share = Annotated[float, Ge(0), Lt(1)]
Fraction = Annotated[float, Ge(0), Le(1)]
Settings = dict[str, Any]


@dataclass(frozen=True)
class Variant:
    """A later paper's change to a model, which a setting turns on by being above zero."""

    name: str
    citation: str  # a BibTeX entry


@dataclass(frozen=True)
class TrainFacts:
    """All that default ranges may depend on."""

    users: int
    items: int
    counted: bool  # whether the pairs' counts differ
    mean_log_count: float  # of log(1 + plays)
    ordered: bool = False  # whether the split is by time
    days: float | None = None  # that the pairs span, if they have dates too


@dataclass(frozen=True)
class Context:
    """Who, what and when, for a model whose `fit` has an argument `context`. It covers only what is fitted on."""

    user_ids: list[str]  # of each row of train
    item_ids: list[str]  # of each column
    # Both are aligned with `train.data`, and None unless the split is by time.
    times: np.ndarray | None = None  # each pair's first, in seconds; its place, if the file gives only an order
    places: np.ndarray | None = None  # in its user's history, from 0


class Model:
    """A dataclass whose fields are its settings. Their defaults are the untuned baseline that the report shows.

    A model that learns in steps also has `train_epoch()` and an `epochs` setting. Its `fit` then only sets up.
    """

    label: ClassVar[str]
    colour: ClassVar[str]  # on every page, light or dark
    about: ClassVar[str]  # completes a sentence that begins with the label
    citation: ClassVar[str] = ""  # a BibTeX entry
    departure: ClassVar[str] = ""  # how it differs from that paper at any settings; it follows the word "with"
    variants: ClassVar[dict[str, Variant]] = {}  # by setting
    ranges: ClassVar[Settings] = {}  # what `MODEL: {}` searches
    starts: ClassVar[list[Settings]] = []  # where in them it looks first; it samples any setting that these leave out
    sweep: ClassVar[Settings] = {}  # what `init` puts under `sweeps`
    ordered: ClassVar[bool] = False  # whether it needs a split by time. Its `fit` then takes a `Context` too.
    random: ClassVar[bool] = False  # if so it has a `seed`, and its finalist is refitted under several
    all_cores: ClassVar[bool] = False  # otherwise a trial takes one thread, and trials run side by side
    libraries: ClassVar[tuple[str, ...]] = ()  # beside NumPy, SciPy and numba; the log records their versions
    # Early stopping first looks at this epoch, and stops nothing before `patience` times as many.
    first_check = 1
    patience = 12  # since many models begin on a plateau
    smooth = False  # whether it scores with weights that are averaged over epochs
    # Settings that can be raised on a fitted model, with the very result of a fresh fit.
    adjustable: ClassVar[tuple[str, ...]] = ()

    # For a rough time: a trial's nanoseconds for each pair of a user and an item, and microseconds for each played one.
    cost: ClassVar[tuple[float, float]] = (1, 1)
    train: csr_matrix

    def fit(self, train: csr_matrix) -> None:
        """Learn from a float32 users × items matrix of play counts, without changing it."""
        raise NotImplementedError

    def score(self, users: np.ndarray) -> np.ndarray:
        """One row of float32 scores per user. Several threads may call this at once."""
        return self.score_histories(self.train[users])

    def score_histories(self, rows: csr_matrix) -> np.ndarray:
        """The same for any histories, given as rows of play counts, whether or not their users were in train."""
        raise NotImplementedError

    def adjust(self) -> None:
        """Catch up with a change to the `adjustable` settings, other than `epochs`."""

    @classmethod
    def lacks(cls, train: TrainFacts) -> str | None:
        """What it needs and the data does not give."""
        return (
            "a split by time (`time`, `timeline`, or `last` with times)" if cls.ordered and not train.ordered else None
        )

    @classmethod
    def needs(cls, settings: Settings) -> tuple[str, ...]:
        """The `libraries` that these settings use."""
        return cls.libraries

    def resolved(self) -> Settings:
        """What the settings that depend on the machine come to on this one."""
        return {}

    def memory(self, users: int, items: int) -> int:
        """Bytes that fitting needs beside the data."""
        return 0

    @classmethod
    def trial_seconds(cls, users: int, items: int, pairs: int) -> float:
        """On one core, for an average trial of the default search."""
        return cls.cost[0] * users * items / 1e9 + cls.cost[1] * pairs / 1e6

    @classmethod
    def for_size(cls, train: TrainFacts) -> Settings:
        """Settings that a new plan fixes for data of this size, unless the parameter file gives them."""
        return {}

    @classmethod
    def upper_limits(cls) -> Settings:
        """Of the settings that have one. A range that ends there could not be wider."""
        return {name: 1 for name, kind in cls.__annotations__.items() if kind is Fraction}

    @classmethod
    def default_search(cls, train: TrainFacts) -> tuple[Settings, list[Settings]]:
        """`ranges` and `starts` for some data. Without counts there is no point in searching how to weigh them."""
        ranges = {name: values for name, values in cls.ranges.items() if train.counted or name != "plays"}
        return ranges, [{name: value for name, value in start.items() if name in ranges} for start in cls.starts]


def added(default: Any) -> Any:
    """A setting that record format 1 did not have. Its default must be how the model behaved without it."""
    return field(default=default, metadata={"added": True})


def span(low: float, high: float) -> Settings:
    return {"low": low, "high": high}


def log_span(low: float, high: float) -> Settings:
    return {"low": low, "high": high, "log": True}


PLAYS = span(0, 3)  # the range of every model's `plays`


def batch_size(users: int) -> int:
    """A sixteenth of the users, from 16 to 128, so that an epoch is never just a step or two."""
    return min(max(users // 16, 16), 128)


def reweighted(matrix: csr_matrix, values: np.ndarray | float = 1) -> csr_matrix:
    """The same pairs with other values; with none given, the binary matrix."""
    result = matrix.astype("float32")
    result.data[:] = values
    return result


def of_length_one(rows: csr_matrix) -> csr_matrix:
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    return reweighted(rows, rows.data / np.sqrt(np.bincount(owners, rows.data**2))[owners])


class Weigher:
    """A pair weighs log(1 + its count) to the power `plays`, scaled to a mean of 1 in train. 0 ignores counts."""

    def __init__(self, train: csr_matrix, plays: float) -> None:
        self.plays = plays
        self.mean = self._raised(train).mean()

    def __call__(self, rows: csr_matrix) -> csr_matrix:
        return reweighted(rows, self._raised(rows) / self.mean)

    def _raised(self, rows: csr_matrix) -> np.ndarray:
        return np.log1p(rows.data, dtype=np.float64) ** self.plays
