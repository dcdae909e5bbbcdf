"""What a report holds: its studies, its chapters, and the page that each pair of them makes."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from soundcheck import params, siblings
from soundcheck.errors import UserError
from soundcheck.history import History
from soundcheck.log import Log
from soundcheck.report.outputs import KEY
from soundcheck.starter_kit import STARTER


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

    @property
    def title(self) -> str:
        return f"{self.label} – {self.study.title}" if self.study else self.label

    @property
    def folder(self) -> str:
        return self.path[: self.path.rfind("/") + 1]


def studies(root: Path, skipped: list[str] | None = None) -> list[Recorded]:
    """Those with something to report: real data first, and then in the order that they were begun."""
    found = []
    for log in sorted(root.glob("records/*/log.jsonl")):
        name, history = log.parent.name, History(Log(log.parent).entries)
        path = params.find(root, name)
        if not path:
            reason: str | None = "it has no parameter file."
        elif not history.reportable:
            reason = "its search is unfinished."
        elif not (reason := siblings.resealed(history, study := params.load(path))):
            found.append(Recorded(study, history))
        if reason and skipped is not None:
            skipped.append(f"{name} is left out: {reason}")
    return sorted(found, key=lambda study: (study.history.split["generated"], study.history.entries[0]["time"]))


def title(study: params.Params) -> str:
    """With the study's name added, if another study of the report has the same title."""
    own = study.title or study.name
    names = {log.parent.name for log in study.root.glob("records/*/log.jsonl")} - {study.name}
    paths = {name: params.find(study.root, name) for name in names}
    others = [str(params.read_yaml(path).get("title") or name) for name, path in paths.items() if path]
    return f"{own} ({study.name})" if own in others else own


def own_or_shipped(root: Path, name: str) -> Path:
    return root / name if (root / name).exists() else STARTER / name


def pages(root: Path, recorded: list[Recorded]) -> list[Page]:
    """The first study sits at the top of the site. A reproduction has no chapters, only a place on the shared pages."""
    notebooks = {path: _described(path) for path in sorted(own_or_shipped(root, "chapters").glob("*.ipynb"))}
    chapters = [(path, label) for path, (label, shared) in notebooks.items() if not shared]
    found = []
    for at, study in enumerate(study for study in recorded if not study.params.reproduces):
        folder = f"studies/{study.params.name}/" if at else ""
        found += [
            Page(path, label, study, f"{folder}{path.stem if n else 'index'}.html")
            for n, (path, label) in enumerate(chapters)
        ]
    real = [study for study in recorded if not study.history.split["generated"]]
    if len(real) > 1 or any(study.params.reproduces for study in real):
        for path, (label, shared) in notebooks.items():
            found += [Page(path, label, None, f"{path.stem if found else 'index'}.html")] if shared else []
    return found


def _described(path: Path) -> tuple[str, bool]:
    """A notebook's label, from its metadata or else its first heading, and whether it is about all the studies."""
    try:
        notebook = json.loads(path.read_bytes())
        notes = notebook["metadata"].get(KEY, {})
        prose = "\n".join("".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "markdown")
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is not a valid notebook ({error}). Open it in JupyterLab, or restore it.") from None
    heading = re.search(r"^# (.+)", prose, re.MULTILINE)
    named = path.stem.lstrip("0123456789-_").replace("-", " ").capitalize() or path.stem
    return notes.get("label") or (heading[1] if heading else named), bool(notes.get("all_studies"))
