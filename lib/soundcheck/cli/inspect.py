"""Say how a data file is read: its columns, and what was merged and dropped."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from soundcheck.data.settings import DataSettings

_ROLES = {
    "user": "the users' column",
    "item": "the items' column",
    "name": "the column of item names, or none",
    "count": "the column of counts or ratings, or none",
    "time": "the column of times, or several such as year,month,day, or none",
}
_SEPARATORS = {"\t": "tabs", " ": "spaces", ",": "commas", ";": "semicolons"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="CSV, TSV, Parquet, a MovieLens file or user-then-items lines")
    add_data_flags(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the data", "Give a column by its heading, or by its number from 1.")
    for role, meaning in _ROLES.items():
        group.add_argument(f"--{role}", metavar="COLUMN", help=meaning)
    group.add_argument("--threshold", type=float, metavar="RATING", help="keep ratings of at least this, each as 1")
    group.add_argument("--test", type=Path, action="append", metavar="FILE", help="a published test file")
    group.add_argument("--validation", type=Path, action="append", metavar="FILE", help="a published search-test file")
    group.add_argument("--names", type=Path, metavar="FILE", help="a table of item ids and their names")
    group.add_argument("--format", choices=["delimited", "parquet", "lines"], help="lines: a user, then their items")
    group.add_argument("--separator", help="between columns, such as ';', tab or space")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    group.add_argument("--quoted", action=argparse.BooleanOptionalAction, help="whether double quotes enclose cells")
    group.add_argument("--encoding", help="such as cp1252 or utf-16 (default: utf-8)")
    group.add_argument("--decimal", metavar="MARK", help="the decimal mark, '.' or ','")
    group.add_argument("--time-format", metavar="FORMAT", help="such as '%%d/%%m/%%Y %%H:%%M'")
    group.add_argument("--skip-invalid", action="store_true", default=None, help="drop and count unreadable rows")


def settings_from(args: argparse.Namespace, file: Path | str) -> "DataSettings":
    """The settings that the flags spell. Paths stay as they were typed."""
    from soundcheck.data.settings import DataSettings, Dialect

    flags = [*Dialect.model_fields, "threshold", "test", "validation", "time_format", "skip_invalid"]
    given = {flag: getattr(args, flag) for flag in flags if getattr(args, flag) is not None}
    if args.names:
        given["names"] = Path(args.names).as_posix()
    columns = {role: _column(role, getattr(args, role)) for role in _ROLES if getattr(args, role)}
    return DataSettings.checked({"files": file, "columns": columns, **given})


def _column(role: str, typed: str) -> Any:
    if role == "time" and "," in typed:
        return [_column("part", part.strip()) for part in typed.split(",")]
    if typed.lower() == "none" and role not in ("user", "item"):
        return False
    return int(typed) if typed.isdecimal() and int(typed) > 0 else typed


def summary(settings: "DataSettings", report: dict[str, Any]) -> str:
    """What `describe` found, for a person to check."""
    lines = [("format", _format(settings))]
    if settings.columns.user and settings.columns.item:
        lines += [(role, _choice(settings, role)) for role in _ROLES]
    lines += [("read", f"{report['rows']:,} rows")]
    lines += [("dropped", f"{count:,} {reason}") for reason, count in report["dropped"].items()]
    lines += [("merged", f"{report['merged']:,} rows that repeat a pair")] if report["merged"] else []
    lines += [("kept", f"{step['step']}: {_size(step)}") for step in report["steps"][1:]]
    lines += [("result", _size(report))]
    return "\n".join(f"{label:<9}{text}" for label, text in lines)


def _format(settings: "DataSettings") -> str:
    if settings.generated:
        return "generated"
    if settings.format == "parquet":
        return "Parquet"
    if settings.format is None or settings.separator is None:
        return "differs from file to file"
    separator = _SEPARATORS.get(settings.separator, repr(settings.separator))
    return f"{'a user, then their items' if settings.format == 'lines' else 'columns'}, separated by {separator}"


def _choice(settings: "DataSettings", role: str) -> str:
    column = getattr(settings.columns, role)
    if role == "name" and settings.names:
        return f"from {Path(settings.names).name}"
    if not column:
        return "none; each row counts as 1" if role == "count" else "none"
    parts = column if isinstance(column, tuple) else [column]
    shown = ", ".join(f"column {part}" if isinstance(part, int) else part for part in parts)
    if role == "count" and settings.threshold is not None:
        return f"{shown}; {settings.threshold:g} or more counts as 1"
    if role == "count" and any(word in shown.lower() for word in ("rating", "stars", "overall", "score")):
        return f"{shown}; low ratings count too, unless --threshold drops them"
    return shown


def _size(counts: dict[str, Any]) -> str:
    return f"{counts['users']:,} users, {counts['items']:,} items, {counts['pairs']:,} pairs"


def run(args: argparse.Namespace) -> None:
    from soundcheck.data.load import describe

    settings, events = describe(settings_from(args, args.file), Path())
    report = events.report
    if args.json:
        found = settings.model_dump(include={"format", "separator", "columns"})
        print(json.dumps(report | found, indent=2))
    else:
        print(summary(settings, report))
