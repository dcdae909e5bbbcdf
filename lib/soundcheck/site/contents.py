"""What a report holds: its studies, its chapters, and the page that each pair of them makes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from soundcheck.config import params
from soundcheck.record import siblings
from soundcheck.record.history import History
from soundcheck.record.log import Log
from soundcheck.site.outputs import KEY
from soundcheck.site.starter import STARTER, read_notebook
from soundcheck.system.errors import UserError
from soundcheck.system.settings import read_yaml

NUMBERED = 4  # Figures 1 to 4 are the stock chapters'


@dataclass(frozen=True)
class Recorded:
    params: params.Params
    history: History

    @cached_property
    def title(self) -> str:
        return title(self.params)


@dataclass(frozen=True)
class Page:
    notebook: Path
    label: str  # in the navigation
    study: Recorded | None  # None for a page about all the studies
    path: str  # within the site
    first_figure: int  # the number of the first figure that the author labels in it

    @property
    def title(self) -> str:
        return f"{self.label} – {self.study.title}" if self.study else self.label

    @property
    def folder(self) -> str:
        return self.path[: self.path.rfind("/") + 1]


def studies(root: Path, skipped: list[str] | None = None) -> list[Recorded]:
    """Those with something to report, in the order of the site."""
    found = []
    for log in sorted(root.glob("records/*/log.jsonl")):
        name, history = log.parent.name, Log(log.parent).history
        path = params.find(root, name)
        if not path:
            reason: str | None = "it has no parameter file."
        elif not history.reportable:
            reason = "its search is unfinished; `soundcheck run` finishes it."
        elif not (reason := siblings.resealed(history, study := params.load(path))):
            found.append(Recorded(study, history))
        if reason and skipped is not None:
            skipped.append(f"{name} is left out: {reason}")
    return _in_order(found, [] if skipped is None else skipped)


def _in_order(found: list[Recorded], notes: list[str]) -> list[Recorded]:
    """Real data first, and then as they were begun. A study takes the place of the one it repeats, which goes last."""
    begun = {study.params.name: (study.history.entries[0].time, study.params.name) for study in found}
    places = dict(begun)
    for study in sorted(found, key=lambda study: begun[study.params.name]):
        name, earlier = study.params.name, study.params.repeats
        if earlier in begun and begun[earlier] >= begun[name]:
            raise UserError(f"{name} says `repeats: {earlier}`, but that study was not begun before it.")
        if earlier in begun:
            places[name] = places[earlier]
        elif earlier:
            notes.append(f"{name} says `repeats: {earlier}`, but the report has no finished study of that name.")
    repeated = {study.params.repeats for study in found}
    return sorted(
        found,
        key=lambda study: (study.history.split.generated, study.params.name in repeated, places[study.params.name]),
    )


def related(study: params.Params, recorded: list[Recorded]) -> list[Recorded]:
    """The study that this one repeats, and those that repeat it."""
    return [other for other in recorded if other.params.name == study.repeats or other.params.repeats == study.name]


def title(study: params.Params) -> str:
    """With the study's name added, if another study of the report has the same title."""
    own = study.title or study.name
    names = {log.parent.name for log in study.root.glob("records/*/log.jsonl")} - {study.name}
    paths = {name: params.find(study.root, name) for name in names}
    others = [str(read_yaml(path).get("title") or name) for name, path in paths.items() if path]
    return f"{own} ({study.name})" if own in others else own


def own_or_shipped(root: Path, name: str) -> Path:
    return root / name if (root / name).exists() else STARTER / name


def folder_of(study: params.Params) -> str:
    return f"studies/{study.name}/"


def pages(root: Path, recorded: list[Recorded]) -> list[Page]:
    """The first study sits at the top of the site. A reproduction has no chapters, only a place on the shared pages."""
    notebooks = [_Notebook(path, root) for path in sorted(own_or_shipped(root, "chapters").glob("*.ipynb"))]
    found: list[Page] = []
    for study in (study for study in recorded if not study.params.reproduces):
        own = [notebook for notebook in notebooks if notebook.is_for(study.params.name)]
        found += _run_of(own, study, folder_of(study.params) if found else "", front=True)
    real = [study for study in recorded if not study.history.split.generated]
    if len(real) > 1 or any(study.params.reproduces for study in real):
        found += _run_of([notebook for notebook in notebooks if notebook.shared], None, "", front=not found)
    return found


def _run_of(notebooks: list["_Notebook"], study: Recorded | None, folder: str, front: bool) -> Iterator[Page]:
    figure = NUMBERED + 1
    for at, notebook in enumerate(notebooks):
        stem = "index" if front and at == 0 else notebook.path.stem
        yield Page(notebook.path, notebook.label, study, f"{folder}{stem}.html", figure)
        figure += notebook.figures


class _Notebook:
    def __init__(self, path: Path, root: Path) -> None:
        notebook = read_notebook(path)
        notes, cells = notebook["metadata"][KEY], notebook["cells"]
        prose = "\n".join(cell["source"] for cell in cells if cell["cell_type"] == "markdown")
        heading = re.search(r"^# (.+?)\s*(\{.*\})?$", prose, re.MULTILINE)
        named = path.stem.lstrip("0123456789-_").replace("-", " ").capitalize() or path.stem
        self.path, self.label = path, notes.get("label") or (heading[1] if heading else named)
        self.shared = bool(notes.get("all_studies"))
        self.figures = sum(len(re.findall(r"""(\{#|label[:=]\s*["']?)fig-""", cell["source"])) for cell in cells)
        given = notes.get("studies")
        self.studies = given if given is None or isinstance(given, list) else [given]
        if unknown := [name for name in self.studies or [] if not params.find(root, str(name))]:
            raise UserError(f"{path.name} is for the study {unknown[0]!r}, but {root / 'params'} has no such file.")

    def is_for(self, study: str) -> bool:
        return not self.shared and (self.studies is None or study in self.studies)
