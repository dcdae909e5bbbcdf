"""The wording of the claims that several chapters make. It only puts `stats.compare`'s verdicts into words."""

from dataclasses import replace

import pandas as pd

from soundcheck import stats
from soundcheck.config.view import View, metric_name
from soundcheck.record.events import HOLDOUT, SEARCH_TEST
from soundcheck.record.ranks import Records
from soundcheck.text import Markup, fill, joined, listed


def labelled(records: Records, part: str) -> list[stats.Claim]:
    """`records.claims`, with the models under their labels."""
    label = records.history.label
    return [replace(claim, first=label(claim.first), second=label(claim.second)) for claim in records.claims(part)]


def headline(records: Records, part: str) -> Markup:
    top, beaten, level = _front(records, part)
    so_far = " so far" if part == SEARCH_TEST else ""
    if not records.history.scored(HOLDOUT):
        return Markup("Every finalist failed on the holdout")
    if not beaten and not level:
        return fill("One model was scored: {}", top)
    if not beaten:
        return fill("No model stands out{}", so_far)
    if twins := [claim.second for claim in level if _identical(claim)]:
        return fill("{} tie at the top{}", [top, *twins], so_far)
    if level:
        return fill("{} leads{}, with no clear gap to {}", top, so_far, listed([c.second for c in level], "or"))
    if so_far:
        return fill("{} leads so far", top)
    return fill("{} beats every other model{}", top, " that was scored" if records.history.lost else "")


def finding(records: Records, part: str) -> Markup:
    top, beaten, level = _front(records, part)
    score = next(iter(records.primary_scores(part).values())).mean()
    opening = "On {}, **{}** has the highest {}, {:.4f}." if beaten or level else "On {}, **{}** has a {} of {:.4f}."
    where = "the holdout" if part == HOLDOUT else "search-test"
    sentences = [fill(opening, where, top, metric_name(*records.history.primary), score)]
    if beaten:
        gap = fill("{0.second} by {0.difference:.4f} (95% interval {0.low:.4f} to {0.high:.4f})", beaten[0])
        others = [claim.second for claim in beaten[1:]]
        sentences.append(fill("It beats {}, and also {}.", gap, others) if others else fill("It beats {}.", gap))
    if twins := [claim.second for claim in level if _identical(claim)]:
        sentences.append(fill("Its score is exactly that of {} for everyone.", twins))
    if close := [claim for claim in level if not claim.withheld and not _identical(claim)]:
        template = "There is no detectable difference from {}; the study could have detected {} of about {:.4f}."
        rivals, gap_size = listed([claim.second for claim in close], "or"), max(claim.detectable for claim in close)
        sentences.append(fill(template, rivals, "a gap" if len(close) == 1 else "gaps", gap_size))
    if withheld := [claim for claim in level if claim.withheld]:
        sentences.append(fill("No claim is made about {}: {}.", [c.second for c in withheld], withheld[0].withheld))
    if part == SEARCH_TEST:
        state = "no finalist has a score on the holdout" if records.history.closed else "the holdout is still sealed"
        sentences.append(fill("These scores were used for selection, and {}.", state))
    return joined(*sentences, failed(records))


def failed(records: Records) -> Markup:
    template = "**{} failed on the holdout,** even when tried again, and is left out of every comparison there: {}."
    return joined(*(fill(template, records.history.label(model), why) for model, why in records.history.lost.items()))


def aside(records: Records, part: str, view: View) -> Markup:
    """What the view shows, when it is not the one that decides."""
    if view.is_primary:
        return Markup()
    means = {model: runs.mean() for model, runs in records.finalist_scores(part, view.k)[view.metric].items()}
    top = max(means, key=means.__getitem__)
    template = "The figures show {}, which decides nothing. By it, {} has the highest mean, {:.4f}."
    return fill(template, view.name, records.history.label(top), means[top])


def replication(records: Records) -> Markup:
    template = (
        "**This is a replication.** A holdout of much the same data had already been opened by {}, so it is "
        "not wholly unseen."
    )
    return fill(template, records.history.siblings) if records.history.siblings else Markup()


def capacity(records: Records, frame: pd.DataFrame, view: View) -> tuple[Markup, Markup]:
    """A heading and a paragraph for `tables.capacity`: the weakest regularisation, and the best of the stronger."""
    score = view.column()
    stronger = frame[frame.regularisation > frame.regularisation.min()]
    sentences: list[str] = []
    drops = []
    for level in frame.regularisation.min(), *stronger.nlargest(1, score).regularisation:
        line = frame[frame.regularisation == level]
        best, largest = line.loc[line[score].idxmax()], line.loc[line.factors.idxmax()]
        chosen = " (the best of the stronger ones)" if sentences and stronger.regularisation.nunique() > 1 else ""
        sentences.append(fill("At a regularisation of {:g}{},", level, chosen))
        if best.trial == largest.trial:
            template = "the largest model, with {} factors, scores highest: {:.4f}."
            sentences.append(fill(template, best.factors, best[score]))
            drops.append("none")
            continue
        runs = [records.history.results[row.trial] for row in (best, largest)]
        (claim,) = stats.compare({run.trial: records.metrics(run, view.k)[view.metric] for run in runs})
        drops.append("real" if claim.real else "withheld" if claim.withheld else "undetected")
        verdicts = {"real": "a drop of {0.difference:.4f}", "withheld": "no claim, since {0.withheld}"}
        verdict = fill(verdicts.get(drops[-1], "no detectable drop"), claim)
        template = "{} factors score highest, {:.4f}, and {} score {:.4f}: {} (95% interval {:.4f} to {:.4f})."
        values = best.factors, best[score], largest.factors, largest[score], verdict, claim.low, claim.high
        sentences.append(fill(template, *values))
    return Markup(_capacity_heading(drops)), joined(*sentences)


def _capacity_heading(drops: list[str]) -> str:
    weak, strong = drops[0] == "real", drops[-1] == "real"
    if "withheld" in drops:
        return "Too little data to say what more factors do"
    if weak and strong:
        return "More factors hurt, even under strong regularisation" if len(drops) > 1 else "More factors hurt"
    if weak:
        return "More factors hurt under weak regularisation, but not under strong"
    if strong:
        return "More factors hurt under strong regularisation"
    return "More factors help" if set(drops) == {"none"} else "More factors do no detectable harm"


def _identical(claim: stats.Claim) -> bool:
    return not claim.withheld and claim.wins == claim.losses == 0


def _front(records: Records, part: str) -> tuple[str, list[stats.Claim], list[stats.Claim]]:
    """The top model, and its comparisons: those that it wins and those that it does not."""
    order = list(records.primary_scores(part))
    own = labelled(records, part)[: len(order) - 1]
    return records.history.label(order[0]), [c for c in own if c.real], [c for c in own if not c.real]
