"""Fit one model in the foreground and score it on search-test. It is logged and counted, and never promoted."""

import argparse

from soundcheck.cli import terminal
from soundcheck.system.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    terminal.add_params(parser)
    parser.add_argument("model", metavar="MODEL", help="a name under `search.models`")
    parser.add_argument(
        "--set", nargs="+", action="extend", default=[], metavar="NAME=VALUE", help="settings, such as factors=64"
    )


def run(args: argparse.Namespace) -> None:
    from soundcheck.config.view import metric_name
    from soundcheck.study.lifecycle import Study

    study = Study(args.params)
    tried = study.try_model(args.model, **dict(map(_setting, args.set)))
    print(
        "  ".join(
            f"{metric_name(metric, study.params.primary.k)} {score:.4f}" for metric, score in tried.scores.items()
        )
    )
    when = f", at epoch {tried.epochs}" if tried.epochs else ""
    print(f"On search-test{when}. Tries by hand so far: {len(study.history.tries)}; the report counts them.")
    if (study.params.root / "_site").exists():
        print("The site shows this one after `soundcheck render`.")


def _setting(typed: str) -> tuple[str, object]:
    import yaml

    name, equals, value = typed.partition("=")
    try:
        if equals:
            return name, yaml.safe_load(value)
    except yaml.YAMLError:
        pass
    raise UserError(f"--set takes NAME=VALUE, as in factors=64, and not {typed!r}.")
