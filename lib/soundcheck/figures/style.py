"""What the figures share: one colour per model, and the reader's controls."""

import itertools
import json
from typing import Any

import altair as alt
import pandas as pd

from soundcheck.view import View
from soundcheck.wording import METRIC_NAMES

# After Okabe and Ito's palette for colour-blind readers; each holds up on both a light and a dark page.
BLUE, ORANGE, GREEN, PINK, RED, GREY = "#2f86c9", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#8a8f98"
COLOURS = {"Popularity": GREY, "ALS": BLUE, "BPR": ORANGE, "BM25": GREEN, "Mult-VAE": PINK, "EASE": RED}
OWN_COLOURS = ("#8468d8", "#56b4e9", "#a39a1e", "#a5714e")
ACCENT, BROWN, PURPLE = "#4a9aa8", "#b0724a", "#8d62bd"  # for marks that stand for no model
PALE = "#b4bcc6"
SERIES = [BROWN, ACCENT, PURPLE, GREY, "#a39a1e", "#56b4e9"]
LEGEND = {"orient": "top", "title": None, "columns": 3, "symbolOpacity": 1}


def model_colour(frame: pd.DataFrame, field: str = "model", legend: bool = False) -> alt.Color:
    models = list(frame[field].unique())
    colours = COLOURS | dict(zip(sorted(set(models) - set(COLOURS)), itertools.cycle(OWN_COLOURS), strict=False))
    scale = alt.Scale(domain=models, range=[colours[model] for model in models])
    return alt.Color(f"{field}:N", scale=scale, legend=alt.Legend(**LEGEND) if legend else None)


def coloured(field: str, colours: dict[str, str]) -> alt.Color:
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return alt.Color(f"{field}:N", scale=scale, legend=alt.Legend(**LEGEND))


def names(field: str) -> alt.Y:
    """One row per value that is shown, in the data's order."""
    return alt.Y(f"{field}:N", sort=None, axis=alt.Axis(title=None, ticks=False, domain=False, labelPadding=8))


def rows(frame: pd.DataFrame, field: str = "model") -> alt.Y:
    """One row per value, in the frame's order even where layers show different ones."""
    return names(field).scale(domain=list(frame[field].unique()))


def amount(channel: Any, field: str, title: str | None = None, form: str | None = None, **scale: Any) -> Any:
    axis = alt.Axis(title=title, tickCount=5, format=form or alt.Undefined)
    return channel(f"{field}:Q", axis=axis, scale=alt.Scale(**scale))


def tips(*fields: str) -> list[alt.Tooltip]:
    """Fields by name; one that ends in a number format, as in `score:.4f`, is a number."""
    named = (field.partition(":") for field in fields)
    return [
        alt.Tooltip(
            f"{name}:{'Q' if form else 'N'}", title=name.replace("_", " "), **({"format": form} if form else {})
        )
        for name, _, form in named
    ]


def choice(name: str, title: str, options: list[Any], value: Any = None, labels: list[str] | None = None) -> Any:
    binding = alt.binding_select(
        options=options, labels=labels or [str(option) for option in options], name=f"{title} "
    )
    return alt.param(name=name, value=options[0] if value is None else value, bind=binding)


def figure(frame: pd.DataFrame, *layers: Any, height: int, title: str | None = None) -> alt.LayerChart:
    chart = alt.layer(*layers, data=frame).properties(width="container", height=height)
    return chart.properties(title=title) if title else chart


def zero_line(channel: str = "x") -> alt.Chart:
    return alt.Chart().transform_aggregate(n="count()").mark_rule(aria=False).encode(**{channel: alt.datum(0)})


def switchable(chart: alt.LayerChart, view: View, *fields: str, suffix: str = "") -> alt.LayerChart:
    """Let the reader choose metric and cutoff. Each of `fields` is then read from its column for that choice."""
    metric, k = view.primary
    metrics = [name + " (primary)" * (key == metric) for key, name in METRIC_NAMES.items()]
    chosen, rest = f"{json.dumps(METRIC_NAMES)}[metric] + '@' + k", json.dumps(suffix)
    title = (
        f"metric == '{metric}' && k == {k} ? {chosen} + ' (primary)' + {rest} "
        f": [{chosen} + {rest}, '(for interest; {view.primary_name} decides)']"
    )
    chart = chart.add_params(
        choice("metric", "Metric", list(METRIC_NAMES), view.metric, metrics), cutoff(chart.data, view)
    )
    chart = chart.transform_calculate(**{field: f"datum['{field} ' + metric + '@' + k]" for field in fields})
    return chart.properties(title=alt.Title(alt.ExprRef(title)))


def cutoff(frame: pd.DataFrame, view: View) -> Any:
    cutoffs = sorted({int(column.rpartition("@")[2]) for column in frame.columns if "@" in column})
    return choice("k", "Cutoff", cutoffs, view.k, [f"{k}" + " (primary)" * (k == view.primary[1]) for k in cutoffs])


def filterable(chart: alt.LayerChart, without_popularity: bool = False) -> alt.LayerChart:
    """Let the reader keep one model."""
    options = [*["All but popularity"] * without_popularity, "All models", *chart.data["model"].unique()]
    return chart.add_params(choice("only", "Show", options)).transform_filter(
        "only == 'All models' || datum.model == only || (only == 'All but popularity' && datum.model != 'Popularity')"
    )
