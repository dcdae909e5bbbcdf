"""Settles how a study's source files are read, or asks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from soundcheck.data import columns, values
from soundcheck.data.events import Events
from soundcheck.data.layout import Layout
from soundcheck.data.load import all_timed, load, tables
from soundcheck.data.rows import names_columns
from soundcheck.data.settings import Columns, DataSettings
from soundcheck.data.sources import locate
from soundcheck.survey import likes, meaning, shape
from soundcheck.survey.sheet import Question, Sheet
from soundcheck.system.errors import UserError


@dataclass(frozen=True)
class Reading:
    settings: DataSettings  # with every role spelled out
    events: Events
    sheets: list[Sheet]  # the first table, then the names table if there is one
    left_out: list[str]  # files of another shape
    open_questions: list[Question]

    @property
    def named(self) -> int:
        return sum(name != id_ for name, id_ in zip(self.events.item_names, self.events.item_ids, strict=True))


def describe(given: DataSettings, root: Path, *, for_study: bool = False) -> Reading:
    """A full reading. `for_study` stops at every question, and not only at those that leave the pairs in doubt."""
    paths = locate(given, root, download=True)
    if yaml := next((path for path in paths if path.suffix.lower() in (".yml", ".yaml")), None):
        raise UserError(f"{yaml.name} is YAML, like a parameter file, and not data. Give the file of users and items.")
    sheets, found, left, fill_ids = [], [], list[Question](), given.fill_ids
    parts, layouts = zip(*tables(paths, given), strict=True)
    for layout in layouts:
        sheet = _with_roles(layout, given)
        by_name = meaning.settle_names(sheet, given)
        questions = _questions(sheet, given) + meaning.of_titles(sheet, given, by_name)
        sheet.ask(questions if for_study or any(question.blocks_inspect for question in questions) else [])
        sheets.append(sheet)
        found.append(_spelled_out(sheet, given))
        left, fill_ids = left or questions, fill_ids or by_name
    _ask_if_some_lack_times(sheets[: parts.count(0)])
    shared = {key: value for key, value in found[0].items() if all(other.get(key) == value for other in found)}
    settings = given.model_copy(update=shared | {"fill_ids": fill_ids})
    events = load(settings, root, keep_time=all_timed(layouts, settings))
    if events.time is not None and not given.time_format and (spelling := values.spelling_of(events.time)):
        settings = settings.model_copy(update={"time_format": spelling})
        events = load(settings, root, keep_time=True)
    names = [Sheet(*names_columns(paths[-1], settings))] if given.names else []
    left_out = [name for sheet in sheets for name in sheet.layout.left_out]
    reading = Reading(settings, events, sheets[:1] + names, left_out, left)
    doubts = _about_the_result(reading)
    reading.sheets[-1].ask(doubts if for_study else [])
    reading.open_questions.extend(doubts)
    return reading


def _ask_if_some_lack_times(sheets: list[Sheet]) -> None:
    untimed = [sheet for sheet in sheets if "time" not in sheet.roles]
    if 0 < len(untimed) < len(sheets):
        doubt = "It has no times, and other files have. Give it a column of them, unless they are to be ignored."
        untimed[0].ask([Question(doubt, {"--time none": "ignore them"})])


def _about_the_result(reading: Reading) -> list[Question]:
    first = reading.sheets[0]
    if len(reading.events.user_ids) == len(first.distinct(first.roles["user"])) == 1:
        return [Question(f"This is one listener's history. {shape.POOL}")]
    if reading.settings.names and not reading.named:
        doubt = f"{reading.sheets[-1].layout.name} names no item. Convert it to a CSV file with the columns id and name"
        return [Question(f"{doubt}, whose ids are like {reading.events.item_ids[0]!r}.")]
    return []


def _with_roles(layout: Layout, given: DataSettings) -> Sheet:
    sheet, chosen = Sheet(layout, {}), given.columns.model_dump()
    sheet.ask(shape.of_layout(sheet, given))
    if chosen["time"] and layout.fixed and not columns.by_order(layout, chosen["time"]):
        answers = {"--time order": "each user's items are in order of time", "--time none": "they are not"}
        sheet.ask([Question("It has users and their items, and no column of times.", answers)])
    likes.settle(sheet, given.keep, given.ignore)
    sheet.roles = columns.of(layout, chosen, spoken_for=set(sheet.notes))
    sheet.ask(shape.of_listener(sheet, given))
    if not {"user", "item"} <= sheet.roles.keys():
        sheet.ask(shape.of_ids(sheet, chosen))
    if "count" in sheet.roles and chosen["count"] is None:
        count = sheet.roles["count"]
        judged = count in [sheet.position(name, "`keep`") for name in given.keep] and likes.holds_ratings(sheet, count)
        length = likes.LENGTH.search(columns.plain(sheet.heading(count)))
        if judged or length or columns.kind_of(sheet.cells[count]) == "text":
            del sheet.roles["count"]
    likes.note_bounds(sheet, given.keep)
    return sheet


def _questions(sheet: Sheet, given: DataSettings) -> list[Question]:
    chosen = given.columns.model_dump()
    questions = shape.of_ids(sheet, chosen)
    if "count" in sheet.roles and not chosen["count"] and not columns.is_heading(sheet.heading(sheet.roles["count"])):
        questions += shape.of_count(sheet)
    if "time" in sheet.roles and not given.time_format:
        questions += shape.of_time(sheet)
    if chosen["count"] is False:  # in so many words
        likes.set_ratings_aside(sheet)
    questions += meaning.of_unused(sheet, given)
    if not given.keep:
        questions += likes.questions(sheet, "count")
    if _rated(sheet, given):
        column = sheet.roles["count"]
        sheet.notes[column] = "rating"
        if given.threshold is None and chosen["count"] is None:
            questions.append(_about_ratings(sheet, column))
    return questions


def _rated(sheet: Sheet, given: DataSettings) -> bool:
    """A nameless column that the user calls the count is one, unless they give a threshold and it is no length."""
    if "count" not in sheet.roles:
        return False
    column = sheet.roles["count"]
    heading = sheet.heading(column)
    if given.threshold is not None and not columns.is_heading(heading):
        return not likes.LENGTH.search(columns.plain(heading)) and max(sheet.numbers(column), default=0) <= 100
    called_count = given.columns.count is not None and given.threshold is None
    return likes.holds_ratings(sheet, column) and (likes.is_rating_heading(heading) or not called_count)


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


def _spelled_out(sheet: Sheet, given: DataSettings) -> dict[str, Any]:
    layout = sheet.layout
    found: dict[str, Any] = {}
    if len(layout.members) + len(layout.left_out) == 1:  # several files may each be written in their own way
        found = {"format": layout.format, "separator": layout.separator or None}
        if layout.format in ("delimited", "lists"):
            found |= {"header": layout.header is not None, "quoted": layout.quoted}
    if not layout.fixed:
        named: dict[str, Any] = {role: sheet.reference(column) for role, column in sheet.roles.items()}
        for role, further in ("time", columns.TIME_PARTS), ("item", columns.ITEM_PARTS):
            if parts := [named.pop(part) for part in further if part in named]:
                named[role] = (named[role], *parts)
        if columns.by_order(layout, given.columns.time):
            named["time"] = given.columns.time
        found["columns"] = Columns(**{"name": False, "count": False, "time": False} | named)
    set_aside = given.columns.count is False and any(likes.plainly_ratings(sheet, n) for n in sheet.notes)
    return found | {"ratings": given.ratings or set_aside or _rated(sheet, given)}
