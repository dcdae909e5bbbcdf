"""Starting a report on someone's data: a parameter file that suits it, and the stock chapters."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml

import eval_core
from soundcheck import stats
from soundcheck.config import space
from soundcheck.config.params import NAME, SEARCHES, SplitSettings, find
from soundcheck.data.settings import DataSettings
from soundcheck.models import MODELS
from soundcheck.models.base import Model, TrainFacts
from soundcheck.record import dates
from soundcheck.search.pool import WORKER_MEMORY
from soundcheck.site import starter
from soundcheck.system import files, machine
from soundcheck.system.errors import UserError

if TYPE_CHECKING:
    from soundcheck.data.events import Events
    from soundcheck.survey.source import Reading

MUSIC = {"user": "listener", "users": "listeners", "item": "artist", "items": "artists"}
PLAIN = {"user": "user", "users": "users", "item": "item", "items": "items"}
PACE = 0.45  # what whole default studies were measured to take, as a share of their trials' `trial_seconds`
UNDATED = "--split random (a share of each history, ignoring time) or --split users (a share of the users)"
TEMPLATE = """\
name: {name}  # the file's own name, and that of its folder under records/
title: {title}
words: {words}

data:
{data}
split:
  by: {by}  # random, time, timeline, last or users
  seed: 0
{shares}
primary: {{metric: ndcg, k: 10}}  # the one score that decides
{left_out}
# Every tunable model gets `searches` searches of `trials` trials, and `{{}}` searches its default ranges.
search:
  searches: {searches}  # 1 is quicker, but its verdicts are only about the settings that it chose
  trials: {trials}
{sweeps}  models:  # add your own at the end
{models}"""


@dataclass(frozen=True)
class Started:
    path: Path
    reading: "Reading"
    seconds: float  # a rough time for the search
    left_out: dict[str, str]


def init(
    folder: str | os.PathLike[str], data: Any, *, name: str = "study", split: str | None = None, **options: Any
) -> Path:
    """Start a report on paths, a data frame or a sparse matrix. `options` are settings of the `data:` section."""
    from soundcheck.data.parquet import write_table

    root = Path(folder)
    paths = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return start(root, DataSettings.checked({"files": list(map(Path, paths)), **options}), split, name).path
    _vacant(root, name)
    saved = root / "data" / f"{'data' if name == 'study' else name}.parquet"
    if saved.exists():
        raise UserError(f"{saved} already exists. Move it away, or pass its path as the data.")
    files.keep_out_of_git(saved.parent, f"/{saved.name}")
    try:
        write_table(data, saved)
        return start(root, DataSettings.checked({"files": saved, **options}), split, name).path
    except BaseException:
        saved.unlink(missing_ok=True)  # or it would stand in the way of the corrected call
        raise


def start(root: Path, given: DataSettings, split: str | None, name: str = "study") -> Started:
    from soundcheck.survey.source import describe

    target = _vacant(root, name)
    if around := [path for path in given.files if root.resolve().is_relative_to(Path(path).expanduser().resolve())]:
        raise UserError(f"The report would lie inside its own data, {around[0]}. Choose a folder outside it.")
    reading = describe(given, Path(), for_study=True)
    settings, events = reading.settings, reading.events
    report, by = events.report, _protocol(events, split, given)
    SplitSettings.checked({"by": by}, "The split").suits(settings)
    ordered = events.time is not None and by not in ("random", "users")
    dated = ordered and dates.are_dates(events.time)
    facts = TrainFacts(report["users"], report["items"], True, 1, ordered, days=1 if dated else None)
    suited = {key: model for key, model in MODELS.items() if not model.lacks(facts)}
    left_out, trials = _too_large(suited, facts), 20 if report["pairs"] < 1_000_000 else 12
    models = {key: model for key, model in suited.items() if key not in left_out}
    sweeps = "".join(f"    {key}: {_flow(model.sweep)}\n" for key, model in models.items() if model.sweep)
    stem = (name == "study" and reading.sheets[0].layout.name.split(".")[0]) or name
    text = TEMPLATE.format(
        name=_flow(name),
        title=json.dumps(stem[:1].upper() + stem[1:], ensure_ascii=False),
        words=_flow(_words(settings)),
        data="".join(f"  {key}: {_flow(value)}\n" for key, value in _data_section(root, settings).items()),
        by=by,
        shares="  search_test: 0.16  # shares of the pairs, or the dates on which these two begin\n  holdout: 0.2\n"
        if by == "timeline"
        else "",
        left_out=f"\nleft_out: {_flow(left_out)}  # the front page says so\n" if left_out else "",
        searches=SEARCHES,
        trials=trials,
        sweeps=f"  sweeps:  # A sweep explains, as in Figure 3. It cannot be promoted.\n{sweeps}" if sweeps else "",
        models="".join(
            f"    # {key}: {{}}  # {left_out[key]}\n" if key in left_out else f"    {key}: {{}}\n" for key in suited
        ),
    )
    root.mkdir(parents=True, exist_ok=True)
    starter.furnish(root, name, chapters=name == "study")
    files.write(target, text.encode())
    users, _, items = _on_a_timeline(events) if by == "timeline" else (facts.users, 0, facts.items)
    each = sum(model.trial_seconds(users, items, report["pairs"]) for model in models.values())
    return Started(target, reading, 20 + PACE * each * SEARCHES * trials / machine.cores(), left_out)


def _words(settings: DataSettings) -> dict[str, str]:
    headings = f"{settings.columns.item}{settings.columns.name}".lower()
    if "artist" not in headings:
        return PLAIN
    return MUSIC | ({"item": "track", "items": "tracks"} if re.search("track|song", headings) else {})


def _protocol(events: "Events", asked: str | None, given: DataSettings) -> str:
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
    *scored, _ = _on_a_timeline(events)
    if min(scored) < stats.MIN_USERS:
        raise UserError(
            f"The data is dated, but one cut for everyone leaves {scored[0]} users with both a history and something "
            f"to find in search-test, and {scored[1]} in the holdout. A claim needs {stats.MIN_USERS}. Choose "
            "--split time (each user's latest items) or --split last (their very last), which let a model see other "
            f"users' future; {UNDATED}; or --split timeline all the same."
        )
    return "timeline"


def _on_a_timeline(events: "Events") -> tuple[int, int, int]:
    """The users that the default cuts would score in search-test and in the holdout, and the items of train."""
    from soundcheck.data.merge import starts

    assert events.time is not None
    first = starts(events.user, events.item)
    user, item, time = events.user[first], events.item[first], events.time[first]
    part = eval_core.timeline(time, *eval_core.cuts(time, *SplitSettings().shares))
    has = [np.bincount(user[part == p], minlength=len(events.user_ids)) > 0 for p in range(3)]
    return (has[0] & has[1]).sum(), ((has[0] | has[1]) & has[2]).sum(), len(np.unique(item[part == 0]))


def _too_large(models: dict[str, type[Model]], facts: TrainFacts) -> dict[str, str]:
    """The models that would not fit in this machine's memory at the top of their default ranges."""
    found, free = {}, machine.memory()
    for name, model in models.items():
        ranges = model.default_search(facts)[0]
        largest = model(**space.fixed(ranges) | space.highest(ranges) | model.for_size(facts))
        if (needed := largest.memory(facts.users, facts.items) + WORKER_MEMORY) > free:
            found[name] = (
                f"its default search needs about {needed / 2**30:.1f} GiB, and {free / 2**30:.1f} GiB was free"
            )
    return found


def _data_section(root: Path, settings: DataSettings) -> dict[str, Any]:
    data = settings.model_dump(mode="json", exclude_defaults=True)
    for key in {"files", "validation", "test", "names"} & data.keys():
        paths = [_seen_from(root, path) for path in ([data[key]] if key == "names" else data[key])]
        data[key] = paths if len(paths) > 1 else paths[0]
    return data


def _vacant(root: Path, name: str) -> Path:
    if not re.fullmatch(NAME, name):
        raise UserError(f"The name {name!r} may hold only letters, digits, spaces and . _ -")
    target = root / "params" / f"{name}.yml"
    if taken := next((path for path in (find(root, name), root / "records" / name) if path and path.exists()), None):
        raise UserError(f"{taken} already exists. Edit it, or add another study to the report with --name.")
    return target


def _seen_from(root: Path, path: str) -> str:
    """Relative, so that the two can move together, unless an absolute path was given to a file outside the report."""
    file, root = Path(path).expanduser().resolve(), root.resolve()
    nearby = file.is_relative_to(root) or not Path(path).expanduser().is_absolute()
    return Path(os.path.relpath(file, root) if nearby else file).as_posix()


def _flow(value: Any) -> str:

    in_a_list = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=10**6)
    return in_a_list.strip()[1:-1]
