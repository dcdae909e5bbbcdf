"""Whether the user, the item and the count are plain: known headings, or a shape that cannot be mistaken."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from soundcheck.data.columns import ROLES, Choice, as_kept, is_heading, kind_of, plain
from soundcheck.data.layout import first_lines, listed
from soundcheck.data.settings import DataSettings, Dialect
from soundcheck.data.values import spelling_of
from soundcheck.survey.likes import holds_ratings, threshold
from soundcheck.survey.sheet import Question, Sheet

_FEW = 20  # rows, in which a pattern may be chance
POOL = (
    "A study needs many. To pool them, put each listener's export, be it a file, a folder or a zip, in one folder, and "
    "give that folder with --user file."
)
_EXPLODE = "Give a row for each user and item instead, as pandas' `explode` makes."
LISTS = re.compile("(item|track|artist|product)(id)?(s|list|seq|sequence)|predictions?|recommendations|recs|labels")


def of_layout(sheet: Sheet, dialect: Dialect) -> list[Question]:
    """These come first, since the columns' roles mean nothing until they are settled."""
    header, first = sheet.layout.header, sheet.layout.sample[0]
    if dialect.header is None and not header and first == [str(n) for n in range(len(first))]:
        answers = {"--header": "it numbers the columns, as pandas does", "--no-header": "it is a row like the others"}
        return [Question(f"The first row, {','.join(first)}, may be a header.", answers)]
    if sheet.layout.titles and re.fullmatch(r"\d+:", first_lines(sheet.layout.path, dialect.encoding)[0]):
        return [
            Question("An item's id heads each block of rows, as in the Netflix Prize. Put it on every row instead.")
        ]
    if (
        sheet.layout.format == "lists"
        and sheet.layout.fixed
        and any(re.search(r"[({]|\d\.\d", " ".join(listed(cell))) for cell in sheet.cells[1])
    ):
        return [Question(f"The lists in {sheet.label(1)} hold more than ids. {_EXPLODE}")]
    if dialect.format is not None:
        return []
    if _is_wide(sheet):
        doubt = "This looks like a wide table, with a row for each user and a column for each item."
        return [Question(f"{doubt} Give a row for each pair instead, as pandas.melt makes, without the empty cells.")]
    alike = {kind_of(cells) for cells in sheet.cells[1:]} if not header and len(first) > 3 else set()
    if len(alike) == 1 and len(sheet.cells[0]) > _FEW and sheet.once_each(0):
        answers = {"--format lines": "each line is a user and their items", "--format delimited": "each is one pair"}
        return [Question("No line begins like another, so each may hold all of one user's items.", answers)]
    spaced = len(first) == 2 and sheet.once_each(0) and any(" " in cell for cell in sheet.cells[1])
    if spaced and sheet.layout.format != "lists" and LISTS.fullmatch(plain(sheet.heading(1))):
        answers = {"--format lists": "each word is an item", "--format delimited": "each cell is one item"}
        return [Question(f"{sheet.label(1)} may hold a list in each cell.", answers)]
    return []


def of_ids(sheet: Sheet, given: Mapping[str, Choice], prefix: str = "") -> list[Question]:
    """`prefix` begins the names of the flags."""
    if sheet.layout.fixed:
        return []

    def pair(user: int, item: int) -> str:
        return f"{sheet.flag(f'{prefix}user', user)} {sheet.flag(f'{prefix}item', item)}"

    items = sheet.distinct(sheet.roles["item"]) if "item" in sheet.roles and sheet.layout.format != "lists" else []
    if items and all(cell.startswith("[") and cell.endswith("]") for cell in items):
        return [Question(f"{sheet.label(sheet.roles['item'])} holds lists. {_EXPLODE}")]
    if missing := [role for role in ("user", "item") if role not in sheet.roles]:
        flags = " ".join(f"--{prefix}{role} COLUMN" for role in missing)
        return [Question(f"No column is plainly the {' or the '.join(missing)}.", {flags: "a heading or a number"})]
    guessed = [role for role in ("user", "item") if not given.get(role) and not _headed(sheet, role)]
    if not guessed:
        return []
    user, item = sheet.roles["user"], sheet.roles["item"]
    as_shown = {pair(user, item): "as shown above; or name other columns"}
    if "user" in guessed and len(sheet.cells) > item + 1 and counts_rows(sheet, user):
        shifted = {pair(item, item + 1): "it is a row number"}
        return [Question(f"{sheet.label(user)} may be a row number, and not the user.", shifted | as_shown)]
    # After a MusicBrainz id, further ids and words describe the same recording.
    described = ("uuid", "text") if kind_of(sheet.cells[item]) == "uuid" else ()
    left_over = [n for n in sheet.unused if kind_of(sheet.cells[n]) not in described and n > min(user, item)]
    left_over = left_over[sum(choice is False for choice in given.values()) :]  # `none` accounts for a column
    if left_over or sheet.layout.header:
        doubt = f"Nothing in the file says which column is the {' and which the '.join(guessed)}."
        if left_over and sheet.layout.header:
            as_shown = {" ".join(f"--{prefix}{role} COLUMN" for role in guessed): "a heading or a number"}
        return [Question(doubt, as_shown, blocks_inspect=bool(left_over))]
    return []


def of_listener(sheet: Sheet, given: DataSettings) -> list[Question]:
    """An export has no column for its owner. With no header, its artists would be taken for the users."""
    roles = sheet.roles
    if given.columns.user or "item" not in roles or sheet.layout.fixed:
        return []
    if "user" in roles:
        worded = not _headed(sheet, "user") and any(" " in cell for cell in sheet.distinct(roles["user"]))
        if not (worded and "time" in roles and sheet.unused):
            return []
        sheet.roles = {"time": roles["time"]}
    named = {"--user COLUMN": "a heading or a number, if a column is the user after all"}
    if len(sheet.layout.members) > 1 or len(given.files) > 1:
        answers = {"--user file": "each file, or each folder, is one listener"} | named
        return [Question("No column is plainly the user, so each file may be one listener's history.", answers)]
    return [Question(f"No column is plainly the user, so this may be one listener's history. {POOL}", named)]


def of_count(sheet: Sheet) -> list[Question]:
    """For a count that was taken by its place alone."""
    column = sheet.roles["count"]
    rivals = [n for n in sheet.unused if n > sheet.roles["user"] and kind_of(sheet.cells[n]) == "number"]
    if not rivals and _like_counts(sheet, column):
        return []
    answers = {"--count none": "no column is a count", sheet.flag("count", column): "it is a count"}
    if spelling_of(np.array([*sheet.numbers(column)] or [0])):
        answers = {f"{sheet.flag('time', column)} --count none": "it is a date"} | answers
    else:
        answers[f"{sheet.flag('count', column)} {threshold(sheet, column)}"] = "it is a rating; choose your threshold"
    return [Question(f"{sheet.label(column)} holds numbers, but they may not be counts.", answers)]


def of_time(sheet: Sheet) -> list[Question]:
    """Dates such as 10042023 are numbers too, but not in order of time."""
    cells = sheet.distinct(sheet.roles["time"])
    if not cells or not all(re.fullmatch(r"[0-3]?\d[0-3]\d(19|20)\d\d", cell) for cell in cells):
        return []
    doubt = f"{sheet.label(sheet.roles['time'])} may hold dates that end in their year."
    answers = {"--time-format %d%m%Y": "the day is first", "--time-format %m%d%Y": "the month is first"}
    if min(map(len, cells)) < 8:
        doubt, answers = f"{doubt} Some have lost a leading zero, so write them like 2023-04-01.", {}
    return [Question(doubt, answers | {"--time-format number": "they are plain numbers"})]


def _like_counts(sheet: Sheet, column: int) -> bool:
    values = sheet.numbers(column)
    if len(sheet.cells[column]) > _FEW:
        of_an_id = len(values) > 1 and any(sheet.describes(column, role) for role in ("user", "item"))
        if of_an_id or sheet.once_each(sheet.roles["user"]):
            return False
        # 1 is the commonest count, unless they follow a name and are each user's largest, as Last.fm's are.
        if as_kept(Counter(sheet.cells[column]).most_common(1)[0][0]) != "1" and "name" not in sheet.roles:
            return holds_ratings(sheet, column)
    whole = all(value.is_integer() and value > 0 for value in values)
    return holds_ratings(sheet, column) or (whole and min(values, default=0) <= 1000)


def _headed(sheet: Sheet, role: str) -> bool:
    return plain(sheet.heading(sheet.roles[role])) in ROLES["run"][role]


def counts_rows(sheet: Sheet, column: int) -> bool:
    cells = sheet.cells[column]
    return len(cells) > 2 and all(map(str.isdecimal, cells)) and all(int(a) < int(b) for a, b in pairwise(cells))


def _is_wide(sheet: Sheet) -> bool:
    top = sheet.layout.header or sheet.layout.sample[0]
    if not sheet.layout.header and len(top) > 20:
        top = [""] * len(top)
    if len(top) < 4 or (top[0] and plain(top[0]) not in ROLES["plays"]["user"]) or not sheet.once_each(0):
        return False
    unknown = 2 * sum(map(is_heading, top[1:])) < len(top) - 1
    return unknown and all(kind_of(cells) in ("number", "empty") for cells in sheet.cells[1:])
