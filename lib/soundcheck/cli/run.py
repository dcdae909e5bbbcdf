"""Split, search, check seeds and build the site. It stops at the seal, and resumes if interrupted."""

import argparse

from soundcheck.cli import render, status, terminal
from soundcheck.system.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_params(parser)
    terminal.add_no_site(parser)
    parser.add_argument(
        "--plan-only", action="store_true", help="register the plan and stop, so that you can commit it"
    )
    parser.add_argument("--amend", metavar="REASON", help="record a changed plan; the report shows the reason")
    parser.add_argument("--retry", action="store_true", help="run failed trials again; the failures stay in the log")
    parser.add_argument("--workers", type=int, metavar="N", help="local worker processes (default: one per core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the trials on this Dask cluster")


def run(args: argparse.Namespace) -> None:
    from soundcheck.study import splitter
    from soundcheck.study.lifecycle import Study

    if args.workers is not None and args.workers < 1:
        raise UserError("--workers must be at least 1.")
    study = Study(args.params, workers=args.workers, scheduler=args.scheduler)
    if args.plan_only and args.retry:
        raise UserError("--retry runs trials, and --plan-only runs none. Give one of them.")
    if args.plan_only:
        study.register(args.amend)
    else:
        study.run(args.amend, args.retry)
    history = study.history
    if history.unsealed:
        print("The holdout has been unsealed, so no search runs.")
        splitter.split(study.params)  # fetches the data, which the site's recommender needs
    print(status.describe(study.params, study.records))
    if not (args.no_site or args.plan_only):
        render.build(study.params.root)
    print(terminal.next_step(history.stage, args.params))
