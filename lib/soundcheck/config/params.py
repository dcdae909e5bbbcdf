"""A study's parameter file, checked before anything runs."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from soundcheck.data.settings import DataSettings
from soundcheck.system import files
from soundcheck.system.errors import UserError
from soundcheck.system.settings import Section, read_yaml

MAX_K = 100  # trials keep their ranks up to here
SEARCHES = 3  # of each model: the fewest whose spread keeps a model from beating itself
Metric = Literal["precision", "recall", "ndcg", "mrr", "map", "hit"]
Share = Annotated[float, Field(gt=0, lt=1)]
Cutoff = Annotated[int, Field(ge=1, le=MAX_K, strict=True)]
NAME = r"^\w[\w. -]*$"
Name = Annotated[str, Field(pattern=NAME)]
# Per setting: a fixed value, a list to cross, or a range or choice to sample. `plan` reads and checks these.
Space = dict[str, Any]


class Words(Section):
    user: str = "user"
    users: str = "users"
    item: str = "item"
    items: str = "items"


class SplitSettings(Section):
    always_hashed = frozenset({"by", "seed", "search_test", "holdout"})

    by: Literal["random", "time", "timeline", "last", "users"] = "random"
    seed: int = 0
    search_test: Share | datetime = 0.16
    holdout: Share | datetime = 0.2

    @model_validator(mode="after")
    def _leaves_train(self) -> Self:
        dates = [cut for cut in (self.search_test, self.holdout) if isinstance(cut, datetime)]
        if dates and (self.by != "timeline" or len(dates) == 1):
            raise ValueError("search_test and holdout are shares between 0 and 1 or, under `by: timeline`, both dates")
        if self.dates and self.dates[0] >= self.dates[1]:
            raise ValueError("search_test must begin before the holdout")
        if not dates and sum(self.shares) >= 1:
            raise ValueError("search_test and holdout must add up to less than 1")
        return self

    @property
    def shares(self) -> tuple[float, float]:
        assert isinstance(self.search_test, float) and isinstance(self.holdout, float)
        return self.search_test, self.holdout

    @property
    def dates(self) -> list[float]:
        """When search-test and the holdout begin, in seconds since 1970, if they are given so."""
        given = [cut for cut in (self.search_test, self.holdout) if isinstance(cut, datetime)]
        return [cut.replace(tzinfo=cut.tzinfo or UTC).timestamp() for cut in given]

    def suits_lists(self) -> None:
        if self.by == "users":
            raise UserError(
                "Under `split.by: users` a model is shown histories that it may not train on, which files cannot "
                "enforce. Choose another split for lists from outside."
            )

    def suits(self, data: DataSettings) -> None:
        if (data.test or data.validation) and self.by not in ("random", "time"):
            raise UserError(
                f"A published `test` or `validation` file is a split already, so `{self.by}` cannot be used."
            )
        if data.validation and not data.test and self.by == "time":
            raise UserError(
                "With `validation` and no `test`, `by: time` would take the holdout from before search-test, and the "
                "final models would see each user's future. Give `test` too, or list the validation file under `files`."
            )


class Primary(Section):
    always_hashed = frozenset({"metric", "k"})

    metric: Metric = "ndcg"
    k: Cutoff = 10


class ListFiles(Section):
    """A model that was run elsewhere, on the two files that `soundcheck split` writes."""

    search_test: str
    holdout: str | None = None


class Search(Section):
    always_hashed = frozenset({"trials", "seed", "seeds", "models", "sweeps"})

    trials: int = Field(ge=1, le=1000)
    seed: int = Field(default=0, ge=0, lt=2**30)
    seeds: int = Field(default=5, ge=5, le=100)
    searches: int | None = Field(default=None, ge=1, le=20)  # a new plan takes SEARCHES, and an amendment keeps its own
    models: dict[Name, Space] = Field(min_length=1)
    sweeps: dict[Name, Space] = {}
    strategy: Literal["tpe", "sobol"] | None = None  # for a model with ranges and no lists; a new plan takes tpe
    focus: Name | None = None

    @model_validator(mode="after")
    def _focuses_on_a_model(self) -> Self:
        if self.focus and self.focus not in self.models:
            raise ValueError("`focus` must be one of `search.models`")
        return self

    def hashed(self) -> dict[str, Any]:
        """Where a model's lists are kept is no part of the published plan. Their hashes are logged instead."""
        found = super().hashed()
        return found | {
            "models": {n: s | {"lists": {}} if self.is_outside(n) else s for n, s in found["models"].items()}
        }

    def is_outside(self, model: str) -> bool:
        return "lists" in self.models[model] and "class" not in self.models[model]

    def list_files(self, model: str) -> ListFiles:
        return ListFiles.checked(self.models[model]["lists"], f"search.models.{model}.lists")


class Reproduction(Section):
    """A published result at the primary cutoff: of a `model` of the study's, to repeat, or of a `rival` it lacks."""

    source: str
    model: str | None = None
    rival: str | None = None
    scores: dict[Metric, float] = Field(min_length=1)

    @model_validator(mode="after")
    def _of_one_model(self) -> Self:
        if bool(self.model) == bool(self.rival):
            raise ValueError("give either `model` or `rival`")
        return self


def _several(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value or []


class Params(Section):
    name: Name
    title: str = ""
    caveat: str = ""
    left_out: dict[str, str] = {}  # models, and why
    words: Words = Words()
    publish_records: bool = False  # the site then holds the ranks and this file, beside the log
    data: DataSettings
    split: SplitSettings = SplitSettings()
    primary: Primary = Primary()
    search: Search
    reproduces: Annotated[list[Reproduction], BeforeValidator(_several)] = []
    repeats: Name | None = None  # an earlier study, whose place in the site this one takes
    # The view: which cutoff and metric the figures open on. Neither is part of the plan.
    k: Cutoff | None = None
    metric: Metric | None = None

    root: Path  # the report's folder; set by whoever loads the file

    @model_validator(mode="after")
    def _reproduces_a_model(self) -> Self:
        if any(target.model and target.model not in self.search.models for target in self.reproduces):
            raise ValueError("`reproduces.model` must be one of `search.models`")
        return self

    @property
    def records(self) -> Path:
        return self.root / "records" / self.name

    @property
    def split_hash(self) -> str:
        data = {key: value for key, value in self.data.hashed().items() if key not in ("credit", "download")}
        return files.digest([data, self.split.hashed()])

    @property
    def work(self) -> Path:
        """Caches that hold source data. Git ignores them, and all of them can be rebuilt."""
        return self.root / ".soundcheck" / "studies" / self.name


def root_of(path: Path) -> Path:
    """A parameter file's report: the folder above `params/`, or else the file's own."""
    folder = path.absolute().parent.resolve()
    return folder.parent if folder.name == "params" else folder


def load(path: str | Path) -> Params:
    path = Path(path)
    params = Params.checked({**read_yaml(path), "root": root_of(path)}, path)
    if params.name != path.stem:
        raise UserError(
            f"{path} says `name: {params.name}`, so it would share that study's records. Set `name: {path.stem}`."
        )
    return params


def find(root: Path, name: str) -> Path | None:
    """The parameter file of a study in a report."""
    places = (folder / f"{name}{suffix}" for folder in (root / "params", root) for suffix in (".yml", ".yaml"))
    return next((path for path in places if path.is_file()), None)
