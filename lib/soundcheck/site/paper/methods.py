"""A paragraph on how each study was done, in Pandoc's Markdown, with the references that it cites."""

import re
from collections import Counter
from pathlib import Path

import eval_core
from soundcheck import stats, text
from soundcheck.config.view import metric_name
from soundcheck.models import MODELS
from soundcheck.record import dates, tuning
from soundcheck.record.events import HOLDOUT
from soundcheck.record.history import History
from soundcheck.record.ranks import Records
from soundcheck.search.proposals import STARTS
from soundcheck.site import build
from soundcheck.site.contents import Recorded
from soundcheck.system import grids
from soundcheck.text import claims, counted, fill

PROTOCOLS = {
    "random": "Each user's history was split at random",
    "time": "Each user's history was split in order of time, so train holds other users' future",
    "timeline": "The data was cut at {cuts[0]} and {cuts[1]} for everyone, by each pair's first time",
    "last": "One item of each user was held out for search-test and one for the holdout",
    "users": "Search-test and holdout users were kept out of train, and {shown:.0%} of each one's history was shown",
}


def written(root: Path, studies: list[Recorded]) -> dict[str, bytes]:
    paragraphs = []
    for study in studies:
        records = Records(study.params.records, study.history)
        sentences = [*_data(study, records), *_search(study.history), claims.variants(records), *_test(study.history)]
        sentences += [*_departures(study), claims.failed(records), claims.replication(records)]
        paragraphs.append(fill("**{}.** {}", study.title, text.joined(*sentences)))
    page = "---\nbibliography: methods.bib\n---\n\n" + "\n\n".join(paragraphs) + "\n"
    cited = set(re.findall(r"\[@([^\]]+)\]", page))
    entries = re.split(r"(?m)^\s*(?=@\w+\s*\{)", "\n".join(part.decode() for part in build.references(root, studies)))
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
    sentences += [fill("Its source: {}", settings.credit.strip())] if settings.credit else []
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
    rule = fill(PROTOCOLS[split.rule["by"]], cuts=cuts, shown=eval_core.SHOWN)
    parts = "{}: {:,} pairs for train, {:,} for search-test (validation) and {:,} for the holdout (test)."
    return [
        *sentences,
        fill(parts, rule, *records.sizes.sum(axis=0)),
        "The histories that are shown count as train here." if split.rule["by"] == "users" else "",
        fill(
            "{:,} users are scored on search-test, and {:,} on the holdout.",
            records.scored_users(),
            records.scored_users(HOLDOUT),
        ),
        "The holdout is the published test file." if split.rule["published"] else "",
        "Search-test is the published validation file." if split.rule.get("validation") else "",
    ]


def _search(history: History) -> list[str]:
    models = [
        fill("{}{}", model.label, text.cited(MODELS[name].citation if name in MODELS else model.citation))
        for name, model in history.models.items()
    ]
    sentences = [fill("We compared {}.", models)]
    by_method: dict[tuple[int, str], list[str]] = {}
    for name in history.tunable:
        sampled = any(isinstance(given, dict) for given in history.space(name).values())
        method = "at Sobol points" if sampled else "on a grid"
        if history.models[name].strategy:
            method = f"(up to {STARTS} registered starting points, then proposals by TPE)"
            if history.tried[name] <= STARTS:
                method = "at registered starting points"
        by_method.setdefault((history.tried[name], method), []).append(history.label(name))
    if by_method:
        budgets = [fill("{} {} for {}", counted(n, "trial"), how, names) for (n, how), names in by_method.items()]
        template = "Settings were chosen by {} on search-test, under a plan that was registered in advance: {}."
        sentences.append(fill(template, metric_name(*history.primary), text.Markup("; ".join(budgets))))
    if stopped := [history.label(model) for model, name in history.finalists.items() if history.results[name].curve]:
        sentences.append(fill("The epochs of {} were chosen by early stopping on search-test.", stopped))
    sentences.append(claims.sampled(history))
    if preset := [
        history.label(name) for name in history.tunable if name in MODELS and not history.plan.search.models[name]
    ]:
        template = "The ranges and first points of {} are Soundcheck's, chosen on Last.fm-2k, Amazon CDs and MovieLens."
        sentences.append(fill(template, preset))
    doubts: dict[str, list[str]] = {}
    for model, search in tuning.of_models(history).items():
        reasons = [search.state] if search.state != tuning.LEVELLED else []
        reasons += [fill("at the edge of its range in {}", search.pressing)] if search.pressing else []
        if reasons:
            doubts.setdefault(text.listed(reasons), []).append(history.label(model))
    if doubts:
        each = text.Markup("; ".join(fill("{} ({})", labels, reason) for reason, labels in doubts.items()))
        return [*sentences, fill("The search was not shown to be enough for {}.", each)]
    return [*sentences, "Every search had levelled off." if history.tunable else ""]


def _test(history: History) -> list[str]:
    random = [history.label(name) for name in history.finalists if history.models[name].random]
    focus = history.plan.search.focus
    return [
        "Each finalist was then refitted on train and search-test, and scored once on the holdout."
        if history.closed
        else "The holdout is still sealed, so the scores are those on search-test, which flatter what was chosen.",
        fill("Scores of {} are means over {} fresh seeds.", random, history.plan.search.seeds) if random else "",
        "Held-out items were ranked against all "
        + ("items that the model was fitted on" if history.split.known else "items")
        + ", less the user's own, with no sampling"
        + (", and any other counts as a miss" if history.split.known else "")
        + "; NDCG has its usual definition [@jarvelin2002].",
        fill(
            "A difference in {} counts as real if a paired bootstrap's 95% interval over users excludes zero{}, and "
            "its p is under {:g} after Holm's correction [@holm1979] over {}.",
            *(metric_name(*history.primary), ", as does an interval over seeds" if random else "", stats.ALPHA),
            fill("the pairs with {}", history.label(focus)) if focus else "all pairs",
        ),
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
