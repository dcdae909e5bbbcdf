"""What a study refuses, and why."""

from soundcheck.config.params import Params
from soundcheck.record import harness, ranks, siblings
from soundcheck.record.events import HOLDOUT
from soundcheck.record.history import History
from soundcheck.record.log import restoring
from soundcheck.search import plan
from soundcheck.search.own_code import Code
from soundcheck.system.errors import UserError

ANOTHER = "copy the parameter file under a new name to start another study"


def still_open(history: History, action: str) -> None:
    if history.unsealing:
        raise UserError(
            f"This study's holdout was unsealed on {history.unsealing.time[:10]}, so it allows no {action}: "
            f"a choice made now would be made knowing the holdout. To go on, {ANOTHER}."
        )


def never_resealed(history: History, params: Params) -> None:
    if reason := siblings.resealed(history, params):
        raise UserError(reason)


def same_harness(history: History) -> None:
    if history.plans and history.harness not in harness.accepted():
        raise UserError(
            f"eval_core.py has changed since the plan was registered ({history.harness[:12]} is now "
            f"{harness.stamp()[:12]}), and scores from two rulers cannot be compared. Restore it, or {ANOTHER}."
        )


def same_plan(history: History, params: Params) -> None:
    changes = plan.changes(history, params)
    if changes:
        still_open(history, f"change of plan ({', '.join(changes)})")
        raise UserError(
            f"The plan has changed since it was registered: {', '.join(changes)}. Undo the change, or record it with "
            '`soundcheck run PARAMS --amend "the reason"`.'
        )


def registered_code(history: History, params: Params) -> dict[str, Code]:
    """The authors' code, read once and checked. Workers import these bytes, whatever happens to the files later."""
    found = plan.code(history, params.root)
    for name, code in found.items():
        same_syntax = history.closed and code.syntax_hash == history.models[name].syntax
        if code.hash != history.plan.sources[name] and not same_syntax:
            raise UserError(f"The source of {name} is not as it was registered. Undo the change.")
    return found


def tidy_records(history: History, params: Params) -> None:
    """Clear away the one file that a killed command can leave. More than that means the log has lost lines."""
    strays = ranks.strays(params.records, history)
    if len(strays) > 1 or (not history.unsealed and any(name.startswith(HOLDOUT) for name in strays)):
        raise UserError(
            f"{params.records} holds results that its log does not, such as {strays[0]}, so the log was cut short or "
            f"deleted, or two branches were merged. {restoring(params.records)} Or else {ANOTHER}."
        )
    for path in [*(params.records / name for name in strays), *params.records.rglob(".*.partial")]:
        path.unlink()
