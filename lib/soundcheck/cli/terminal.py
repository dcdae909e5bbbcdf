"""What several commands share: their arguments, and the next step to suggest."""

import argparse
import shlex
from pathlib import Path

STEPS = {
    "promoted": "soundcheck unseal {}",
    "unsealing": "soundcheck unseal {}",
    "searched": 'soundcheck promote {} --best --reason "..."',
    "closed": "soundcheck audit {}",
}


def add_params(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("params", type=Path, metavar="PARAMS", help="the study's parameter file")


def _report(typed: str) -> Path:
    """A parameter file stands for its report."""
    path = Path(typed)
    if not path.is_file():
        return path
    from soundcheck.config.params import root_of

    return root_of(path)


def add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=_report, nargs="?", default=Path(), metavar="DIR", help="the report (default: here)"
    )


def add_no_site(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-site", action="store_true", help="do not build the site")


def next_step(stage: str, params: Path) -> str:
    return "Next: " + STEPS.get(stage, "soundcheck run {}").format(shlex.quote(str(params)))
