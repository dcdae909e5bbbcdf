"""Decides which column is the user, the item, the name, the count and the time."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from soundcheck.data.settings import ORDER
from soundcheck.system.errors import UserError

if TYPE_CHECKING:
    from soundcheck.data.layout import Layout

_USERS = "user listener customer member reviewer visitor account viewer reader player client person profile subscriber"
_ITEMS = "item artist band movie product book anime game business video film article song track recording album"


def _spellings(words: str, *endings: str) -> list[str]:
    return [word + ending for word in words.split() for ending in endings]


_PLAYS = {
    "user": [*_spellings(_USERS, "id", "", "name", "sha1", "idx", "s"), "uid", "sessionid", "session"],
    "item": [
        *_spellings(_ITEMS, "id", "mbid", "idx", "uri", "", "name", "title", "s"),
        *_spellings(
            "iid sid asin parentasin isbn sku stockcode artmbid artid artname mastermetadataalbumartistname title", ""
        ),
        *_spellings(_ITEMS, "sid"),
    ],
    "count": _spellings(
        "count playcount listencount plays listens scrobbles weight rating bookrating stars overall quantity qty "
        "views clicks purchases timesplayed numplays nplays totalplays frequency score value",
        "",
        "s",
    ),
    "time": [
        *_spellings("timestamp uts unixtime unixreviewtime ts datetime date time utctime eventtime endtime when", ""),
        *_spellings("played listened created watched rated viewed purchased", "at", "on"),
    ],
}
_IDS = {
    "user": [*_spellings("query topic q", "id"), "query", "topic", "q", *_PLAYS["user"]],
    "item": [*_spellings("doc document corpus recommendeditem recommendation", "no", "id", ""), "pid", *_PLAYS["item"]],
}
_ORDERING = {
    "score": _spellings(
        "score prediction predicted pred predictedrating predictedscore est similarity sim probability rating weight",
        "",
        "s",
    ),
    "rank": _spellings("rank position pos ranking", ""),
}
# For each kind of table, its roles and their headings: without case, spaces or punctuation, and the likeliest first.
ROLES = {
    "plays": _PLAYS,
    "truth": _IDS
    | {"relevance": _spellings("relevance rel relevant label grade judgment judgement", "") + _PLAYS["count"]},
    "run": _IDS | _ORDERING,
}
_KNOWN = {"id", "name"}.union(*(headings for roles in ROLES.values() for headings in roles.values()))
_NUMBER = re.compile(r"[-+−]?(\d[\d.,' \u00a0\u202f]*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}(?![.-]?\d)|(\w+,? )?(\d\d?[ -]\w{3,9}|\w{3,9} \d\d?),?[ -]\d{2,4}\b")
OTHER_DATES = re.compile("release|publi|birth|born|signup|regist|join")  # of the item or the user, not the play
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
Choice = str | int | bool | tuple[str | int, ...] | None
ITEM_PARTS = ("item 2", "item 3", "item 4")  # the roles of further columns that name the item
TIME_PARTS = ("month", "day", "hour", "minute", "second")  # the roles of the columns that follow a year as `time`


def plain(heading: str) -> str:
    # RecBole writes `user_id:token`, and people add units: `Plays (total)`.
    return re.sub(r":(token|float)(_seq)?$|\s\(.*\)$|[\W_]", "", heading.casefold())


def as_kept(cell: str) -> str:
    """A value as `keep` compares it, so that a flag matches however a tool spelled it."""
    cell = cell.strip().casefold()
    return {"true": "1", "false": "0"}.get(cell, re.sub(r"^(-?\d+)\.0+$", r"\1", cell))


def is_heading(cell: str) -> bool:
    return plain(cell) in _KNOWN


def kind_of(cells: Sequence[str]) -> str:
    """What most of these cells hold: uuid, time (spelled out), unix (time), number, text, or nothing (empty)."""
    cells = [cell for cell in cells[:200] if cell]
    for kind, test in (("uuid", _UUID.fullmatch), ("time", _DATE.match), ("number", _NUMBER.fullmatch)):
        if 2 * sum(bool(test(cell)) for cell in cells) > len(cells):
            unix = kind == "number" and all(re.fullmatch(r"\d{9,10}(\d{3})?(\.\d+)?", cell) for cell in cells)
            return "unix" if unix else kind
    return "text" if cells else "empty"


def by_heading(header: Sequence[str], headings: Mapping[str, Sequence[str]], taken: dict[str, int]) -> dict[str, int]:
    """`taken`, and for each other role the free column with the likeliest heading."""
    roles, names = dict(taken), [plain(heading) for heading in header]
    for role, words in headings.items():
        found = [names.index(word) for word in words if word in names and names.index(word) not in roles.values()]
        if role not in roles and found:
            roles[role] = found[0]
    return roles


def by_order(layout: Layout, time: Choice) -> bool:
    """Whether the order of the file stands for time. A column that is headed `order` is a column like any other."""
    return time == ORDER and ORDER not in map(plain, layout.header or [])


def of(layout: Layout, given: dict[str, Choice], spoken_for: Collection[int] = ()) -> dict[str, int]:
    """The position of each role's column, if it has one. Given columns come first, then headings, then looks."""
    if layout.fixed:
        return {"user": 0, "item": 1}
    if layout.pooled:
        given = given | {"user": layout.width}
    if isinstance(parts := given.get("item"), tuple):
        given = given | dict(zip(("item", *ITEM_PARTS), parts, strict=False))
    if by_order(layout, given.get("time")):
        given = given | {"time": False}
    header, cells = layout.header, list(zip(*layout.sample, strict=True))
    headings = [plain(heading) for heading in header or []]
    if (
        given.get("time") is None
        and {"year", "month", "day"} <= set(headings)
        and not set(_PLAYS["time"]) & set(headings)
    ):
        given = given | {"time": tuple(takewhile(headings.__contains__, ("year", *TIME_PARTS)))}
    if isinstance(parts := given.get("time"), tuple):
        if {plain(str(part)) for part in parts} == set(units := ("year", *TIME_PARTS)[: len(parts)]):
            parts = units  # in whatever order they were named
        given = given | dict(zip(("time", *TIME_PARTS), parts, strict=False))
    roles = {role: position(layout, role, choice) for role, choice in given.items() if choice}
    if "user" in roles and roles["user"] == roles.get("item"):
        raise UserError(f"{layout.name}: the user and the item are the same column; choose two different ones.")
    if header and any(map(is_heading, header)):
        roles = _from_header(["" if n in spoken_for else name for n, name in enumerate(header)], cells, roles)
    else:
        roles = _from_cells(
            cells, roles, unnamed={*spoken_for, *(n for n, name in enumerate(header or []) if not name)}
        )
    return {role: roles[role] for role in given if role in roles and given[role] is not False}


def position(layout: Layout, role: str, choice: Choice) -> int:
    header, width = layout.header, layout.width
    for spelling in (str, plain):
        if isinstance(choice, str) and spelling(choice) in (names := [spelling(name) for name in header or []]):
            return names.index(spelling(choice))
    if str(choice).isdecimal() and 1 <= int(str(choice)) <= width:
        return int(str(choice)) - 1
    options = f"one of {', '.join(header)}, or " if header else ""
    raise UserError(f"{layout.name} has no column {choice!r} for the {role}; give {options}a number from 1 to {width}.")


def _from_header(header: list[str], cells: list[tuple[str, ...]], roles: dict[str, int]) -> dict[str, int]:
    roles = by_heading(header, _PLAYS, roles)
    if "item" in roles and ITEM_PARTS[0] not in roles:
        thing = re.sub("(mbid|idx|id|uri|code)$", "", plain(header[roles["item"]]))
        names = [thing + "name", thing + "title", thing, "name", "title", "artistname", "artist", "description"]
        named = thing != plain(header[roles["item"]]) or thing in ("item", "asin", "isbn", "sku", "product", "movie")
        # A bare `name` left of the item is more likely the user's, and item names get published.
        likely = ["" if plain(heading) == "name" and n < roles["item"] else heading for n, heading in enumerate(header)]
        roles = by_heading(likely, {"name": names if named else names[:2]}, roles)
    free = [n for n, heading in enumerate(header) if heading and n not in roles.values()]
    dated = [n for n in free if _DATE.match(cells[n][0]) and not OTHER_DATES.search(plain(header[n]))]
    if "time" not in roles and len(dated) == 1:
        roles["time"] = dated[0]
        free.remove(dated[0])
    missing = [role for role in ("user", "item") if role not in roles]
    # In a plain list of pairs the leftover column is the answer. In one person's export it would be the track.
    if len(free) == len(missing) and not any(plain(header[n]) in _PLAYS["item"] for n in free):
        roles |= zip(missing, free, strict=True)
    return roles


def _from_cells(cells: list[tuple[str, ...]], given: dict[str, int], unnamed: set[int]) -> dict[str, int]:
    roles = dict(given)
    margin = next((n for n, column in enumerate(cells) if any(column)), 0)
    skipped = {*given.values(), *unnamed, *range(margin)}
    kinds = {n: kind_of(column) for n, column in enumerate(cells) if n not in skipped}

    def take(role: str, *accepted: str, after: int = -1) -> None:
        found = [n for n, kind in kinds.items() if kind in accepted and n > after]
        if role not in roles and found:
            roles[role] = found[0]
            del kinds[found[0]]

    for role in ("user", "item"):
        take(role, "uuid", "number", "text", "empty", "unix")  # long numeric ids look like Unix times
    item = roles.get("item", 0)
    if kind_of(cells[item]) in ("uuid", "number", "unix") and kinds.get(item + 1) == "text":
        take("name", "text", after=item)
    take("time", "time", "unix")
    take("count", "number", after=item)
    return roles
