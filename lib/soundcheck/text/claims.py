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
from soundcheck.stats import calibration
from soundcheck.text import Markup, cited, counted, fill, joined, listed

MOST_RIVALS = 3  # that a headline names


def labelled(records: Records, part: str) -> list[stats.Claim]:
    """`records.claims`, with the models under their labels."""
    label = records.history.label
    return [replace(claim, first=label(claim.first), second=label(claim.second)) for claim in records.claims(part)]


def marked(history: History, model: str) -> Markup:
    return fill("{}†" if changes(history, model) else "{}", history.label(model))


def named(records: Records, label: str, beaten: bool = False) -> Markup:
    """A model's label as a claim must give it: marked if it departs from its paper, and with a word if it lost while
    still improving."""
    history = records.history
    model = next(model for model in history.finalists if history.label(model) == label)
    search = tuning.of_model(records, model) if beaten and model in history.tunable else None
    if search and search.state == tuning.IMPROVING:
        return fill("{} ({})", marked(history, model), search.verdict)
    return marked(history, model)


def win(records: Records, first: str, second: str) -> Markup:
    return fill("{} beats {}", named(records, first), named(records, second, beaten=True))


def grouped(pairs: Collection[tuple[str, str]], order: Sequence[str]) -> list[tuple[list[str], list[str]]]:
    """Wins as winners and the models that they beat. Winners over the very same models share a group."""
    winners: dict[tuple[str, ...], list[str]] = {}
    for first in order:
        if losers := tuple(second for second in order if (first, second) in pairs):
            winners.setdefault(losers, []).append(first)
    return [(firsts, list(losers)) for losers, firsts in winners.items()]


def over(records: Records, part: str, pairs: Collection[tuple[str, str]]) -> Markup:
    """Wins, such as "A and B over C; D over E"."""
    clauses = []
    for firsts, seconds in grouped(pairs, list(map(records.history.label, records.primary_scores(part)))):
        winners = [named(records, label) for label in firsts]
        clauses.append(fill("{} over {}", winners, [named(records, label, beaten=True) for label in seconds]))
    return Markup("; ".join(clauses))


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
        template = (
            "There is no detectable difference from {0}. The gap to {1.second} is {1.difference:.4f}, where the study "
            "could have detected one of about {1.detectable:.4f}."
        )
        sentences.append(fill(template, listed([named(records, claim.second) for claim in close], "or"), close[0]))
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


def too_many_false(history: History) -> Markup:
    """The test's simulated rate of false claims, if that is above its level by more than the simulation's own noise."""
    simulation = history.diagnosis and history.diagnosis.calibration
    if not simulation or simulation["seeded"]["soundcheck"] <= stats.ALPHA + calibration.margin(simulation["studies"]):
        return Markup()
    template = (
        "**A narrow win may be false.** With every model as noisy as the noisiest here, the test made a false claim "
        "in {:.0%} of simulated studies, where {:.0%} is allowed."
    )
    return fill(template, simulation["seeded"]["soundcheck"], stats.ALPHA)


def budget(history: History, model: str) -> Markup:
    """Such as "3 searches of 20 trials"."""
    searches, trials = len(history.searches(model)), counted(history.tried[model], "trial")
    return fill("{} searches of {}", searches, trials) if searches > 1 else trials


def changes(history: History, model: str) -> list[Markup]:
    """How a model's finalists depart from its paper."""
    if model not in history.built_in:
        return []
    used = dict.fromkeys(MODELS[model].variants[setting] for setting in tuning.chosen_variants(history, model))
    found = [Markup(MODELS[model].departure)] if MODELS[model].departure else []
    found += [fill("{}{}", variant.name, cited(variant.citation)) for variant in used]
    settings = history.planned[history.finalists[model]].settings
    if settings.get("form") == "sparse":
        count = settings.get("neighbours", vars(MODELS[model])["neighbours"])
        found.append(fill("a sparse form, which regresses each item on its {:,} nearest items only", count))
    # A sample as large as the catalogue is the whole of it.
    if 0 < (settings.get("negatives") or 0) < history.split.fitted_shape(SEARCH_TEST)[1]:
        template = "training against a weighted sample of about {:,} items for each batch [@jean2015]"
        found.append(fill(template, settings["negatives"]))
    return found


def variants(records: Records) -> Markup:
    """Each model's `changes` in a sentence, with the best score that it reached without its later variants."""
    history, sentences = records.history, []
    for model, name in history.finalists.items():
        if found := changes(history, model):
            sentences.append(fill("{} departs from its paper, with {}.", history.label(model), found))
        if tuning.chosen_variants(history, model):
            template = "In {} on search-test it scores {:.4f}; without the later variants: {}."
            sentences.append(fill(template, metric_name(*history.primary), history.score(name), plain(history, model)))
    return joined(*sentences)


def plain(history: History, model: str) -> Markup:
    """A model's best score without its later variants. Few trials lack them, so a search might do better."""
    scores = tuning.plain_scores(history, model)
    return fill("{:.4f}, the best of {}", max(scores), counted(len(scores), "trial")) if scores else Markup("not tried")


def departures(records: Records) -> Markup:
    """What the mark after a model's name means, if any has it."""
    key = "† Departs from its paper, as [the baselines chapter](05-baselines.html#departures) sets out."
    return Markup(key if any(changes(records.history, model) for model in records.history.finalists) else "")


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
    earlier = len(records.history.siblings)
    template = "**This is a replication:** {} had opened a holdout of much the same data."
    return fill(template, f"{earlier} earlier studies" if earlier > 1 else "an earlier study") if earlier else Markup()


def capacity(frame: pd.DataFrame, view: View) -> tuple[Markup, Markup]:
    """A finding and a paragraph for `tables.capacity`: the weakest regularisation, and the best of the stronger.

    Each point is one seed, so this describes the curves and claims nothing.
    """
    score = view.column()
    stronger = frame[frame.regularisation > frame.regularisation.min()]
    sentences, shapes = [], []
    for level in frame.regularisation.min(), *stronger.nlargest(1, score).regularisation:
        line = frame[frame.regularisation == level].sort_values("factors")
        smaller, largest = line.head(max(len(line) - 1, 1)), line.iloc[-1]
        best = smaller.loc[smaller[score].idxmax()]
        gain, margin = largest[score] - best[score], tuning.MARGIN * best[score]
        shapes.append("keeps rising" if gain > margin else "peaks early" if gain < -margin else "levels off")
        template = "At a regularisation of {:g}, {} factors score {:.4f}, and the best smaller model ({}) {:.4f}."
        sentences.append(fill(template, level, largest.factors, largest[score], best.factors, best[score]))
    finding = "As factors are added, {} {}"
    if shapes[0] != shapes[-1]:
        finding += " under weak regularisation, and {} under strong"
    caveat = fill(
        "Each point is one seed, so this makes no claim, and a step under {:.0%} counts as level.", tuning.MARGIN
    )
    return fill(finding, view.name, shapes[0], shapes[-1]), joined(*sentences, caveat)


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
