"""Putting the built pages together as `_site/`, which changes only once all of it is ready."""

import json
import os
import re
import shutil
import sys
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from soundcheck.config import params
from soundcheck.record.events import Stored
from soundcheck.record.log import Log
from soundcheck.site import build, contents, navigation, publish
from soundcheck.site.contents import Page, Recorded
from soundcheck.site.outputs import MANIFEST
from soundcheck.system import files
from soundcheck.system.errors import UserError
from soundcheck.system.settings import read_yaml


def render(root: str | os.PathLike[str] = ".", again: bool = False) -> Path:
    """Build the site from every study that has records. `again` also executes the chapters that have not changed."""
    root = Path(root).resolve()
    site, scratch, skipped = root / "_site", root / ".soundcheck" / "site", list[str]()
    studies = contents.studies(root, skipped)
    pages = contents.pages(root, studies)
    if skipped and not pages:
        raise UserError(f"There is nothing to build. {' '.join(skipped)}")
    for note in skipped:
        print(note, file=sys.stderr)
    if not pages:
        raise UserError(
            f"No study in {root} has finished its search. Use `soundcheck run PARAMS` or `soundcheck demo`."
        )
    publish.refuse_overwriting(site, [page.path for page in pages])
    files.keep_out_of_git(root / ".soundcheck", "*")
    with files.locked(scratch / "lock"):
        folders = build.built(root, pages, studies, again)
        if any(Log(study.params.records).last_hash != study.history.entries[-1].hash for study in studies):
            raise UserError("A study moved on while its pages were being built. Render again once it has stopped.")
        new = scratch / "new"
        shutil.rmtree(new, ignore_errors=True)
        _assemble(new, pages, folders, studies)
        publish.update(site, new)
        shutil.rmtree(new)
    return site


def _assemble(site: Path, pages: list[Page], folders: dict[str, Path], studies: list[Recorded]) -> None:
    shutil.copytree(build.ASSETS, site / "assets", ignore=shutil.ignore_patterns("page.html", "chart.json"))
    (site / "assets" / "vega.js").write_bytes(_vega(site.parent))
    html = {page.path: (folders[page.path] / "page.html").read_text(encoding="utf-8") for page in pages}
    for page in pages:
        shutil.copytree(folders[page.path] / "files", site / page.folder, dirs_exist_ok=True)
        (site / page.path).write_text(navigation.placed(html[page.path], page, pages), encoding="utf-8")
    (site / "assets" / "search-index.js").write_text(navigation.search_index(pages, html), encoding="utf-8")
    for study in studies:
        _add_records(site, study)
    published = [study.params for study in studies if study.params.publish_records]
    manifest = {
        "settings": {_add_params(site, study).split_hash: study.split_hash for study in published},
        # The log's length at the time, so that an audit can tell a site that is merely old from one that is wrong.
        "studies": {
            study.params.name: [len(study.history.entries), study.history.entries[-1].hash] for study in studies
        },
        "pages": {page.path: json.loads((folders[page.path] / "figures.json").read_bytes()) for page in pages},
        "files": {
            path.relative_to(site).as_posix(): files.sha256(path) for path in sorted(site.rglob("*")) if path.is_file()
        },
    }
    (site / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def _add_records(site: Path, study: Recorded) -> None:
    """Laid out as in a report, so that `audit` can run on the site alone."""
    root, records = study.params.root, study.params.records
    wanted = [records / "log.jsonl"]
    if study.params.publish_records:
        stored = [records / entry.file for entry in study.history.entries if isinstance(entry, Stored) and entry.file]
        wanted += [*stored, *records.glob("head.json")]
    for path in wanted:
        files.write(site / path.relative_to(root), path.read_bytes())


def _add_params(site: Path, study: params.Params) -> params.Params:
    """The parameter file as the site has it: a file outside the report is known only by its name."""
    path = params.find(study.root, study.name)
    assert path
    given, copy = read_yaml(path), site / path.relative_to(study.root)
    shown = deepcopy(given) | {"data": _without_folders(given["data"])}
    for name, model in shown["search"]["models"].items():
        if study.search.is_outside(str(name)):
            model["lists"] = _without_folders(model["lists"])
    files.write(copy, path.read_bytes() if shown == given else yaml.safe_dump(shown, sort_keys=False).encode())
    return params.load(copy)


def _without_folders(given: Any) -> Any:
    if isinstance(given, dict):
        return {key: _without_folders(value) for key, value in given.items()}
    if isinstance(given, list):
        return [_without_folders(value) for value in given]
    return Path(given).name if isinstance(given, str) and re.match(r"(/|~\w*/|\.\./|file:).", given) else given


def _vega(cache: Path) -> bytes:
    """Vega, Vega-Lite and the charts' theme as one classic script, which works from file:// too."""
    import vl_convert

    bundle = cache / f"vega-{vl_convert.__version__}.js"  # type: ignore[attr-defined]
    if not bundle.exists():
        files.write(bundle, vl_convert.javascript_bundle().encode())  # type: ignore[call-arg]
    return bundle.read_bytes() + b"\n;window.chartTheme = " + (build.ASSETS / "chart.json").read_bytes()
