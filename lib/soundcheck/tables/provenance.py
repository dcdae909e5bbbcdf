"""Where results came from: the runs behind a figure, and what the log says of amendments and failures."""

from typing import Any

import pandas as pd

from soundcheck.config.view import metric_name
from soundcheck.record.events import Scored
from soundcheck.record.ranks import Records


def runs(records: Records, lines: list[int], folder: str | None = None) -> list[dict[str, Any]]:
    """The trials and refits among some lines of the log. With the `folder` of the records, each names its ranks."""
    history = records.history
    return [
        {
            "log_line": run.line,
            "trial": run.trial,
            "part": run.part,
            "seed": run.seed,
            "settings": history.settings_text(run.trial),
            metric_name(*history.primary): run.scores.get(history.primary[0]),
            **({"ranks": run.file and f"{folder}/{run.file}"} if folder else {}),
        }
        for run in (history.entries[line - 1] for line in lines)
        if isinstance(run, Scored)
    ]


def failures(records: Records) -> pd.DataFrame:
    failed = [entry for entry in records.history.entries if isinstance(entry, Scored) and entry.error]
    return pd.DataFrame([(run.trial, run.seed, run.error) for run in failed], columns=["Trial", "Seed", "Error"])


def amendments(records: Records) -> pd.DataFrame:
    rows = [(plan.when, ", ".join(plan.changes), plan.reason) for plan in records.history.plans if plan.reason]
    return pd.DataFrame(rows, columns=["When (UTC)", "What changed", "Reason"])
