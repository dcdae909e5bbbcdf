"""Score the promoted finalists on the holdout. This can be done once, and closes the study."""

import argparse
import sys

from soundcheck.cli import render, status, terminal
from soundcheck.models import SERVED
from soundcheck.system.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_params(parser)
    terminal.add_no_site(parser)
    parser.add_argument("--yes", action="store_true", help="do not ask first")


def run(args: argparse.Namespace) -> None:
    from soundcheck.study.lifecycle import Study

    study = Study(args.params)
    study.check_unsealable()
    if not args.yes:
        print(status.describe(study.params, study.records))
        print("After this the study allows no search and no other decision. Unseal? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise UserError("Not confirmed, so the holdout stays sealed. In a script, add --yes.")
    study.unseal()
    print(status.describe(study.params, study.records))
    if SERVED in study.history.finalists and not study.params.reproduces:
        study.recommender()  # fitted now, so that the first request is quick
    render.refresh(study.params.root, args.no_site)
    print(terminal.next_step("closed", args.params))
