"""What a report holds: its studies, its chapters, and the page that each pair of them makes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from soundcheck.config import params
from soundcheck.record import siblings
from soundcheck.record.history import History
from soundcheck.record.log import Log
from soundcheck.site import notebooks
from soundcheck.site.starter import STARTER
from soundcheck.system.errors import UserError
from soundcheck.system.settings import read_yaml

FRONT = "index.html"
ABOUT_ALL = "studies/-all/"  # no study can have this name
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
        """Where its files are, and the pages that it links to."""
        return folder_of(self.study.params) if self.study else ABOUT_ALL

    @property
    def source(self) -> str:
        """The notebook that Quarto renders."""
        return self.path.removesuffix(".html") + ".ipynb"

    @property
    def stem(self) -> str:
        """How the names of its files begin."""
        return f"{self.study.params.name}-{self.notebook.stem}" if self.study else self.notebook.stem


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


def folder_of(study: params.Params) -> str:
    return f"studies/{study.name}/"


def pages(root: Path, recorded: list[Recorded]) -> list[Page]:
    """The front page comes first: the one about all the studies, or else the first study's.

    A reproduction has no chapters, only a place on the pages about them all.
    """
    folder = root / "chapters" if (root / "chapters").exists() else STARTER / "chapters"
    chapters, found = [_Chapter(path, root) for path in notebooks.chapters(folder)], list[Page]()
    real = [study for study in recorded if not study.history.split.generated]
    if len(real) > 1 or any(study.params.reproduces for study in real):
        found += _run_of([chapter for chapter in chapters if chapter.shared], None)
    for study in (study for study in recorded if not study.params.reproduces):
        found += _run_of([chapter for chapter in chapters if chapter.is_for(study.params.name)], study)
    if twice := next((page for page in found if sum(page.path == other.path for other in found) > 1), None):
        raise UserError(f"Two chapters would both make {twice.path}. Rename {twice.notebook.name}.")
    own_front = (root / "index.qmd").exists()
    return found if own_front or not found else [replace(found[0], path=FRONT), *found[1:]]


def _run_of(chapters: list[_Chapter], study: Recorded | None) -> Iterator[Page]:
    figure, folder = NUMBERED + 1, folder_of(study.params) if study else ABOUT_ALL
    for at, chapter in enumerate(chapters):
        stem = "index" if study and at == 0 else chapter.path.stem
        yield Page(chapter.path, chapter.label, study, f"{folder}{stem}.html", figure)
        figure += chapter.figures


class _Chapter:
    def __init__(self, path: Path, root: Path) -> None:
        notebook = notebooks.read(path)
        notes, cells = notebook["metadata"][notebooks.KEY], notebook["cells"]
        heading = re.search(r"^# (.+?)\s*(\{.*\})?$", notebooks.prose(notebook), re.MULTILINE)
        named = path.stem.lstrip("0123456789-_").replace("-", " ").capitalize() or path.stem
        title = notes.get("label") or notebooks.front_matter(notebook)[0].get("title")
        self.path, self.label = path, str(title or (heading[1] if heading else named))
        self.shared = bool(notes.get("all_studies"))
        self.figures = sum(len(re.findall(r"""(\{#|label[:=]\s*["']?)fig-""", cell["source"])) for cell in cells)
        given = notes.get("studies")
        self.studies = given if given is None or isinstance(given, list) else [given]
        if unknown := [name for name in self.studies or [] if not params.find(root, str(name))]:
            raise UserError(f"{path.name} is for the study {unknown[0]!r}, but {root / 'params'} has no such file.")

    def is_for(self, study: str) -> bool:
        return not self.shared and (self.studies is None or study in self.studies)
