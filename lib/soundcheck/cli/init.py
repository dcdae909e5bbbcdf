"""Start a report on your own data file."""

import argparse
from pathlib import Path

from soundcheck.cli import inspect, terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where the report will live")
    parser.add_argument("--data", type=Path, required=True, metavar="FILE", help="a log of plays, views or purchases")
    inspect.add_data_flags(parser)


def run(args: argparse.Namespace) -> None:
    from soundcheck.site import starter

    path, settings, report = starter.start(args.folder, inspect.settings_from(args, args.data))
    print(f"{inspect.summary(settings, report)}\n\nWrote {path}\n{terminal.next_step('new', path)}")
