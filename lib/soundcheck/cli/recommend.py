"""Recommend from a closed study's finalist, for one request or for every user."""

import argparse
import dataclasses
import json
import sys
from contextlib import suppress
from pathlib import Path

from soundcheck.cli import terminal
from soundcheck.models import FLOOR
from soundcheck.system import grids
from soundcheck.system.errors import DataMissing, UserError


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_params(parser)
    many = {"nargs": "+", "action": "extend", "default": []}
    parser.add_argument("--model", metavar="NAME", help="any finalist (default: ease, or else the search's leader)")
    parser.add_argument("--all", action="store_true", help="write every user's list to --out")
    parser.add_argument("--out", type=Path, metavar="FILE", help="ending in .csv, .parquet or .trec")
    parser.add_argument("--user", metavar="ID", help="a user of the data")
    parser.add_argument("--artist", "--item", metavar="NAME", help="items by name, in any case", **many)  # type: ignore[arg-type]
    parser.add_argument("--id", metavar="ID", help="items by id, where several share a name", **many)  # type: ignore[arg-type]
    parser.add_argument("-k", type=int, default=10, help="the length of the list (default: 10)")
    parser.add_argument("--diversity", type=float, default=0.0, help="from 0 (most relevant) to 1 (most varied)")
    parser.add_argument("--json", action="store_true", help="print JSON")


def _write_all(args: argparse.Namespace) -> None:
    from soundcheck.config import params
    from soundcheck.data import sources
    from soundcheck.serve import everyone
    from soundcheck.study import any_finalist

    if not (args.all and args.out) or args.user or args.artist or args.id or args.diversity or args.json:
        raise UserError("--all and --out FILE go together, and with no other option but --model and -k.")
    everyone.kind_of(args.out)
    study = params.load(args.params)
    system = any_finalist.recommender(study, args.model)
    with suppress(DataMissing):
        out = args.out.resolve()
        taken = [path for path in (out, *out.parents) if path.exists()]
        if any(path.samefile(source) for source in sources.locate(study.data, study.root, False) for path in taken):
            raise UserError(f"{args.out} is the study's source data, or among it. Choose another place for the lists.")
    system.recommend_all(args.k, args.out)
    print(f"Wrote the lists of {system.name} for {len(system.user_ids):,} users to {args.out}")


def run(args: argparse.Namespace) -> None:
    from soundcheck.config import params
    from soundcheck.study import any_finalist

    if args.all or args.out:
        _write_all(args)
        return
    system = any_finalist.recommender(params.load(args.params), args.model)
    answer = system.recommend(
        args.artist, user=args.user, ids=args.id, k=args.k, diversity=args.diversity, explain=True
    )
    notes = [f"There is no user {args.user!r}."] if args.user is not None and not len(system.history(args.user)) else []
    for name, near in answer.unmatched.items():
        notes.append(f"Nothing is called {name!r}." + (f" Near matches: {', '.join(map(repr, near))}." if near else ""))
    for name, fits in answer.matched.items():
        notes += [f"{name!r} fits {', '.join(map(repr, fits))}; all are used."] if len(fits) > 1 else []
    if answer.source == FLOOR != system.name:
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
    print(grids.plain([["", "name", "score", "because of" if any(row[3] for row in rows) else ""], *rows]))
