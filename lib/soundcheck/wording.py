"""How metrics, settings and plain-text tables are written, wherever they appear."""

import unicodedata
from collections.abc import Sequence

from soundcheck.history import History

METRIC_NAMES = {"ndcg": "NDCG", "recall": "Recall", "precision": "Precision", "mrr": "MRR", "map": "MAP"}


def metric_name(metric: str, k: int) -> str:
    return f"{METRIC_NAMES[metric]}@{k}"


def settings_text(history: History, name: str) -> str:
    """The settings that the plan names; the rest are at their defaults."""
    trial, search = history.ever_planned[name], history.plan["spec"]["search"]
    named = search["sweeps" if trial["role"] == "sweep" else "models"].get(trial["model"], trial["settings"])
    shown = {key: value for key, value in trial["settings"].items() if key in named}
    return ", ".join(f"{key} {value:g}" if type(value) is float else f"{key} {value}" for key, value in shown.items())


def text_table(rows: Sequence[Sequence[str]], sides: str = "") -> str:
    """Columns, aligned left unless `sides` has an r for them. Dropping control characters keeps a name from driving
    the terminal."""
    cells = [["".join(c for c in cell if unicodedata.category(c) != "Cc") for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(at: int, cell: str) -> str:
        gap = " " * (widths[at] - _width(cell))
        return gap + cell if sides[at : at + 1] == "r" else cell + gap

    return "\n".join("  ".join(padded(at, cell) for at, cell in enumerate(row)).rstrip() for row in cells)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
