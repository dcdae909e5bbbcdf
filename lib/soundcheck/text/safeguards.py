"""Sentences that set each safeguard beside its shortcut."""

import itertools
from typing import Any

import pandas as pd

from soundcheck import plan, stats
from soundcheck.records import Records
from soundcheck.tables.recipe import label
from soundcheck.text.markup import Markup, counted, fill, joined
from soundcheck.view import View


def reading(report: dict[str, Any]) -> Markup:
    dropped = [fill("{:,} {}", count, reason) for reason, count in report["dropped"].items()]
    merged = "{merged:,} repeated a pair and were merged before the split, so that no pair lands in two parts."
    return joined(
        fill("Of {rows:,} rows read, " + (merged if report["merged"] else "none repeated a pair."), **report),
        fill("Dropped while reading: {}.", dropped) if dropped else "None was dropped while reading.",
    )


def test_shares(frame: pd.DataFrame, view: View) -> Markup:
    own, pooled = (frame[frame.split == split].iloc[0] for split in ("per user", "global"))
    spans = [" to ".join(dict.fromkeys(f"{row[f'percentile_{at}']:.0%}" for at in (5, 95))) for row in (own, pooled)]
    template = (
        "In this study, nine in ten {users} have {0} of their {items} in the test set. Drawing the same number of "
        "pairs from one pool would make that {1}. It would leave {pooled.no_test:,} {users} with nothing to test, "
        "against {own.no_test:,} here."
    )
    return joined(
        fill(template, *spans, own=own, pooled=pooled, **view.words.model_dump()),
        fill("It would also leave {:,} with nothing to train on.", pooled.no_train) * bool(pooled.no_train),
    )


def sampled(frame: pd.DataFrame, view: View, negatives: int) -> Markup:
    rows = list(frame[frame.negatives == negatives].itertuples())
    top = rows[0]
    swaps = [(a, b) for a, b in itertools.combinations(rows, 2) if a.full > b.full and b.sampled > a.sampled]
    template = "Against {} sampled negatives, {}'s {} would read **{:.3f}** instead of **{:.3f}**."
    opening = fill(template, negatives, top.model, view.name, top.sampled, top.full)
    if not swaps:
        return joined(opening, "The order of the models would stay the same." * (len(rows) > 1))
    template = "The order of the models would change too, in {} of the {}. The widest gap to flip is {}'s lead over {}."
    a, b = max(swaps, key=lambda pair: pair[0].full - pair[1].full)
    pairs = counted(len(rows) * (len(rows) - 1) // 2, "pair")
    winner = max(rows, key=lambda row: row.sampled)
    upset = fill("{} would come first.", winner.model) * (winner is not top)
    return joined(opening, fill(template, len(swaps), pairs, a.model, b.model), upset)


def tuning(frame: pd.DataFrame, view: View) -> Markup:
    scores = frame.set_index("model").reindex(columns=[view.column("untuned"), view.column("tuned")])
    untuned, tuned = scores.iloc[:, 0].dropna(), scores.iloc[:, 1]
    rivals, sentences = tuned.drop("Popularity", errors="ignore"), list[str]()
    if tuned.get("Popularity") and len(rivals):
        bar = tuned["Popularity"]
        times = " to ".join(dict.fromkeys(f"{score / bar:.1f}" for score in (rivals.min(), rivals.max())))
        sentences.append(fill("Popularity's {} is {:.4f}, and tuning reaches {} times that.", view.name, bar, times))
        if behind := list(rivals.index[rivals < bar]):
            sentences.append(fill("It still scores above {}.", behind))
    gain = (tuned - untuned).dropna()
    if gain.max() > 0:
        most, template = gain.idxmax(), "{} gains the most over its default settings, from {:.4f} to {:.4f}."
        sentences.append(fill(template, most, untuned[most], tuned[most]))
    winners = [model for model in rivals.index if rivals[model] > untuned.drop(model, errors="ignore").max()]
    if len(winners) > 1:
        template = (
            "**Any of {} models could be made to come first,** by tuning it and leaving the rest at their defaults."
        )
        sentences.append(fill(template, len(winners)))
    if unimproved := list(gain.index[gain <= 0]):
        sentences.append(fill("The search found nothing better than the defaults for {}.", unimproved))
    return joined(*sentences)


def best_of(frame: pd.DataFrame, view: View) -> Markup:
    by_model = frame.groupby("model", sort=False).best
    gain = by_model.last() - by_model.first()
    template = "Taking the best of all its trials, and not one at random, raises {}'s {} by {:.4f}."
    return joined(
        fill(template, gain.idxmax(), view.name, gain.max()),
        fill("Within the ranges searched it matters least for {}, which gains {:.4f}.", gain.idxmin(), gain.min())
        * (len(gain) > 1),
    )


def capacity(records: Records, frame: pd.DataFrame, view: View) -> tuple[Markup, Markup]:
    """A heading and a paragraph, on the weakest regularisation and on the best of the stronger ones."""
    score = view.column()
    stronger = frame[frame.regularisation > frame.regularisation.min()]
    levels = [frame.regularisation.min(), *stronger.nlargest(1, score).regularisation]
    sentences, hurts, peaks_last = list[str](), list[bool](), 0
    withheld = False
    for level in levels:
        line = frame[frame.regularisation == level]
        best, largest = line.loc[line[score].idxmax()], line.loc[line.factors.idxmax()]
        chosen = len(sentences) and stronger.regularisation.nunique() > 1
        opening = fill("At a regularisation of {:g}", level) + " (the best of the stronger ones)" * chosen + ","
        if best.trial == largest.trial:
            sentences.append(
                joined(
                    opening,
                    fill("the largest model, with {} factors, scores highest: {:.4f}.", best.factors, best[score]),
                )
            )
            hurts.append(False)
            peaks_last += 1
            continue
        runs = {
            row.trial: records.metrics(records.history.results[row.trial], view.k)[view.metric]
            for row in (best, largest)
        }
        (claim,) = stats.compare(runs)
        template = "{} factors score highest, {:.4f}, and {} score {:.4f}: {} (95% interval {:.4f} to {:.4f})."
        verdict = fill("a drop of {:.4f}", claim.difference) if claim.real else "no detectable drop"
        if claim.withheld:
            verdict, withheld = fill("no claim, since {}", claim.withheld), True
        values = best.factors, best[score], largest.factors, largest[score], verdict, claim.low, claim.high
        sentences.append(joined(opening, fill(template, *values)))
        hurts.append(claim.real)
    headings = {
        (True, False): "More factors hurt under weak regularisation, but not under strong",
        (True, True): "More factors hurt" + ", even under strong regularisation" * (len(levels) > 1),
        (False, True): "More factors hurt under strong regularisation",
        (False, False): "More factors help" if peaks_last == len(levels) else "More factors do no detectable harm",
    }
    heading = "Too little data to say what more factors do" if withheld else headings[hurts[0], hurts[-1]]
    return Markup(heading), joined(*sentences)


def seeds(frame: pd.DataFrame, view: View) -> tuple[Markup, Markup]:
    """A finding for the caption, and a paragraph."""
    score = view.column()
    fresh = frame[frame.run == "fresh seed"].groupby("model")[score]
    if not len(fresh):
        return Markup("Each finalist's score."), Markup("No finalist is random, so there are no seeds to vary.")
    spread = fresh.max() - fresh.min()
    gaps = frame[frame.run != "search seed"].groupby("model")[score].mean().sort_values().diff().dropna()
    smaller = int((gaps < spread.max()).sum())
    won = frame[frame.run == "search seed"].set_index("model")[score]
    lucky = list(won.index[won > fresh.mean()[won.index]])
    wider = "That is wider than {} of the {} between neighbouring models; the narrowest is {:.4f}."
    paragraph = joined(
        fill(
            "The seed alone moves a finalist's {} by up to **{:.4f}** ({}).", view.name, spread.max(), spread.idxmax()
        ),
        fill(wider, smaller or "none", counted(len(gaps), "gap"), gaps.min()) * bool(len(gaps)),
        fill("{} did better under the search's seed than on average under fresh ones.", lucky or "No finalist"),
    )
    finding = (
        "Seeds spread wider than some gaps between models." if smaller else "Seeds spread less than models differ."
    )
    return Markup(finding if len(gaps) else "The finalist under each seed."), paragraph


def optimism(frame: pd.DataFrame, view: View) -> Markup:
    worst = frame.loc[frame.flattery.idxmax()]
    template = "On average, a model's best trial then loses {:.4f} in {}. {}'s loses most, **{:.4f}**."
    return fill(template, frame.flattery.mean(), view.name, worst.model, worst.flattery)


def edges(records: Records) -> Markup:
    history = records.history
    flagged = [fill("{} ({})", label(records, model), found) for model, found in plan.edges(history).items()]
    outdone = "A point of {}'s sweep scored {:.4f}, above its finalist's {:.4f}."
    return joined(
        fill("**On the edge of what was searched:** {}. A wider range might have found better.", flagged)
        if flagged
        else "No finalist sits on the edge of a range that was searched.",
        *(
            fill(outdone, label(records, model), history.score(name), history.score(history.finalists[model]))
            for model, name in history.outdone.items()
        ),
    )


def budget(records: Records) -> Markup:
    history = records.history
    spaces = history.plan["spec"]["search"]["models"]
    tried = sorted({history.tried[model] for model, space in spaces.items() if space.keys() - {"class"}} or {1})
    if len(history.all("plan")) == 1:
        return fill("Each tunable model had {}, all registered before the first ran.", counted(tried[-1], "trial"))
    if len(tried) == 1:
        return fill("Each tunable model had {}, under a plan that was amended.", counted(tried[0], "trial"))
    return fill("But not equally: the plan was amended, and they had from {} to {} trials.", tried[0], tried[-1])
