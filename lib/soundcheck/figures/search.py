"""Figures about tuning and the search."""

import altair as alt
import pandas as pd

from soundcheck.figures.style import (
    LEGEND,
    SERIES,
    amount,
    choice,
    figure,
    filterable,
    model_colour,
    rows,
    switchable,
    tips,
    zero_line,
)
from soundcheck.view import View

BOUNDS = {"low": "datum.score - datum.margin", "high": "datum.score + datum.margin"}


def tuning(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    order = frame.sort_values(view.column("tuned"), ascending=False)
    base = alt.Chart().encode(
        y=rows(order), color=model_colour(frame), tooltip=tips("model", "untuned:.4f", "tuned:.4f", "settings")
    )
    before = base.transform_filter("isValid(datum.untuned)").encode(x=amount(alt.X, "untuned"))
    layers = (
        before.mark_rule(strokeWidth=2).encode(x2="tuned:Q"),
        before.mark_point(size=90, opacity=1),
        base.mark_point(filled=True, size=110, opacity=1).encode(x=amount(alt.X, "tuned")),
    )
    chart = figure(frame, *layers, height=32 * len(frame))
    return switchable(chart, view, "tuned", "untuned", suffix=": ○ untuned, ● tuned")


def best_of(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    most = int(frame.trials.max())
    ticks = sorted({1, *range(most, 1, -max(1, most // 6))})
    lines = (
        alt.Chart()
        .mark_line(point=alt.OverlayMarkDef(size=18))
        .encode(
            x=alt.X("trials:Q").scale(zero=False, nice=False).axis(values=ticks, format="d"),
            y=amount(alt.Y, "best", zero=False),
            color=model_colour(frame, legend=True),
            tooltip=tips("model", "trials:d", "best:.4f"),
        )
    )
    return filterable(figure(frame, lines, height=260, title=f"Expected best {view.name}"))


def leaderboard(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    base = alt.Chart().encode(
        x=alt.X("place:Q")
        .scale(zero=False, nice=False, padding=10)
        .axis(title="configurations, best first", labels=False, ticks=False, grid=False),
        color=model_colour(frame.sort_values(view.column(), ascending=False), legend=True),
        tooltip=tips("trial", "role", "settings", "score:.4f", "low:.4f", "high:.4f"),
    )
    y = amount(alt.Y, "score", zero=False)
    layers = (
        base.mark_rule(opacity=0.4).encode(y=amount(alt.Y, "low", zero=False), y2="high:Q"),
        base.transform_filter("datum.role == 'search' || datum.role == 'untuned'")
        .mark_point(filled=True, size=32, opacity=1)
        .encode(y=y),
        base.transform_filter("datum.role == 'sweep' || datum.role == 'dropped'").mark_point(size=22).encode(y=y),
        base.transform_filter("datum.role == 'finalist'")
        .mark_point(filled=True, shape="diamond", size=190, opacity=1, stroke="white", strokeWidth=1)
        .encode(y=y),
    )
    chart = filterable(switchable(figure(frame, *layers, height=360), view, "score", "margin"))
    by_group = [alt.SortField("best", "descending"), alt.SortField("group")]
    return (
        chart.add_params(choice("order", "Order", ["by model", "by score"]))
        .transform_calculate(**BOUNDS, group="order == 'by model' ? 'of ' + datum.model : ''")
        .transform_joinaggregate(best="max(score)", groupby=["group"])
        .transform_joinaggregate(shown="count()")
        .transform_window(nth_group="dense_rank()", sort=by_group)
        .transform_window(row="row_number()", sort=[*by_group, alt.SortField("score", "descending")])
        .transform_calculate(place="datum.row + datum.nth_group * datum.shown / 30")  # a gap between models
    )


def capacity(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    levels, factors = sorted(frame.regularisation.unique().tolist()), sorted(frame.factors.unique().tolist())
    legend = alt.Legend(**LEGEND | {"title": "regularisation", "columns": 4})
    shades = alt.Scale(domain=levels, range=SERIES)
    base = alt.Chart().encode(
        x=alt.X(
            "factors:Q", scale=alt.Scale(type="log", base=2, nice=False, padding=12), axis=alt.Axis(values=factors)
        ),
        color=alt.Color("regularisation:N", scale=shades, legend=legend),
        tooltip=tips("trial", "settings", "score:.4f", "low:.4f", "high:.4f"),
    )
    y, shape = (
        amount(alt.Y, "score", zero=False),
        alt.Shape("regularisation:N", scale={"domain": levels}, legend=legend),
    )
    layers = (
        base.mark_rule(opacity=0.45).encode(y=amount(alt.Y, "low", zero=False), y2="high:Q"),
        base.mark_line().encode(y=y),
        base.mark_point(filled=True, size=70, opacity=1).encode(y=y, shape=shape),
    )
    return switchable(figure(frame, *layers, height=300), view, "score", "margin").transform_calculate(**BOUNDS)


def seeds(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    y = alt.Y(
        "model:N", sort=list(frame.model.unique()), axis=alt.Axis(title=None, ticks=False, domain=False, grid=True)
    )
    x = amount(alt.X, "score", zero=False, padding=12)
    base = alt.Chart().encode(y=y, color=model_colour(frame))
    runs = base.encode(x=x, tooltip=tips("trial", "run", "seed:d", "score:.4f"))
    fresh, mean = "datum.run != 'search seed'", {"score": "mean(score)", "groupby": ["model"]}
    layers = (
        alt.Chart()
        .transform_filter(fresh)
        .transform_aggregate(**mean)
        .mark_tick(size=26, thickness=2)
        .encode(x=x, y=y),
        runs.transform_filter(fresh).mark_point(filled=True, size=80, opacity=0.75),
        runs.transform_filter(f"!({fresh})").mark_point(shape="diamond", size=110, opacity=1),
    )
    chart = switchable(figure(frame, *layers, height=38 * frame.model.nunique()), view, "score")
    # Popularity is usually so far behind that it would squeeze the seeds into one dot.
    far_behind = frame.model.nunique() > 2 and frame.model.iloc[-1] == "Popularity"
    return filterable(chart, without_popularity=far_behind)


def optimism(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    base = alt.Chart().encode(
        y=rows(frame),
        color=model_colour(frame),
        tooltip=tips("model", "where_chosen:.4f", "elsewhere:.4f", "flattery:.4f"),
    )
    spread = base.mark_rule(strokeWidth=2).encode(x=amount(alt.X, "low", padding=8), x2="high:Q")
    mean = base.mark_point(filled=True, size=90, opacity=1).encode(x="flattery:Q")
    title = f"{view.name} lost on the other half"
    return figure(frame, zero_line(), spread, mean, height=30 * len(frame), title=title)
