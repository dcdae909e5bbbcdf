"""The built site against the records."""

import base64
import json
import math
import re
import zlib
from pathlib import Path
from typing import Any

from soundcheck.audit import Problems, Skipped
from soundcheck.config.params import Params
from soundcheck.record.history import History
from soundcheck.record.ranks import Records
from soundcheck.site import publish
from soundcheck.site.publish import MANIFEST
from soundcheck.system import files, grids
from soundcheck.tables import recipe


def original_split_hash(params: Params) -> str:
    """A site's copy of a parameter file has no local paths, so the site says which settings it was made from."""
    return publish.manifest(params.root, MANIFEST).get("settings", {}).get(params.split_hash, params.split_hash)


def figures(params: Params, found: Records, problems: Problems) -> str:
    site = params.root if (params.root / MANIFEST).exists() else params.root / "_site"  # a site may hold the records
    entries = found.history.entries
    if not (site / MANIFEST).exists():
        if not (site / "index.html").exists():
            raise Skipped("no site is built")
        problems.append(f"the site has lost its {MANIFEST}")
        return ""
    manifest = json.loads((site / MANIFEST).read_bytes())
    if params.name not in manifest["studies"]:
        raise Skipped("the site does not include this study; `soundcheck render` adds it")
    lines, last = manifest["studies"][params.name]
    if len(entries) < lines or entries[lines - 1].hash != last:
        problems.append(f"the site was built from a line {lines} that this log does not have")
        return ""

    then = found if lines == len(entries) else Records(found.folder, History(entries[:lines]))
    drawn = [
        (path, figure)
        for path, page in manifest["pages"].items()
        for figure in page
        if params.name in (figure["recipe"] or {}).get("studies", [figure["study"]])
    ]
    for path, figure in drawn:
        if fault := _fault(site, path, figure, then):
            problems.append(f"{figure['id']} of {path} {fault}")
    problems += [
        f"{name} has changed since the build"
        for name, sha in manifest["files"].items()
        if not files.intact(site / name, sha)
    ]
    recomputed = sum(bool(figure["recipe"]) for _, figure in drawn)
    behind = "" if then is found else f"; the site shows only the first {lines} lines, so render it again"
    return (
        f"{recomputed} figures match data recomputed from the records, {len(drawn) - recomputed} that do not come from "
        f"them match their CSV, and {len(manifest['files'])} files are as built{behind}"
    )


def _fault(site: Path, path: str, figure: dict[str, Any], records: Records) -> str | None:
    html = (site / path).read_text(encoding="utf-8") if (site / path).exists() else ""
    script = re.search(rf'<script[^>]* id="{figure["id"]}-data"[^>]*>(.*?)</script>', html, re.DOTALL)
    if not script:
        return "is missing"
    shown, download = json.loads(script[1]), site / figure["csv"]
    shown["data"] = json.loads(zlib.decompress(base64.b64decode(shown["rows"])))
    if figure["recipe"]:
        made = recipe.plain(recipe.MAKERS[figure["recipe"]["table"]](records, **figure["recipe"]["arguments"]))
        columns, rows = shown["columns"], shown["data"]
        if "studies" in figure["recipe"]:
            if {study for study, *_ in rows} - set(figure["recipe"]["studies"]):
                return "shows rows of a study that it was not made from"
            columns, rows = columns[1:], [row for study, *row in rows if study == records.folder.name]
        if not _same(columns, made["columns"]) or not _same(rows, made["data"]):
            return "shows data that the records do not give"
    if not download.exists() or download.read_bytes() != grids.as_csv([shown["columns"], *shown["data"]]):
        return f"does not match {figure['csv']}"
    return None


def _same(shown: Any, made: Any) -> bool:
    """Equal but for the last stored decimal, which another machine may round the other way."""
    if isinstance(shown, list) and isinstance(made, list):
        return len(shown) == len(made) and all(map(_same, shown, made, strict=True))
    if isinstance(shown, int | float) and isinstance(made, float):
        return math.isclose(shown, made, abs_tol=1.5e-6)
    return shown == made
