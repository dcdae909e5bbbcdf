"""The charts that several chapters show, or that authors reuse. Every other figure is drawn in its own chapter."""

import altair as alt
import pandas as pd

from soundcheck.config.view import View
from soundcheck.figures.controls import choice, is_primary, switchable
from soundcheck.figures.style import (
    ACCENT,
    LEGEND,
    PALE,
    PURPLE,
    SERIES,
    amount,
    coloured,
    figure,
    model_colour,
    rows,
    tips,
)


def standing(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    """Of `tables.standing`."""
    base = alt.Chart().encode(y=rows("model", frame.model), tooltip=tips("model", "settings", "score:.4f"))
    bars = base.mark_bar(size=11, yOffset=7).encode(x=amount(alt.X, "score"), color=model_colour(frame.model, view))
    verdict = f"({is_primary(view)} && datum.verdict ? ', ' + datum.verdict : '')"
    value = f"isValid(datum.score) ? format(datum.score, '.4f') + {verdict} : 'its lists stop short'"
    values = (
        base.transform_calculate(value=value)
        .mark_text(align="left", dx=2, dy=-7)
        .encode(x=alt.datum(0), text="value:N")
    )
    whiskers = (
        base.transform_filter("isValid(datum.low)").mark_rule(strokeWidth=2, yOffset=7).encode(x="low:Q", x2="high:Q")
    )
    anchor = frame.model[frame.filter(like="low ").isna().all(axis=1)].iloc[0]
    first = (
        alt.Chart()
        .transform_filter(alt.FieldEqualPredicate(field="model", equal=anchor))
        .mark_rule(strokeDash=[4, 3])
        .encode(x="score:Q")
    )
    return switchable(
        figure(frame, bars, values, whiskers, first, height=35 * len(frame)), view, "score", "low", "high"
    )


def capacity(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    """Of `tables.capacity`."""
    levels, factors = sorted(frame.regularisation.unique().tolist()), sorted(frame.factors.unique().tolist())
    legend = alt.Legend(**LEGEND | {"title": "regularisation", "columns": 4})
    base = alt.Chart().encode(
        x=alt.X("factors:Q").scale(type="log", base=2, nice=False, padding=12).axis(values=factors, grid=False),
        color=alt.Color("regularisation:N", scale=alt.Scale(domain=levels, range=SERIES), legend=legend),
        tooltip=tips("trial", "settings", "score:.4f", "low:.4f", "high:.4f"),
    )
    y = amount(alt.Y, "score", zero=False)
    shape = alt.Shape("regularisation:N", scale={"domain": levels}, legend=legend)
    intervals = base.mark_rule(opacity=0.7, strokeWidth=1.5).encode(y=amount(alt.Y, "low", zero=False), y2="high:Q")
    points = base.mark_point(filled=True, size=70, opacity=1).encode(y=y, shape=shape)
    chart = switchable(
        figure(frame, intervals, base.mark_line().encode(y=y), points, height=300), view, "score", "margin"
    )
    return chart.transform_calculate(low="datum.score - datum.margin", high="datum.score + datum.margin")


def histories(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    """Of `tables.histories`."""
    colours = {"train": PALE, "search-test": ACCENT, "holdout": PURPLE}
    words = view.words
    bars = (
        alt.Chart()
        .mark_rect()
        .encode(
            x=amount(alt.X, "first_user", f"{words.users}, shortest history first", nice=False),
            x2="last_user:Q",
            y=amount(alt.Y, "bottom"),
            y2="top:Q",
            color=coloured("part", colours),
            tooltip=tips("users:,", "train:,", "search-test:,", "holdout:,"),
        )
    )
    chart = figure(frame, bars, height=280, title=f"{words.items} per {words.user}")
    below = "(datum.part == 'train' ? 0 : datum.train + (datum.part == 'holdout' ? datum['search-test'] : 0))"
    return (
        chart.add_params(choice("unit", "Height", ["number", "per cent"]))
        .transform_fold(list(colours), as_=["part", "count"])
        .transform_calculate(
            last_user="datum.first_user + datum.users",
            each="unit == 'number' ? 1 : 100 / (datum.train + datum['search-test'] + datum.holdout)",
            ceiling=f"unit == 'number' ? {ceiling(frame)} : 100",
            bottom=f"min({below} * datum.each, datum.ceiling)",
            top="min(datum.bottom + datum.count * datum.each, datum.ceiling)",
        )
    )


def ceiling(frame: pd.DataFrame) -> int:
    """Where Figure 1 stops, so that a few very long histories do not flatten the rest."""
    sizes = frame[["train", "search-test", "holdout"]].sum(axis=1)
    return int(min(sizes.max(), 1.5 * sizes.repeat(frame.users).quantile(0.95, interpolation="higher")))
