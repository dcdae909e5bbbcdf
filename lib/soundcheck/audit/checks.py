"""The audit's checks of the records. None needs the source data."""

import itertools
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from soundcheck.audit import Problems, Skipped, site
from soundcheck.audit import replay as again
from soundcheck.config import space
from soundcheck.config.params import Params
from soundcheck.record import events, harness, ranks, siblings
from soundcheck.record.events import HOLDOUT, SEARCH_TEST
from soundcheck.record.history import History
from soundcheck.record.log import Log
from soundcheck.record.ranks import Records
from soundcheck.search import plan
from soundcheck.study import splitter
from soundcheck.system import files
from soundcheck.system.errors import UserError

SHOWN = 3


@dataclass(frozen=True)
class Finding:
    status: str  # ok, FAIL or skip
    check: str
    detail: str


def audit(params: Params, replay: bool = False) -> Iterator[Finding]:
    if not params.records.exists():
        raise UserError(f"There are no records in {params.records}. Use `soundcheck run` first.")
    try:
        log = Log(params.records)
    except UserError as error:
        yield Finding("FAIL", "chain", str(error))
        return
    torn = "; a half-written last line awaits the next run" if log.torn else ""
    yield Finding(
        "ok", "chain", f"{len(log.history.entries)} lines, each holding its own hash and the one before{torn}"
    )

    found = Records(params.records, log.history)
    checks: dict[str, Callable[[Params, Records, Problems], str]] = {
        "order": _order,
        "harness": _harness,
        "plan": _plan,
        "files": _files,
        "scores": _scores,
        "figures": site.figures,
    }
    if replay:
        checks |= {"replayed split": again.split, "replayed finalists": again.finalists}
    for name, check in checks.items():
        problems: Problems = []
        try:
            detail = check(params, found, problems)
        except Skipped as reason:
            yield Finding("skip", name, str(reason))
            continue
        except UserError as error:
            problems.append(str(error))
        except (KeyError, IndexError, TypeError, ValueError, zlib.error) as error:
            problems.append(f"the records are incomplete or malformed ({type(error).__name__}: {error})")
        more = [f"and {len(problems) - SHOWN} more"] if len(problems) > SHOWN else []
        yield Finding("FAIL", name, "; ".join(problems[:SHOWN] + more)) if problems else Finding("ok", name, detail)


def _order(params: Params, found: Records, problems: Problems) -> str:
    before = History()
    for entry in found.history.entries:
        if fault := _out_of_turn(entry, before):
            problems.append(f"line {entry.line} ({entry.event}) {fault}")
        before.add(entry)
    if reason := siblings.resealed(found.history, params):
        problems.append(reason)
    return f"every event came in its turn; the stage is {found.history.stage}"


def _out_of_turn(entry: events.AnyEvent, before: History) -> str | None:
    """Judged only by the lines before it."""
    if isinstance(entry, events.Recovery) or (isinstance(entry, events.Harness) and not before.closed):
        return None
    of_unsealing = isinstance(entry, events.Close) or (isinstance(entry, events.Refit) and entry.part == HOLDOUT)
    if before.closed or before.unsealed != of_unsealing:
        return "comes after the unsealing" if before.unsealed else "comes before any unsealing"
    match entry:
        case events.Split() if before.split_is_fixed and not before.split.same_as(entry.hashes, entry.order):
            return "changes the split of a study with results"
        case events.Try() if not before.splits and entry.format > 2:  # format 2 logged no split for a try
            return "has no split before it"
        case events.Plan() if not before.splits or (before.plans and not entry.reason):
            return "has no split before it, or changes the plan with no reason"
        case events.Proposal() if len(entry.trials) > before.unproposed.get((entry.model, entry.search), 0):
            return "proposes more trials than its model's budget has left"
        case events.Proposal() if any(
            trial.id not in before.results for trial in before.searched(entry.model, entry.search)
        ):
            return "comes before its search's earlier batches had finished"
        case events.Trial() if entry.trial not in before.planned or entry.trial in before.results:
            return "was not planned, or had already run"
        case events.Retry() if not set(entry.failures) <= {run.line for run in before.failed_runs}:
            return "sets aside a run that had not failed"
        case events.Refit() if (entry.part, entry.trial, entry.seed) in before.refits:
            return "repeats an earlier refit"
        case events.Refit() if entry.trial not in before.results or not any(
            entry.seed in before.seeds(entry.trial, n) for n in before.holders(entry.trial)
        ):
            return "is not of a finished trial under a planned seed"
        case events.Refit() if entry.part == HOLDOUT and (entry.trial, entry.seed) not in before.missing(
            before.by_search, HOLDOUT
        ):
            return "scores a trial that was not promoted"
        case events.Refit() if entry.epochs and entry.epochs != before.settings(entry.trial).get("epochs"):
            return "did not train for its trial's number of epochs"
        case events.Promotion() if before.stage == "searching":
            return "comes before the search ended"
        case events.Promotion():
            return _unfair(entry, before)
        case events.Unseal() if not before.promotion or entry.every_finalist != before.by_search:
            return "does not follow a promotion of the same finalists"
        case events.Lists() if entry.model not in before.outside:
            return "is not of a model that the plan reads as lists"
        case events.Unseal() if any((model, HOLDOUT) not in before.lists for model in before.outside):
            return "comes before the hash of every model's lists was logged"
        case events.Unseal() | events.Close():
            if before.missing(before.by_search, HOLDOUT if of_unsealing else SEARCH_TEST):
                return "comes before every finalist was scored under every seed"
    return None


def _unfair(promotion: events.Promotion, before: History) -> str | None:
    for model, names in promotion.every_finalist.items():
        if list(map(bool, names)) != list(map(bool, before.leaders_by_search.get(model, []))):
            return f"does not name a finalist for each search of {model}"
        for search, name in enumerate(names, 1):
            if name and (search not in before.holders(name) or before.results[name].ended == "pruned"):
                return "names a trial that did not compete"
    return None if promotion.finalists == before.best_of(promotion.every_finalist) else "serves another than the best"


def _harness(params: Params, found: Records, problems: Problems) -> str:
    history = found.history
    stamps = [entry.harness for entry in history.entries if isinstance(entry, events.Plan | events.Harness)]
    changes = {(old, new) for old, new in itertools.pairwise(stamps) if old != new}
    if not stamps or changes - {(harness.RELEASED, harness.SUCCESSOR)}:
        problems.append(f"the log carries {len(set(stamps))} different stamps")
    elif not history.closed and history.harness not in harness.accepted():
        problems.append("eval_core.py has changed since the plan of this unfinished study was registered")
    if history.harness == harness.stamp():
        return f"the study is stamped with this eval_core.py ({harness.stamp()[:12]})"
    return f"stamped with an earlier eval_core.py ({history.harness[:12]}); its scores are checked with this one"


def _plan(params: Params, found: Records, problems: Problems) -> str:
    history = found.history
    problems += [f"{trial.id} is planned but has no result" for trial in history.pending]
    for name, run in history.results.items():
        if (run.model, run.seed) != (history.ever_planned[name].model, history.ever_planned[name].seed):
            problems.append(f"{name} did not run as it was planned")
    for name in (name for name, model in history.models.items() if model.space is not None):
        given = space.with_numbers(history.plan.search.models[name])
        if any(history.space(name).get(key) != given[key] for key in given.keys() - {"class", "label", "lists"}):
            problems.append(f"the ranges of {name} are not those of the parameter file")
        if len(history.searches(name)) != (history.plan.searches if space.has_chance(history.space(name)) else 1):
            problems.append(f"{name} does not have the plan's number of searches")
        for trial in (trial for search in history.searches(name) for trial in history.searched(name, search)):
            if outside := space.outside(history.space(name), trial.settings):
                problems.append(f"{trial.id} is outside the registered ranges in {', '.join(outside)}")
    budgets = {model: [len(history.searched(model, n)) for n in history.searches(model)] for model in history.tunable}
    if any(count != history.plan.search.trials for counts in budgets.values() for count in counts):
        problems.append(f"the budgets are unequal: {budgets}")
    problems += [f"{change} is not as it was registered" for change in plan.changes(history, params)]
    # Other settings are harmless if the data shows that they give the logged split, as when a file has moved.
    if history.split.settings != site.original_split_hash(params) and not splitter.at_hand(params):
        problems.append("`data` or `split` in the parameter file is not what made the study's split")
    unchecked = [name for name, model in history.models.items() if model.own_class and not model.syntax]
    note = f"; only --replay checks the source of {', '.join(unchecked)}" if history.closed and unchecked else ""
    return f"all {len(history.planned)} planned trials are in the log, as the parameter file gives them{note}"


def _files(params: Params, found: Records, problems: Problems) -> str:
    stored = [entry for entry in found.history.entries if isinstance(entry, events.Stored) and entry.file]
    for entry in stored:
        if not files.intact(params.records / entry.file, entry.sha256):
            problems.append(f"{entry.file} is missing or is not the file that line {entry.line} records")
    problems += [f"{name} is in no line of the log" for name in ranks.strays(params.records, found.history)]
    return f"{len(stored)} stored files match their hashes, and there are no others"


def _scores(params: Params, found: Records, problems: Problems) -> str:
    count, primary, k = 0, "", 0
    for entry in found.history.entries:
        if isinstance(entry, events.Plan):
            primary, k = entry.primary
        elif isinstance(entry, events.Scored) and not entry.error:
            count += len(entry.scores)
            curve = dict(entry.curve) if isinstance(entry, events.Trial) else {}
            if curve and not max(curve.values()) == curve.get(entry.epochs or 0) == round(entry.scores[primary], 6):
                problems.append(f"line {entry.line} does not log the best point of its curve")
            recomputed = found.metrics(entry, k)
            for metric in dict.fromkeys([primary, *entry.scores]):
                logged, mean = entry.scores[metric], recomputed[metric].mean()
                if abs(mean - logged) > 1e-9:
                    problems.append(f"line {entry.line} logs {metric} {logged:.6f}, but its ranks give {mean:.6f}")
    return f"{count} logged scores follow from the stored ranks"
