"""Record the decision: one finalist per search, and why."""

import argparse
from pathlib import Path

from soundcheck.cli import render, status, terminal


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_params(parser)
    terminal.add_no_site(parser)
    parser.add_argument("trials", nargs="*", metavar="TRIAL", help="trials by name, as `status --trials` lists them")
    parser.add_argument("--best", action="store_true", help="take the leader of every model that has no trial named")
    parser.add_argument("--file", type=Path, help="a decision file that names the finalists by their settings")
    parser.add_argument("--reason", default="", metavar="TEXT", help="why these; the report shows it")


def run(args: argparse.Namespace) -> None:
    from soundcheck.study.lifecycle import Study

    study = Study(args.params)
    study.promote(args.trials, reason=args.reason, best=args.best, file=args.file)
    print(status.describe(study.params, study.records))
    render.refresh(study.params.root, args.no_site)
    print(terminal.next_step(study.history.stage, args.params))
