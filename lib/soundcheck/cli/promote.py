"""Record the decision: one finalist per model, and why."""

import argparse
from pathlib import Path

from soundcheck.cli import status, terminal


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_params(parser)
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help="trials by name, as `status --trials` lists them")
    parser.add_argument("--best", action="store_true", help="take the leader of every model that has no trial named")
    parser.add_argument("--file", type=Path, help="a decision file that names the finalists by their settings")
    parser.add_argument("--reason", default="", metavar="TEXT", help="why these; the report shows it")


def run(args: argparse.Namespace) -> None:
    from soundcheck.study.lifecycle import Study

    study = Study(args.params)
    study.promote(args.trials, reason=args.reason, best=args.best, file=args.file)
    print(f"{status.describe(study.params, study.history)}\n{terminal.next_step(study.history.stage, args.params)}")
