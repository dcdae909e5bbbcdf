"""What a site holds beside Quarto's pages: the search index, the records, and the manifest for the audit."""

import html
import re
from copy import deepcopy
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from soundcheck.config import params
from soundcheck.record.events import Stored
from soundcheck.record.log import Log
from soundcheck.site import publish
from soundcheck.site.contents import Page, Recorded
from soundcheck.site.project import Project
from soundcheck.system import grids
from soundcheck.system.errors import UserError
from soundcheck.system.settings import read_yaml

# A chapter puts a term in italics where it explains it, or in bold at the head of an item in a list.
DEFINED = re.compile(r"(<em>|<li>(?:<p>)?<strong>)((?:[^<\s.]+ ?){1,2})</")


def complete(project: Project, rendered: dict[str, Path], site: Path) -> None:
    """Bring `site` up to what Quarto has rendered, with these."""
    made, settings = {name: path.read_bytes() for name, path in rendered.items()}, {}
    pages = [page for page in project.pages if page.path in made]
    by_path = {page.path: page for page in pages}  # the others are the author's own, which Quarto rendered by itself
    written = [*by_path, *(name for name in sorted(made.keys() - by_path.keys()) if name.endswith(".html"))]
    entries = [
        entry for name in written for entry in _sections(name, by_path.get(name), made[name].decode(errors="replace"))
    ]
    made["search-index.js"] = f"soundcheckIndex({grids.as_script(entries)});\n".encode()
    for study in project.studies:
        if Log(study.params.records).last_hash != study.history.entries[-1].hash:
            raise UserError("A study moved on while its pages were being built. Render again once it has stopped.")
        made |= _records(study)
        if study.params.publish_records:
            name, made[name], shown = _parameter_file(study.params)
            settings[shown.split_hash] = study.params.split_hash
    publish.update(
        site,
        made,
        settings=settings,
        # The log's length at the time, so that an audit can tell a site that is merely old from one that is wrong.
        studies={one.params.name: [len(one.history.entries), one.history.entries[-1].hash] for one in project.studies},
        pages={page.path: project.figures(page) for page in pages},
    )


def _sections(path: str, page: Page | None, markup: str) -> list[dict[str, Any]]:
    body = markup.partition("<main")[2].partition(">")[2].partition("</main>")[0]
    body = re.sub(r'(?s)<(script|details|annotation)\b.*?</\1>|<span class="sources">.*?</span>', " ", body)
    found = re.findall(
        r'(?s)(?:<section id="([^"]*)"[^>]*>\s*)?<h[12][^>]*>(.*?)</h[12]>(.*?)(?=<section|<h[12]|\Z)', body
    )
    return [
        {
            "link": quote(path) + (f"#{anchor}" if anchor else ""),
            "folder": page.folder if page and page.study else None,
            "where": page.title if page else path,
            "chapter": page.label if page and not at else "",
            "heading": _text(heading),
            "defines": " ".join(_text(term) for _, term in DEFINED.findall(prose)),
            "text": _text(prose),
        }
        for at, (anchor, heading, prose) in enumerate(found)
    ]


def _text(markup: str) -> str:
    inline = re.sub(r"</?(strong|em|a|span|code)\b[^>]*>", "", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", inline)).split())


def _records(study: Recorded) -> dict[str, bytes]:
    """Laid out as in a report, so that `audit` can run on the site alone."""
    names = ["log.jsonl"]
    if study.params.publish_records:
        names += ["head.json", *(one.file for one in study.history.entries if isinstance(one, Stored) and one.file)]
    return {f"records/{study.params.name}/{name}": (study.params.records / name).read_bytes() for name in names}


def _parameter_file(study: params.Params) -> tuple[str, bytes, params.Params]:
    """As the site has it: a file outside the report is known only by its name."""
    path = params.find(study.root, study.name)
    assert path
    given = read_yaml(path)
    shown = deepcopy(given) | {"data": _without_folders(given["data"])}
    for name, model in shown["search"]["models"].items():
        if study.search.is_outside(str(name)):
            model["lists"] = _without_folders(model["lists"])
    content = path.read_bytes() if shown == given else yaml.safe_dump(shown, sort_keys=False).encode()
    return path.relative_to(study.root).as_posix(), content, params.Params.checked(shown | {"root": study.root})


def _without_folders(given: Any) -> Any:
    if isinstance(given, dict):
        return {key: _without_folders(value) for key, value in given.items()}
    if isinstance(given, list):
        return [_without_folders(value) for value in given]
    return Path(given).name if isinstance(given, str) and re.match(r"(/|~\w*/|\.\./|file:).", given) else given
