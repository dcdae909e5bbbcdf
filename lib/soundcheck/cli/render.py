"""Build _site/ from every study that has records, real studies first."""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, nargs="?", default=Path(), metavar="DIR", help="the report (default: here)"
    )
    parser.add_argument("--again", action="store_true", help="execute every chapter, even those that have not changed")


def run(args: argparse.Namespace) -> None:
    build(args.folder, args.again)


def build(root: Path, again: bool = False) -> Path:
    from soundcheck.report.site import render

    site = render(root, again)
    print(f"Open {site / 'index.html'}")
    return site
