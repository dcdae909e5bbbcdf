"""Write what a model that is run elsewhere may train on: train.csv and known.csv."""

import argparse
from pathlib import Path

from soundcheck.cli import terminal


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_params(parser)
    parser.add_argument("--to", type=Path, required=True, metavar="FOLDER", help="where to write")


def run(args: argparse.Namespace) -> None:
    from soundcheck.study.lifecycle import Study

    folder = Study(args.params).split(args.to)
    print(
        f"Wrote train.csv and known.csv in {folder}. Make a list for every user from each, and add to `search.models`:"
    )
    print("    NAME: {lists: {search_test: LISTS-FROM-TRAIN, holdout: LISTS-FROM-KNOWN}}")
