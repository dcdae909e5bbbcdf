"""What a chapter works with: its study, and ways to put sentences, figures and tables on the page."""

import ast
import html
from pathlib import Path
from typing import Any
from urllib.parse import quote

import altair as alt
import pandas as pd
from IPython.display import display

from soundcheck import text
from soundcheck.config import params
from soundcheck.config.view import View
from soundcheck.figures import style
from soundcheck.models import FLOOR, MODELS
from soundcheck.record.events import HOLDOUT, SEARCH_TEST
from soundcheck.record.log import Log
from soundcheck.record.ranks import Records
from soundcheck.serve.browser import Export
from soundcheck.serve.recommender import Recommender
from soundcheck.site import contents, kernel, privacy
from soundcheck.site.notebooks import KEY
from soundcheck.site.outputs import DATASET
from soundcheck.study import guards, served, splitter
from soundcheck.study.lifecycle import Study
from soundcheck.system.errors import UserError
from soundcheck.system.settings import read_yaml
from soundcheck.tables import provenance, recipe
from soundcheck.text import claims

SETTINGS = [name for name in params.Params.model_fields if name != "root"]


class Chapter:
    """One study, as a chapter sees it. It can neither promote nor unseal."""

    def __init__(self, study: params.Params) -> None:
        self.params, self.records = study, Records(study.records)
        self.history, self.title = self.records.history, contents.title(study)
        metric, k = primary = self.history.primary
        colours, floor = style.colours(self.history), MODELS[FLOOR].label
        self.view = View(study.metric or metric, study.k or k, primary, study.words, colours, floor)
        self.part = self.history.reported_part
        depths = [
            run.depth or params.MAX_K for run in self.history.refits.values() if run.trial in self.history.planned
        ]
        if self.view.k > max(depths, default=params.MAX_K):
            raise UserError(f"`k` is {self.view.k}, but all of {study.name}'s lists stop by {max(depths)}.")

    def fill(self, template: str, /, *values: Any, **named: Any) -> text.Markup:
        """A template may also use {user}, {users}, {item}, {items}, {metric}, {k}, {primary} and {title}."""
        if isinstance(template, text.Markup):
            return template
        known = {"metric": self.view.name, "k": self.view.k, "primary": self.view.primary_name, "title": self.title}
        return text.fill(template, *values, **(self.params.words.model_dump() | known | named))

    def say(self, template: str | list[str], /, *values: Any, **named: Any) -> None:
        """A paragraph of Markdown, from a template or from a list of them."""
        templates = template if isinstance(template, list) else [template]
        say(text.joined(*(self.fill(one, *values, **named) for one in templates)))

    def show(
        self,
        chart: Any,
        caption: str,
        alt_text: str,
        *,
        part: str | None,
        number: int | None = None,
        label: str | None = None,
        sample: bool = False,
        lead: str = "",
        **values: Any,
    ) -> None:
        """A figure. Its caption ends by naming the data set and, unless `part` is None, the part and its users.

        With `sample`, their number is the frame's `users`. A `label` such as "fig-ages" lets the text cite @fig-ages.
        A caption stays true under the reader's controls: `lead`, a finding about the opening view, goes when they are
        moved, {metric} follows the menus, and {readout} is the field of that name in what is drawn.
        """
        live = {
            "metric": text.fill('<span class="metric">{}</span>', self.view.name),
            "readout": text.Markup('<span class="readout" aria-live="polite"></span>'),
        }
        caption = self.fill(caption, **live | values)
        if lead:
            caption = text.fill('<span class="lead">**{}**</span> {}', self.fill(lead, **values), caption)
        if part:
            whom = self.whom(chart.data["users"].iloc[0] if sample else self.records.scored_users(part), part)
            caption += self.fill(" {title}, {}, {}.", "holdout" if part == HOLDOUT else "search-test", whom)
        spec = _spec(chart)
        if part and any(control["name"] == "k" for control in spec.get("params", ())):
            caption = text.joined(caption, *claims.cut_short(self.history, part, params.MAX_K))
        notes: dict[str, Any] = {
            "number": number,
            "label": label,
            "caption": caption,
            "alt": html.unescape(self.fill(alt_text, **values)),
            "study": self.params.name,
        }
        if isinstance(chart.data, pd.DataFrame):
            origin = recipe.origin(chart.data)
            folder = f"records/{self.params.name}" if self.params.publish_records else None
            notes |= {
                "recipe": origin.get("recipe"),
                "trials": provenance.runs(self.records, origin.get("lines", []), folder),
            }
        shown = kernel.bundle(spec, notes) | {"text/plain": notes["alt"]}
        display(shown, metadata={KEY: {"caption": caption}}, raw=True)
        if not kernel.page:
            say(caption)

    def whom(self, users: int, part: str = SEARCH_TEST) -> text.Markup:
        """How many users a figure is of, and whether they are only a sample."""
        scored = self.records.scored_users(part)
        template = "{n:,} {users}" if users == scored else "a random {n:,} of the {scored:,} {users}"
        return self.fill(template, n=users, scored=scored)

    def straggler(self, part: str) -> str | None:
        """The floor's label if it comes last of three or more. A chart that opened on it would squeeze the rest."""
        order = [self.history.label(model) for model in self.records.primary_scores(part)]
        return self.view.floor if len(order) > 2 and order[-1] == self.view.floor else None

    def per_user(self, part: str | None = None, k: int | None = None) -> pd.DataFrame:
        """Each finalist's scores per user. On the site, a running number stands in for each id."""
        frame = Study(self.params).per_user(part, k or self.view.k)
        privacy.note(frame)
        return frame

    @property
    def link(self) -> text.Markup:
        """The study's title, as a link to its front page."""
        return text.fill(f"[{{}}](/{quote(contents.folder_of(self.params))}index.html)", self.title)

    def related(self) -> list[Chapter]:
        """The finished study that this one repeats, and those that repeat it."""
        others = contents.related(self.params, contents.studies(self.params.root))
        return [Chapter(other.params) for other in others if not other.params.reproduces]

    def recommender(self) -> Recommender | None:
        """The closed study's recommender, if its source data is at hand."""
        return served.at_hand(self.params)

    def embed(self, export: Export, example: list[int]) -> None:
        """The recommender that runs in the reader's browser."""
        payload = export.payload() | {"example": example, "words": self.params.words.model_dump()}
        say(kernel.page.recommender(payload) if kernel.page else "(In the built site, the recommender appears here.)")


def say(markdown: str) -> None:
    if markdown:
        display({"text/markdown": str(markdown)}, raw=True)


def note(markdown: str) -> None:
    """Small print."""
    if markdown:
        say(f"::: {{.note}}\n{markdown}\n:::")


def banner(markdown: str) -> None:
    """The line above a page's heading."""
    say(f"::: {{.banner}}\n{markdown}\n:::")


def table(columns: pd.DataFrame | dict[str, Any] | list[dict[str, Any]]) -> None:
    frame = privacy.anonymous(pd.DataFrame(columns))
    grid = frame.to_html(index=False, border=0, justify="left")
    display({"text/html": grid, "text/plain": frame.to_string()}, raw=True)


def open_study(namespace: dict[str, Any]) -> Chapter:
    """The study that a chapter's parameters describe, with any missing steps up to the seal computed first."""
    kernel.draw_offline()
    given = _given(namespace)
    study = _resolved(given)
    _bring_up_to_date(study, overridden=bool(given.keys() & {"data", "split", "primary", "search"}))
    chapter = Chapter(study)
    states = {"closed": "holdout read once", "unsealing": "unsealing unfinished"}
    generated = " · **generated data**" if chapter.history.split.generated else ""
    banner(f"{chapter.fill('{title}')}{generated} · {states.get(chapter.history.stage, 'holdout sealed')}")
    return chapter


def all_studies(namespace: dict[str, Any]) -> list[Chapter]:
    """The report's finished studies of real data, for a page that sets them side by side."""
    kernel.draw_offline()
    given = _given(namespace)
    if "data" in given:  # a whole parameter file: it is checked, and only its view matters here
        _resolved(given)
        given = {key: given[key] for key in given.keys() & {"k", "metric"}}
    real = [study for study in contents.studies(_root()) if not study.history.split.generated]
    return [Chapter(_resolved(given | {"name": study.params.name})) for study in real]


def archived() -> list[Chapter]:
    """The finished studies that were moved to `archive/`, a report folder within this one."""
    return [Chapter(study.params) for study in contents.studies(_root() / "archive")]


def _spec(chart: Any) -> dict[str, Any]:
    """The chart's own frame goes in under a fixed name, and in the very form that the audit recomputes."""
    frame = chart.data
    if not isinstance(frame, pd.DataFrame):
        return chart.to_dict()
    alt.data_transformers.register(KEY, lambda data: {"name": DATASET} if data is frame else alt.to_values(data))
    with alt.data_transformers.enable(KEY):
        spec = chart.to_dict(validate=False)
    table = recipe.plain(frame)
    rows = [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]
    return spec | {"datasets": {**spec.get("datasets", {}), DATASET: rows}}


def _given(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: namespace[name] for name in [*SETTINGS, *_injected(namespace)] if namespace.get(name) is not None}


def _resolved(given: dict[str, Any]) -> params.Params:
    """`papermill -f` gives a whole parameter file; otherwise `name` picks one, and the rest overrides it."""
    root, stored = _root(), {}
    if "data" not in given:
        path = params.find(root, str(given.get("name")))
        if not path:
            raise UserError(f"`name` is {given.get('name')!r}, but {root / 'params'} has no file of that name.")
        stored = read_yaml(path)
    return params.Params.checked(stored | given | {"root": root}, "The chapter's parameters")


def _bring_up_to_date(study: params.Params, overridden: bool) -> None:
    history = Log(study.records).history
    guards.never_resealed(history, study)
    if not history.reportable:
        Study(study).run()
    elif overridden:
        guards.same_plan(history, study)
        if history.split.settings != study.split_hash:
            splitter.split(study)  # it refuses settings that give another split


def _injected(namespace: dict[str, Any]) -> list[str]:
    """The names that papermill assigned, which it does not check against the chapter's own."""
    cells = [cell for cell in namespace.get("In", []) if cell.startswith("# Parameters\n")]
    statements = ast.parse(cells[-1]).body if cells else []
    return [ast.unparse(statement.targets[0]) for statement in statements if isinstance(statement, ast.Assign)]


def _root() -> Path:
    """JupyterLab starts a chapter in its own folder, and papermill wherever it was called."""
    here = Path.cwd().resolve()
    return here.parent if here.name == "chapters" else here
