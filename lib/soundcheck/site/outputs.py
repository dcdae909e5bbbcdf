"""The names by which a chapter's outputs are known to the build, and the one form that a figure's data takes."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from typing import Any

from soundcheck.system import grids

KEY = "soundcheck"  # in a notebook's or an output's metadata
FROM_TOP = "site:"  # begins a link from the top of the site, whatever folder its page is in
MANIFEST = "soundcheck.json"  # what the site was built from, for the audit
DATASET = "figure"
VEGA_LITE = "application/vnd.vegalite.v5+json"  # the newest that every JupyterLab 4 draws
RECOMMENDER = "application/vnd.soundcheck.recommender+json"


def as_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """With a byte order mark, and an apostrophe before text that a spreadsheet would run as a formula."""
    out = io.StringIO()
    csv.writer(out).writerows([grids.inert(cell) for cell in row] for row in [columns, *rows])
    return out.getvalue().encode("utf-8-sig")


def as_script(value: Any) -> str:
    """JSON that can neither end its script element nor open a Quarto shortcode."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
