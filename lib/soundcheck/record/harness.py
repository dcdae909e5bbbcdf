"""The stamp of `eval_core.py`, which ties a study to the ruler that measured it."""

import importlib.util
from pathlib import Path

from soundcheck.system import files

# The second gives the same split, ranks and scores as the first, so a study may go on from one to the other.
RELEASED = "38fec2fb6d85681c596e9e504cc12a5ad4942da31cf6f3123d764270a020e2a9"
SUCCESSOR = "998a57cb2ca9bbcee1855c3edf7cac58344488ea11a71965fdd07e2830bdeddb"


def stamp() -> str:
    """Of the file that this process would import."""
    spec = importlib.util.find_spec("eval_core")
    assert spec and spec.origin
    return files.text_hash(Path(spec.origin).read_bytes())


def accepted() -> set[str]:
    """The stamps under which a study may go on."""
    return {stamp(), RELEASED} if stamp() == SUCCESSOR else {stamp()}
