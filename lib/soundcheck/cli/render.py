"""Build _site/ from every study that has records, real studies first."""

import argparse
from pathlib import Path

from soundcheck.cli import terminal


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_folder(parser)
    parser.add_argument("--again", action="store_true", help="execute every chapter, even those that have not changed")


def run(args: argparse.Namespace) -> None:
    build(args.folder, args.again)


def refresh(root: Path, no_site: bool) -> None:
    """A site that is there would go on telling of the study as it was."""
    if not no_site and (root / "_site").exists():
        build(root)


def build(root: Path, again: bool = False) -> Path:
    from soundcheck.site.render import render

    site = render(root, again)
    print(f"Open {site / 'index.html'}")
    return site
