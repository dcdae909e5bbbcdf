"""The wording of the claims that several chapters make. It only puts `stats.compare`'s verdicts into words."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd

from soundcheck import stats
from soundcheck.config.view import View, metric_name
from soundcheck.models import MODELS
from soundcheck.record import tuning
from soundcheck.record.events import HOLDOUT, SEARCH_TEST
from soundcheck.record.history import History
from soundcheck.record.ranks import Records
from soundcheck.text import Markup, cited, counted, escape, fill, joined, listed

MOST_RIVALS = 3  # that a headline names


def labelled(records: Records, part: str) -> list[stats.Claim]:
    """`records.claims`, with the models under their labels."""
    label = records.history.label
    return [replace(claim, first=label(claim.first), second=label(claim.second)) for claim in records.claims(part)]


def named(records: Records, label: str, beaten: bool = False, when: str = "") -> Markup:
    """A model's label as a claim must give it: with a word if it is a later variant, or lost while still improving."""
    history = records.history
    model = next(model for model in history.finalists if history.label(model) == label)
    notes = ["a later variant"] if tuning.chosen_variants(history, model) else []
    search = tuning.of_model(records, model) if beaten and model in history.tunable else None
    if search and search.state == tuning.IMPROVING:
        notes.append(joined(search.verdict, fill("{}", when or ("when its search ended" if search.rising else ""))))
    return fill("{} ({})", label, listed(notes)) if notes else escape(label)


def win(records: Records, first: str, second: str) -> Markup:
    return fill("{} beats {}", named(records, first), named(records, second, beaten=True))


def grouped(pairs: Collection[tuple[str, str]], order: Sequence[str]) -> list[tuple[list[str], list[str]]]:
    """Wins as winners and the models that they beat. Winners over the very same models share a group."""
    winners: dict[tuple[str, ...], list[str]] = {}
    for first in order:
        if losers := tuple(second for second in order if (first, second) in pairs):
            winners.setdefault(losers, []).append(first)
    return [(firsts, list(losers)) for losers, firsts in winners.items()]


def headline(records: Records, part: str) -> Markup:
    history = records.history
    limits = (" so far" if part == SEARCH_TEST else "") + (" at the chosen settings" if history.searched_once else "")
    if not history.scored(HOLDOUT):
        return Markup("Every finalist failed on the holdout")
    label, beaten, level, ahead = _front(records, part)
    subject = named(records, label)
    if not beaten + level + ahead:
        return fill("One model was scored: {}", subject)
    if ahead:
        winners = [named(records, claim.first) for claim in ahead]
        loser = named(records, label, beaten=True)
        return fill("{} {} {}{}", winners, "beat" if winners[1:] else "beats", loser, limits)
    if not beaten:
        return fill(
            "{} does not stand out{}" if history.plan.search.focus else "No model stands out{1}", subject, limits
        )
    if twins := [claim.second for claim in level if _identical(claim)]:
        return fill("{} tie{}", [label, *twins], limits)
    rivals = listed([named(records, claim.second) for claim in level], "or")
    if len(level) > MOST_RIVALS:
        rivals = fill("{} of the other {} models", len(level), len(level + beaten))
    if level and label != history.label(next(iter(records.primary_scores(part)))):
        return fill("{} shows no clear gap to {}{}", subject, rivals, limits)
    if level:
        return fill("{} leads{}, with no clear gap to {}", subject, limits, rivals)
    claim = "beats every other model that was scored" if history.lost else "beats every other model"
    claim = ("leads" if part == SEARCH_TEST else claim) + limits
    others = {history.label(m): search for m, search in tuning.of_models(records).items() if history.label(m) != label}
    if unsettled := {other: search.verdict for other, search in others.items() if search.state == tuning.IMPROVING}:
        return fill(
            "{} {}, with {} {}", subject, claim, list(unsettled), listed(dict.fromkeys(unsettled.values()), "or")
        )
    return fill("{} {}", subject, claim)


def finding(records: Records, part: str) -> Markup:
    history, scores = records.history, records.primary_scores(part)
    label, beaten, level, ahead = _front(records, part)
    means = {history.label(model): runs.mean() for model, runs in scores.items()}
    top, where = next(iter(means)), "the holdout" if part == HOLDOUT else "search-test"
    opening = "On {}, **{}** has the highest {}, {:.4f}." if len(means) > 1 else "On {}, **{}** has a {} of {:.4f}."
    sentences = [fill(opening, where, named(records, top), metric_name(*history.primary), means[top])]
    if label != top:
        sentences.append(fill("The study's focus, **{}**, has {:.4f}.", named(records, label), means[label]))
    sentences += [fill("{} by {}.", win(records, claim.first, label), margin(claim, means)) for claim in ahead[:1]]
    if ahead[1:]:
        sentences.append(fill("{} is also beaten by {}.", label, [named(records, claim.first) for claim in ahead[1:]]))
    if beaten:
        first, *others = (named(records, claim.second, beaten=True) for claim in beaten)
        gap = fill("{} by {}", first, margin(beaten[0], means))
        sentences.append(
            fill("{} beats {}, and also {}." if others else "{} beats {}.", label if ahead else "It", gap, others)
        )
    if twins := [claim.second for claim in level if _identical(claim)]:
        sentences.append(fill("Its score is exactly that of {} for everyone.", twins))
    if close := [claim for claim in level if not claim.withheld and not _identical(claim)]:
        template = "There is no detectable difference from {}; the study could have detected {} of about {:.4f}."
        rivals = listed([named(records, claim.second) for claim in close], "or")
        sentences.append(
            fill(template, rivals, "a gap" if len(close) == 1 else "gaps", max(c.detectable for c in close))
        )
        sentences.append(fill("Its gap to {} is {}.", close[0].second, margin(close[0], means)))
    if withheld := [claim for claim in level if claim.withheld]:
        sentences.append(fill("No claim is made about {}: {}.", [c.second for c in withheld], withheld[0].withheld))
    if len(means) > 1:
        sentences.append(scope(history))
    if part == SEARCH_TEST:
        state = "no finalist has a score on the holdout" if history.closed else "the holdout is still sealed"
        sentences.append(fill("These scores were used for selection, and {}.", state))
    return joined(*sentences, failed(records), *cautions(records, part))


def margin(claim: stats.Claim, means: dict[str, float]) -> Markup:
    """A gap, and with its interval as shares of the second model's score, unless that is zero."""
    if not (base := means[claim.second]):
        return fill("{0.difference:.4f} (95% interval {0.low:.4f} to {0.high:.4f})", claim)
    shares = (value / base for value in (claim.difference, claim.low, claim.high))
    return fill("{:.4f}, or {:.1%} (95% interval {:.1%} to {:.1%})", claim.difference, *shares)


def cut_short(history: History, part: str, k: int) -> list[Markup]:
    """Why a model that came as lists has no score at some cutoffs up to k."""
    runs = {model: history.runs(model, part)[0] for model in history.outside if model in history.scored(part)}
    return [
        fill("The lists of {} have no score beyond a cutoff of {}.", history.label(model), run.depth)
        for model, run in runs.items()
        if run.depth and run.depth < k
    ]


def cautions(records: Records, part: str) -> list[Markup]:
    """What may have decided the verdicts, and that no test can see."""
    history, found = records.history, []
    if tuning.blind_to_order(history):
        found.append(Markup("**The split is by time, but no baseline knows the order,** so they may all be weak."))
    if history.outside:
        template = (
            "**{} came as lists from outside.** We could not check the training or the budget behind them, and one "
            "file cannot show a lucky seed or search."
        )
        found.append(fill(template, list(map(history.label, history.outside))))
    for model in history.scored(part):
        hits = [
            {name: counts["hits"] for name, counts in run.lists["segments"].items()}
            for run in history.runs(model, part)
        ]
        share = sum(run.get("unseen", 0) for run in hits) / max(sum(sum(run.values()) for run in hits), 1)
        if share > tuning.MARGIN:
            template = (
                "**{} owes {:.0%} of its hits to items that nobody has in training.** Under this split such an item "
                "is always someone's test item, so favouring it pays here and would not in use."
            )
            found.append(fill(template, history.label(model), share))
    return found


def scope(history: History) -> Markup:
    """What a study of one search can speak of."""
    cause = "Each model had one search" if history.plan.searches == 1 else "The searches were too short to differ"
    limit = f"{cause}, so the verdicts are about the chosen settings: another search could turn them."
    return Markup(limit if history.searched_once else "")


def budget(history: History, model: str) -> Markup:
    """Such as "3 searches of 20 trials"."""
    searches, trials = len(history.searches(model)), counted(history.tried[model], "trial")
    return fill("{} searches of {}", searches, trials) if searches > 1 else trials


def variants(records: Records) -> Markup:
    """Which finalists are later variants, and whose, with the plain model's best score beside each."""
    history, sentences, outnumbered = records.history, [], False
    for model, name in history.finalists.items():
        used = dict.fromkeys(MODELS[model].variants[setting] for setting in tuning.chosen_variants(history, model))
        if used:
            plain, changes = (
                tuning.plain_scores(history, model),
                [fill("{}{}", v.name, cited(v.citation)) for v in used],
            )
            best = "the best of {tries} of" if len(plain) > 1 else "the one setting that was tried of"
            beside = best + " plain {label} scores {plain:.4f}" if plain else "plain {label} was not tried"
            values = {
                "label": history.label(model),
                "plain": max(plain, default=0),
                "tries": counted(len(plain), "setting"),
            }
            template = (
                "{label}'s finalist is a later variant, with {0}: in {2} on search-test it scores {1:.4f}, and "
                + beside
            )
            sentences.append(
                fill(template + ".", changes, history.score(name), metric_name(*history.primary), **values)
            )
            outnumbered = outnumbered or 0 < len(plain) < history.tried[model] / 2
        if history.planned[name].settings.get("form") == "sparse":
            count = history.planned[name].settings.get("neighbours", vars(MODELS[model])["neighbours"])
            template = "{} is in its sparse form: each item is regressed on its {:,} nearest items, and not on all."
            sentences.append(fill(template, history.label(model), count))
    if outnumbered:
        sentences.append(Markup("A plain form that had few trials might do better with a search of its own."))
    return joined(*sentences)


def sampled(history: History) -> Markup:
    """Which finalists were trained on a sample of the catalogue."""
    sizes = {
        history.label(model): history.planned[name].settings.get("negatives")
        for model, name in history.finalists.items()
        if model in history.built_in
    }
    items = history.split.fitted_shape(SEARCH_TEST)[1]  # a sample that large is the whole catalogue
    drawn = {label: size for label, size in sizes.items() if size and size < items}
    template = (
        "Training departs from the published method for {}: each batch was set against a weighted sample of about {} "
        "of the other items [@jean2015]. Scoring uses them all."
    )
    return fill(template, list(drawn), [f"{size:,}" for size in drawn.values()]) if drawn else Markup()


def departures(records: Records) -> Markup:
    """How the finalists differ from the models as they were first published."""
    return joined(variants(records), sampled(records.history))


def failed(records: Records) -> Markup:
    template = "**{} failed on the holdout,** even when tried again, and is left out of every comparison there: {}."
    return joined(*(fill(template, records.history.label(model), why) for model, why in records.history.lost.items()))


def aside(records: Records, part: str, view: View) -> Markup:
    """What the view shows, when it is not the one that decides."""
    if view.is_primary:
        return Markup()
    means = {model: runs.mean() for model, runs in records.finalist_scores(part, view.k)[view.metric].items()}
    means = {model: mean for model, mean in means.items() if pd.notna(mean)}
    top = max(means, key=means.__getitem__)
    template = "The figures show {}, which decides nothing. By it, {} has the highest mean, {:.4f}."
    return fill(template, view.name, records.history.label(top), means[top])


def replication(records: Records) -> Markup:
    template = (
        "**This is a replication.** The log names {} that had opened a holdout of much the same data ({}), so this "
        "one is not wholly unseen."
    )
    earlier = records.history.siblings
    which = "an earlier study" if len(earlier) == 1 else "earlier studies"
    return fill(template, which, earlier) if earlier else Markup()


def capacity(frame: pd.DataFrame, view: View) -> tuple[Markup, Markup]:
    """A heading and a paragraph for `tables.capacity`: the weakest regularisation, and the best of the stronger.

    Each point is one seed, so this describes the curves and claims nothing.
    """
    score = view.column()
    stronger = frame[frame.regularisation > frame.regularisation.min()]
    sentences: list[str] = []
    early: list[bool] = []
    for level in frame.regularisation.min(), *stronger.nlargest(1, score).regularisation:
        line = frame[frame.regularisation == level]
        best, largest = line.loc[line[score].idxmax()], line.loc[line.factors.idxmax()]
        chosen = " (the best of the stronger ones)" if early and stronger.regularisation.nunique() > 1 else ""
        early.append(best[score] > largest[score])
        found = "{2} factors score highest, {3:.4f}, and {4} score {5:.4f}."
        if not early[-1]:
            found = "the largest model, with {4} factors, scores highest: {5:.4f}."
        values = level, chosen, best.factors, best[score], largest.factors, largest[score]
        sentences.append(fill("At a regularisation of {0:g}{1}, " + found, *values))
    headings = {
        (True, True): "Scores peak before the largest model",
        (True, False): "Scores peak early under weak regularisation, but not under strong",
        (False, True): "Scores peak early under strong regularisation, but not under weak",
        (False, False): "The largest model scores highest",
    }
    caveat = "Each point is one seed, so this describes the curves and makes no claim."
    return Markup(headings[early[0], early[-1]]), joined(*sentences, caveat)


def _identical(claim: stats.Claim) -> bool:
    return not claim.withheld and claim.wins == claim.losses == 0


def _front(records: Records, part: str) -> tuple[str, list[stats.Claim], list[stats.Claim], list[stats.Claim]]:
    """The focus, or else the top model, with its wins, its undecided pairs (it first in both) and its losses."""
    order, focus = list(records.primary_scores(part)), records.history.plan.search.focus
    label = records.history.label(focus if focus and focus in order else order[0])
    own = [claim for claim in labelled(records, part) if label in (claim.first, claim.second)]
    level = [claim if claim.first == label else claim.reversed() for claim in own if not claim.real]
    real = [claim for claim in own if claim.real]
    return label, [c for c in real if c.first == label], level, [c for c in real if c.second == label]
