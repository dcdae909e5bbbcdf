"""Starting a report, on someone's data or as the demo: a parameter file that suits it, and the stock chapters."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from soundcheck.config import params, space
from soundcheck.config.params import NAME, SEARCHES, Params, Primary, Search, Space, SplitSettings, find
from soundcheck.data.parquet import write_table
from soundcheck.data.settings import DataSettings
from soundcheck.models import MODELS
from soundcheck.models.base import Model, TrainFacts
from soundcheck.record import dates, harness, siblings
from soundcheck.record.log import Log
from soundcheck.search import plan
from soundcheck.search.pool import WORKER_MEMORY
from soundcheck.site import starter
from soundcheck.study import protocol
from soundcheck.study.lifecycle import Study
from soundcheck.survey.source import describe
from soundcheck.survey.summary import summary
from soundcheck.system import files, machine
from soundcheck.system.errors import UserError

MUSIC = {"user": "listener", "users": "listeners", "item": "artist", "items": "artists"}
PLAIN = {"user": "user", "users": "users", "item": "item", "items": "items"}
PACE = 0.45  # what whole default studies were measured to take, as a share of their trials' `trial_seconds`
CUTS = "  search_test: 0.16  # shares of the pairs, or the dates on which these two begin\n  holdout: 0.2\n"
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
primary: {primary}  # the one score that decides
{left_out}
# Every tunable model gets `searches` searches of `trials` trials, and `{{}}` searches its default ranges.
# One search is quicker, but its verdicts are only about the settings that it chose. A sweep only explains.
search:
{search}  models:  # add your own at the end
{models}"""


def init(
    folder: str | os.PathLike[str],
    data: Any,
    *,
    name: str = "study",
    split: str | None = None,
    models: Iterable[str] | Mapping[str, Space] | None = None,
    trials: int | None = None,
    title: str | None = None,
    **options: Any,
) -> Path:
    """Start a report on paths, a data frame or a sparse matrix, and say how it was read. Returns the parameter file.

    `models` are names, or the `search.models` section. `options` are settings of the `data:` section.
    """
    root, wanted = Path(folder), dict[str, Any]({} if trials is None else {"trials": trials})
    if models is not None:
        names = [models] if isinstance(models, str) else models
        wanted["models"] = dict(models) if isinstance(models, Mapping) else {model: {} for model in names}
    paths = data if isinstance(data, list | tuple) else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        given = DataSettings.checked({"files": list(map(Path, paths)), **options})
        return on_files(root, given, name, split, title, **wanted)
    _vacant(root, name)
    saved = root / "data" / f"{'data' if name == 'study' else name}.parquet"
    if saved.exists():
        raise UserError(f"{saved} already exists. Move it away, or pass its path as the data.")
    files.keep_out_of_git(saved.parent, f"/{saved.name}")
    try:
        write_table(data, saved)
        return on_files(root, DataSettings.checked({"files": saved, **options}), name, split, title, **wanted)
    except BaseException:
        saved.unlink(missing_ok=True)  # or it would stand in the way of the corrected call
        raise


def on_files(
    root: Path, given: DataSettings, name: str, split: str | None, title: str | None = None, **wanted: Any
) -> Path:
    """`wanted` are settings of the `search:` section."""
    target = _vacant(root, name)
    if around := [path for path in given.files if root.resolve().is_relative_to(Path(path).expanduser().resolve())]:
        raise UserError(f"The report would lie inside its own data, {around[0]}. Choose a folder outside it.")
    reading = describe(given, Path(), for_study=True)
    settings, events = reading.settings, reading.events
    report, by = events.report, protocol.choose(events, split, given)
    SplitSettings.checked({"by": by}, "The split").suits(settings)
    ordered = events.time is not None and by not in ("random", "users")
    days = 1 if ordered and dates.are_dates(events.time) else None
    facts = TrainFacts(report["users"], report["items"], True, 1, ordered, days)
    earlier = _latest(root)
    search, left_out = _search(earlier, wanted, facts, report["pairs"])
    stem = (name == "study" and reading.sheets[0].layout.name.split(".")[0]) or name
    models = search.pop("models")
    content = TEMPLATE.format(
        name=_flow(name),
        title=json.dumps(title or stem[:1].upper() + stem[1:], ensure_ascii=False),
        words=_flow(_words(settings)),
        data=_section(_data_section(root, settings), "  "),
        by=by,
        shares=CUTS if by == "timeline" else "",
        primary=_flow((earlier.primary if earlier else Primary()).model_dump()),
        left_out=f"\nleft_out: {_flow(left_out)}  # the front page says so\n" if left_out else "",
        search=_section(search, "  "),
        models=_section(models, "    ") + _section({model: {} for model in left_out}, "    # "),
    )
    root.mkdir(parents=True, exist_ok=True)
    starter.furnish(root, name, chapters=name == "study")
    files.write(target, content.encode())

    print(f"{summary(reading)}\n\nWrote {target}" + (f", from the plan of {earlier.name}" if earlier else ""))
    for model, reason in left_out.items():
        print(f"{model} is left out: {reason}.")
    users, _, items = protocol.on_a_timeline(events) if by == "timeline" else (facts.users, 0, facts.items)
    each = sum(MODELS[model].trial_seconds(users, items, report["pairs"]) for model in models.keys() & MODELS.keys())
    seconds = 20 + PACE * each * search["searches"] * search["trials"] / machine.cores()
    units = [("hours", 3600), ("minutes", 60), ("seconds", 1)]
    time = next(f"{seconds / size:.0f} {unit}" for unit, size in units if seconds >= 2 * size)
    more = ", and your own models will add to that" if models.keys() - MODELS.keys() else ""
    print(f"The search will take roughly {time} on this machine{more}.")
    return target


def _latest(root: Path) -> Params | None:
    """The report's study of real data whose plan was registered last or, if none is, whose file was written last."""

    def age(path: Path) -> tuple[str, float]:
        plans = Log(root / "records" / path.stem).history.plans
        return plans[-1].time if plans else "", path.stat().st_mtime

    studies = map(params.load, sorted(root.glob("params/*.y*ml"), key=age, reverse=True))
    return next((study for study in studies if not study.data.generated and not study.reproduces), None)


def _search(
    earlier: Params | None, wanted: dict[str, Any], facts: TrainFacts, pairs: int
) -> tuple[dict[str, Any], dict[str, str]]:
    """The `search:` section, and the models that it has to leave out, with why."""
    suited = [model for model in MODELS if not MODELS[model].lacks(facts)]
    search: dict[str, Any] = {"searches": SEARCHES, "trials": 20 if pairs < 1_000_000 else 12}
    search["sweeps"] = {model: MODELS[model].sweep for model in suited if MODELS[model].sweep}
    search["models"], left_out = {model: {} for model in suited}, {}
    if earlier:
        search |= {"sweeps": {}} | earlier.search.model_dump(exclude_unset=True, exclude_none=True)
        search["models"] |= {
            model: {} for model in suited if model in earlier.left_out.keys() - search["models"].keys()
        }
        if earlier.split.by in ("random", "users"):  # it could not have the baselines that know the order
            search["models"] = {model: {} for model in suited if MODELS[model].ordered} | search["models"]
    search |= wanted
    for model, ranges in Search.checked(search | {"focus": None}, "The plan").models.items():
        if "lists" in ranges and "models" not in wanted:
            left_out[model] = "its lists were made for another study"
        elif "class" in ranges or "lists" in ranges:
            continue
        elif model not in MODELS:
            raise UserError(f"There is no model {model!r}. Choose from {', '.join(MODELS)}, or give it a `class`.")
        elif lacking := MODELS[model].lacks(facts):
            left_out[model] = f"it needs {lacking}"
        elif not ranges and (excess := _too_large(MODELS[model], facts)):
            left_out[model] = excess
    search["models"] = {model: ranges for model, ranges in search["models"].items() if model not in left_out}
    if not search["models"]:
        raise UserError("No model is left. " + " ".join(f"{model}: {reason}." for model, reason in left_out.items()))
    search["sweeps"] = {model: sweep for model, sweep in search["sweeps"].items() if model in search["models"]}
    if search.get("focus") not in search["models"]:
        search.pop("focus", None)
    return search, left_out


def demo(root: Path) -> Study:
    """The embedded study, closed. It starts afresh if its parameters, its records or the harness have changed."""
    study = Study(starter.copy_missing(root, "params/demo.yml"))
    if not study.params.data.generated:  # this discards records and unseals without asking
        raise UserError("params/demo.yml names real data. Give that study another name, and use `soundcheck run`.")
    decision = starter.copy_missing(root, "params/decisions/demo.yml")
    starter.furnish(root, "demo", chapters=False)
    with files.locked(study.params.work.with_name("demo-command.lock")):
        if _outdated(study.params):
            print("The demo's parameters, its records or the harness have changed, so it starts afresh.")
            discarded = study.params.work / "discarded"  # moved first, so that a kill leaves no half of the records
            discarded.parent.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(discarded, ignore_errors=True)
            if study.params.records.exists():
                study.params.records.rename(discarded)
            shutil.rmtree(study.params.work)
        study.run()
        if not study.history.promotion:
            study.promote(file=decision)
        if not study.history.closed:
            study.unseal()
    return study


def _outdated(study: Params) -> bool:
    history = Log(study.records).history
    if not history.plans:
        return (study.work / siblings.RELEASED).exists()
    changed = history.harness != harness.stamp() or history.split.settings != study.split_hash
    return history.split.generated and bool(changed or plan.changes(history, study))


def _words(settings: DataSettings) -> dict[str, str]:
    headings = f"{settings.columns.item}{settings.columns.name}".lower()
    if "artist" not in headings:
        return PLAIN
    return MUSIC | ({"item": "track", "items": "tracks"} if re.search("track|song", headings) else {})


def _too_large(model: type[Model], facts: TrainFacts) -> str | None:
    """Why it would not fit in this machine's memory at the top of its default ranges."""
    ranges, free = model.default_search(facts)[0], machine.memory()
    largest = model(**space.fixed(ranges) | space.highest(ranges) | model.for_size(facts))
    if (needed := largest.memory(facts.users, facts.items) + WORKER_MEMORY) <= free:
        return None
    return f"its default search needs about {needed / 2**30:.1f} GiB, and {free / 2**30:.1f} GiB was free"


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


def _section(settings: dict[str, Any], indent: str) -> str:
    return "".join(f"{indent}{_flow(key)}: {_flow(value)}\n" for key, value in settings.items())


def _flow(value: Any) -> str:
    in_a_list = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=10**6)
    return in_a_list.strip()[1:-1]
