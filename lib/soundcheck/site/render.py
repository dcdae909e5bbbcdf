"""Building `_site/`: by our own command, which has Quarto render only what is stale, or within `quarto render`."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from soundcheck.site import additions, publish, quarto
from soundcheck.site.project import GENERATED, SHARED, SITE, Project, cache, hashes, prepare
from soundcheck.system import files
from soundcheck.system.errors import UserError

RENDERED = ".soundcheck/site/rendered"  # Quarto empties the folder that it renders into


def render(root: str | os.PathLike[str] = ".", again: bool = False) -> Path:
    """Build the site from every study that has records. `again` also builds the pages that have not changed."""
    root = Path(root).resolve()
    with files.locked(cache(root) / "lock"):
        project = prepare(root, again)
        _render_stale(project, again)
        site = root / project.config["project"].get("output-dir", "_site")
        additions.complete(project, publish.below(root / RENDERED), site)
    return site


def before_quarto(root: Path, site: Path) -> None:
    with files.locked(cache(root) / "lock"):
        prepare(root)
        others = publish.below(site).keys() - publish.manifest(site)["files"].keys()
        files.write(cache(root) / "others.json", json.dumps([*others, publish.MANIFEST]).encode())


def after_quarto(root: Path, site: Path) -> None:
    """The files that were somebody else's stay so, or a later build would remove them."""
    with files.locked(cache(root) / "lock"):
        others = json.loads((cache(root) / "others.json").read_bytes())
        rendered = {name: path for name, path in publish.below(site).items() if name not in others}
        publish.update(site, {name: path.read_bytes() for name, path in rendered.items()})  # now they are ours
        additions.complete(prepare(root), rendered, site)


def _render_stale(project: Project, again: bool) -> None:
    """`copies` are the report's files that Quarto has put into the site as they are."""
    root, out, note = project.root, project.root / RENDERED, cache(project.root) / "rendered.json"
    generated = publish.manifest(root, GENERATED)["files"]
    own = [*root.glob("_*.y*ml"), *root.glob("_extensions/**/*.*"), *root.glob("*.qmd"), *root.glob("[!.]*/**/*.qmd")]
    common = [path.relative_to(root).as_posix() for path in own if not path.is_relative_to(root / "chapters")]
    common += [*_named(project.config, root), *(name for name in generated if name.startswith(SHARED))]
    now = {"common": hashes(root, common), "pages": {page.source: generated[page.source] for page in project.pages}}
    then = json.loads(note.read_bytes()) if note.exists() and out.exists() and not again else {}
    note.unlink(missing_ok=True)

    stale = [page for page in project.pages if then.get("pages", {}).get(page.source) != generated[page.source]]
    copies = hashes(root, then.get("copies", {}))
    lost = any(sha is None and name not in then["generated"] for name, sha in copies.items())
    if then.get("common") != now["common"] or lost or (stale and project.config.get("website", {}).get("search")):
        shutil.rmtree(out, ignore_errors=True)
        quarto.render(root, ".", "--output-dir", RENDERED)
    elif stale:
        others = "".join(path.read_text("utf-8") for path in {*out.rglob("*.html")} - {out / p.path for p in stale})
        for name in copies:  # Quarto copies again what the stale pages still need
            if Path(name).name not in others and quote(Path(name).name) not in others:
                (out / name).unlink()
        for page in stale:
            shutil.rmtree(out / f"{page.path.removesuffix('.html')}_files", ignore_errors=True)
        _render_without(root, [page.source for page in project.pages[1:] if page not in stale])
    if missing := [page.source for page in project.pages if not (out / page.path).exists()]:
        raise UserError(
            f"Quarto left out {missing[0]}. It skips names that begin with _, and what `render:` does not list."
        )
    copied = {name: path for name, path in publish.below(out).items() if (root / name).is_file()}
    now |= {"copies": hashes(root, copied), "generated": generated}
    for name, sha in now["copies"].items():
        if not files.intact(copied[name], sha):
            shutil.copyfile(root / name, copied[name])
    files.write(note, json.dumps(now).encode())


def _render_without(root: Path, sources: list[str]) -> None:
    """Given some pages by name, Quarto would read the whole project for each. So the others leave it for a moment.

    It renders into another folder, or it would drop the scripts that only those others need.
    """
    whole, part = (root / SITE).read_bytes(), root / f"{RENDERED}-part"
    options = yaml.safe_load(whole)
    options["project"]["render"] = [f"!/{source}" for source in sources]
    try:
        files.write(root / SITE, yaml.safe_dump(options, sort_keys=False).encode())
        quarto.render(root, ".", "--output-dir", f"{RENDERED}-part")
        shutil.copytree(part, root / RENDERED, ignore=shutil.ignore_patterns("sitemap.xml"), dirs_exist_ok=True)
    finally:
        files.write(root / SITE, whole)
        shutil.rmtree(part, ignore_errors=True)


def _named(options: Any, root: Path) -> Iterator[str]:
    """The report's files among Quarto's options, such as a theme or a header."""
    if isinstance(options, dict | list):
        for value in options.values() if isinstance(options, dict) else options:
            yield from _named(value, root)
    elif isinstance(options, str) and re.fullmatch(r"[^\n]{1,200}\.\w+", options) and options != "index.ipynb":
        yield options
