"""What every figure shares: colours, axes, tooltips, and the frame that holds its layers."""

import itertools
from collections.abc import Iterable
from typing import Any

import altair as alt
import pandas as pd

from soundcheck.config.view import View
from soundcheck.models import MODELS
from soundcheck.record.history import History

# For marks that stand for no model. Each holds up on both a light and a dark page.
ACCENT, BROWN, PURPLE, GREY, PALE = "#4a9aa8", "#b0724a", "#8d62bd", "#8a8f98", "#b4bcc6"
SERIES = [BROWN, ACCENT, PURPLE, GREY, "#a39a1e", "#56b4e9"]
OWN_COLOURS = ("#e0457b", "#2bb5a8", "#5c6bd6", "#b5527d")
LEGEND = {"orient": "top", "title": None, "columns": 3, "symbolOpacity": 1}


def colours(history: History) -> dict[str, str]:
    """Each model's colour by its label, the same on every page. An author's that declares none gets a spare one."""
    found, spare = {model.label: model.colour for model in MODELS.values()}, itertools.cycle(OWN_COLOURS)
    for plan in reversed(history.plans):
        for name, model in plan.models.items():
            if model.label not in found:
                found[model.label] = model.colour or next(spare)
            found.setdefault(name, found[model.label])  # a model that an amendment dropped goes by its name
    return found


def model_colour(models: Iterable[str], view: View, legend: bool = False) -> alt.Color:
    """The `model` field in each model's own colour."""
    colour = coloured("model", {model: view.colours[model] for model in models})
    return colour if legend else colour.legend(None)


def coloured(field: str, colours: dict[str, str]) -> alt.Color:
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return alt.Color(f"{field}:N", scale=scale, legend=alt.Legend(**LEGEND))


def rows(field: str, order: Iterable[str] | None = None) -> alt.Y:
    """A row for each value. `order` fixes the rows; without it they are those shown, in the data's order."""
    y = alt.Y(f"{field}:N", sort=None, axis=alt.Axis(title=None, ticks=False, domain=False, labelPadding=8))
    return y if order is None else y.scale(domain=list(dict.fromkeys(order)))


def groups(field: str, title: str | None) -> alt.X:
    """A column for each value, in the data's order."""
    return alt.X(f"{field}:N", sort=None, axis=alt.Axis(title=title, labelAngle=0))


def amount(channel: Any, field: str, title: str | None = None, form: str | None = None, **scale: Any) -> Any:
    """A number along `alt.X` or `alt.Y`."""
    # An axis with one value has no step to take its decimals from, and would round 0.18 to 0.
    exact = "abs(toNumber(datum.label) - datum.value) > 1e-9 ? format(datum.value, '.4~f') : datum.label"
    axis = alt.Axis(title=title, tickCount=5, **{"format": form} if form else {"labelExpr": exact})
    return channel(f"{field}:Q", axis=axis, scale=alt.Scale(**scale))


def tips(*fields: str) -> list[alt.Tooltip]:
    """Fields by name; one that ends in a number format, as in `score:.4f`, is a number."""
    found = []
    for name, _, form in (field.partition(":") for field in fields):
        tip = alt.Tooltip(f"{name}:Q", format=form) if form else alt.Tooltip(f"{name}:N")
        found.append(tip.title(name.replace("_", " ")))
    return found


def zero_line() -> alt.Chart:
    return alt.Chart().transform_aggregate(n="count()").mark_rule(aria=False).encode(x=alt.datum(0))


def figure(frame: pd.DataFrame, *layers: Any, height: int, title: Any = None) -> alt.LayerChart:
    """Layers over one frame, as wide as the page."""
    chart = alt.layer(*layers, data=frame).properties(width="container", height=height)
    return chart.properties(title=title) if title else chart
