"""The audit's checks of the records. None needs the source data."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from soundcheck import files, plan, records, siblings
from soundcheck.audit import site
from soundcheck.audit.problems import Problems, Skipped
from soundcheck.errors import UserError
from soundcheck.history import HOLDOUT, SEARCH_TEST, History
from soundcheck.log import Entry, Log
from soundcheck.params import Params
from soundcheck.records import Records
from soundcheck.study import splitter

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
    torn = "; a half-written last line awaits the next run" * bool(log.torn)
    yield Finding("ok", "chain", f"{len(log.entries)} lines, each holding its own hash and the one before{torn}")

    found = Records(params.records, History(log.entries))
    checks: dict[str, Callable[[Params, Records, Problems], str]] = {
        "order": _order,
        "harness": _harness,
        "plan": _plan,
        "files": _files,
        "scores": _scores,
        "figures": site.figures,
    }
    if replay:
        from soundcheck.audit import replay as again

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
        except (KeyError, IndexError, TypeError, ValueError) as error:
            problems.append(f"the records are incomplete or malformed ({type(error).__name__}: {error})")
        more = [f"and {len(problems) - SHOWN} more"] * (len(problems) > SHOWN)
        yield Finding("FAIL", name, "; ".join(problems[:SHOWN] + more)) if problems else Finding("ok", name, detail)


def _order(params: Params, found: Records, problems: Problems) -> str:
    entries = found.history.entries
    for at, entry in enumerate(entries):
        if fault := _out_of_turn(entry, History(entries[:at])):
            problems.append(f"line {entry['line']} ({entry['event']}) {fault}")
    if reason := siblings.resealed(found.history, params):
        problems.append(reason)
    return f"every event came in its turn; the stage is {found.history.stage}"


def _out_of_turn(entry: Entry, before: History) -> str | None:
    """Judged only by the lines before it."""
    event, part = entry["event"], entry.get("part")
    if event == "recovery":
        return None
    if before.closed or before.unsealed != (event == "close" or part == HOLDOUT):
        return "comes after the unsealing" if before.unsealed else "comes before any unsealing"
    match event:
        case "split" if before.results and entry["hashes"] != before.split["hashes"]:
            return "changes the split of a study with results"
        case "plan" if not before.split or (before.plan and not entry.get("reason")):
            return "has no split before it, or changes the plan with no reason"
        case "trial" if entry["trial"] not in before.planned or entry["trial"] in before.results:
            return "was not planned, or had already run"
        case "retry" if not set(entry["failures"]) <= {run["line"] for run in before.failed_runs}:
            return "sets aside a run that had not failed"
        case "refit" if (part, entry["trial"], entry["seed"]) in before.refits:
            return "repeats an earlier refit"
        case "refit" if entry["trial"] not in before.results or entry["seed"] not in before.seeds(entry["trial"]):
            return "is not of a finished trial under a planned seed"
        case "refit" if part == HOLDOUT and entry["trial"] not in before.finalists.values():
            return "scores a trial that was not promoted"
        case "promotion" if before.pending or any(
            before.planned[t]["role"] == "sweep" for t in entry["finalists"].values()
        ):
            return "comes before the search ended, or names a trial that did not compete"
        case "unseal" if entry["finalists"] != before.promotion.get("finalists"):
            return "does not follow a promotion of the same finalists"
        case "unseal" | "close" if _unscored(before, HOLDOUT if event == "close" else SEARCH_TEST):
            return "comes before every finalist was scored under every seed"
    return None


def _unscored(history: History, part: str) -> bool:
    return any(
        (part, name, seed) not in history.refits for name in history.finalists.values() for seed in history.seeds(name)
    )


def _harness(params: Params, found: Records, problems: Problems) -> str:
    stamps = {entry["harness"] for entry in found.history.all("plan")}
    if len(stamps) != 1:
        problems.append(f"the plans carry {len(stamps)} different stamps")
    elif stamps == {files.harness()}:
        return f"the plan is stamped with this eval_core.py ({files.harness()[:12]})"
    elif not found.history.closed:
        problems.append("eval_core.py has changed since the plan of this unfinished study was registered")
    return (
        f"closed under an earlier eval_core.py ({min(stamps, default='')[:12]}); its scores are checked with this one"
    )


def _plan(params: Params, found: Records, problems: Problems) -> str:
    history = found.history
    problems += [f"{trial['id']} is planned but has no result" for trial in history.pending]
    for name, run in history.results.items():
        if any(run[key] != history.ever_planned[name][key] for key in ("model", "seed")):
            problems.append(f"{name} did not run as it was planned")
    budgets = Counter(
        trial["model"] for trial in history.planned.values() if trial["role"] == "search" and trial["settings"]
    )
    if set(budgets.values()) - {history.plan["spec"]["search"]["trials"]}:
        problems.append(f"the budgets are unequal: {dict(budgets)}")
    problems += [f"{change} is not as it was registered" for change in plan.changes(history, params)]
    if history.split["settings"] != params.split_hash and not _same_split(params):
        problems.append("`data` or `split` in the parameter file is not what made the study's split")
    unchecked = [name for name, model in history.models.items() if "class" in model and "syntax" not in model]
    note = f"; only --replay checks the source of {', '.join(unchecked)}" if history.closed and unchecked else ""
    return f"all {len(history.planned)} planned trials are in the log, as the parameter file gives them{note}"


def _same_split(params: Params) -> bool:
    """Other settings are harmless if the data shows that they give the logged split, as when a file has moved."""
    try:
        splitter.split(params, download=False)
    except UserError:
        return False
    return True


def _files(params: Params, found: Records, problems: Problems) -> str:
    stored = [entry for entry in found.history.entries if "file" in entry]
    for entry in stored:
        if not files.intact(params.records / entry["file"], entry["sha256"]):
            problems.append(f"{entry['file']} is missing or is not the file that line {entry['line']} records")
    problems += [f"{name} is in no line of the log" for name in records.strays(params.records, found.history)]
    return f"{len(stored)} stored files match their hashes, and there are no others"


def _scores(params: Params, found: Records, problems: Problems) -> str:
    count = k = 0
    for entry in found.history.entries:
        k = entry["spec"]["primary"]["k"] if entry["event"] == "plan" else k
        if "scores" in entry:
            count += len(entry["scores"])
            for metric, scores in found.metrics(entry, k).items():
                if abs(scores.mean() - entry["scores"][metric]) > 1e-9:
                    logged = entry["scores"][metric]
                    problems.append(
                        f"line {entry['line']} logs {metric} {logged:.6f}, but its ranks give {scores.mean():.6f}"
                    )
    return f"{count} logged scores follow from the stored ranks"
