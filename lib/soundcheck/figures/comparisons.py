"""Figures that set the finalists against each other."""

import json

import altair as alt
import pandas as pd

from soundcheck import stats
from soundcheck.figures.style import (
    ACCENT,
    BROWN,
    GREY,
    PALE,
    amount,
    choice,
    coloured,
    cutoff,
    figure,
    model_colour,
    names,
    rows,
    switchable,
    tips,
    zero_line,
)
from soundcheck.view import View
from soundcheck.wording import METRIC_NAMES


def standing(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    base = alt.Chart().encode(y=rows(frame), tooltip=tips("model", "settings", "score:.4f"))
    layers = (
        base.mark_bar(size=11, yOffset=7).encode(x=amount(alt.X, "score"), color=model_colour(frame)),
        base.mark_text(align="left", dx=2, dy=-7).encode(x=alt.datum(0), text=alt.Text("score:Q", format=".4f")),
        base.transform_filter("isValid(datum.low)").mark_rule(strokeWidth=2, yOffset=7).encode(x="low:Q", x2="high:Q"),
        alt.Chart().transform_filter("!isValid(datum.low)").mark_rule(strokeDash=[4, 3]).encode(x="score:Q"),
    )
    return switchable(figure(frame, *layers, height=35 * len(frame)), view, "score", "low", "high")


def forest(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    metric, k = view.primary
    colours = {"real": ACCENT, "not detected": BROWN, "no claim": GREY}
    base = alt.Chart().encode(
        y=names("pair"),
        color=coloured("shown", colours).title(None),
        tooltip=tips("pair", "difference:.4f", "low:.4f", "high:.4f", "shown"),
    )
    shape = alt.Shape(
        "shown:N", scale=alt.Scale(domain=list(colours), range=["circle", "diamond", "square"]), title=None
    )
    interval = base.mark_rule(strokeWidth=2).encode(x=amount(alt.X, "low", padding=6), x2="high:Q")
    point = base.mark_point(filled=True, size=60, opacity=1).encode(x="difference:Q", shape=shape)
    chart = figure(frame, zero_line(), interval, point, height=max(60, 23 * len(frame)))
    chart = switchable(chart, view, "difference", "low", "high", suffix=", difference")
    chart = chart.add_params(choice("only", "Show", ["All pairs", "Without popularity"]))
    chart = chart.transform_filter(
        "only == 'All pairs' || (datum.first != 'Popularity' && datum.second != 'Popularity')"
    )
    return chart.transform_calculate(shown=f"metric == '{metric}' && k == {k} ? datum.verdict : 'no claim'")


def any_pair(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    models = list(dict.fromkeys([*frame["first"], *frame["second"]]))
    base = alt.Chart().encode(y=names("name"), tooltip=tips("name", "difference:.4f", "low:.4f", "high:.4f"))
    interval = base.mark_rule(strokeWidth=2, color=ACCENT).encode(x=amount(alt.X, "low", padding=6), x2="high:Q")
    point = base.mark_point(filled=True, size=70, opacity=1, color=ACCENT).encode(x="difference:Q")
    cell = "datum.sign * datum['{} ' + datum.metric + '@' + k]".format
    primary = "datum.metric == '{}' && k == {}".format(*view.primary)
    return (
        figure(frame, zero_line(), interval, point, height=160)
        .properties(title=alt.Title(alt.ExprRef("a == b ? 'Choose two different models' : a + ' minus ' + b")))
        .add_params(choice("a", "Model", models), choice("b", "against", models, models[1]), cutoff(frame, view))
        .transform_calculate(sign="(datum.first == a && datum.second == b) - (datum.first == b && datum.second == a)")
        .transform_filter("datum.sign != 0")
        .transform_calculate(metric=json.dumps(list(METRIC_NAMES)))
        .transform_flatten(["metric"])
        .transform_calculate(
            name=f"{json.dumps(METRIC_NAMES)}[datum.metric] + '@' + k + ({primary} ? ' (primary)' : '')",
            difference=cell("difference"),
            low=f"min({cell('low')}, {cell('high')})",
            high=f"max({cell('low')}, {cell('high')})",
        )
    )


def outcomes(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    models = list(dict.fromkeys([*frame["first"], *frame["second"]]))
    colours = {"wins": ACCENT, "ties": PALE, "loses": BROWN}
    bars = (
        alt.Chart()
        .mark_bar(size=18)
        .encode(
            x=amount(alt.X, "from", view.words.users, nice=False),
            x2="to:Q",
            y=names("against"),
            color=coloured("outcome", colours),
            tooltip=tips("against", "outcome", "users:,"),
        )
    )
    return (
        figure(frame, bars, height=30 * (len(models) - 1))
        .properties(title=alt.Title(alt.ExprRef(f"a + ' against the others, {view.primary_name}'")))
        .add_params(choice("a", "Model", models))
        .transform_filter("datum.first == a || datum.second == a")
        .transform_calculate(
            against="datum.first == a ? datum.second : datum.first",
            won="datum.first == a ? datum.wins : datum.losses",
            lost="datum.first == a ? datum.losses : datum.wins",
            outcome=json.dumps(list(colours)),
        )
        .transform_flatten(["outcome"])
        .transform_calculate(
            users="{wins: datum.won, ties: datum.ties, loses: datum.lost}[datum.outcome]",
            to="datum.won + {wins: 0, ties: datum.ties, loses: datum.ties + datum.lost}[datum.outcome]",
            **{"from": "datum.to - datum.users"},
        )
    )


def false_claims(frame: pd.DataFrame) -> alt.LayerChart:
    cases = dict(zip(frame.case.unique(), (GREY, ACCENT), strict=True))
    base = alt.Chart().encode(
        x=amount(alt.X, "false_claims", form="%", domain=[0, 1.2], nice=False).axis(
            values=[0, 0.5, 1], format="%", title=None
        ),
        y=rows(frame, "rule"),
        yOffset=alt.YOffset("case:N", sort=list(cases)),
        tooltip=tips("rule", "case", "false_claims:.1%"),
    )
    bars = base.mark_bar().encode(color=coloured("case", cases).legend(orient="top", title=None, columns=1))
    numbers = base.mark_text(align="left", dx=6).encode(x="end:Q", text=alt.Text("false_claims:Q", format=".1%"))
    numbers = numbers.transform_calculate(end=f"max(datum.false_claims, {stats.ALPHA})")
    allowed = zero_line().mark_rule(strokeDash=[4, 3], aria=False).encode(x=alt.datum(stats.ALPHA))
    return figure(frame, bars, numbers, allowed, height=150, title="Studies with a false claim")


def two_parts(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    lines = (
        alt.Chart()
        .mark_line(point=alt.OverlayMarkDef(size=70))
        .encode(
            x=alt.X("part:N", sort=None, scale=alt.Scale(padding=0.25), axis=alt.Axis(title=None, labelAngle=0)),
            y=amount(alt.Y, "score", zero=False),
            color=model_colour(frame, legend=True),
            tooltip=tips("model", "part", "score:.4f"),
        )
    )
    return switchable(figure(frame, lines, height=320), view, "score")


def cost(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    x = amount(alt.X, "core_seconds", "core-seconds to fit", "~g", type="log", padding=20)
    points = (
        alt.Chart()
        .mark_point(filled=True, size=130, opacity=1)
        .encode(
            x=x,
            y=amount(alt.Y, "score", zero=False, padding=12),
            color=model_colour(frame[frame.model != "Popularity"], legend=True),
            tooltip=tips("model", "score:.4f", "core_seconds:.2f"),
        )
    )
    chart = figure(frame, points, height=220, title=view.primary_name)
    # Counting listeners takes no measurable time, and a log scale has no zero.
    return chart.transform_filter("datum.model != 'Popularity' && datum.core_seconds > 0")
