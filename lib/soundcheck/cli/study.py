"""The commands that take a study from its plan to its recommender."""

import dataclasses
import json
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import Any

import soundcheck
from soundcheck.cli import report
from soundcheck.cli.arguments import JSON, MANY, PARAMS, TO, flag, takes, value
from soundcheck.system import grids
from soundcheck.system.errors import DataMissing, UserError

NO_SITE = flag("--no-site", "do not build the site")


def _tell(study: Any, args: Namespace, site: bool) -> None:
    """A site that is there would go on telling of the study as it was."""
    from soundcheck.study.status import next_step

    print(study)
    if site and not args.no_site:
        report.build(study.params.root)
    print(next_step(study.history.stage, args.params))


@takes(NO_SITE)
def demo(args: Namespace) -> None:
    """Run the embedded study on generated data, from nothing to the site, in this folder."""
    from soundcheck import start

    print(start.demo(Path.cwd()))
    if not args.no_site:
        report.build(Path.cwd())


@takes(PARAMS, TO)
def split(args: Namespace) -> None:
    """Write what a model that is run elsewhere may train on: train.csv and known.csv."""
    folder = soundcheck.Study(args.params).split(args.to)
    print(f"Wrote train.csv and known.csv in {folder}. Make every user a list from each, and add to `search.models`:")
    print("    NAME: {lists: {search_test: LISTS-FROM-TRAIN, holdout: LISTS-FROM-KNOWN}}")


@takes(
    PARAMS,
    value("model", "MODEL", "a name under `search.models`"),
    value("--set", "NAME=VALUE", "settings, such as factors=64", **MANY),
)
def try_(args: Namespace) -> None:
    """Fit one model in the foreground and score it on search-test. It is logged and counted, and never promoted."""
    from soundcheck.config.view import metric_name

    study = soundcheck.Study(args.params)
    tried, k = study.try_model(args.model, **dict(map(_setting, args.set))), study.params.primary.k
    print("  ".join(f"{metric_name(metric, k)} {score:.4f}" for metric, score in tried.scores.items()))
    when = f", at epoch {tried.epochs}" if tried.epochs else ""
    print(f"On search-test{when}. Tries by hand so far: {len(study.history.tries)}; the report counts them.")
    if (study.params.root / "_site").exists():
        print("The site shows this one after `soundcheck render`.")


def _setting(typed: str) -> tuple[str, object]:
    import yaml

    name, equals, given = typed.partition("=")
    with suppress(yaml.YAMLError):
        if equals:
            return name, yaml.safe_load(given)
    raise UserError(f"--set takes NAME=VALUE, as in factors=64, and not {typed!r}.")


@takes(
    PARAMS,
    NO_SITE,
    flag("--plan-only", "register the plan and stop, so that you can commit it"),
    value("--amend", "REASON", "record a changed plan; the report shows the reason"),
    flag("--retry", "run failed trials again; the failures stay in the log"),
    value("--workers", "N", "local worker processes (default: one per core)", type=int),
    value("--scheduler", "ADDRESS", "run the trials on this Dask cluster"),
)
def run(args: Namespace) -> None:
    """Split, search, check seeds and build the site. It stops at the seal, and resumes if interrupted."""
    from soundcheck.study import splitter

    if args.workers is not None and args.workers < 1:
        raise UserError("--workers must be at least 1.")
    if args.plan_only and args.retry:
        raise UserError("--retry runs trials, and --plan-only runs none. Give one of them.")
    study = soundcheck.Study(args.params, workers=args.workers, scheduler=args.scheduler)
    if args.plan_only:
        study.register(args.amend)
    else:
        study.run(args.amend, args.retry)
    if study.history.unsealed:
        print("The holdout has been unsealed, so no search runs.")
        splitter.split(study.params)  # fetches the data, which the site's recommender needs
    _tell(study, args, site=not args.plan_only)


@takes(PARAMS, flag("--trials", "list every trial, with the names that promote takes"), JSON)
def status(args: Namespace) -> None:
    """Show a study's stage, progress and leaders."""
    from soundcheck.search import plan
    from soundcheck.study import guards
    from soundcheck.study import status as state

    study = soundcheck.Study(args.params)
    history = study.history
    guards.never_resealed(history, study.params)
    if args.json:
        print(json.dumps(state.facts(study.records), indent=2))
    elif args.trials and history.plans:
        print(state.trials(history, list(history.planned)))
    elif changes := plan.changes(history, study.params):
        remedy = "Undo that" if history.unsealed else 'Undo that, or use `soundcheck run` with --amend "the reason"'
        print(f"{study}\nThe plan has changed since it was registered: {', '.join(changes)}. {remedy}.")
    else:
        _tell(study, args, site=False)


@takes(
    PARAMS,
    NO_SITE,
    value("trials", "TRIAL", "trials by name, as `status --trials` lists them", nargs="*"),
    flag("--best", "take the leader of every model that has no trial named"),
    value("--file", None, "a decision file that names the finalists by their settings", type=Path),
    value("--reason", "TEXT", "why these; the report shows it", default=""),
)
def promote(args: Namespace) -> None:
    """Record the decision: one finalist per search, and why."""
    study = soundcheck.Study(args.params)
    study.promote(args.trials, reason=args.reason, best=args.best, file=args.file)
    _tell(study, args, site=(study.params.root / "_site").exists())


@takes(PARAMS, NO_SITE, flag("--yes", "do not ask first"))
def unseal(args: Namespace) -> None:
    """Score the promoted finalists on the holdout. This can be done once, and closes the study."""
    from soundcheck.study import served

    study = soundcheck.Study(args.params)
    study.check_unsealable()
    if not args.yes:
        print(
            f"{study}\nAfter this the study allows no search and no other decision. Unseal? [y/N] ", end="", flush=True
        )
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise UserError("Not confirmed, so the holdout stays sealed. In a script, add --yes.")
    study.unseal()
    if not study.params.reproduces:
        served.at_hand(study.params)  # fitted now, so that the first request is quick
    _tell(study, args, site=(study.params.root / "_site").exists())


@takes(
    PARAMS,
    value("--model", "NAME", "any finalist (default: ease, or else the search's leader)"),
    flag("--all", "write every user's list to --out"),
    value("--out", "FILE", "ending in .csv, .parquet or .trec", type=Path),
    value("--user", "ID", "a user of the data"),
    value("--artist --item", "NAME", "items by name, in any case", **MANY),
    value("--id", "ID", "items by id, where several share a name", **MANY),
    value("-k", None, "the length of the list (default: 10)", type=int, default=10),
    value("--diversity", None, "from 0 (most relevant) to 1 (most varied)", type=float, default=0.0),
    JSON,
)
def recommend(args: Namespace) -> None:
    """Recommend from a closed study's finalist, for one request or for every user."""
    from soundcheck.models import FLOOR

    if args.all or args.out:
        _write_all(args)
        return
    system = soundcheck.Study(args.params).recommender(args.model)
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


def _write_all(args: Namespace) -> None:
    from soundcheck.data import sources
    from soundcheck.serve import everyone

    if not (args.all and args.out) or args.user or args.artist or args.id or args.diversity or args.json:
        raise UserError("--all and --out FILE go together, and with no other option but --model and -k.")
    everyone.kind_of(args.out)
    opened = soundcheck.Study(args.params)
    study, system = opened.params, opened.recommender(args.model)
    with suppress(DataMissing):
        out = args.out.resolve()
        taken = [path for path in (out, *out.parents) if path.exists()]
        if any(path.samefile(source) for source in sources.locate(study.data, study.root, False) for path in taken):
            raise UserError(f"{args.out} is the study's source data, or among it. Choose another place for the lists.")
    system.recommend_all(args.k, args.out)
    print(f"Wrote the lists of {system.name} for {len(system.user_ids):,} users to {args.out}")
