"""Settles how a study's source files are read, or asks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from soundcheck.data import columns, table
from soundcheck.data.events import Events
from soundcheck.data.layout import detect
from soundcheck.data.load import has_times, load, with_pairs
from soundcheck.data.rows import names_columns
from soundcheck.data.settings import Columns, DataSettings
from soundcheck.data.sources import locate
from soundcheck.survey import likes, shape
from soundcheck.survey.sheet import Question, Sheet
from soundcheck.system.errors import UserError


@dataclass(frozen=True)
class Reading:
    settings: DataSettings  # with every role spelled out
    events: Events
    sheets: list[Sheet]  # the first file, then the names table if there is one
    open_questions: list[Question]


def describe(given: DataSettings, root: Path, *, for_study: bool = False) -> Reading:
    """A full reading. `for_study` stops at every question, and not only at those that leave the pairs in doubt."""
    paths = locate(given, root, download=True)
    sheets, found, left = [], [], list[Question]()
    for path in with_pairs(paths, given):
        sheet, questions = _look(path, given)
        sheet.ask(questions if for_study or any(question.blocks_inspect for question in questions) else [])
        sheets.append(sheet)
        found.append(_spelled_out(sheet, given))
        left = left or questions
    shared = {key: value for key, value in found[0].items() if all(other.get(key) == value for other in found)}
    settings = given.model_copy(update=shared)
    events = load(settings, root, keep_time=has_times(settings, root))
    names = [Sheet(paths[-1], *names_columns(paths[-1], settings))] if given.names else []
    return Reading(settings, events, sheets[:1] + names, left)


def _look(path: Path, given: DataSettings) -> tuple[Sheet, list[Question]]:
    if path.suffix.lower() in (".yml", ".yaml"):
        raise UserError(f"{path.name} is YAML, like a parameter file, and not data. Give the file of users and items.")
    layout, chosen = detect(path, given), given.columns.model_dump()
    sheet = Sheet(path, layout, {})
    sheet.ask(shape.of_layout(sheet, given))
    if chosen["time"] and layout.format in ("lines", "lists") and not columns.by_order(layout, chosen["time"]):
        answers = {"--time order": "each user's items are in order of time", "--time none": "they are not"}
        sheet.ask([Question("It has users and their items, and no column of times.", answers)])
    likes.settle(sheet, given.keep, given.ignore)
    sheet.roles = columns.of(path.name, layout, chosen, spoken_for=set(sheet.notes))
    if not {"user", "item"} <= sheet.roles.keys():
        sheet.ask(shape.of_ids(sheet, chosen))
    if "name" in sheet.roles and not chosen["name"] and _names_vary(sheet, given):
        del sheet.roles["name"]
    count = sheet.roles.get("count") if chosen["count"] is None else None
    questions = shape.of_ids(sheet, chosen)
    if count is not None and columns.kind_of(sheet.cells[count]) == "text":
        del sheet.roles["count"]
    elif count is not None and not columns.is_heading(sheet.heading(count)):
        questions += shape.of_count(sheet)
    if chosen["count"] is False:  # in so many words
        likes.set_ratings_aside(sheet)
    if not given.keep:
        questions += likes.questions(sheet, "count")
    if _rated(sheet, given):
        column = sheet.roles["count"]
        sheet.notes[column] = "rating"
        if given.threshold is None and chosen["count"] is None:
            questions.append(_about_ratings(sheet, column))
    return sheet, questions


def _rated(sheet: Sheet, given: DataSettings) -> bool:
    """A nameless column that the user calls the count is one, unless they also give a threshold."""
    if "count" not in sheet.roles:
        return False
    heading = sheet.heading(sheet.roles["count"])
    if given.threshold is not None and not columns.is_heading(heading):
        return True
    called_count = given.columns.count is not None and given.threshold is None
    return likes.holds_ratings(sheet, sheet.roles["count"]) and (likes.is_rating_heading(heading) or not called_count)


def _about_ratings(sheet: Sheet, column: int) -> Question:
    answers = {
        likes.threshold(sheet, column): "ratings of at least this count, each as 1; choose yours",
        "--count none": "every row counts as 1, whatever its rating",
    }
    if min(sheet.numbers(column)) <= 0:
        return Question(f"{sheet.label(column)} holds ratings, and 0 or less may mean that none was given.", answers)
    answers[sheet.flag("count", column)] = "every row counts, and this is its weight"
    holds = "holds" if likes.is_rating_heading(sheet.heading(column)) else "seems to hold"
    return Question(f"{sheet.label(column)} {holds} ratings, and a low one is not a like.", answers, False)


def _names_vary(sheet: Sheet, given: DataSettings) -> bool:
    """Whether most items that occur twice have two names, as a review's headline gives them, or share a few words."""
    roles = {role: sheet.roles[role] for role in ("item", "name")}
    rows = table.read(sheet.path, sheet.layout, roles, given.encoding, skip_invalid=True)
    (item, items), (name, names) = rows.ids("item"), rows.ids("name")
    named = np.unique(item.astype(np.int64) << 32 | name) >> 32
    varying, repeated = np.count_nonzero(np.bincount(named) > 1), np.count_nonzero(np.bincount(item) > 1)
    return bool(2 * varying > repeated) or 4 * len(names) < len(items)


def _spelled_out(sheet: Sheet, given: DataSettings) -> dict[str, Any]:
    layout = sheet.layout
    found: dict[str, Any] = {"format": layout.format, "separator": layout.separator or None}
    if layout.format in ("delimited", "lists"):
        found |= {"header": layout.header is not None, "quoted": layout.quoted}
    if layout.format not in ("lines", "lists"):
        named: dict[str, Any] = {role: sheet.reference(column) for role, column in sheet.roles.items()}
        if parts := [named.pop(role) for role in columns.TIME_PARTS if role in named]:
            named["time"] = (named["time"], *parts)
        if columns.by_order(layout, given.columns.time):
            named["time"] = given.columns.time
        found["columns"] = Columns(**{"name": False, "count": False, "time": False} | named)
    set_aside = given.columns.count is False and any(likes.holds_ratings(sheet, n) for n in sheet.notes)
    return found | {"ratings": given.ratings or set_aside or _rated(sheet, given)}
