"""Choosing how a new study splits its data."""

import numpy as np

import eval_core
from soundcheck import stats
from soundcheck.config.params import SplitSettings
from soundcheck.data.events import Events
from soundcheck.data.merge import starts
from soundcheck.data.settings import DataSettings
from soundcheck.record import dates
from soundcheck.system.errors import UserError

UNDATED = "--split random (a share of each history, ignoring time) or --split users (a share of the users)"


def choose(events: Events, asked: str | None, given: DataSettings) -> str:
    """Dated data is cut at one date for everyone, unless the author chooses otherwise."""
    ways = "--time COLUMN, or --time order if the file is in order of time"
    if events.time is None and asked in ("time", "timeline"):
        raise UserError(f"--split {asked} needs times, and the data has none. Add {ways}.")
    if events.time is None and asked == "last" and given.columns.time is not False:
        raise UserError(
            f"--split last holds out each user's latest item, and the data has no times. Add {ways}; or --time none "
            "to hold out a random one."
        )
    if events.ordered:
        dates.refuse_a_timeline(asked)
        return asked or ("last" if events.published is None else "time")
    if events.time is None or asked in ("random", "users") or (events.published is not None and not asked):
        return asked or "random"
    if not np.ptp(events.time):
        raise UserError(f"Every row has the same time, so the data cannot be split by it. Choose {UNDATED}.")
    if asked:
        return asked
    *scored, _ = on_a_timeline(events)
    if min(scored) < stats.MIN_USERS:
        raise UserError(
            f"The data is dated, but one cut for everyone leaves {scored[0]} users with both a history and something "
            f"to find in search-test, and {scored[1]} in the holdout. A claim needs {stats.MIN_USERS}. Choose "
            "--split time (each user's latest items) or --split last (their very last), which let a model see other "
            f"users' future; {UNDATED}; or --split timeline all the same."
        )
    return "timeline"


def on_a_timeline(events: Events) -> tuple[int, int, int]:
    """The users that the default cuts would score in search-test and in the holdout, and the items of train."""
    assert events.time is not None
    first = starts(events.user, events.item)
    user, item, time = events.user[first], events.item[first], events.time[first]
    part = eval_core.timeline(time, *eval_core.cuts(time, *SplitSettings().shares))
    has = [np.bincount(user[part == p], minlength=len(events.user_ids)) > 0 for p in range(3)]
    return int((has[0] & has[1]).sum()), int(((has[0] | has[1]) & has[2]).sum()), len(np.unique(item[part == 0]))
