"""How a study and a comparison show themselves in a notebook: as a table and a figure."""

import html
from typing import Any

import altair as alt
import pandas as pd

from soundcheck import figures, tables
from soundcheck.chapter import Chapter
from soundcheck.comparison import Comparison
from soundcheck.config.params import Params
from soundcheck.config.view import metric_name
from soundcheck.figures.style import ACCENT, GREY, amount, coloured, figure, rows, zero_line
from soundcheck.record import tuning
from soundcheck.record.log import Log
from soundcheck.site import outputs
from soundcheck.text import claims


def study(params: Params) -> str | None:
    """Nothing until its search has finished, so that the notebook shows its progress in words."""
    if not Log(params.records).history.reportable:
        return None
    one = Chapter(params)
    frame, history = tables.standing(one.records, one.part, one.view.k), one.history
    beats = [claim for claim in claims.labelled(one.records, one.part) if claim.real]
    cells = [["Model", one.view.name, "Beats"]]
    for model, score in zip(frame.model, frame[one.view.column()], strict=True):
        cells.append([model, f"{score:.4f}", ", ".join(claim.second for claim in beats if claim.first == model)])
    where = "Holdout scores." if one.part == "holdout" else "Search-test scores, which were used for selection."
    notes = [f"{one.title}: {html.unescape(claims.headline(one.records, one.part))}.", where]
    notes += ["† Departs from its paper."] if "†" in notes[0] else []
    notes += [html.unescape(caution).replace("**", "") for caution in claims.cautions(one.records, one.part)]
    notes += [f"{doubt.capitalize()}: {', '.join(labels)}." for doubt, labels in tuning.doubted(one.records).items()]
    notes.append("A whisker is the 95% interval of the gap to the model on the dashed line.")
    return _shown([cells], figures.standing(frame, one.view), [*notes, f"Its stage: {history.stage}."])


def comparison(result: Comparison) -> str:
    name = metric_name(result.metric, result.k)
    if not result.comparisons:
        return _shown(result.tables(), None, result.notes)
    frame = pd.DataFrame(
        {"pair": f"{claim.first} − {claim.second}", "verdict": "real" if claim.real else "no clear gap"}
        | {field: getattr(claim, field) for field in ("difference", "low", "high")}
        for claim in result.comparisons
    )
    base = alt.Chart().encode(y=rows("pair"), color=coloured("verdict", {"real": ACCENT, "no clear gap": GREY}))
    intervals = base.mark_rule(strokeWidth=2).encode(x=amount(alt.X, "low"), x2="high:Q")
    points = base.mark_point(filled=True, size=70, opacity=1).encode(x="difference:Q")
    chart = figure(frame, zero_line(), intervals, points, height=28 * len(frame), title=f"Difference in {name}")
    return _shown(result.tables(), chart, result.notes)


def _shown(grids: list[list[list[str]]], chart: Any, notes: list[str]) -> str:
    """The figure is a picture, which every viewer of notebooks shows, trusted or not."""
    parts = [pd.DataFrame(cells[1:], columns=cells[0]).to_html(index=False, border=0) for cells in grids]
    if chart is not None:
        picture = outputs.png(outputs.svg(chart.to_dict()))
        parts.append(f'<img src="data:image/png;base64,{picture}" alt="The table, as a chart">')
    return "".join([*parts, f"<p>{html.escape(' '.join(notes))}</p>"])
