"""Which columns of a truth file or a run are read, or what has to be asked first."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import numpy as np

from soundcheck.data import columns, keep
from soundcheck.data.columns import ROLES, Choice, kind_of, plain
from soundcheck.data.layout import Layout, first_lines
from soundcheck.data.members import detect, within
from soundcheck.data.settings import Column, Dialect, Kept, Words
from soundcheck.survey import likes, shape
from soundcheck.survey.sheet import Question, Sheet
from soundcheck.system.errors import UserError

_NAMES_RUNS = re.compile("(algorithm|algo|model|run|system|method|recommender|seed)(name|id|tag)?|tag")
Optional = Column | Literal[False] | None


class Options(Dialect):
    """A column that is given by its heading applies to the files that have it."""

    truth_user: Column | None = None
    truth_item: Column | None = None
    relevance: Optional = None
    user: Column | None = None
    item: Column | None = None
    score: Optional = None
    rank: Optional = None
    threshold: float | None = None
    keep: dict[str, Kept] = {}
    ignore: Words = ()

    def keep_in(self, layout: Layout) -> dict[str, Kept]:
        return {name: values for name, values in self.keep.items() if _has(layout, name)}

    def by_heading_only(self) -> Self:
        return self.model_copy(update={role: None for role in ROLES["run"] if type(getattr(self, role)) is int})

    def refuse_unused(self, layouts: list[Layout]) -> None:
        for column in (self.user, self.item, self.score, self.rank, *self.keep, *self.ignore):
            if column and not any(_has(layout, str(column)) for layout in layouts):
                raise UserError(f"None of the files has a column {column!r}.")


def of_truth(path: Path, options: Options) -> Sheet:
    if trec := _trec(path, options, qrels=True):
        return Sheet(trec, {"user": 0, "item": 2, "relevance": 3})
    given: dict[str, Choice] = {"user": options.truth_user, "item": options.truth_item, "relevance": options.relevance}
    sheet = _sheet(path, options)
    if _has_known_headings(sheet):
        sheet.roles = _by_heading(sheet, given, ROLES["truth"])
    elif _is_separated_trec(sheet.layout) and sheet.layout.width == 4 and not options.truth_item:
        sheet.roles = {"user": 0, "item": 2, "relevance": 3}
        return sheet
    else:
        wanted = {"user": given["user"], "item": given["item"], "count": given["relevance"], "time": None}
        roles = columns.of(sheet.layout, wanted, set(sheet.notes))
        sheet.roles = {"relevance" if role == "count" else role: column for role, column in roles.items()}
    sheet.ask(shape.of_ids(sheet, given, "truth-"))
    if options.relevance is False:
        likes.set_ratings_aside(sheet)
    sheet.ask(_about_truth(sheet, options))
    sheet.roles.pop("time", None)
    return sheet


def _about_truth(sheet: Sheet, options: Options) -> list[Question]:
    ordering = ("score", *ROLES["run"]["rank"])
    ordered = [n for n in range(sheet.layout.width) if plain(sheet.heading(n)) in ordering and n not in sheet.notes]
    if ordered and options.relevance is None:
        doubt = f"It has a {sheet.label(ordered[0])} column, as a run does, but the truth comes first. If this is it:"
        answers = {sheet.flag("relevance", ordered[0]): "above 0 is held out", "--relevance none": "every row is"}
        if max(sheet.numbers(ordered[0]), default=0) > 2:
            rated = f"{sheet.flag('relevance', ordered[0])} {likes.threshold(sheet, ordered[0])}"
            answers = {rated: "ratings of at least this are held out; choose yours"} | answers
        return [Question(doubt, answers)]
    questions = [] if options.keep_in(sheet.layout) else likes.questions(sheet, "relevance")
    column = sheet.roles.get("relevance")
    if (
        column is not None
        and options.threshold is None
        and not options.relevance
        and likes.holds_ratings(sheet, column)
    ):
        answers = {
            likes.threshold(sheet, column): "ratings of at least this are held out; choose yours",
            "--relevance none": "every row is held out, whatever its rating",
        }
        questions.append(Question(f"{sheet.label(column)} may hold ratings, and a low one is not a hit.", answers))
    return questions


def of_run(path: Path, options: Options) -> Sheet:
    if trec := _trec(path, options, qrels=False):
        return Sheet(trec, {"user": 0, "item": 2, "score": 4})
    sheet = _sheet(path, options)
    layout, headed = sheet.layout, _has_known_headings(sheet)
    given: dict[str, Choice] = {role: getattr(options, role) for role in ROLES["run"]}
    given = {role: choice for role, choice in given.items() if not choice or _has(layout, str(choice))}
    unsaid = not any(given.values()) and not layout.header
    if unsaid and _is_separated_trec(layout) and layout.width >= 5:
        return Sheet(layout, {"user": 0, "item": 2, "score": 4})
    if unsaid and layout.width > 4 and sheet.once_each(0):
        layout = detect([path], Dialect(format="lines", encoding=options.encoding))
    if layout.fixed:
        return Sheet(layout, {"user": 0, "item": 1})
    sheet.roles = _by_heading(sheet, given, ROLES["run"])
    if not headed and (layout.width <= 3 or {"user", "item"} <= sheet.roles.keys()):
        unsettled = [role for role in ("user", "item") if role not in sheet.roles]
        sheet.roles |= zip(unsettled, sheet.unused, strict=False)
        if len(sheet.unused) == 1 and given.get("score") is None and "rank" not in sheet.roles:
            sheet.roles["score"] = sheet.unused[0]
    sheet.ask(shape.of_ids(sheet, given))
    sheet.ask(_about_order(sheet, given) + _about_several_runs(sheet, options))
    return sheet


def _about_order(sheet: Sheet, given: dict[str, Choice]) -> list[Question]:
    roles = sheet.roles
    if "score" in roles and "rank" in roles and all(plain(cell) in ("", "nan") for cell in sheet.cells[roles["score"]]):
        del roles["score"]  # LensKit writes no scores for some models
    if given.get("score") is not None or given.get("rank"):
        if given.get("rank") and not given.get("score"):
            roles.pop("score", None)
        return []
    numbers = [n for n in sheet.unused if sheet.numbers(n)]
    numbers.sort(key=lambda n: -len(sheet.distinct(n)))  # a prediction takes more values than a label
    if "score" in roles and plain(sheet.heading(roles["score"])) in ("rating", "ratings", "weight", "weights"):
        if numbers:
            answers = {sheet.flag("score", n): "the highest first" for n in [*numbers[:4], roles["score"]]}
            return [Question(f"{sheet.label(roles['score'])} may be the true rating, and not the prediction.", answers)]
    elif not {"score", "rank"} & roles.keys() and numbers:
        answers = {sheet.flag("score", n): "the highest first" for n in numbers[:4]}
        answers |= {sheet.flag("rank", n): "the lowest first" for n in numbers[:4]}
        return [Question("There is no score or rank.", answers | {"--score none": "in the order written"})]
    return []


def _about_several_runs(sheet: Sheet, options: Options) -> list[Question]:
    """A column of a few words that vary within a user's list. One run may fill the first lines, so all are read."""
    named = [n for n in range(sheet.layout.width) if _NAMES_RUNS.fullmatch(plain(sheet.heading(n)))]
    worded = [n for n in sheet.unused if kind_of(sheet.cells[n]) == "text" and len(sheet.distinct(n)) <= 20]
    suspects = [n for n in dict.fromkeys(named + worded) if sheet.notes.get(n) != "set aside"]
    if not suspects:
        return []
    roles = {role: sheet.roles[role] for role in ("user", "item")} | {f"column {n}": n for n in suspects}
    rows = keep.read(sheet.layout, roles, options, options.keep_in(sheet.layout))
    ids = [rows.ids(role)[0][rows.keep].astype(np.int64) for role in ("user", "item")]
    for n in suspects:
        codes, words = rows.ids(f"column {n}")
        codes = codes[rows.keep]
        by_user, by_item = (len(np.unique(key << 32 | codes)) == len(np.unique(key)) for key in ids)
        if not by_user and (n in named or not by_item):
            found = words.take(np.unique(codes)).to_pylist()
            answers = {sheet.flag("keep", n, [word]): "only this run" for word in found[:8]}
            answers[sheet.flag("ignore", n)] = "it is all one run"
            return [Question(f"{sheet.label(n)} may tell several runs apart; each needs a file of its own.", answers)]
    return []


def _sheet(path: Path, options: Options) -> Sheet:
    """`format` and `header` settle a question, so they apply only to a file that raises one."""
    dialect = Dialect(encoding=options.encoding)
    sheet = Sheet(detect([path], dialect), {})
    if shape.of_layout(sheet, dialect):
        sheet = Sheet(detect([path], options), {})
        sheet.ask(shape.of_layout(sheet, options))
    likes.settle(sheet, options.keep_in(sheet.layout), [name for name in options.ignore if _has(sheet.layout, name)])
    likes.note_bounds(sheet, options.keep_in(sheet.layout))
    return sheet


def _has(layout: Layout, column: str) -> bool:
    if layout.fixed:
        return False
    if column.isdecimal():
        return int(column) <= layout.width
    return plain(column) in map(plain, layout.header or [])


def _has_known_headings(sheet: Sheet) -> bool:
    return not sheet.layout.fixed and any(map(columns.is_heading, sheet.layout.header or []))


def _by_heading(sheet: Sheet, given: dict[str, Choice], headings: dict[str, list[str]]) -> dict[str, int]:
    taken = {
        role: sheet.position(choice, role) for role, choice in given.items() if isinstance(choice, str | int) and choice
    }
    header = ["" if n in sheet.notes else sheet.heading(n) for n in range(sheet.layout.width)]
    return columns.by_heading(header, {r: words for r, words in headings.items() if given.get(r) is not False}, taken)


def _trec(path: Path, options: Options, qrels: bool) -> Layout | None:
    """Fields between any white space, as trec_eval 10.0 reads them. Nobody reads the second."""
    files = [file for _, file in within(path)]
    if len(files) != 1 or options.format == "parquet" or files[0].suffix.lower() in (".parquet", ".pq"):
        return None
    rows = [
        line.split() for line in first_lines(files[0], options.encoding) if line.strip() and not line.startswith("#")
    ]
    width = 4 if qrels else 6
    if not rows or 2 * sum(len(row) == width or len(row) > width > 4 for row in rows) <= len(rows):
        return None
    layout = Layout(
        "trec", None, [row[:width] for row in rows if len(row) >= width], " ", path=files[0], name=path.name
    )
    layout = replace(layout, members=(layout,))
    sheet = Sheet(layout, {})
    constant = len(sheet.distinct(1)) == 1 or set(sheet.distinct(1)) <= {"0", "1", "Q0", "q0"}
    if not qrels:
        return layout if constant and sheet.numbers(4) else None
    grades = sheet.numbers(3)
    once_each = len(set(zip(sheet.cells[0], sheet.cells[2], strict=True))) == len(layout.sample)
    judged = once_each and max(grades, default=9) <= 4 and kind_of(sheet.cells[2]) not in ("unix", "time")
    return layout if grades and max(grades) < 1000 and (constant or judged) and not options.truth_item else None


def _is_separated_trec(layout: Layout) -> bool:
    """TREC's columns, with commas or the like between them."""
    return layout.header is None and layout.width >= 4 and {row[1] for row in layout.sample} <= {"0", "Q0", "q0"}
