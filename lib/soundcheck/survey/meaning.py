"""Columns that may change what the rows mean: items' names and artists, lists, lengths of plays, times and counts."""

import re
import shlex

import numpy as np

from soundcheck.data import values
from soundcheck.data.columns import ITEM_PARTS, OTHER_DATES, kind_of, plain
from soundcheck.data.layout import listed
from soundcheck.data.settings import DataSettings
from soundcheck.data.table import is_blank
from soundcheck.survey.likes import COUNT, LENGTH, says_if_liked
from soundcheck.survey.shape import LISTS, counts_rows
from soundcheck.survey.sheet import Question, Sheet

_TITLE = re.compile("((track|song|recording|album|release)(name)?|title|titel|titre|titulo|^name)$")
_ARTIST = re.compile("(artist[ae]?|band|singer|performer|interpret[e]?|künstler|composer|author)s?(names?)?$")
_NO_MEASURE = re.compile(
    "(id|idx|index|code|number|year|month|day|hour|minute|second|age)$|time|date|length|duration|^unnamed"
)
_SHARE = re.compile("pct|percent|(?<!du)ratio|share|fraction|completion|progress")


def of_unused(sheet: Sheet, given: DataSettings) -> list[Question]:
    found, times, measures = [], [], []
    for column in sheet.unused:
        heading = plain(sheet.heading(column))
        if _lists_items(sheet, column):
            found.append(_about_lists(sheet, column))
        elif _holds_times(sheet, column):
            times.append(column)
        elif LENGTH.search(heading) and re.search(r"\d", "".join(sheet.cells[column])):
            found += _about_skips(sheet, column, given)
        elif _may_be_a_count(sheet, column) and not says_if_liked(sheet, column):
            measures.append(column)
    if times and "time" not in sheet.roles and given.columns.time is None:
        answers = {sheet.flag("time", column): "it is the time of the row" for column in times[:4]}
        doubt = f"{', '.join(map(sheet.label, times))} may hold times, and a split that ignores them sees the future."
        found.append(Question(doubt, answers | {"--time none": "no column is"}, blocks_inspect=False))
    if measures and "count" not in sheet.roles and given.columns.count is None:
        found.append(_about_counts(sheet, measures))
    return found


def _lists_items(sheet: Sheet, column: int) -> bool:
    lists = list(map(listed, sheet.cells[column])) if LISTS.fullmatch(plain(sheet.heading(column))) else []
    items = set(sheet.cells[sheet.roles["item"]])
    return any(len(ids) > 1 and (items.intersection(ids) or all(map(str.isdecimal, ids))) for ids in lists)


def _about_lists(sheet: Sheet, column: int) -> Question:
    both = sheet.several("item", column, sheet.roles["item"])
    answers = {f"--format lists {both}": "they are the user's too", sheet.flag("ignore", column): "they do not count"}
    return Question(f"{sheet.label(column)} holds lists of items.", answers)


def _holds_times(sheet: Sheet, column: int) -> bool:
    heading, numbers = plain(sheet.heading(column)), sheet.numbers(column)
    if OTHER_DATES.search(heading) or heading.endswith("id") or len(sheet.distinct(column)) < 2:
        return False
    if kind_of(sheet.cells[column]) in ("time", "unix"):
        return True
    if not numbers or LENGTH.search(heading):
        return False
    return bool(values.spelling_of(np.array(list(numbers))) or re.search("time(?!s$|s[^t])|date|stamp", heading))


def _about_skips(sheet: Sheet, column: int, given: DataSettings) -> list[Question]:
    """Services count a play from 30 seconds. If the first rows have no shorter one, the others are read."""
    doubt = f"{sheet.label(column)} may say how much was played, and a skip is not a like."
    aside = {sheet.flag("ignore", column): "every row counts"}
    if not sheet.numbers(column):
        return [Question(f"{doubt} To drop skips with --keep, write it as plain numbers, such as seconds.", aside)]
    heading, top = plain(sheet.heading(column)), max(sheet.numbers(column))
    if _SHARE.search(heading):
        least = 50 if top > 20 else 0.5
    else:
        least = 30_000 if re.search("ms|milli", heading) or (top > 20_000 and "sec" not in heading) else 30
    shortest = min(sheet.numbers(column))
    if shortest >= least:
        [(_, cells)] = sheet.whole(given.encoding, column)
        shortest = min((float(cell) for cell in cells.to_pylist() if re.fullmatch(r"-?\d+(\.\d*)?", cell)), default=0)
    if shortest >= least:
        sheet.notes[column] = f"not needed: none is under {least}"
        return []
    return [Question(doubt, {_at_least(sheet, column, least): "shorter plays are skips; choose your limit"} | aside)]


def _at_least(sheet: Sheet, column: int, least: float) -> str:
    return f"--keep {shlex.quote(f'{sheet.reference(column)}>={least:.12g}')}"


def _may_be_a_count(sheet: Sheet, column: int) -> bool:
    heading = plain(sheet.heading(column))
    if COUNT.search(heading):
        return bool(sheet.numbers(column)) and not sheet.describes(column, "item")
    varied = len(sheet.numbers(column)) > 1 and sheet.of_the_row(column) and not counts_rows(sheet, column)
    return varied and bool(heading) and not _NO_MEASURE.search(heading)


def _about_counts(sheet: Sheet, measures: list[int]) -> Question:
    named = [column for column in measures if COUNT.search(plain(sheet.heading(column)))]
    answers = {sheet.flag("count", column): "it is a count, or a weight" for column in (named or measures)[:4]}
    if not named:
        least = np.median(list(sheet.numbers(measures[0])))
        answers[_at_least(sheet, measures[0], float(least))] = "only these rows count; choose your limit"
    doubt = f"{', '.join(map(sheet.label, named or measures))} may say how much a row counts."
    return Question(doubt, answers | {"--count none": "every row counts as 1"}, blocks_inspect=bool(named))


def _with_several(keys: np.ndarray, others: np.ndarray) -> int:
    """How many of the keys occur beside more than one of the others."""
    return int(np.count_nonzero(np.bincount(np.unique(keys.astype(np.int64) << 32 | others) >> 32) > 1))


def settle_names(sheet: Sheet, given: DataSettings) -> bool:
    """Drops a guessed name that varies, as a review's headline does. Returns whether names stand in for blank ids."""
    if "name" not in sheet.roles:
        return False
    (item, items), (name, names) = sheet.whole(given.encoding, sheet.roles["item"], sheet.roles["name"])
    blank = is_blank(item, items)
    varying = 2 * _with_several(item[~blank], name[~blank]) > np.count_nonzero(np.bincount(item[~blank]) > 1)
    if not given.columns.name and (varying or 4 * len(names) < len(items)):
        del sheet.roles["name"]
    return "name" in sheet.roles and bool(blank.any())


def of_titles(sheet: Sheet, given: DataSettings, by_name: bool) -> list[Question]:
    """`by_name` says that some rows have only their name to go by."""
    title = sheet.roles["name" if by_name else "item"]
    artists = [column for column in sheet.unused if _ARTIST.search(plain(sheet.heading(column)))]
    if not sheet.layout.header and kind_of(sheet.cells[title]) == "text":  # an artist is written before a title
        artists = [column for column in sheet.unused if column < title and kind_of(sheet.cells[column]) == "text"]
    elif not _TITLE.search(plain(sheet.heading(title))):
        return []
    if not artists or ITEM_PARTS[0] in sheet.roles:
        return []
    (titles, _), (artist, _) = sheet.whole(given.encoding, title, artists[0])
    if not (shared := _with_several(titles, artist)):
        return []
    answers = {
        sheet.several("item", artists[0], title): "each artist's is an item of its own",
        sheet.flag("ignore", artists[0]): "one title is one item",
    }
    return [Question(f"Several artists share a title in {sheet.label(title)} ({shared:,} in all).", answers)]
