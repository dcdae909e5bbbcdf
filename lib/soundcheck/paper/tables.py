"""The tables of results and of settings."""

import html
import math
from collections.abc import Sequence
from typing import Any

from soundcheck import results_table as table
from soundcheck import text
from soundcheck.config.view import metric_name
from soundcheck.record import tuning
from soundcheck.record.events import HOLDOUT
from soundcheck.record.ranks import Records
from soundcheck.site.contents import Recorded
from soundcheck.system import grids
from soundcheck.text import claims


def results(studies: list[Recorded], metrics: Sequence[str], cutoffs: Sequence[int], decimals: int) -> dict[str, bytes]:
    blocks = [_block(study, metrics, cutoffs) for study in studies]
    caption = html.unescape(_caption(studies, blocks, cutoffs))
    rows = []
    for study, block in zip(studies, blocks, strict=True):
        for model, scores in block.scores.items():
            for column, score in scores.items():
                beats = "; ".join(block.beaten(model)) if column == block.tested else ""
                rows.append(
                    [
                        study.title,
                        study.history.reported_part,
                        model,
                        column,
                        "" if math.isnan(score) else round(score, decimals),
                        beats,
                    ]
                )
    return {
        "results.tex": _floated(table.latex(blocks, decimals), caption, "results").encode(),
        "results.md": f"{table.markdown(blocks, decimals)}\n\n{grids.markdown_text(caption)}\n".encode(),
        "results.csv": grids.as_csv([["data set", "part", "model", "metric", "score", "beats"], *rows]),
    }


def _block(study: Recorded, metrics: Sequence[str], cutoffs: Sequence[int]) -> table.Block:
    history, records = study.history, Records(study.params.records, study.history)
    part = history.reported_part
    scores = {
        history.label(model): {
            metric_name(metric, k): float(records.finalist_scores(part, k)[metric][model].mean())
            for k in cutoffs or [history.primary[1]]
            for metric in metrics
        }
        for model in records.primary_scores(part)
    }
    title = study.title if part == HOLDOUT else f"{study.title} (search-test)"
    return table.Block(title, scores, claims.labelled(records, part), metric_name(*history.primary))


def _caption(studies: list[Recorded], blocks: list[table.Block], cutoffs: Sequence[int]) -> str:
    sealed = [study.title for study in studies if study.history.reported_part != HOLDOUT]
    opened = [study.title for study in studies if study.history.reported_part == HOLDOUT]
    tested = list(dict.fromkeys(block.tested for block in blocks if block.tested in block.columns))
    sentences = [
        "Scores are means over users, searches and any fresh seeds.",
        text.fill("Those of {} are on the holdout.", opened) if opened else "",
        text.fill("{}: search-test scores, which were used for selection; the holdout is sealed.", sealed)
        if sealed
        else "",
        table.BOLD,
        text.fill(
            "{} in the primary metric, {}: by both a paired bootstrap over users and a t-test that also counts "
            "the spread between runs, with Holm's correction at 0.05.",
            *(table.LETTERS, text.listed(tested, "or")),
        )
        if tested
        else "Differences in these columns were not tested.",
    ]
    for study in studies:
        history = study.history
        sentences += claims.cut_short(history, history.reported_part, max(cutoffs, default=0))
        remarks = {
            "changed from the published model: {}": [m for m in history.finalists if claims.changes(history, m)],
            "only pairs with {} were tested": list(filter(None, [history.plan.search.focus])),
            "lists from outside, whose training and budget were not checked: {}": history.outside,
            "failed on the holdout: {}": list(history.lost),
        }
        said = [text.fill(remark, list(map(history.label, models))) for remark, models in remarks.items() if models]
        doubts = tuning.doubted(Records(study.params.records, history))
        said += [text.Markup("no baseline knows the order")] if tuning.blind_to_order(history) else []
        said += [text.fill("{}: {}", doubt, labels) for doubt, labels in doubts.items()]
        said += (
            [text.Markup("no independent searches, so wins are of the chosen settings")]
            if history.searched_once
            else []
        )
        sentences += [text.fill("On {}, {}.", study.title, text.Markup("; ".join(said)))] if said else []
    return text.joined(*sentences)


def settings(studies: list[Recorded]) -> dict[str, bytes]:
    return {"settings.tex": "\n".join(map(_settings, studies)).encode()}


def _settings(study: Recorded) -> str:
    history, lines = study.history, [r"Model & Searched or fixed & Trials & Chosen & Epochs \\", r"\midrule"]
    for model in history.models:
        space = history.space(model)
        finalists = list(history.finalists_of(model).values()) if model in history.finalists else []
        chosen = [history.settings(name) for name in finalists]
        searched = "; ".join(f"{name} {_range(given)}" for name, given in space.items() if name != "label")
        values = "; ".join(f"{name} {each}" for name in space if name != "epochs" and (each := _each(chosen, name)))
        searched = "lists from outside" if model in history.outside else searched
        if all(history.planned[name].role == "untuned" for name in finalists):
            values = f"its defaults: {values}" if finalists else "every trial failed"
        cells = history.label(model), searched, values, _each(chosen, "epochs")
        label, searched, values, epochs = (grids.latex_text(cell) or "--" for cell in cells)
        searches, trials = len(history.searches(model)), history.tried[model] if model in history.tunable else "--"
        budget = rf"${searches}\times{trials}$" if searches > 1 else trials
        lines.append(rf"{label} & \raggedright {searched} & {budget} & \raggedright {values} & {epochs} \\")
    body = "\n".join(lines)
    sides = r"lp{0.28\textwidth}rp{0.3\textwidth}r"
    tabular = f"\\begin{{tabular}}{{{sides}}}\n\\toprule\n{body}\n\\bottomrule\n\\end{{tabular}}"
    caption = f"The search on {study.title}: each model's ranges, its budget, and what was chosen on search-test."
    caption += " Slashes part the choices of a model's searches." if history.plan.searches > 1 else ""
    return _floated(
        tabular, caption, f"settings-{'-'.join(study.params.name.encode('ascii', 'ignore').decode().split())}"
    )


def _each(chosen: list[dict[str, Any]], name: str) -> str:
    """A setting of each finalist, or once if they agree."""
    values = [_value(settings.get(name, "default")) for settings in chosen]
    if not any(name in settings for settings in chosen):
        return ""
    return " / ".join(values if len(set(values)) > 1 else values[:1])


def _range(given: Any) -> str:
    if isinstance(given, dict) and "low" in given:
        return f"{_value(given['low'])} to {_value(given['high'])}" + (" (log)" if given.get("log") else "")
    listed = given.get("choose", given) if isinstance(given, dict) else given
    return ", ".join(map(_value, listed)) if isinstance(listed, list) else _value(given)


def _value(value: Any) -> str:
    return f"{value:g}" if type(value) is float else str(value)


def _floated(tabular: str, caption: str, label: str) -> str:
    opening = ["% Needs \\usepackage{booktabs}", r"\begin{table*}", r"\centering\small\setlength{\tabcolsep}{3pt}"]
    return "\n".join(
        [
            *opening,
            rf"\caption{{{grids.latex_text(caption)}}}",
            rf"\label{{tab:{label}}}\smallskip",
            tabular,
            "\\end{table*}\n",
        ]
    )
