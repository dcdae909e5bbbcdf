"""Columns that may say that a row is not a like: ratings, 0/1 labels and kinds of event."""

import re
from collections.abc import Iterable, Mapping

from soundcheck.data.columns import as_kept, is_heading, plain
from soundcheck.data.settings import Bounds, Kept
from soundcheck.survey.sheet import Question, Sheet

_RATING = re.compile("rating|stars|overall|score|grade")
_VAGUE = ("weight", "weights", "value", "values")
COUNT = re.compile("repeat|(?<!dis)(?<!ac)count(?!r|y)|freq|plays|listens|streams|scrobbles|times(?!tamp)")
LENGTH = re.compile(
    "(ms|millis|sec(ond)?s?|time|pct|percent(age)?|ratio|share|fraction)(play|listen|watch|stream)|"
    "(play|listen|watch|stream)(ed|ing|back)?(ms|milli|sec|time|dur|length|pct|percent|ratio|share|fraction)|"
    "completion|progress|dwell|^(duration)?(ms|secs?|seconds)$|^duration$"
)
_LABEL = re.compile(
    "(is|has|was)?(label|target|y|click(ed)?|(dis)?liked?|hated?|skip(ped)?|recommend(ed)?|relevant|votedup)"
)
_KIND = re.compile(
    "(event|action|behaviou?r|interaction|activity|feedback|reaction)(type|name|kind)?|type|status|reasonend"
)
_EVENT = re.compile(
    "(un|dis)?like[ds]?|(thumbs?)?(up|down)(vote)?|love|hate|ban|skip(ped)?|play(ed)?|listen|(page)?view(ed)?|pv|"
    "impression|click(ed)?|(addto|removefrom)?cart|buy|purchased?|fav(ou?rite)?|positive|negative"
)
_AGAINST = re.compile("un|dis|(thumbs?)?down|hate|ban|skip|impression|remove|negative|did ?n|(fwd|back)btn")
_NO = {"0", "-1", "no", "n"}
_TWO_SIDED = _NO | {"1", "yes", "y"}


def is_rating_heading(heading: str) -> bool:
    return bool(_RATING.search(plain(heading)))


def holds_ratings(sheet: Sheet, column: int) -> bool:
    """By its heading or, where that is silent, by a scale of a few whole or half steps."""
    heading = plain(sheet.heading(column))
    if is_rating_heading(heading):
        return bool(sheet.numbers(column))
    silent = heading in _VAGUE or not (is_heading(heading) or COUNT.search(heading) or LENGTH.search(heading))
    return silent and _on_a_scale(sheet.numbers(column), 10)


def plainly_ratings(sheet: Sheet, column: int) -> bool:
    """Under a heading that we do not know, the same numbers may be days of the week."""
    heading = plain(sheet.heading(column))
    return holds_ratings(sheet, column) and (is_rating_heading(heading) or heading.strip("0123456789") in ("", *_VAGUE))


def _on_a_scale(values: set[float], top: int) -> bool:
    return len(values) > 1 and 3 <= max(values) <= top and all(v >= -1 and (2 * v).is_integer() for v in values)


def settle(sheet: Sheet, keep: Mapping[str, Kept], ignore: Iterable[str]) -> None:
    """Marks the columns that the user has spoken for."""
    sheet.notes |= {sheet.position(name, "`ignore`"): "set aside" for name in ignore}
    for name, values in keep.items():
        column = sheet.position(name, "`keep`")
        if isinstance(values, Bounds):
            continue
        others = [value for value in sheet.distinct(column) if as_kept(value) not in map(as_kept, values)]
        sheet.notes[column] = f"keeps {', '.join(values)}" + (f"; drops {', '.join(others[:8])}" if others else "")


def note_bounds(sheet: Sheet, keep: Mapping[str, Kept]) -> None:
    """Marks the columns that are kept by their numbers. They may have a role too, so this follows the roles."""
    bounds = {sheet.position(name, "`keep`"): kept for name, kept in keep.items() if isinstance(kept, Bounds)}
    for column, kept in bounds.items():
        sheet.notes[column] = "; ".join([*(role for role, n in sheet.roles.items() if n == column), f"keeps {kept}"])


def set_ratings_aside(sheet: Sheet) -> None:
    """For a user who has said that no column is the count, or the relevance."""
    sheet.notes |= {n: "set aside" for n in sheet.unused if holds_ratings(sheet, n)}


def questions(sheet: Sheet, role: str) -> list[Question]:
    """About the unused columns, unless the user has said which rows count. `role` is the flag that takes a rating."""
    ratings = [n for n in sheet.unused if _may_be_ratings(sheet, n)]
    kinds = [n for n in sheet.unused if _names_events(sheet, n)]
    labels = [n for n in sheet.unused if _is_label(sheet, n)]
    named = [n for n in labels if _LABEL.fullmatch(plain(sheet.heading(n)))]
    if role in sheet.roles and holds_ratings(sheet, sheet.roles[role]):  # they say more than a nameless flag does
        ratings, labels = [], named
    doubtful = list(dict.fromkeys([*kinds, *named, *ratings, *labels]))
    if not doubtful:
        return []
    answers = {}
    for n in doubtful[:4]:
        values = {value: as_kept(value) for value in sorted(sheet.distinct(n))}
        liked = [v for v, word in values.items() if not _AGAINST.match(word) and not (n in labels and word in _NO)]
        if n in ratings:
            answers[f"{sheet.flag(role, n)} {threshold(sheet, n)}"] = "ratings of at least this count; choose yours"
        elif n in labels and re.search("skip|dislike|hate|ban|block", plain(sheet.heading(n))):
            unmarked = [value for value, word in values.items() if word in _NO] + [""] * ("" in sheet.cells[n])
            answers[sheet.flag("keep", n, unmarked)] = "only the rows that it does not mark count"
        elif n in kinds + named or not kinds + named:
            answers[sheet.flag("keep", n, liked[:12] or ["1"])] = "only these rows count; choose your own values"
    answers[" ".join(sheet.flag("ignore", n) for n in doubtful)] = "every row counts"
    return [Question(f"{', '.join(map(sheet.label, doubtful))} may say that a row is not a like.", answers)]


def threshold(sheet: Sheet, column: int) -> str:
    top = max(sheet.numbers(column), default=5)
    return f"--threshold {4 if 1 < top <= 5 else 7 if 5 < top <= 10 else float(f'{0.7 * top:.2g}'):g}"


def says_if_liked(sheet: Sheet, column: int) -> bool:
    return _may_be_ratings(sheet, column) or _names_events(sheet, column) or _is_label(sheet, column)


def _may_be_ratings(sheet: Sheet, column: int) -> bool:
    if is_rating_heading(sheet.heading(column)):
        return bool(sheet.numbers(column))
    starred = holds_ratings(sheet, column) and 0 < min(sheet.numbers(column)) <= max(sheet.numbers(column)) <= 5
    return starred and sheet.of_the_row(column)


def _names_events(sheet: Sheet, column: int) -> bool:
    values = sheet.distinct(column)
    if is_rating_heading(sheet.heading(column)) and not sheet.numbers(column):  # in words
        return len(values) <= 30
    if _KIND.fullmatch(heading := plain(sheet.heading(column))) and len(values) <= 30:
        return heading not in ("type", "status") or sheet.of_the_row(column)
    return 3 * sum(bool(_EVENT.fullmatch(plain(value))) for value in values) >= len(values) > 0


def _is_label(sheet: Sheet, column: int) -> bool:
    """A known heading is enough, since a sorted file may begin with one value only."""
    values = set(map(as_kept, sheet.distinct(column)))
    if not values <= _TWO_SIDED:
        return False
    return bool(_LABEL.fullmatch(plain(sheet.heading(column)))) or (len(values) > 1 and sheet.of_the_row(column))
