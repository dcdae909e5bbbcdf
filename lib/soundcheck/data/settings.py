"""The `data:` section of a study's parameter file. Every command imports this, so it stays light."""

import codecs
from pathlib import PurePath, PurePosixPath
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    PositiveInt,
    Tag,
    field_validator,
    model_validator,
)

from soundcheck.system.settings import Section


def _as_paths(value: Any) -> Any:
    paths = value if isinstance(value, list | tuple) else [value]
    return tuple(path.as_posix() if isinstance(path, PurePath) else path for path in paths if path is not None)


def _as_words(value: Any) -> Any:
    return tuple(map(str, value if isinstance(value, list | tuple) else [value]))


Words = Annotated[tuple[str, ...], BeforeValidator(_as_words)]
Paths = Annotated[tuple[str, ...], BeforeValidator(_as_paths)]
Checksum = Annotated[str, Field(pattern=r"^(sha256:[0-9a-fA-F]{64}|md5:[0-9a-fA-F]{32})$")]
Column = Annotated[int, Field(strict=True, gt=0)] | str
ORDER = "order"  # in place of a column of times: the rows, and the items on a line, are written in order of time
FILE = "file"  # in place of a column of users: each file, or each folder of files, is one
Format = Literal["delimited", "parquet", "json", "lines", "lists", "trec"]


class Columns(Section):
    """A header name or a number from 1. A column left out is guessed; `false` says that there is none."""

    user: Column | None = None
    item: Column | Annotated[tuple[Column, ...], Field(min_length=2, max_length=4)] | None = None
    name: Column | Literal[False] | None = None
    count: Column | Literal[False] | None = None
    # Several are a year, a month, a day and so on down to seconds, or a date and a time of day.
    time: Column | Literal[False] | Annotated[tuple[Column, ...], Field(min_length=2, max_length=6)] | None = None


class Bounds(Section):
    """Which numbers `keep` keeps."""

    at_least: float | None = None
    at_most: float | None = None
    above: float | None = None
    below: float | None = None

    def __str__(self) -> str:
        return " and ".join(f"{name.replace('_', ' ')} {bound:.12g}" for name, bound in self if bound is not None)


Kept = Annotated[
    Annotated[Bounds, Tag("numbers")] | Annotated[Words, Tag("values")],
    Discriminator(lambda given: "numbers" if isinstance(given, dict | Bounds) else "values"),
]


class Source(Section):
    """One address. For an archive, `members` maps the files to take from it to their own checksums."""

    url: str
    checksum: Checksum
    members: dict[str, Checksum | None] = {}

    @property
    def provides(self) -> dict[str, str | None]:
        """The files that this source leaves in the folder, with their checksums."""
        return self.members or {PurePosixPath(unquote(urlsplit(self.url).path)).name: self.checksum}


class Download(Section):
    folder: str
    sources: tuple[Source, ...] = Field(min_length=1)


class Filter(Section):
    """One step. Rare items go first, then short histories, then the sample is drawn."""

    min_users_per_item: PositiveInt = 1
    min_items_per_user: PositiveInt = 1
    repeat: bool = False  # until both minimums hold at once
    sample_users: PositiveInt | None = None
    seed: int = 0


class Generated(Section):
    users: PositiveInt
    items: PositiveInt
    pairs: PositiveInt
    tastes: PositiveInt
    seed: int = 0


class Dialect(Section):
    """How a file is written. Whatever is left out is detected, except the encoding."""

    format: Format | None = None
    separator: str | None = Field(default=None, min_length=1)
    quoted: bool | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None

    @field_validator("separator")
    @classmethod
    def _spell_out(cls, separator: str | None) -> str | None:
        return {"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator)

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str) -> str:
        try:
            codecs.lookup(encoding)
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}; try utf-8, utf-16, cp1252 or latin-1") from None
        return encoding


class DataSettings(Dialect):
    files: Paths = ()
    validation: Paths = ()
    test: Paths = ()
    names: str | None = None
    download: Download | None = None
    generated: Generated | None = None
    columns: Columns = Columns()
    time_format: str | None = None
    threshold: float | None = Field(default=None, allow_inf_nan=False)
    ratings: bool = False  # the counts are ratings, so a pair's latest stands and none are added up
    keep: dict[str, Kept] = {}  # a column, and the values or the numbers whose rows count
    ignore: Words = ()  # columns that `init` is not to ask about
    fill_ids: bool = False  # a row with a name and no item id takes the id that other rows give that name
    skip_invalid: bool = False
    filters: tuple[Filter, ...] = ()
    credit: str | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if bool(self.files) == bool(self.generated):
            raise ValueError("give exactly one of `files` and `generated`")
        if self.format == "trec":
            raise ValueError("the format `trec` is for `compare`")
        if self.generated and (self.validation or self.test or self.names or self.download):
            raise ValueError("`validation`, `test`, `names` and `download` go with `files`, not with `generated`")
        return self
