"""What a chapter works with: its study, and ways to put sentences, figures and tables on the page."""

import ast
import html
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import altair as alt
import pandas as pd
from IPython.display import display

from soundcheck import params, siblings, text
from soundcheck.errors import UserError
from soundcheck.history import HOLDOUT, SEARCH_TEST, History
from soundcheck.log import Log
from soundcheck.records import Records
from soundcheck.report import contents
from soundcheck.report.outputs import DATASET, KEY, RECOMMENDER, VEGA_LITE
from soundcheck.tables import provenance, recipe
from soundcheck.view import View

if TYPE_CHECKING:
    from soundcheck.serve.browser import Export
    from soundcheck.serve.recommender import Recommender

SETTINGS = [name for name in params.Params.model_fields if name != "root"]


class Chapter:
    """One study, as a chapter sees it. It can neither promote nor unseal."""

    def __init__(self, study: params.Params) -> None:
        self.params, self.records = study, Records(study.records)
        self.history, self.title = self.records.history, contents.title(study)
        metric, k = self.history.primary
        self.view = View(study.metric or metric, study.k or k, (metric, k), study.words)
        self.part = self.history.reported_part

    def fill(self, template: str, **values: Any) -> text.Markup:
        """A template may also use {user}, {users}, {item}, {items}, {metric}, {k}, {primary} and {title}."""
        known = {"metric": self.view.name, "k": self.view.k, "primary": self.view.primary_name, "title": self.title}
        return text.fill(template, **(self.params.words.model_dump() | known | values))

    def say(self, template: str, **values: Any) -> None:
        say(template if isinstance(template, text.Markup) else self.fill(template, **values))

    def show(
        self, chart: Any, caption: str, alt_text: str, *, part: str | None, number: int | None = None, **values: Any
    ) -> None:
        """A figure. Its caption ends by naming the data set and, unless `part` is None, the part and its users."""
        where = ""
        if part:
            users = chart.data["users"].iloc[0] if values.pop("sample", False) else self.records.scored_users(part)
            name = "holdout" if part == HOLDOUT else "search-test"
            where = self.fill(" {title}, {name}, {whom}.", name=name, whom=self.whom(users, part))
        origin = recipe.origin(chart.data)
        notes = {
            "number": number,
            "caption": self.fill(caption, **values) + where,
            "alt": text.escape(html.unescape(self.fill(alt_text, **values))),
            "study": self.params.name,
            "recipe": origin.get("recipe"),
            "trials": provenance.runs(self.records, origin.get("lines", [])),
        }
        bare = chart.copy(deep=False)
        bare.data = alt.NamedData(DATASET)
        table = recipe.plain(chart.data)
        rows = [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]
        spec = bare.to_dict(validate=False) | {"datasets": {DATASET: rows}}
        display({VEGA_LITE: spec, "text/plain": notes["alt"]}, metadata={KEY: notes}, raw=True)
        # The page puts the caption under the figure itself; this one is for JupyterLab.
        display({"text/markdown": notes["caption"]}, metadata={KEY: {"skip": True}}, raw=True)

    def whom(self, users: int, part: str = SEARCH_TEST) -> text.Markup:
        """How many users a figure is of, and whether they are only a sample."""
        scored = self.records.scored_users(part)
        template = "{n:,} {users}" if users == scored else "a random {n:,} of the {scored:,} {users}"
        return self.fill(template, n=users, scored=scored)

    def recommender(self) -> "Recommender | None":
        """The closed study's recommender, if its source data is at hand."""
        from soundcheck.study import served

        return served.at_hand(self.params)

    def embed(self, export: "Export", example: list[int]) -> None:
        """The recommender that runs in the reader's browser."""
        payload = export.payload() | {"example": example, "words": self.params.words.model_dump()}
        display({RECOMMENDER: payload, "text/plain": "The recommender runs in the built site."}, raw=True)


def say(markdown: str) -> None:
    if markdown:
        display({"text/markdown": str(markdown)}, raw=True)


def table(columns: pd.DataFrame | dict[str, Any]) -> None:
    frame = pd.DataFrame(columns)
    grid = frame.to_html(index=False, border=0, justify="left")
    grid = re.sub("<td>([^<]*)", lambda cell: f'<td class="{"long" if len(cell[1]) > 24 else "short"}">{cell[1]}', grid)
    display({"text/html": grid, "text/plain": frame.to_string()}, raw=True)


def open_study(namespace: dict[str, Any]) -> Chapter:
    """The study that a chapter's parameters describe, with any missing steps up to the seal computed first."""
    given = _given(namespace)
    study = _resolved(given)
    history = History(Log(study.records).entries)
    if reason := siblings.resealed(history, study):
        raise UserError(reason)
    if not history.reportable or given.keys() & {"data", "split", "primary", "search"}:
        _bring_up_to_date(study, history)
    chapter = Chapter(study)
    generated = ["**generated data**"] * chapter.history.split["generated"]
    state = "holdout read once" if chapter.history.closed else "holdout sealed"
    state = "unsealing unfinished" if chapter.history.stage == "unsealing" else state
    display(
        {"text/markdown": " · ".join([chapter.fill("{title}"), *generated, state])},
        metadata={KEY: {"banner": True}},
        raw=True,
    )
    return chapter


def all_studies(namespace: dict[str, Any]) -> list[Chapter]:
    """The report's finished studies of real data, for a page that sets them side by side."""
    given, real = (
        _given(namespace),
        [study for study in contents.studies(_root()) if not study.history.split["generated"]],
    )
    if "data" in given:  # a whole parameter file: it is checked, and only its view matters here
        _resolved(given)
        given = {key: given[key] for key in given.keys() & {"k", "metric"}}
    return [Chapter(_resolved(given | {"name": study.params.name})) for study in real]


def _given(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: namespace[name] for name in [*SETTINGS, *_injected(namespace)] if namespace.get(name) is not None}


def _resolved(given: dict[str, Any]) -> params.Params:
    """`papermill -f` gives a whole parameter file; otherwise `name` picks one, and the rest overrides it."""
    root, stored = _root(), {}
    if "data" not in given:
        path = params.find(root, str(given.get("name")))
        if not path:
            raise UserError(f"`name` is {given.get('name')!r}, but {root / 'params'} has no file of that name.")
        stored = params.read_yaml(path)
    return params.check(params.Params, stored | given | {"root": root}, "The chapter's parameters")


def _bring_up_to_date(study: params.Params, history: History) -> None:
    from soundcheck.study import guards

    if history.reportable:
        guards.same_plan(history, study)
        if guards.same_split_settings(history, study):
            return
    from soundcheck.study import splitter
    from soundcheck.study.lifecycle import Study

    if history.reportable:
        splitter.split(study)  # it refuses settings that give another split
    else:
        Study(study).run()


def _injected(namespace: dict[str, Any]) -> list[str]:
    """The names that papermill assigned, which it does not check against the chapter's own."""
    cells = [cell for cell in namespace.get("In", []) if cell.startswith("# Parameters\n")]
    statements = ast.parse(cells[-1]).body if cells else []
    return [ast.unparse(statement.targets[0]) for statement in statements if isinstance(statement, ast.Assign)]


def _root() -> Path:
    """JupyterLab starts a chapter in its own folder, and papermill wherever it was called."""
    here = Path.cwd().resolve()
    return here.parent if here.name == "chapters" else here
