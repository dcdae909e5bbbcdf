"""Tables to read, not to draw: how the data was prepared, the finalists, and the log."""

import itertools

import pandas as pd

from soundcheck.history import SEARCH_TEST
from soundcheck.log import Entry
from soundcheck.records import Records
from soundcheck.tables.recipe import label
from soundcheck.view import View
from soundcheck.wording import settings_text


def preparation(records: Records, view: View) -> pd.DataFrame:
    names = {
        "step": "Step",
        "users": view.words.users.capitalize(),
        "items": view.words.items.capitalize(),
        "pairs": "Pairs",
    }
    steps = pd.DataFrame(records.history.split["report"]["steps"])[list(names)]
    return steps.map(lambda cell: cell if isinstance(cell, str) else f"{cell:,}").rename(columns=names)


def chosen(records: Records, view: View) -> pd.DataFrame:
    history, rows = records.history, []
    for model, name in history.finalists.items():
        score = records.metrics(history.results[name], view.k)[view.metric].mean()
        rows.append(
            (label(records, model), f"{score:.4f}", history.tried[model], settings_text(history, name) or "none")
        )
    return pd.DataFrame(rows, columns=["Model", view.name, "Trials", "Settings"]).sort_values(
        view.name, ascending=False
    )


def runs(records: Records, lines: list[int]) -> list[Entry]:
    """The trials and refits among some lines of the log."""
    history = records.history
    return [
        {
            "log_line": run["line"],
            "trial": run["trial"],
            "part": run.get("part", SEARCH_TEST),
            "seed": run["seed"],
            "settings": settings_text(history, run["trial"]),
            "ranks": run["file"],
        }
        for run in (history.entries[line - 1] for line in lines)
        if "trial" in run
    ]


def failures(records: Records) -> pd.DataFrame:
    rows = [(entry["trial"], entry["seed"], entry["error"]) for entry in records.history.entries if "error" in entry]
    return pd.DataFrame(rows, columns=["Trial", "Seed", "Error"])


def amendments(records: Records) -> pd.DataFrame:
    plans = [plan for plan in records.history.all("plan") if "reason" in plan]
    rows = [(_when(plan), ", ".join(plan["changes"]), plan["reason"]) for plan in plans]
    return pd.DataFrame(rows, columns=["When (UTC)", "What changed", "Reason"])


def timeline(records: Records) -> pd.DataFrame:
    rows = []
    for (event, _), group in itertools.groupby(records.history.entries, lambda e: (e["event"], e.get("part"))):
        entries = list(group)
        for run in [entries] if event in ("trial", "refit") else [[entry] for entry in entries]:
            lines = "–".join(str(line) for line in sorted({run[0]["line"], run[-1]["line"]}))
            rows.append((_when(run[0]), lines, _happened(run)))
    return pd.DataFrame(rows, columns=["When (UTC)", "Log lines", "What happened"])


def hashes(records: Records) -> pd.DataFrame:
    history = records.history
    rows = {
        "eval_core.py": history.plan["harness"],
        "plan": history.plan["spec_hash"],
        "last log line": history.entries[-1]["hash"],
    }
    rows |= {f"source file {at}": sha for at, sha in enumerate(history.split["sources"], 1)}
    rows |= {f"{name.replace('_', '-')} matrix": sha for name, sha in history.split["hashes"].items()}
    rows |= {f"source of {name}": sha for name, sha in history.plan["spec"]["sources"].items()}
    return pd.DataFrame(rows.items(), columns=["Of", "SHA-256"])


def versions(records: Records) -> pd.DataFrame:
    used = sorted({pair for entry in records.history.entries for pair in entry.get("versions", {}).items()})
    return pd.DataFrame(used, columns=["Software", "Version"])


def _when(entry: Entry) -> str:
    return entry["time"][:19].replace("T", " ")


def _happened(run: list[Entry]) -> str:
    entry = run[0]
    match entry["event"]:
        case "split":
            return "The split was made and the holdout sealed."
        case "plan":
            return f"The plan was {'amended' if 'reason' in entry else 'registered'}: {len(entry['trials'])} trials."
        case "trial":
            return f"Trials run: {len(run)}. Failed: {sum('error' in trial for trial in run)}."
        case "refit":
            failed = sum("error" in refit for refit in run)
            return f"Refits of the finalists on {entry['part'].replace('_', '-')}: {len(run)}. Failed: {failed}."
        case "retry":
            return f"Failed runs set aside to be run again: {len(entry['failures'])}."
        case "diagnosis":
            return "The finalists' checks were recorded."
        case "promotion":
            return f"Finalists were promoted. Reason: {entry['reason']}"
        case "unseal":
            return "The intent to unseal was logged. No search or decision is allowed after this."
        case "recovery":
            return f"A half-written line of {entry['dropped_bytes']} bytes was dropped."
    return "The study was closed."
