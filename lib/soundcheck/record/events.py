"""What a line of the log can say. Every record format is read into these; docs/records.md describes the fields."""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from soundcheck.config.params import Search

SEARCH_TEST, HOLDOUT = "search_test", "holdout"
BySearch = dict[str, list[str | None]]  # for each model, a trial from each of its searches; None if all of one's failed


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Event(Fields):
    """The log fills these in when it appends the event."""

    line: int = 0
    format: int = 0
    time: str = ""
    previous: str = ""
    hash: str = ""

    @property
    def when(self) -> str:
        return self.time[:19].replace("T", " ")


class Stored(Event):
    """An event that may vouch for a file of the records."""

    file: str = ""
    sha256: str = ""


class Split(Stored):
    event: Literal["split"] = "split"
    sources: list[str]
    settings: str
    data: str
    sketch: dict[str, Any] | None = None
    rule: dict[str, Any]
    generated: bool
    shape: tuple[int, int]
    hashes: dict[str, str]
    report: dict[str, Any]
    # By part, how many of the first rows and columns a model is fitted on, where that is not all of them.
    known: dict[str, tuple[int, int]] = {}
    times: dict[str, Any] = {}  # what the report says about them
    order: str | None = None  # under a split by time, the hash of the times and places that models are given

    @property
    def by_time(self) -> bool:
        return bool(self.times) or self.rule["by"] == "time"  # format 1 has no `times`

    @property
    def by_order(self) -> bool:
        """Whether the order of the file stood for time."""
        return bool(self.times) and "future" not in self.times

    def same_as(self, hashes: dict[str, str], order: str | None) -> bool:
        """Before format 3 no model was given times, and they were not hashed."""
        return self.hashes == hashes and self.order in (None, order)

    def fitted_shape(self, part: str) -> tuple[int, int]:
        return self.known.get(part, self.shape)


class PlannedSearch(Fields):
    seed: int
    starts: list[dict[str, Any]] = []  # the first points, if it is adaptive


class PlannedModel(Fields):
    label: str
    random: bool
    space: dict[str, Any] | None = None  # with its default ranges filled in
    stepwise: bool = False  # it has `train_epoch`
    searches: list[PlannedSearch] = []  # before format 3 there is one, under the plan's seed and with these `starts`
    starts: list[dict[str, Any]] = []
    strategy: Literal["tpe"] | None = None
    whole: list[str] = []  # the ranges of integers, in an adaptive search
    outside: bool = False  # it is read as lists, and not fitted
    # The rest is for an author's model.
    libraries: list[str] = []
    own_class: str | None = Field(default=None, alias="class")
    files: list[str] | None = None
    syntax: str | None = None
    colour: str | None = None
    citation: str | None = None

    @property
    def built_in(self) -> bool:
        return not self.own_class and not self.outside


class PlannedTrial(Fields):
    id: str
    model: str
    role: Literal["search", "untuned", "sweep"]
    settings: dict[str, Any]
    seed: int
    bar: float | None = None  # the best score of its search's earlier batches, against which it may be pruned
    search: int = 1  # a fixed first point is listed by every search, under one id


class Plan(Event):
    event: Literal["plan"] = "plan"
    harness: str
    spec: dict[str, Any]  # exactly what was hashed
    spec_hash: str
    models: dict[str, PlannedModel]
    trials: list[PlannedTrial]
    searches: int = 1  # of each model that has anything to sample
    counted: bool = False  # whether train has counts that are worth weighing
    siblings: list[str] = []
    reason: str | None = None  # of an amendment
    changes: list[str] = []

    @cached_property
    def search(self) -> Search:
        return Search.model_validate(self.spec["search"])

    @property
    def primary(self) -> tuple[str, int]:
        return self.spec["primary"]["metric"], self.spec["primary"]["k"]

    @property
    def sources(self) -> dict[str, str]:
        """The hash of each author's model's code."""
        return self.spec["sources"]


class Harness(Event):
    """The study goes on under a later `eval_core.py` that is known to measure the same."""

    event: Literal["harness"] = "harness"
    harness: str


class Proposal(Event):
    event: Literal["proposal"] = "proposal"
    model: str
    trials: list[PlannedTrial]
    versions: dict[str, str] = {}  # of the sampler's library

    @property
    def search(self) -> int:
        return self.trials[0].search


class Try(Event):
    """A fit by hand. It has no scores if it failed or was stopped."""

    event: Literal["try"] = "try"
    model: str
    settings: dict[str, Any]
    source: str | None
    k: int | None = None  # before format 3, that of the plan
    scores: dict[str, float] = {}
    epochs: int | None = None


class Handout(Event):
    """Train and search-test were written out, for a model that is run elsewhere."""

    event: Literal["handout"] = "handout"


class Lists(Event):
    """The file that an outside model is about to be scored from. For search-test, it is the model's one trial."""

    event: Literal["lists"] = "lists"
    model: str
    part: str
    source: str  # its SHA-256
    trial: PlannedTrial | None = None


class Run(Stored):
    """One configuration under one seed: its error, or else its scores."""

    trial: str
    model: str
    seed: int
    threads: int = 1
    versions: dict[str, str] = {}
    error: str | None = None
    scores: dict[str, float] = {}
    fit_seconds: float = 0
    rank_seconds: float = 0
    epochs: int | None = None  # at which the scores were taken
    depth: int | None = None  # the shortest of an outside model's lists, beyond which it has no score


class Trial(Run):
    event: Literal["trial"] = "trial"
    part: ClassVar[str] = SEARCH_TEST
    # Under early stopping: the primary score at each check, and why it stopped.
    curve: list[tuple[int, float]] = []
    ended: Literal["levelled", "pruned", "capped"] | None = None


class Refit(Run):
    event: Literal["refit"] = "refit"
    part: str
    lists: dict[str, Any] = {}


class Retry(Event):
    event: Literal["retry"] = "retry"
    failures: list[int]


class AboutFinalists(Event):
    finalists: dict[str, str]  # each model's best on search-test, which is served
    by_search: BySearch = {}

    @property
    def every_finalist(self) -> BySearch:
        return self.by_search or {model: [name] for model, name in self.finalists.items()}


class Diagnosis(AboutFinalists):
    event: Literal["diagnosis"] = "diagnosis"
    plan: str
    detectable: float | None
    calibration: dict[str, Any] = {}
    serving: dict[str, Any] = {}
    shortcut: dict[str, Any] = {}


class Promotion(AboutFinalists):
    event: Literal["promotion"] = "promotion"
    reason: str


class Unseal(AboutFinalists):
    event: Literal["unseal"] = "unseal"
    siblings: list[str]


class Close(Event):
    event: Literal["close"] = "close"


class Recovery(Event):
    event: Literal["recovery"] = "recovery"
    dropped_bytes: int


Scored = Trial | Refit
AnyEvent = (
    Split
    | Plan
    | Harness
    | Proposal
    | Try
    | Handout
    | Lists
    | Trial
    | Refit
    | Retry
    | Diagnosis
    | Promotion
    | Unseal
    | Close
    | Recovery
)
PARSER: TypeAdapter[AnyEvent] = TypeAdapter(Annotated[AnyEvent, Field(discriminator="event")])
