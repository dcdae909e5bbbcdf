"""Whether an item is one item: that its names are names, a blank id splits none, and a title merges none."""

import re

import numpy as np

from soundcheck.data.columns import ITEM_PARTS, kind_of, plain
from soundcheck.data.settings import DataSettings
from soundcheck.data.table import is_blank
from soundcheck.survey.sheet import Question, Sheet

_TITLE = re.compile("((track|song|recording|album|release)(name)?|title|titel|titre|titulo|^name)$")
_ARTIST = re.compile("(artist[ae]?|band|singer|performer|interpret[e]?|künstler|composer|author)s?(names?)?$")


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


def questions(sheet: Sheet, given: DataSettings, by_name: bool) -> list[Question]:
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
