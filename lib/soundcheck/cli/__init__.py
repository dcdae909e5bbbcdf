"""Offline recommender studies with a sealed holdout, published as an interactive report."""

import argparse

from soundcheck import __version__
from soundcheck.cli import data, report, study
from soundcheck.cli.arguments import ARGUMENTS
from soundcheck.system.errors import refuse_windows, reported

# None of them imports anything heavy until it runs.
COMMANDS = [
    *(study.demo, data.init, data.inspect, study.split, study.try_, study.run, study.status, study.promote),
    *(study.unseal, report.render, report.preview, report.quarto, report.upgrade, report.audit, report.export),
    *(study.recommend, data.compare),
]


def parser() -> argparse.ArgumentParser:
    whole = argparse.ArgumentParser(prog="soundcheck", description=__doc__)
    whole.add_argument("--version", action="version", version=f"soundcheck {__version__}")
    commands = whole.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        one = commands.add_parser(command.__name__.rstrip("_"), help=command.__doc__, description=command.__doc__)
        one.set_defaults(command=command)
        for names, options in ARGUMENTS[command]:
            one.add_argument(*names.split(), **options)
    return whole


def main(arguments: list[str] | None = None) -> None:
    args = parser().parse_args(arguments)
    with reported():
        refuse_windows()
        args.command(args)
