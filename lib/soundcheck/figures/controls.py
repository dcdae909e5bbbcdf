"""The reader's menus."""

import json
from typing import Any

import altair as alt
import pandas as pd

from soundcheck.config.view import METRIC_NAMES, View


def choice(name: str, title: str, options: list[Any], value: Any = None, labels: list[str] | None = None) -> Any:
    """A menu whose value the chart's expressions know as `name`."""
    binding = alt.binding_select(options=options, labels=labels or list(map(str, options)), name=f"{title} ")
    return alt.param(name=name, value=options[0] if value is None else value, bind=binding)


def cutoff(frame: pd.DataFrame, view: View) -> Any:
    cutoffs = sorted({int(column.rpartition("@")[2]) for column in frame.columns if "@" in column})
    return choice(
        "k", "Cutoff", cutoffs, view.k, [f"{k} (primary)" if k == view.primary[1] else f"{k}" for k in cutoffs]
    )


def is_primary(view: View, metric: str = "metric") -> str:
    """An expression: whether the menus are at the metric and cutoff that decide."""
    return f"({metric} == '{view.primary[0]}' && k == {view.primary[1]})"


def switchable(chart: alt.LayerChart, view: View, *fields: str, key: str = "") -> alt.LayerChart:
    """Let the reader choose metric and cutoff. Each of `fields` is then read from its column for that choice.

    `key` is a line under the title, which says what the marks are.
    """
    labels = [f"{name} (primary)" if metric == view.primary[0] else name for metric, name in METRIC_NAMES.items()]
    chosen = f"{json.dumps(METRIC_NAMES)}[metric] + '@' + k"
    title = f"{is_primary(view)} ? {chosen} + ' (primary)' : [{chosen}, '(for interest; {view.primary_name} decides)']"
    return (
        chart.add_params(choice("metric", "Metric", list(METRIC_NAMES), view.metric, labels), cutoff(chart.data, view))
        .transform_calculate(**{field: f"datum['{field} ' + metric + '@' + k]" for field in fields})
        .properties(title=alt.Title(alt.ExprRef(title), subtitle=key))
    )


def filterable(chart: alt.LayerChart, without: str | None = None) -> alt.LayerChart:
    """Let the reader keep one model. With `without`, the chart opens on all the others."""
    options, kept = ["All models", *chart.data["model"].unique()], "only == 'All models' || datum.model == only"
    if without:
        options.insert(0, f"All but {without.lower()}")
        kept += f" || (only == {json.dumps(options[0])} && datum.model != {json.dumps(without)})"
    return chart.add_params(choice("only", "Show", options)).transform_filter(kept)
