"""Charts with a row for each item. Items' names are users' text, which takes some care in Vega."""

import altair as alt
import pandas as pd

from soundcheck.figures.style import figure


def item_rows() -> alt.Y:
    """The `line` field, in the order of `place`."""
    axis = alt.Axis(title=None, ticks=False, domain=False, labelLimit=170, labelPadding=14, labelExpr=shortened(24))
    return alt.Y("line:N", sort=alt.EncodingSortField("place", "min"), axis=axis)


def shortened(length: int) -> str:
    """An expression for a label. Long names often begin alike, so the middle goes."""
    return f"truncate(datum.label, {length}, 'center')"


def listed(frame: pd.DataFrame, *layers: alt.Chart) -> alt.LayerChart:
    """Layers over a frame with `place` and `name`. Rows are numbered, because two items can share a name."""
    chart = figure(frame, *layers, height=22 * frame.place.nunique())
    return chart.transform_calculate(line="datum.place + '. ' + datum.name")


def as_category(field: str) -> str:
    """An expression for a name. Vega cannot draw a category called `constructor`; with a space after it, it can."""
    return f"datum.{field} + ' '"
