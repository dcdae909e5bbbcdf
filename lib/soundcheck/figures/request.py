"""A picture for each of a request's four steps."""

import altair as alt
import pandas as pd

from soundcheck.figures.style import ACCENT, COLOURS, GREY, PALE, SERIES, amount, coloured, figure, tips, zero_line
from soundcheck.view import View


def look_up(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    size = int(frame.catalogue.iloc[0])
    x = amount(
        alt.X,
        "place",
        f"the {size:,} {view.words.items}, most played first",
        "~s",
        type="log",
        domain=[0.7, size],
        nice=False,
    )
    base = alt.Chart().encode(x=x, y=_names(), tooltip=tips("name", "place:,"))
    row = base.mark_rule(color=GREY, strokeDash=[1, 3], strokeWidth=2).encode(x="first:Q", x2="catalogue:Q")
    one = base.mark_point(shape="square", filled=True, size=420, opacity=1, color=ACCENT)
    digit = base.mark_text(color="black").encode(text=alt.value("1"))
    return figure(frame, row, one, digit, height=95).transform_calculate(first="1", line=_spaced("name"))


def score(frame: pd.DataFrame) -> alt.LayerChart:
    legend = alt.Legend(orient="top", title="added by", columns=1)
    parts = (
        alt.Chart()
        .mark_bar(size=14)
        .encode(
            x=amount(alt.X, "from", "score"),
            x2="to:Q",
            y=_names(),
            color=alt.Color("by:N", scale=alt.Scale(range=SERIES), legend=legend),
            tooltip=tips("name", "pick", "weight:.4f", "score:.4f"),
        )
    )
    return _listed(frame, parts, zero_line()).transform_calculate(by=_spaced("pick"))


def mask(frame: pd.DataFrame) -> alt.LayerChart:
    bars = _bars().encode(color=coloured("state", {"kept": COLOURS["EASE"], "masked": PALE}))
    return _listed(frame, bars).transform_calculate(state="datum.played ? 'masked' : 'kept'")


def rank(frame: pd.DataFrame) -> alt.LayerChart:
    control = alt.param(name="diversity", value=0, bind=alt.binding_range(min=0, max=1, step=0.25, name="Diversity "))
    chart = _listed(frame, _bars().encode(color=alt.value(COLOURS["EASE"])))
    return chart.add_params(control).transform_filter("datum.diversity == diversity")


def _bars() -> alt.Chart:
    x = amount(alt.X, "score", "score").stack(None)
    return alt.Chart().mark_bar(size=14).encode(x=x, y=_names(), tooltip=tips("name", "score:.4f"))


def _spaced(field: str) -> str:
    """Vega cannot draw a category called `constructor`; with a space after it, it can."""
    return f"datum.{field} + ' '"


def _names() -> alt.Y:
    axis = alt.Axis(title=None, ticks=False, domain=False, labelLimit=150, labelPadding=14)
    return alt.Y("line:N", sort=alt.EncodingSortField("place", "min"), axis=axis)


def _listed(frame: pd.DataFrame, *layers: alt.Chart) -> alt.LayerChart:
    """Rows are numbered, because two items can share a name."""
    chart = figure(frame, *layers, height=22 * frame.place.nunique())
    return chart.transform_calculate(line="datum.place + '. ' + datum.name")
