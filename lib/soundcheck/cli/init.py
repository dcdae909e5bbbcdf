"""Start a report on your own data file."""

import argparse
from pathlib import Path

from soundcheck.cli import inspect, terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where the report will live")
    parser.add_argument("--data", type=Path, required=True, metavar="FILE", help="a log of plays, views or purchases")
    parser.add_argument(
        "--split",
        choices=["random", "time", "timeline", "last", "users"],
        help="the protocol (default: timeline for dated data, or else random)",
    )
    inspect.add_data_flags(parser)


def run(args: argparse.Namespace) -> None:
    from soundcheck.site import first_study

    started = first_study.start(args.folder, inspect.settings_from(args, args.data), args.split)
    print(f"{inspect.summary(started.reading)}\n\nWrote {started.path}")
    for model, reason in started.left_out.items():
        print(f"{model} is left out: {reason}.")
    minutes = started.seconds / 60
    time = f"{minutes / 60:.0f} hours" if minutes > 120 else f"{float(f'{max(minutes, 2):.1g}'):.0f} minutes"
    print(f"The search will take roughly {time} on this machine.\n{terminal.next_step('new', started.path)}")
