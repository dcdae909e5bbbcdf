"""Start a report on your own data file."""

import argparse
import difflib
from pathlib import Path

from soundcheck.cli import inspect, terminal
from soundcheck.system.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where the report will live")
    parser.add_argument(
        "--data",
        type=Path,
        action="append",
        required=True,
        metavar="FILE",
        help="a log of plays, views or purchases: a file, a folder or an archive. It may be given several times.",
    )
    parser.add_argument(
        "--split",
        choices=["random", "time", "timeline", "last", "users"],
        help="the protocol (default: timeline for dated data, or else random)",
    )
    parser.add_argument(
        "--name",
        action="append",
        help="the study's name, to add one to a report; or the column of item names, or none. It may be given twice.",
    )
    inspect.add_data_flags(parser, but="name")


def _names(args: argparse.Namespace) -> tuple[str, str | None]:
    """The study's name and the column of item names, from the flag that they share."""
    from soundcheck.data.columns import plain
    from soundcheck.data.members import detect

    given, args.name = args.name or [], None
    header = detect(args.data[:1], inspect.settings_from(args)).header if given else None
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


def run(args: argparse.Namespace) -> None:
    from soundcheck.site import first_study

    study, args.name = _names(args)
    started = first_study.start(args.folder, inspect.settings_from(args), args.split, study)
    print(f"{inspect.summary(started.reading)}\n\nWrote {started.path}")
    for model, reason in started.left_out.items():
        print(f"{model} is left out: {reason}.")
    units = [("hours", 3600), ("minutes", 60), ("seconds", 1)]
    time = next(f"{started.seconds / size:.0f} {unit}" for unit, size in units if started.seconds >= 2 * size)
    print(f"The search will take roughly {time} on this machine.\n{terminal.next_step('new', started.path)}")
