"""What several commands share: their arguments, tables, and the next step to suggest."""

import argparse
import shlex
import unicodedata
from collections.abc import Sequence
from pathlib import Path

STEPS = {
    "promoted": "soundcheck unseal {}",
    "unsealing": "soundcheck unseal {}",
    "searched": 'soundcheck promote {} --best --reason "..."',
    "closed": "soundcheck audit {}",
}


def add_params(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("params", type=Path, metavar="PARAMS", help="the study's parameter file")


def add_no_site(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-site", action="store_true", help="do not build the site")


def next_step(stage: str, params: Path) -> str:
    return "Next: " + STEPS.get(stage, "soundcheck run {}").format(shlex.quote(str(params)))


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns. Control characters are dropped, so that a name cannot drive the terminal."""
    cells = [["".join(c for c in cell if unicodedata.category(c) != "Cc") for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    )


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
