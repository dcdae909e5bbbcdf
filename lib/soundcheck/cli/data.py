"""The commands that read users' files: inspect, init and compare."""

import argparse
import difflib
import json
import re
from argparse import BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import soundcheck
from soundcheck.cli.arguments import JSON, Argument, flag, takes, value
from soundcheck.system.errors import UserError

if TYPE_CHECKING:
    from soundcheck.data.settings import DataSettings

_ROLES = {
    "user": "the users' column; or file, if each file or folder is one user",
    "item": "the items' column, or several such as artist,track",
    "name": "the column of item names, or none",
    "count": "the column of counts or ratings, or none",
    "time": "the column of times, or several such as year,month,day; order, if the file is in order of time; or none",
}
_COLUMNS = {
    "truth_user": "the truth's users",
    "truth_item": "the truth's items",
    "relevance": "the truth's grades or ratings, or none",
    "user": "a run's users",
    "item": "a run's items",
    "score": "a run's scores, the highest first, or none",
    "rank": "a run's ranks, the lowest first, or none",
}
_BOUNDS = {">=": "at_least", "<=": "at_most", ">": "above", "<": "below"}
_OUTPUTS = {"json": "JSON", "markdown": "Markdown tables", "latex": "LaTeX tables (they need booktabs)"}


def _rule(typed: str) -> tuple[str, list[str] | dict[str, float]]:
    if bound := re.fullmatch(r"([^=]+?) *(>=|<=|>|<) *(-?[\d.]+(e-?\d+)?)", typed):
        return bound[1], {_BOUNDS[bound[2]]: float(bound[3])}
    name, _, values = typed.partition("=")
    if not name or not values or name.endswith(("<", ">", "!")):
        raise argparse.ArgumentTypeError("write it like event=like,listen or, in quotes, 'ms_played>=30000'")
    return name, values.split(",")


def _kept(args: Namespace) -> dict[str, Any]:
    keep: dict[str, Any] = {}
    for name, rule in args.keep or ():
        before = keep.get(name, type(rule)())
        if type(before) is not type(rule):
            raise UserError(f"--keep takes either values or limits for {name}, and not both.")
        keep[name] = before | rule if isinstance(rule, dict) else before + rule
    return keep


def _settings(args: Namespace) -> DataSettings:
    """The settings that the flags spell. Paths stay as they were typed."""
    from soundcheck.data.settings import DataSettings, Dialect

    flags = [*Dialect.model_fields, "threshold", "test", "validation", "time_format", "skip_invalid", "ignore"]
    given = {name: getattr(args, name) for name in flags if getattr(args, name) is not None}
    if args.names:
        given["names"] = Path(args.names).as_posix()
    columns = {role: _column(role, getattr(args, role)) for role in _ROLES if getattr(args, role)}
    return DataSettings.checked({"files": args.data, "columns": columns, "keep": _kept(args), **given})


def _column(role: str, typed: str) -> Any:
    if role in ("time", "item") and "," in typed:
        return [_column("part", part.strip()) for part in typed.split(",")]
    if typed.lower() == "none" and role not in ("user", "item"):
        return False
    return int(typed) if typed.isdecimal() and int(typed) > 0 else typed


def _columns(roles: dict[str, str]) -> list[Argument]:
    return [value(f"--{role.replace('_', '-')}", "COLUMN", meaning) for role, meaning in roles.items()]


_ROWS = (
    value("--threshold", "RATING", "keep ratings of at least this, each as 1", type=float),
    value("--keep", "RULE", "which rows count: event=like,listen or 'ms_played>=30000'", type=_rule, action="append"),
    value("--ignore", "COLUMN", "set aside a column that was asked about", action="append"),
    flag("--header", "whether a row names the columns", action=BooleanOptionalAction),
    value("--encoding", None, "such as cp1252 or utf-16 (default: utf-8)"),
    value("--decimal", "MARK", "the decimal mark, '.' or ','"),
)
_FORMATS = "delimited", "parquet", "json", "lines", "lists"
_SOURCE = (
    *_ROWS,
    value("--test", "FILE", "a published test file", type=Path, action="append"),
    value("--validation", "FILE", "a published search-test file", type=Path, action="append"),
    value("--names", "FILE", "a table of item ids and their names", type=Path),
    value("--format", None, "lines: a user, then items; lists: items in one cell", choices=_FORMATS),
    value("--separator", None, "between columns, such as ';', tab or space"),
    flag("--quoted", "whether double quotes enclose cells", action=BooleanOptionalAction),
    value("--time-format", "FORMAT", "such as '%%d/%%m/%%Y %%H:%%M'; or serial, unix or number"),
    flag("--skip-invalid", "drop and count unreadable rows", default=None),
)
_FILES = "CSV, TSV, Parquet, JSON or user-then-items lines; or a folder or an archive of them"
_SPLITS = "random", "time", "timeline", "last", "users"


@takes(value("data", "FILE", _FILES, type=Path, nargs="+"), *_columns(_ROLES), *_SOURCE, JSON)
def inspect(args: Namespace) -> None:
    """Say how a data file is read. Give a COLUMN by its heading, or by its number from 1."""
    from soundcheck.survey.source import describe
    from soundcheck.survey.summary import summary

    reading = describe(_settings(args), Path())
    if not args.json:
        print(summary(reading))
        return
    found = reading.settings.model_dump(include={"format", "separator", "columns", "ratings", "time_format"})
    found["columns"] = {role: taken or None for role, taken in found["columns"].items()}
    found |= {"named": reading.named, "left_out": reading.left_out, "questions": list(map(str, reading.open_questions))}
    print(json.dumps(reading.events.report | found, indent=2))


@takes(
    value("folder", "DIR", "where the report will live", type=Path),
    value("--data", "FILE", f"{_FILES}. It may be given several times.", type=Path, action="append", required=True),
    value("--split", None, "the protocol (default: timeline for dated data, or else random)", choices=_SPLITS),
    value("--name", None, "the study's, to add one to a report; or the column of item names, or none", action="append"),
    *_columns({role: meaning for role, meaning in _ROLES.items() if role != "name"}),
    *_SOURCE,
)
def init(args: Namespace) -> None:
    """Start a report on your own data. Give a COLUMN by its heading, or by its number from 1."""
    from soundcheck import start
    from soundcheck.study.status import next_step

    study, args.name = _names(args)
    print(next_step("new", start.on_files(args.folder, _settings(args), study, args.split)))


def _names(args: Namespace) -> tuple[str, str | None]:
    """The study's name and the column of item names, from the flag that they share."""
    from soundcheck.data.columns import plain
    from soundcheck.data.members import detect

    given, args.name = args.name or [], None
    header = detect(args.data[:1], _settings(args)).header if given else None
    columns = [name for name in given if name.isdecimal() or plain(name) in map(plain, ["none", *(header or [])])]
    names = [name for name in given if name not in columns]
    if len(names) > 1 or len(columns) > 1:
        raise UserError(
            f"--name takes one name for the study and one column. The columns are: {', '.join(header or [])}."
        )
    if names and not columns:
        if near := difflib.get_close_matches(plain(names[0]), map(plain, header or []), 1, cutoff=0.7):
            meant = next(heading for heading in header or [] if plain(heading) == near[0])
            raise UserError(
                f"There is no column {names[0]!r}; did you mean {meant!r}? To call the study {names[0]!r}, add a "
                "second --name with the column of item names, or none."
            )
        print(f"No column is called {names[0]!r}, so that is the study's name.\n")
    return next(iter(names), "study"), next(iter(columns), None)


@takes(
    value("truth", None, "the held-out items: TREC qrels, or a table of user and item", type=Path),
    value("runs", "run", "TREC, or a table of user, item and score", type=Path, nargs="+"),
    value("-k", None, "the cutoff (default: 10)", type=int, default=10),
    value(
        "--metric", None, "decides: precision, recall, ndcg (default), mrr, map or hit", type=str.lower, default="ndcg"
    ),
    *_columns(_COLUMNS),
    *_ROWS,
    value("--format", None, "whether a cell holds one item or a list", choices=["delimited", "lists"]),
    *(flag(f"--{name}", f"print {what}") for name, what in _OUTPUTS.items()),
)
def compare(args: Namespace) -> None:
    """Score and compare ranked lists from any other tool. Give a COLUMN by its heading, or by its number from 1."""
    if len(outputs := [name for name in _OUTPUTS if getattr(args, name)] or ["text"]) > 1:
        raise UserError("Give only one of --json, --markdown and --latex.")
    given = ("threshold", "ignore", "format", "header", "encoding", "decimal")
    options = {name: getattr(args, name) for name in given if getattr(args, name) is not None}
    options |= {role: _column(role, getattr(args, role)) for role in _COLUMNS if getattr(args, role)}
    result = soundcheck.compare(args.truth, args.runs, args.k, args.metric, keep=_kept(args), **options)
    print(getattr(result, f"to_{outputs[0]}")())
