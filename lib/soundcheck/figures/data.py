"""Figures about the harness and the split."""

import altair as alt
import pandas as pd

from soundcheck.figures.style import (
    ACCENT,
    GREY,
    PALE,
    PURPLE,
    amount,
    choice,
    coloured,
    figure,
    model_colour,
    rows,
    tips,
)
from soundcheck.view import View


def toy_list(frame: pd.DataFrame, hits: str) -> alt.LayerChart:
    boxes = [
        alt.param(name=f"hit{rank}", value=mark == "1", bind=alt.binding_checkbox(name=f"Hit at {rank} "))
        for rank, mark in enumerate(hits, 1)
    ]
    pattern = " + ".join(f"({box.name} ? '1' : '0')" for box in boxes)
    base = alt.Chart().encode(y=rows(frame, "metric"), tooltip=tips("metric", "working", "score:.4f"))
    bars = base.mark_bar(size=12, yOffset=9, color=ACCENT).encode(x=amount(alt.X, "score", domain=[0, 1]))
    working = base.mark_text(align="left", dy=-7, dx=2).encode(x=alt.datum(0), text="line:N")
    chart = figure(frame, bars, working, height=230).add_params(*boxes).transform_filter(f"datum.hits === {pattern}")
    return chart.transform_calculate(line="datum.working + ' = ' + format(datum.score, '.3f')")


def histories(frame: pd.DataFrame, view: View) -> alt.LayerChart:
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
    return int(min(sizes.max(), 1.5 * sizes[frame.first_user <= 0.95 * frame.users.sum()].max()))


def test_shares(frame: pd.DataFrame, view: View) -> alt.LayerChart:
    bars = (
        alt.Chart()
        .mark_rect()
        .encode(
            x=amount(alt.X, "left", "share of the history that is tested", "%"),
            x2="right:Q",
            y=amount(alt.Y, "users"),
            y2=alt.datum(0),
            color=coloured("split", {"per user": ACCENT, "global": GREY}),
            tooltip=tips("split", "from:.0%", "to:.0%", "users:,"),
        )
    )
    chart = figure(frame, bars, height=200, title=view.words.users).transform_filter("datum.users > 0")
    return chart.transform_calculate(
        left="datum.from + (datum.split == 'global' ? 0.025 : 0.003)", right="datum.left + 0.022"
    )


def sampled(frame: pd.DataFrame, view: View, negatives: int) -> alt.LayerChart:
    base = alt.Chart().encode(
        y=rows(frame), color=model_colour(frame), tooltip=tips("model", "full:.4f", "sampled:.4f", "negatives:,")
    )
    x = amount(alt.X, "full", domain=[0, min(1.1, 1.25 * max(frame.sampled.max(), frame.full.max()))], nice=False)
    layers = (
        base.mark_rule(strokeDash=[2, 3]).encode(x=x, x2="sampled:Q"),
        base.mark_point(filled=True, size=90, opacity=1).encode(x=x),
        base.mark_point(size=90, opacity=1).encode(x="sampled:Q"),
        alt.Chart().mark_text(align="left", dx=10).encode(x="sampled:Q", y=rows(frame), text="place:N"),
    )
    chart = figure(frame, *layers, height=32 * frame.model.nunique(), title=f"{view.name}: ● full, ○ sampled")
    control = choice("m", "Sampled negatives", frame.negatives.unique().tolist(), negatives)
    chart = chart.add_params(control).transform_filter("datum.negatives == m")
    return chart.transform_calculate(place="'#' + datum.sampled_place")
