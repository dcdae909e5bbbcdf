"""Check a study's records against each other, and the site's figures against the records."""

import argparse
import sys

from soundcheck.cli import terminal


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_params(parser)
    parser.add_argument(
        "--replay", action="store_true", help="also recompute the split and the finalists from the data"
    )


def run(args: argparse.Namespace) -> None:
    from soundcheck.audit.checks import audit
    from soundcheck.config import params

    failed = 0
    for finding in audit(params.load(args.params), replay=args.replay):
        print(f"{finding.status:<5} {finding.check}: {finding.detail}", flush=True)
        failed += finding.status == "FAIL"
    if failed:
        sys.exit(f"The audit failed {failed} of its checks.")
