"""Figures about who is served, and about the system as it is served."""

import altair as alt
import pandas as pd

from soundcheck.figures.style import (
    ACCENT,
    COLOURS,
    GREY,
    amount,
    coloured,
    figure,
    filterable,
    model_colour,
    tips,
)
from soundcheck.view import View


def by_history(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    base = _grouped(frame, "history", f"{view.words.items} in the history").encode(
        tooltip=tips("model", "history", "users:,", "score:.4f", "low:.4f", "high:.4f")
    )
    interval = base.mark_rule().encode(y=amount(alt.Y, "low"), y2="high:Q")
    point = base.mark_point(filled=True, size=60, opacity=1).encode(y="score:Q")
    return filterable(figure(frame, interval, point, height=250, title=view.name))


def by_popularity(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    bars = (
        _grouped(frame, "segment", f"popularity of the held-out {view.words.item}")
        .mark_bar()
        .encode(
            y=amount(alt.Y, "found", form="%").stack(None),
            tooltip=tips("model", "segment", "items:,", "held_out:,", "found:.1%"),
        )
    )
    return filterable(figure(frame, bars, height=230, title=f"Found in the top {view.primary[1]}"))


def slider(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    """Three measures on one scale, each as a multiple of its value with no diversity."""
    names = {"score": view.primary_name, "list_diversity": "list diversity", "coverage": "coverage"}
    lines = (
        alt.Chart()
        .mark_line(point=True)
        .encode(
            x=amount(alt.X, "diversity", "diversity setting"),
            y=amount(alt.Y, "relative", form="%"),
            color=coloured("measure", dict(zip(names.values(), (COLOURS["EASE"], ACCENT, GREY), strict=True))),
            tooltip=tips("measure", "diversity:.1f", "value:.4f", "relative:.0%"),
        )
    )
    name = " : ".join(f"datum.key == '{key}' ? '{text}'" for key, text in names.items()) + " : ''"
    return (
        figure(frame, lines, height=250, title="Compared with diversity 0")
        .transform_fold(list(names))
        .transform_window(start="first_value(value)", groupby=["key"], sort=[alt.SortField("diversity")])
        .transform_calculate(measure=name, relative="datum.start ? datum.value / datum.start : null")
    )


def short_histories(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    base = alt.Chart().encode(
        x=_groups("length", f"{view.words.items} given to the recommender"),
        color=coloured("source", {"popularity fallback": GREY, "EASE": COLOURS["EASE"]}),
        tooltip=tips("length", "source", "score:.4f", "low:.4f", "high:.4f"),
    )
    layers = (
        alt.Chart().transform_filter("datum.length == '0'").mark_rule(strokeDash=[4, 3]).encode(y="score:Q"),
        base.mark_rule(strokeWidth=2).encode(y=amount(alt.Y, "low"), y2="high:Q"),
        base.mark_point(filled=True, size=80, opacity=1).encode(y=amount(alt.Y, "score")),
    )
    chart = figure(frame, *layers, height=220, title=view.primary_name)
    return chart.transform_calculate(source="datum.length == '0' ? 'popularity fallback' : 'EASE'")


def _groups(field: str, title: str) -> alt.X:
    return alt.X(f"{field}:N", sort=None, axis=alt.Axis(title=title, labelAngle=0))


def _grouped(frame: pd.DataFrame, field: str, title: str) -> alt.Chart:
    offset = alt.XOffset("model:N", sort=list(frame.model.unique()))
    return alt.Chart().encode(x=_groups(field, title), xOffset=offset, color=model_colour(frame, legend=True))
