"""Write a paper's tables, methods paragraph and figures, from the records."""

import argparse
from pathlib import Path

from soundcheck.cli import terminal


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_folder(parser)
    many = {"nargs": "+", "action": "extend", "default": []}
    parser.add_argument("--to", type=Path, required=True, metavar="FOLDER", help="where to write")
    parser.add_argument("--study", metavar="NAME", help="(default: those of real data)", **many)  # type: ignore[arg-type]
    parser.add_argument("--metric", type=str.lower, help="(default: all six)", **many)  # type: ignore[arg-type]
    parser.add_argument("-k", type=int, help="cutoffs (default: each study's primary one)", **many)  # type: ignore[arg-type]
    parser.add_argument("--decimals", type=int, default=4, help="(default: 4)")
    parser.add_argument("--no-figures", action="store_true", help="write only the tables and the text")


def run(args: argparse.Namespace) -> None:
    from soundcheck.paper import export

    choices = {"studies": args.study, "metrics": args.metric, "cutoffs": args.k, "decimals": args.decimals}
    folder = export(args.folder, args.to, figures=not args.no_figures, **choices)
    print(f"Wrote results.tex, settings.tex, methods.md{'' if args.no_figures else ' and figures/'} in {folder}")
