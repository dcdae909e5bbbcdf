"""Sentences that set several studies side by side."""

import itertools

import pandas as pd

from soundcheck.params import Reproduction
from soundcheck.records import Records
from soundcheck.text.markup import Markup, counted, fill, joined
from soundcheck.text.verdicts import claims
from soundcheck.wording import metric_name

TOLERANCE = 0.0005  # published figures have four decimals


def order(studies: list[tuple[str, Records]]) -> Markup:
    """Which verdicts carry over from study to study, each given with its title."""
    titles = [title for title, _ in studies]
    found = [claims(records, records.history.reported_part) for _, records in studies]
    real = [{(claim.first, claim.second) for claim in family if claim.real} for family in found]
    shared = set.intersection(*({name for claim in family for name in (claim.first, claim.second)} for family in found))
    agreed = set.intersection(*real)
    flips = [
        fill("{} beats {} on {} and loses to it on {}", a, b, first, second)
        for (first, one), (second, other) in itertools.combinations(zip(titles, real, strict=True), 2)
        for a, b in sorted(one)
        if (b, a) in other
    ]
    leaders = [fill("{} on {}", family[0].first, title) for title, family in zip(titles, found, strict=True) if family]
    withheld = [title for title, family in zip(titles, found, strict=True) if any(claim.withheld for claim in family)]
    return joined(
        fill("The highest score goes to {}.", leaders) * bool(leaders),
        fill(
            "Of the {} of models, **{}** have the same real winner in every study.",
            counted(len(shared) * (len(shared) - 1) // 2, "pair"),
            len(agreed),
        ),
        fill("{}.", Markup("; ".join(flips))) if flips else "No real difference is reversed.",
        fill("For some pairs, {} had too little data for a claim either way.", withheld) if withheld else "",
    )


def cost(title: str, records: Records, frame: pd.DataFrame, deep: str = "Mult-VAE") -> Markup:
    """Whether the deep model earns its training time against the best of the rest."""
    models = frame.set_index("model")
    if deep not in models.index or len(models) < 2:
        return Markup("")
    rival = models.drop(deep).score.idxmax()
    (claim,) = (c for c in claims(records, records.history.reported_part) if {c.first, c.second} == {deep, rival})
    if claim.real:
        verdict = "beats" if claim.first == deep else "loses to"
    else:
        verdict = "has too little data for a claim against" if claim.withheld else "shows no detectable difference from"
    settings = records.history.planned[records.history.finalists["multvae"]]["settings"]
    return joined(
        fill("On {}, {} {} {}, the best of the others,", title, deep, verdict, rival),
        fill(
            "and takes {:.1f} core-seconds to fit against {:.1f}.",
            models.core_seconds[deep],
            models.core_seconds[rival],
        ),
        fill("Its best form there has {}.", "hidden layers" if settings["hidden"] else "no hidden layer"),
    )


def reproduction(title: str, records: Records, target: Reproduction) -> tuple[Markup, pd.DataFrame]:
    source, model, published, k = target.source, target.model, target.scores, records.history.primary[1]
    ours = {metric: records.finalist_scores("holdout", k)[metric][model].mean() for metric in published}
    gap = max(abs(ours[metric] - published[metric]) for metric in published)
    table = pd.DataFrame(
        {"Metric": metric_name(metric, k), "Published": f"{published[metric]:.4f}", "Ours": f"{ours[metric]:.4f}"}
        for metric in published
    )
    verdict = "reproduces" if gap <= TOLERANCE else "does not reproduce"
    template = (
        "On the published split of {}, our {} **{}** the figures of {}: the largest gap is {:.5f}, and we allow {}."
    )
    return fill(template, title, records.history.models[model]["label"], verdict, source, gap, TOLERANCE), table
