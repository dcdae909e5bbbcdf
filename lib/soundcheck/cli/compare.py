"""Score and compare ranked lists from any other tool."""

import argparse
from pathlib import Path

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
    parser.add_argument("--encoding", default="utf-8", help="such as cp1252 or utf-16 (default: utf-8)")
    parser.add_argument("--decimal", metavar="MARK", help="the decimal mark, '.' or ','")
    output = parser.add_mutually_exclusive_group()
    for name, what in _OUTPUTS.items():
        output.add_argument(f"--{name}", dest="output", action="store_const", const=name, help=f"print {what}")


def run(args: argparse.Namespace) -> None:
    from soundcheck.comparison import compare

    result = compare(args.truth, args.runs, args.k, args.metric, encoding=args.encoding, decimal=args.decimal)
    print(getattr(result, f"to_{args.output or 'text'}")())
