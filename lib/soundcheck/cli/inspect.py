"""Say how a data file is read: its columns, and what was merged and dropped."""

import argparse
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from soundcheck.system.errors import UserError

if TYPE_CHECKING:
    from soundcheck.data.events import Events
    from soundcheck.data.layout import Layout
    from soundcheck.data.settings import DataSettings
    from soundcheck.survey.source import Reading

_ROLES = {
    "user": "the users' column; or file, if each file or folder is one user",
    "item": "the items' column, or several such as artist,track",
    "name": "the column of item names, or none",
    "count": "the column of counts or ratings, or none",
    "time": "the column of times, or several such as year,month,day; order, if the file is in order of time; or none",
}
_FORMATS = {
    "delimited": "columns",
    "parquet": "Parquet",
    "json": "JSON",
    "lines": "a user, then their items",
    "lists": "a user, then a cell of items",
}
_BOUNDS = {">=": "at_least", "<=": "at_most", ">": "above", "<": "below"}
_SEPARATORS = {"\t": "tabs", " ": "spaces", ",": "commas", ";": "semicolons"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="CSV, TSV, Parquet, JSON or user-then-items lines; or a folder or an archive of them",
    )
    add_data_flags(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_data_flags(parser: argparse.ArgumentParser, but: str = "") -> None:
    group = parser.add_argument_group("reading the data", "Give a column by its heading, or by its number from 1.")
    for role, meaning in _ROLES.items():
        if role != but:
            group.add_argument(f"--{role}", metavar="COLUMN", help=meaning)
    add_row_flags(group)
    group.add_argument("--test", type=Path, action="append", metavar="FILE", help="a published test file")
    group.add_argument("--validation", type=Path, action="append", metavar="FILE", help="a published search-test file")
    group.add_argument("--names", type=Path, metavar="FILE", help="a table of item ids and their names")
    group.add_argument("--format", choices=list(_FORMATS), help="lines: a user, then items; lists: items in one cell")
    group.add_argument("--separator", help="between columns, such as ';', tab or space")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    group.add_argument("--quoted", action=argparse.BooleanOptionalAction, help="whether double quotes enclose cells")
    group.add_argument("--encoding", help="such as cp1252 or utf-16 (default: utf-8)")
    group.add_argument("--decimal", metavar="MARK", help="the decimal mark, '.' or ','")
    group.add_argument(
        "--time-format", metavar="FORMAT", help="such as '%%d/%%m/%%Y %%H:%%M'; or serial, unix or number"
    )
    group.add_argument("--skip-invalid", action="store_true", default=None, help="drop and count unreadable rows")


def add_row_flags(group: "argparse._ArgumentGroup") -> None:
    group.add_argument("--threshold", type=float, metavar="RATING", help="keep ratings of at least this, each as 1")
    group.add_argument(
        "--keep",
        type=_kept,
        action="append",
        metavar="RULE",
        help="which rows count: event=like,listen or 'ms_played>=30000'",
    )
    group.add_argument("--ignore", action="append", metavar="COLUMN", help="set aside a column that was asked about")


def _kept(typed: str) -> tuple[str, list[str] | dict[str, float]]:
    if bound := re.fullmatch(r"([^=]+?) *(>=|<=|>|<) *(-?[\d.]+(e-?\d+)?)", typed):
        return bound[1], {_BOUNDS[bound[2]]: float(bound[3])}
    name, _, values = typed.partition("=")
    if not name or not values or name.endswith(("<", ">", "!")):
        raise argparse.ArgumentTypeError("write it like event=like,listen or, in quotes, 'ms_played>=30000'")
    return name, values.split(",")


def kept(args: argparse.Namespace) -> dict[str, Any]:
    keep: dict[str, Any] = {}
    for name, rule in args.keep or ():
        before = keep.get(name, type(rule)())
        if type(before) is not type(rule):
            raise UserError(f"--keep takes either values or limits for {name}, and not both.")
        keep[name] = before | rule if isinstance(rule, dict) else before + rule
    return keep


def settings_from(args: argparse.Namespace) -> "DataSettings":
    """The settings that the flags spell. Paths stay as they were typed."""
    from soundcheck.data.settings import DataSettings, Dialect

    flags = [*Dialect.model_fields, "threshold", "test", "validation", "time_format", "skip_invalid", "ignore"]
    given = {flag: getattr(args, flag) for flag in flags if getattr(args, flag) is not None}
    if args.names:
        given["names"] = Path(args.names).as_posix()
    columns = {role: column(role, getattr(args, role)) for role in _ROLES if getattr(args, role)}
    return DataSettings.checked({"files": args.data, "columns": columns, "keep": kept(args), **given})


def column(role: str, typed: str) -> Any:
    if role in ("time", "item") and "," in typed:
        return [column("part", part.strip()) for part in typed.split(",")]
    if typed.lower() == "none" and role not in ("user", "item"):
        return False
    return int(typed) if typed.isdecimal() and int(typed) > 0 else typed


def summary(reading: "Reading") -> str:
    """What was found, for a person to check."""
    settings, events, report = reading.settings, reading.events, reading.events.report
    lines = [("format", _format(reading.sheets[0].layout)), ("read", f"{report['rows']:,} rows")]
    lines += [("left out", name) for name in reading.left_out[:20]]
    lines += [("dropped", f"{count:,} {reason}") for reason, count in report["dropped"].items()]
    lines += [("merged", f"{report['merged']:,} rows that repeat a pair")] if report["merged"] else []
    lines += [("kept", f"{step['step']}: {_size(step)}") for step in report["steps"][1:]]
    if settings.names or settings.columns.name:
        lines += [("names", f"{reading.named:,} of {len(events.item_ids):,} items have a name besides their id")]
    lines += [("time", _times(events))] if events.time is not None else []
    lines += [("result", _size(report))]
    tables = [f"{sheet.layout.name}\n{sheet.table()}" for sheet in reading.sheets]
    questions = [f"`init` will ask: {question}" for question in reading.open_questions]
    return "\n\n".join([*tables, "\n".join(f"{label:<9}{text}" for label, text in lines), *questions])


def _times(events: "Events") -> str:
    from soundcheck.record import dates

    if events.ordered or events.time is None:
        return "the order of the file, earliest first"
    times, dated = dates.in_seconds(events.time), dates.are_dates(events.time)
    span = f"from {dates.shown(times.min(), dated)} to {dates.shown(times.max(), dated)}"
    return span if dated else f"plain numbers, {span}"


def _format(layout: "Layout") -> str:
    said = [_FORMATS[layout.format]]
    if layout.separator:
        said.append(f"separated by {_SEPARATORS.get(layout.separator, repr(layout.separator))}")
    if len(layout.members) > 1:
        said.append(f"in {len(layout.members):,} files")
    return ", ".join(said)


def _size(counts: dict[str, Any]) -> str:
    return f"{counts['users']:,} users, {counts['items']:,} items, {counts['pairs']:,} pairs"


def run(args: argparse.Namespace) -> None:
    from soundcheck.survey.source import describe

    reading = describe(settings_from(args), Path())
    if not args.json:
        print(summary(reading))
        return
    found = reading.settings.model_dump(include={"format", "separator", "columns", "ratings", "time_format"})
    found["columns"] = {role: taken or None for role, taken in found["columns"].items()}
    found |= {"named": reading.named, "left_out": reading.left_out, "questions": list(map(str, reading.open_questions))}
    print(json.dumps(reading.events.report | found, indent=2))
