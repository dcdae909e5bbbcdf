"""Build _site/ from every study that has records, real studies first."""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, nargs="?", default=Path(), metavar="DIR", help="the report (default: here)"
    )


def run(args: argparse.Namespace) -> None:
    build(args.folder)


def build(root: Path) -> Path:
    from soundcheck.report.site import render

    site = render(root)
    print(f"Open {site / 'index.html'}")
    return site
