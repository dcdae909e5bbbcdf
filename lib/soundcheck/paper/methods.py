"""A paragraph on how each study was done, in Pandoc's Markdown, with the references that it cites."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import eval_core
from soundcheck import stats, text
from soundcheck.config.view import metric_name
from soundcheck.models import MODELS
from soundcheck.record import dates, tuning
from soundcheck.record.events import HOLDOUT
from soundcheck.record.history import History
from soundcheck.record.ranks import Records
from soundcheck.search import stopping
from soundcheck.search.proposals import STARTS
from soundcheck.site import project
from soundcheck.site.contents import Recorded
from soundcheck.system import grids
from soundcheck.text import claims, counted, fill

PROTOCOLS = {
    "random": "Each user's history was split at random",
    "time": "Each user's history was split in order of time, so train holds other users' future",
    "timeline": "The data was cut for everyone, by each pair's first time, just before {cuts[0]} and {cuts[1]}",
    "last": "{which} item of each user went to the holdout, and the next such to search-test",
    "users": "Search-test and holdout users were kept out of train, and {shown:.0%} of each one's history was shown",
}
METRICS = (
    "With R held-out items and a cutoff k, Precision is hits / k, Recall is hits / R, NDCG has binary gains and an "
    "ideal list of min(R, k) hits [@jarvelin2002], MRR is 1 / the rank of the first hit within k, MAP is the sum of "
    "the precisions at the hits / R, and Hit is 1 if there is any; each is a mean over users. As in trec_eval, "
    "Recall and MAP are not capped at the cutoff, so they are lower than those of Liang et al. [@liang2018] and "
    "LensKit, which divide by min(R, k)."
)


def written(root: Path, studies: list[Recorded]) -> dict[str, bytes]:
    paragraphs = []
    for study in studies:
        records = Records(study.params.records, study.history)
        sentences = [*_data(study, records), *_search(records), claims.variants(records)]
        sentences += [*_training(study.history), *_scoring(study.history), *_test(study.history)]
        sentences += [*_departures(study), claims.failed(records), claims.replication(records)]
        sentences += claims.cautions(records, study.history.reported_part)
        paragraphs.append(fill("**{}.** {}", study.title, text.joined(*sentences)))
    page = "---\nbibliography: methods.bib\n---\n\n" + "\n\n".join(paragraphs) + "\n"
    cited = set(re.findall(r"\[@([^\]]+)\]", page))
    entries = re.split(r"(?m)^\s*(?=@\w+\s*\{)", project.references(root, studies))
    by_key = {found[1]: entry.strip() for entry in entries if (found := re.match(r"@\w+\s*\{\s*([^,\s]+)", entry))}
    return {
        "methods.md": re.sub(r"(\w?)&#(\d+);", _readable, page).encode(),
        "methods.bib": "".join(f"{entry}\n\n" for key, entry in by_key.items() if key in cited).encode(),
    }


def _readable(escaped: re.Match[str]) -> str:
    """The site escapes every mark in a user's text as a number. A person edits this file, so only those that matter."""
    before, mark = escaped[1], chr(int(escaped[2]))
    return before + (mark if mark in "-+ " or (before and mark == "@") else grids.markdown_text(mark))


def _data(study: Recorded, records: Records) -> list[str]:
    split, settings = study.history.split, study.params.data
    first, *steps = split.report["steps"]
    size = "{0[users]:,} users, {0[items]:,} items and {0[pairs]:,} pairs"
    sentences: list[str] = [
        fill("The data is generated, with " + size + "." if split.generated else "The data has " + size + ".", first)
    ]
    sentences += [fill("About it: {}", settings.credit.strip())] if settings.credit else []
    if dropped := [fill("{:,} {}", count, reason) for reason, count in split.report["dropped"].items()]:
        sentences.append(fill("Before that, we dropped {}.", dropped))
    if steps:
        sentences.append(
            fill("Filters kept {1}, which left " + size + ".", steps[-1], [step["step"] for step in steps])
        )
        sentences.append(
            "These filters saw all the data, after the cuts too." if split.rule["by"] == "timeline" else ""
        )
    cuts = tuple(dates.shown(cut, split.times["dated"]) for cut in split.times.get("cuts", []))
    which = "The latest" if split.by_time else "A random"
    rule = fill(PROTOCOLS[split.rule["by"]], cuts=cuts, shown=eval_core.SHOWN, which=which)
    parts = "{} (seed {}): {:,} pairs for train, {:,} for search-test (validation) and {:,} for the holdout (test)."
    return [
        *sentences,
        fill(parts, rule, split.rule["seed"], *records.sizes.sum(axis=0)),
        "The order of the file stood for time." if split.by_order else "",
        "The histories that are shown count as train here." if split.rule["by"] == "users" else "",
        fill(
            "Only users with both a history and something to find are scored: {:,} on search-test, and {:,} on the "
            "holdout.",
            records.scored_users(),
            records.scored_users(HOLDOUT),
        ),
        "The holdout is the published test file." if split.rule["published"] else "",
        "Search-test is the published validation file." if split.rule.get("validation") else "",
    ]


def _search(records: Records) -> list[str]:
    history = records.history
    models = [
        fill("{}{}", model.label, text.cited(MODELS[name].citation if name in history.built_in else model.citation))
        for name, model in history.models.items()
    ]
    versions = sorted({run.versions.get("soundcheck", "") for run in history.results.values()} - {""})
    sentences: list[str] = [fill("We compared {}, with Soundcheck {}.", models, versions)]
    by_method: dict[tuple[str, str], list[str]] = {}
    for name in history.tunable:
        sampled = any(isinstance(given, dict) for given in history.space(name).values())
        method = "at Sobol points" if sampled else "on a grid"
        if history.models[name].strategy:
            method = f"(up to {STARTS} registered starting points, then proposals by TPE)"
            if history.tried[name] <= STARTS:
                method = "at registered starting points"
        by_method.setdefault((claims.budget(history, name), method), []).append(history.label(name))
    if by_method:
        budgets = [fill("{} {} for {}", size, how, names) for (size, how), names in by_method.items()]
        template = (
            "Settings were chosen by {} on search-test, under a plan that was registered in advance (seed {}): {}."
        )
        budget = text.Markup("; ".join(budgets))
        sentences.append(fill(template, metric_name(*history.primary), history.plan.search.seed, budget))
        sentences.append("Each one's default settings competed too.")
    if any(len(history.searches(name)) > 1 for name in history.models):
        sentences.append("A model's searches shared only its fixed starting points, and each had its own finalist.")
    if stopped := [history.label(model) for model, name in history.finalists.items() if history.results[name].curve]:
        template = (
            "The epochs of {} were chosen on search-test: training stopped, at the latest, once a doubling gained "
            "{:.1%} or less."
        )
        sentences.append(fill(template, stopped, stopping.GAIN))
    if preset := [
        history.label(name)
        for name in history.tunable
        if name in history.built_in and not history.plan.search.models[name]
    ]:
        template = "The ranges and first points of {} are Soundcheck's, chosen on Last.fm-2k, Amazon CDs and MovieLens."
        sentences.append(fill(template, preset))
    if picked := [history.label(m) for m, names in history.by_search.items() if names != history.leaders_by_search[m]]:
        assert history.promotion
        sentences.append(fill("For {}, we chose another trial than the best: “{}”", picked, history.promotion.reason))
    searches = tuning.of_models(records).items()
    if doubts := [fill("{} ({})", history.label(model), search.doubts) for model, search in searches if search.doubts]:
        return [*sentences, fill("The search was not shown to be enough for {}.", doubts)]
    return [*sentences, "Every search had levelled off." if history.tunable else ""]


def _training(history: History) -> list[str]:
    """What the built-in finalists do that their papers do not."""
    built_in = [model for model in history.finalists if model in history.built_in]

    def chosen(model: str, setting: str) -> list[Any]:
        return [history.settings(name).get(setting) for name in history.finalists_of(model).values()]

    def using(setting: str) -> list[str]:
        return [history.label(model) for model in built_in if any(chosen(model, setting))]

    sentences: list[str] = []
    if stepped := using("negatives"):
        template = (
            "{} took steps on batches of users, with an adaptive step size for each row of weights (the learning "
            "rate over the root of its recent squared gradients), and scored with the weights' average over the "
            "later epochs."
        )
        sentences.append(fill(template, stepped))
    if weighed := using("plays"):
        template = (
            "Counts were used as weights by {}: a pair weighs log(1 + its count) to the power `plays`, scaled to keep "
            "the mean weight."
        )
        sentences.append(fill(template, weighed))
    if "als" in built_in:
        sentences.append("ALS's confidence in a pair is 1 + `confidence` · log(1 + its count), before any such power.")
    sentences += [fill("{} {}.", MODELS[m].label, text.Markup(MODELS[m].about)) for m in built_in if MODELS[m].ordered]
    if "bm25" in built_in:
        sentences.append(fill("BM25 was given {} counts.", text.listed(dict.fromkeys(chosen("bm25", "counts")), "or")))
    if "multvae" in built_in and 0 in (hidden := chosen("multvae", "hidden")):
        some = fill(" in {} of its {} searches", hidden.count(0), len(hidden)) if any(hidden) else ""
        sentences.append(
            fill("The chosen Mult-VAE has no hidden layer{}, so its encoder and decoder are linear.", some)
        )
    return sentences


def _scoring(history: History) -> list[str]:
    by_seeds: dict[int, list[str]] = {}
    for model in history.finalists:
        if history.models[model].random:
            search, name = next(iter(history.finalists_of(model).items()))
            by_seeds.setdefault(len(history.seeds(name, search)), []).append(history.label(model))
    return [
        "Each finalist was then refitted on train and search-test, and scored once on the holdout."
        if history.closed
        else "The holdout is still sealed, so the scores are those on search-test, which flatter what was chosen.",
        *(fill("Each finalist of {} is a mean over {} fresh seeds.", labels, n) for n, labels in by_seeds.items()),
        "A model's score is the mean over its searches."
        if any(len(names) > 1 for names in history.by_search.values())
        else "",
        "Held-out items were ranked against all "
        + ("items that the model was fitted on" if history.split.known else "items")
        + ", less the user's own, with no sampling"
        + (", and any other counts as a miss" if history.split.known else "")
        + "; ties were broken by a hash of the item's id.",
        "An item that a list from outside lacks is a miss." if history.outside else "",
        METRICS,
    ]


def _test(history: History) -> list[str]:
    focus, models = history.plan.search.focus, len(history.finalists)
    template = (
        "A difference in {metric} counts as real if its p is under {alpha:g} after Holm's correction [@holm1979] "
        "over {family}, and Welch's 95% interval over the means of the two models' runs excludes zero. A model's "
        "runs are {runs}. That p is the larger of two two-sided ones: a paired bootstrap's over users ({resamples:,} "
        "resamples), and a t-test's whose variance is that of the mean paired difference over users plus that of "
        "each model's mean over its runs, with Satterthwaite's degrees of freedom."
    )
    return [
        fill(
            template,
            metric=metric_name(*history.primary),
            alpha=stats.ALPHA,
            runs="its seeds" if history.plan.searches == 1 else "its searches or, if it had only one, its seeds",
            family=fill("the pairs with {}", history.label(focus)) if focus else "all pairs",
            resamples=stats.resamples(models * (models - 1) // 2),
        ),
        fill(
            "No claim is made from under {} users, or if under {} of them differ.", stats.MIN_USERS, stats.MIN_DIFFERING
        ),
        claims.scope(history),
        claims.too_many_false(history),
    ]


def _departures(study: Recorded) -> list[str]:
    history = study.history
    sentences = [
        fill("The plan was amended on {}: “{}”", plan.when[:10], plan.reason) for plan in history.plans if plan.reason
    ]
    if tries := Counter(history.label(tried.model) for tried in history.tries):
        each = [fill("{} of {}", counted(count, "fit"), label) for label, count in tries.items()]
        sentences.append(fill("Outside the budget, we tried {} by hand on search-test.", each))
    if left_out := [name for name in study.params.left_out if name not in history.models]:
        sentences.append(fill("We left out {}.", [MODELS[name].label if name in MODELS else name for name in left_out]))
    return [*sentences, fill("{}", study.params.caveat.strip())]
