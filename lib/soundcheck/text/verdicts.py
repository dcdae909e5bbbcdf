"""Sentences that make claims. They only put `stats.compare`'s verdicts into words."""

from dataclasses import replace

import pandas as pd

from soundcheck import stats
from soundcheck.history import HOLDOUT, SEARCH_TEST
from soundcheck.records import Records
from soundcheck.tables.recipe import label
from soundcheck.text.markup import Markup, counted, fill, joined, listed
from soundcheck.view import View
from soundcheck.wording import metric_name


def claims(records: Records, part: str) -> list[stats.Claim]:
    return [replace(c, first=label(records, c.first), second=label(records, c.second)) for c in records.claims(part)]


def headline(records: Records, part: str) -> Markup:
    top, beaten, level = _front(records, part)
    so_far = " so far" if part == SEARCH_TEST else ""
    if not records.history.scored(HOLDOUT):
        return Markup("Every finalist failed on the holdout")
    if not beaten and not level:
        return fill("One model was scored: {}", top)
    if not level:
        others = " that was scored" if records.history.lost else ""
        return fill("{} leads so far" if so_far else "{} beats every other model{}", top, others)
    if not beaten:
        return fill("No model stands out{}", so_far)
    return fill("{} leads{}, with no clear gap to {}", top, so_far, listed([c.second for c in level], "or"))


def finding(records: Records, part: str) -> Markup:
    top, beaten, level = _front(records, part)
    score = next(iter(records.primary_scores(part).values())).mean()
    where = "the holdout" if part == HOLDOUT else "search-test"
    name = metric_name(*records.history.primary)
    opening = fill("On {}, **{}** has the highest {}, {:.4f}.", where, top, name, score)
    sentences = [opening if beaten or level else fill("On {}, **{}** has a {} of {:.4f}.", where, top, name, score)]
    if beaten:
        claim = beaten[0]
        gap = fill(
            "{} by {:.4f} (95% interval {:.4f} to {:.4f})", claim.second, claim.difference, claim.low, claim.high
        )
        others = [claim.second for claim in beaten[1:]]
        sentences.append(fill("It beats {}, and also {}.", gap, others) if others else fill("It beats {}.", gap))
    if close := [claim for claim in level if not claim.withheld]:
        template = "There is no detectable difference from {}; the study could have detected {}about {:.4f}."
        gaps = "a gap of " if len(close) == 1 else "gaps of "
        sentences.append(
            fill(template, listed([c.second for c in close], "or"), gaps, max(c.detectable for c in close))
        )
    if withheld := [claim for claim in level if claim.withheld]:
        sentences.append(fill("No claim is made about {}: {}.", [c.second for c in withheld], withheld[0].withheld))
    if part == SEARCH_TEST:
        state = "no finalist has a score on the holdout" if records.history.closed else "the holdout is still sealed"
        sentences.append(fill("These scores were used for selection, and {}.", state))
    return joined(*sentences, failed(records))


def failed(records: Records) -> Markup:
    template = "**{} failed on the holdout,** even when tried again, and is left out of every comparison there: {}."
    return joined(*(fill(template, label(records, model), why) for model, why in records.history.lost.items()))


def aside(records: Records, part: str, view: View) -> Markup:
    """What the view shows, when it is not the one that decides."""
    if view.is_primary:
        return Markup("")
    means = {model: runs.mean() for model, runs in records.finalist_scores(part, view.k)[view.metric].items()}
    top = max(means, key=means.__getitem__)
    template = "The figures show {}, which decides nothing. By it, {} has the highest mean, {:.4f}."
    return fill(template, view.name, label(records, top), means[top])


def how_many_real(records: Records, part: str) -> Markup:
    found = claims(records, part)
    if not found:
        return Markup("The study has one model, so there is nothing to compare.")
    if all(claim.withheld for claim in found):
        return fill("No claim is made about any pair: {}.", found[0].withheld)
    real, naive = sum(claim.real for claim in found), sum(claim.low > 0 or claim.high < 0 for claim in found)
    return joined(
        fill(
            "**{} of the {}** of models show{} a real difference", real, counted(len(found), "pair"), "s" * (real == 1)
        ),
        fill("in {}", metric_name(*records.history.primary)),
        "on the holdout." if part == HOLDOUT else "on search-test, which was used for selection.",
        fill("The intervals alone, uncorrected and blind to seeds, would have claimed {}.", naive) * (naive > real),
    )


def verdict_table(records: Records, part: str) -> pd.DataFrame:
    def span(low: float | None, high: float | None) -> str:
        return "not random" if low is None else f"{low:.4f}, {high:.4f}".replace("-", "−")

    def verdict(claim: stats.Claim) -> str:
        detectable = f"; could detect {claim.detectable:.4f}" * (not claim.withheld)
        return "real" if claim.real else stats.verdict(claim) + detectable

    return pd.DataFrame(
        {
            "Pair": f"{claim.first} − {claim.second}",
            "Gap": f"{claim.difference:.4f}",
            "Over people": span(claim.low, claim.high),
            "Over seeds": span(claim.seed_low, claim.seed_high),
            "p": f"{claim.p:.3f}",
            "Verdict": verdict(claim),
        }
        for claim in claims(records, part)
    )


def held_up(records: Records) -> Markup:
    before, after = (records.primary_scores(part) for part in (SEARCH_TEST, HOLDOUT))
    before = {model: scores for model, scores in before.items() if model in after}
    moved = [label(records, model) for model, other in zip(after, before, strict=True) if model != other]
    real = {(claim.first, claim.second) for claim in records.claims(HOLDOUT) if claim.real}
    early = [(claim.first, claim.second) for claim in stats.compare(before) if claim.real]

    def over(pairs: set[tuple[str, str]]) -> list[Markup]:
        return [fill("{} over {}", label(records, first), label(records, second)) for first, second in sorted(pairs)]

    rose = sum(after[model].mean() > before[model].mean() for model in after)
    kept, reversed_ = sum(pair in real for pair in early), sum(pair[::-1] in real for pair in early)
    return joined(
        fill("By their means over fresh seeds, {} changed places from search-test to the holdout.", moved)
        if moved
        else "The order of the models is the same as on search-test.",
        fill("Of the {} that looked real on search-test,", counted(len(early), "difference")) * bool(early),
        fill("the holdout confirms {} and reverses {}.", kept, reversed_ or "none") * bool(early),
        fill("Real only on the holdout: {}.", over(real - set(early))) * bool(real - set(early)),
        fill("Not confirmed: {}.", over(set(early) - real)) * bool(set(early) - real),
        "Every model scores higher on the holdout."
        if rose == len(after)
        else fill("The score is higher on the holdout for {} of the {}.", rose, counted(len(after), "model")),
    )


def power(records: Records) -> Markup:
    gap, history = records.history.diagnosis["detectable"], records.history
    if gap is None:
        return Markup("The study has too few users or models for the holdout to detect a difference.")
    template = (
        "Judged from search-test, the holdout {} expected to detect a gap of about **{:.4f}** in {} between the two "
        "leaders, four times in five."
    )
    return fill(template, "was" if history.closed else "is", gap, metric_name(*history.primary))


def calibration(records: Records) -> Markup:
    found = records.history.diagnosis["calibration"]
    noise = fill("as much as {}'s seeds do here", label(records, found["noisiest"] or ""))
    return joined(
        fill(
            "In {studies:,} simulated studies, the 95% interval covered the true gap **{coverage:.1%}** of the time.",
            **found,
        ),
        fill(
            "With six equal models, this report's rule made a false claim in **{soundcheck:.1%}** of studies.",
            **found["steady"],
        ),
        fill(
            "When each seed also shifted a model's score {}, it did so in **{:.1%}**,",
            noise,
            found["seeded"]["soundcheck"],
        )
        * bool(found["noisiest"]),
        fill("against {uncorrected:.1%} for uncorrected intervals.", **found["seeded"]) * bool(found["noisiest"]),
        fill("Each rate is uncertain by about {:.1f} points.", 196 * (0.05 * 0.95 / found["studies"]) ** 0.5),
    )


def replication(records: Records) -> Markup:
    earlier = records.history.siblings
    template = (
        "**This is a replication.** A holdout of much the same data had already been opened by {}, so it is "
        "not wholly unseen."
    )
    return fill(template, earlier) if earlier else Markup("")


def _front(records: Records, part: str) -> tuple[str, list[stats.Claim], list[stats.Claim]]:
    """The top model, and its comparisons: those that it wins and those that it does not."""
    order = list(records.primary_scores(part))
    own = claims(records, part)[: len(order) - 1]
    return label(records, order[0]), [c for c in own if c.real], [c for c in own if not c.real]
