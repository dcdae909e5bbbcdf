"""Score and compare ranked lists from any other tool."""

import argparse
from pathlib import Path

from soundcheck.cli import inspect

_COLUMNS = {
    "truth_user": "the truth's users",
    "truth_item": "the truth's items",
    "relevance": "the truth's grades or ratings, or none",
    "user": "a run's users",
    "item": "a run's items",
    "score": "a run's scores, the highest first, or none",
    "rank": "a run's ranks, the lowest first, or none",
}
_OUTPUTS = {"json": "JSON", "markdown": "Markdown tables", "latex": "LaTeX tables (they need booktabs)"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("truth", type=Path, help="the held-out items: TREC qrels, or a table of user and item")
    parser.add_argument("runs", type=Path, nargs="+", metavar="run", help="TREC, or a table of user, item and score")
    parser.add_argument("-k", type=int, default=10, help="the cutoff (default: 10)")
    parser.add_argument(
        "--metric",
        type=str.lower,
        default="ndcg",
        help="gets the verdicts: precision, recall, ndcg (default), mrr, map or hit",
    )
    group = parser.add_argument_group("reading the files", "Give a column by its heading, or by its number from 1.")
    for role, meaning in _COLUMNS.items():
        group.add_argument(f"--{role.replace('_', '-')}", metavar="COLUMN", help=meaning)
    inspect.add_row_flags(group)
    group.add_argument("--format", choices=["delimited", "lists"], help="whether a cell holds one item or a list")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether 0,1,2 is a header")
    group.add_argument("--encoding", help="such as cp1252 or utf-16 (default: utf-8)")
    group.add_argument("--decimal", metavar="MARK", help="the decimal mark, '.' or ','")
    output = parser.add_mutually_exclusive_group()
    for name, what in _OUTPUTS.items():
        output.add_argument(f"--{name}", dest="output", action="store_const", const=name, help=f"print {what}")


def run(args: argparse.Namespace) -> None:
    from soundcheck.comparison import compare

    flags = ("threshold", "ignore", "format", "header", "encoding", "decimal")
    options = {flag: getattr(args, flag) for flag in flags if getattr(args, flag) is not None}
    options |= {role: inspect.column(role, getattr(args, role)) for role in _COLUMNS if getattr(args, role)}
    result = compare(args.truth, args.runs, args.k, args.metric, keep=inspect.kept(args), **options)
    print(getattr(result, f"to_{args.output or 'text'}")())
