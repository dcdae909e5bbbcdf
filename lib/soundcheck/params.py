"""A study's parameter file, checked before anything runs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import pydantic
import yaml
from pydantic import BaseModel, Field, model_validator

from soundcheck import files
from soundcheck.data.settings import DataSettings
from soundcheck.errors import UserError

MAX_K = 100  # trials keep their ranks up to here
Metric = Literal["precision", "recall", "ndcg", "mrr", "map"]
Cutoff = Annotated[int, Field(ge=1, le=MAX_K, strict=True)]
Name = Annotated[str, Field(pattern=r"^\w[\w. -]*$")]
# Per setting: a fixed value, a list to cross, or a range or choice to sample. `plan` reads and checks these.
Space = dict[str, Any]
T = TypeVar("T", bound=BaseModel)


class Section(BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Words(Section):
    user: str = "user"
    users: str = "users"
    item: str = "item"
    items: str = "items"


class SplitSettings(Section):
    by: Literal["random", "time"] = "random"
    seed: int = 0
    search_test: float = Field(default=0.16, gt=0, lt=1)
    holdout: float = Field(default=0.2, gt=0, lt=1)

    @model_validator(mode="after")
    def _leaves_train(self) -> Self:
        if self.search_test + self.holdout >= 1:
            raise ValueError("search_test and holdout must add up to less than 1")
        return self


class Primary(Section):
    metric: Metric = "ndcg"
    k: Cutoff = 10


class Search(Section):
    trials: int = Field(ge=1, le=1000)
    seed: int = Field(default=0, ge=0, lt=2**30)
    seeds: int = Field(default=5, ge=5, le=100)
    models: dict[Name, Space] = Field(min_length=1)
    sweeps: dict[Name, Space] = {}


class Reproduction(Section):
    """A published result that the study sets out to repeat, at the primary cutoff."""

    source: str
    model: str
    scores: dict[Metric, float]


class Params(Section):
    name: Name
    title: str = ""
    caveat: str = ""
    words: Words = Words()
    data: DataSettings
    split: SplitSettings = SplitSettings()
    primary: Primary = Primary()
    search: Search
    reproduces: Reproduction | None = None
    # The view: which cutoff and metric the figures open on. Neither is part of the plan.
    k: Cutoff | None = None
    metric: Metric | None = None

    root: Path  # the report's folder; set by whoever loads the file

    @model_validator(mode="after")
    def _reproduces_a_model(self) -> Self:
        if self.reproduces and self.reproduces.model not in self.search.models:
            raise ValueError("`reproduces.model` must be one of `search.models`")
        return self

    @property
    def records(self) -> Path:
        return self.root / "records" / self.name

    @property
    def split_hash(self) -> str:
        data = self.data.model_dump(mode="json", exclude_defaults=True, exclude={"credit", "download"})
        return files.digest([data, self.split.model_dump()])

    @property
    def work(self) -> Path:
        """Caches that hold source data. Git ignores them, and all of them can be rebuilt."""
        return self.root / ".soundcheck" / "studies" / self.name


def load(path: str | Path) -> Params:
    """Read a parameter file. The report's root is the folder above `params/`, or else the file's own."""
    path = Path(path)
    folder = path.absolute().parent.resolve()
    params = check(Params, {**read_yaml(path), "root": folder.parent if folder.name == "params" else folder}, path)
    if params.name != path.stem:
        raise UserError(
            f"{path} says `name: {params.name}`, so it would share that study's records. Set `name: {path.stem}`."
        )
    return params


def find(root: Path, name: str) -> Path | None:
    """The parameter file of a study in a report."""
    places = (folder / f"{name}{suffix}" for folder in (root / "params", root) for suffix in (".yml", ".yaml"))
    return next((path for path in places if path.is_file()), None)


def read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    try:
        content = yaml.load(path.read_bytes(), _Loader)
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} is empty or holds no `key: value` settings.")
    return content


def check(kind: type[T], values: Mapping[str, Any], where: object) -> T:
    try:
        return kind.model_validate(values)
    except pydantic.ValidationError as error:
        raise UserError(f"{where}: {explain(error)}") from None


def explain(error: pydantic.ValidationError) -> str:
    problems = []
    for problem in error.errors():
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            problems.append(f"`{name}` is not a known parameter")
        elif problem["type"] == "missing":
            problems.append(f"`{name}` is missing")
        else:
            given = "" if isinstance(problem["input"], dict) else f" is {problem['input']!r}"
            problems.append(f"`{name}`{given}: " * bool(name) + problem["msg"].removeprefix("Value error, "))
    return "; ".join(problems) + "."


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for at, (key, _) in enumerate(node.value):
            if key.value in keys[:at]:
                raise yaml.YAMLError(f"`{key.value}` is given twice, again on line {key.start_mark.line + 1}")
        return super().construct_mapping(node, deep)
