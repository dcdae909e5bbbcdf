"""Settings that users write: read from YAML, checked, and explained in one line when they are wrong."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import pydantic
import yaml

from soundcheck.system.errors import UserError


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)
    # What record format 1 hashed even at its default. Never add to these.
    always_hashed: ClassVar[frozenset[str]] = frozenset()

    @classmethod
    def checked(cls, values: Mapping[str, Any], where: object = None) -> Self:
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            raise UserError(f"{where}: {explain(error)}" if where else explain(error)) from None

    def hashed(self) -> dict[str, Any]:
        """The form that goes into a hash. A setting at its default is left out, so a new one changes no old plan."""
        always = self.model_dump(mode="json", include=set(self.always_hashed))
        return always | self.model_dump(mode="json", exclude_defaults=True)


def explain(error: pydantic.ValidationError) -> str:
    problems = []
    for problem in error.errors():
        name, message = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            problems.append(f"`{name}` is not a known parameter")
        elif problem["type"] == "missing":
            problems.append(f"`{name}` is missing")
        elif isinstance(problem["input"], dict):
            problems.append(f"`{name}`: {message}" if name else message)
        else:
            problems.append(f"`{name}` is {problem['input']!r}: {message}")
    return "; ".join(problems) + "."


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


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for at, (key, _) in enumerate(node.value):
            if key.value in keys[:at]:
                raise yaml.YAMLError(f"`{key.value}` is given twice, again on line {key.start_mark.line + 1}")
        return super().construct_mapping(node, deep)
