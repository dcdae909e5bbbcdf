"""Recommend from a closed study's served model."""

import argparse
import dataclasses
import json
import sys

from soundcheck.cli import terminal
from soundcheck.models import FLOOR
from soundcheck.system import grids


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_params(parser)
    many = {"nargs": "+", "action": "extend", "default": []}
    parser.add_argument("--user", metavar="ID", help="a user of the data")
    parser.add_argument("--artist", "--item", metavar="NAME", help="items by name, in any case", **many)  # type: ignore[arg-type]
    parser.add_argument("--id", metavar="ID", help="items by id, where several share a name", **many)  # type: ignore[arg-type]
    parser.add_argument("-k", type=int, default=10, help="the length of the list (default: 10)")
    parser.add_argument("--diversity", type=float, default=0.0, help="from 0 (most relevant) to 1 (most varied)")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    from soundcheck.config import params
    from soundcheck.study import served

    system = served.recommender(params.load(args.params))
    answer = system.recommend(
        args.artist, user=args.user, ids=args.id, k=args.k, diversity=args.diversity, explain=True
    )
    notes = [f"There is no user {args.user!r}."] if args.user is not None and not len(system.history(args.user)) else []
    for name, near in answer.unmatched.items():
        notes.append(f"Nothing is called {name!r}." + (f" Near matches: {', '.join(map(repr, near))}." if near else ""))
    for name, fits in answer.matched.items():
        notes += [f"{name!r} fits {', '.join(map(repr, fits))}; all are used."] if len(fits) > 1 else []
    if answer.source == FLOOR:
        reranked = ", reranked for diversity" if args.diversity else ""
        notes.append(f"With no usable history, this is the popularity list{reranked}.")
    for note in notes:
        print(note, file=sys.stderr if args.json else sys.stdout)
    if args.json:
        print(json.dumps(dataclasses.asdict(answer), indent=2))
        return
    rows = [
        [str(at), item.name, f"{item.score:.4g}", ", ".join(item.because)] for at, item in enumerate(answer.items, 1)
    ]
    print(grids.plain([["", "name", "score", "" if answer.source == FLOOR else "because of"], *rows]))
