"""How metrics and settings are written, in the terminal and in the report alike."""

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
