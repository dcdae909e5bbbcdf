"""What Quarto is given to render: each page as an executed notebook under `studies/`, and the navigation."""

import json
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from soundcheck.models import MODELS
from soundcheck.site import contents, notebooks, publish, starter
from soundcheck.site.contents import Page, Recorded
from soundcheck.study import served
from soundcheck.system import files
from soundcheck.system.errors import UserError
from soundcheck.text import escape

ASSETS = Path(__file__).parent / "assets"
SHARED = "studies/_quarto"  # what all the pages need
FILTERS = [{"at": "pre-ast", "path": f"{SHARED}/site.lua"}, {"at": "pre-render", "path": f"{SHARED}/blanks.lua"}]
SITE, GENERATED = f"{SHARED}/site.yml", f"{SHARED}/generated.json"


@dataclass(frozen=True)
class Project:
    root: Path
    config: dict[str, Any]  # _quarto.yml
    studies: list[Recorded]
    pages: list[Page]
    folders: dict[str, Path]  # by page's path: its `page.ipynb`, its `made.json` and its `files/`

    def notebook(self, page: Page) -> notebooks.Notebook:
        return json.loads((self.folders[page.path] / "page.ipynb").read_bytes())

    def figures(self, page: Page) -> list[dict[str, Any]]:
        return json.loads((self.folders[page.path] / "made.json").read_bytes())["figures"]


def cache(root: Path) -> Path:
    """Hold its `lock` around a build."""
    files.keep_out_of_git(root / ".soundcheck", "*")
    return root / ".soundcheck" / "site"


def prepare(root: Path, again: bool = False) -> Project:
    """Execute the pages that are stale or, with `again`, all. `studies/` changes only once they have all run."""
    skipped: list[str] = []
    studies = contents.studies(root, skipped)
    if not (pages := contents.pages(root, studies)):
        nothing = f"No study in {root} has finished its search. Use `soundcheck run PARAMS` or `soundcheck demo`."
        raise UserError(f"There is nothing to build. {' '.join(skipped)}" if skipped else nothing)
    for note in skipped:
        print(note, file=sys.stderr)
    config = starter.quarto_options(root)
    project = Project(root, config, studies, pages, _built(root, pages, studies, config.get("execute", {}), again))
    made = {f"{SHARED}/{path.name}": path.read_bytes() for path in ASSETS.iterdir()}
    made[f"{SHARED}/vega.js"] = _vega(cache(root))
    made[f"{SHARED}/references.bib"] = references(root, studies).encode()
    made[SITE] = yaml.safe_dump(_site(project), sort_keys=False).encode()
    for page in pages:
        beside = publish.below(project.folders[page.path] / "files")
        made |= {page.folder + name: path.read_bytes() for name, path in beside.items()}
        made[page.source] = notebooks.as_bytes(_page(project, page))
    files.keep_out_of_git(root / "studies", *sorted({f"/{name.split('/')[1]}" for name in made if "/" in name}))
    files.keep_out_of_git(root, "/index.ipynb")
    publish.update(root, made, GENERATED)
    return project


def _built(
    root: Path, pages: list[Page], studies: list[Recorded], defaults: dict[str, Any], again: bool
) -> dict[str, Path]:
    """Each page's folder, which is kept until something that the page depends on changes."""
    package = [files.sha256(path) for path in [*sorted(starter.PACKAGE.rglob("*.py")), ASSETS / "chart.json"]]
    state, folders = {study.params.name: _state(study) for study in studies}, {}
    for page in pages:
        about = [page.study, *contents.related(page.study.params, studies)] if page.study else studies
        basis = [package, defaults, page.stem, files.sha256(page.notebook), [state[one.params.name] for one in about]]
        folders[page.path] = cache(root) / "pages" / files.digest(basis)[:20]
    for folder in cache(root).glob("pages/*"):
        if again or folder not in folders.values() or not _current(folder, root):
            shutil.rmtree(folder)
    if stale := {folders[page.path]: page for page in pages if not folders[page.path].exists()}:
        from soundcheck.site import execute

        try:
            execute.build(root, stale, defaults)
        finally:
            for folder in (folder for folder in stale if (folder / "page.ipynb").exists()):
                reads = json.loads((folder / "made.json").read_bytes())["reads"]
                files.write(folder / "reads.json", json.dumps(hashes(root, reads)).encode())
    return folders


def _current(folder: Path, root: Path) -> bool:
    """Whether a kept page is whole, and the modules and files that its chapter read are as they were."""
    if not (folder / "reads.json").exists():
        return False
    reads = json.loads((folder / "reads.json").read_bytes())
    return reads == hashes(root, reads)


def hashes(root: Path, names: Iterable[str]) -> dict[str, str | None]:
    return {name: files.sha256(root / name) if (root / name).is_file() else None for name in names}


def _state(study: Recorded) -> list[Any]:
    """All that a study's pages show. Fitting the recommender here spares the chapter from changing that."""
    system = None if study.params.reproduces else served.at_hand(study.params)
    settings = study.params.model_dump(mode="json", exclude={"root"})
    return [study.history.entries[-1].hash, study.title, settings, system and files.digest(system.item_names)]


def _page(project: Project, page: Page) -> notebooks.Notebook:
    options, cells = notebooks.front_matter(project.notebook(page))
    same = [other.path for other in project.pages if other.notebook == page.notebook]  # in the other studies
    title = f"`{escape(page.title)}`{{=html}}"  # as raw text, or Quarto would still find shortcodes in it
    ours: dict[str, Any] = {"pagetitle": title}
    if page.study and project.config.get("website", {}).get("sidebar") is not False:
        ours["sidebar"] = _sidebar(page.study.params.name)
    if page.study and page.path == contents.FRONT:
        ours["aliases"] = [f"/{page.folder}index.html"]
    return notebooks.of_cells(cells, **ours | options | {"soundcheck": for_scripts(page, same)})


def _sidebar(study: str) -> str:
    return f"study-{files.digest(study)[:8]}"


def for_scripts(page: Page, same: Iterable[str] = ()) -> dict[str, Any]:
    """What assets/site.lua is told about a page. As code, so that Pandoc leaves it as it is."""
    return {"folder": f"`{page.folder}`", "first": page.first_figure, "same": f"`{'|'.join(map(quote, same))}`"}


def _site(project: Project) -> dict[str, Any]:
    """A study that was repeated has no place in the bar: the later one links to it."""

    def link(page: Page, text: str) -> dict[str, str]:
        return {"href": page.path, "text": str(escape(text))}

    by_study: dict[str, list[Page]] = {}
    for page in project.pages:
        by_study.setdefault(page.study.params.name if page.study else "", []).append(page)
    repeated = {study.params.repeats for study in project.studies}
    fronts = [page for name, pages in by_study.items() if name not in repeated for page in pages[: 1 if name else None]]
    given = project.config.get("website", {})
    sidebar = given["sidebar"] if isinstance(given.get("sidebar"), dict) else {}
    more = sidebar["contents"] if isinstance(sidebar.get("contents"), list) else []
    website = {
        "navbar": {"left": [link(page, page.study.title if page.study else page.label) for page in fronts]},
        "sidebar": [
            sidebar | {"id": _sidebar(name), "contents": [*(link(page, page.label) for page in pages), *more]}
            for name, pages in by_study.items()
            if name
        ],
    }
    return {
        "project": {"resources": ["/studies/**/*.ipynb.js"]},
        "website": {part: ours for part, ours in website.items() if given.get(part) is not False},
        "bibliography": [f"{SHARED}/references.bib"],
        "filters": FILTERS,
    }


def references(root: Path, studies: list[Recorded]) -> str:
    """BibTeX. The author's comes last, and so overrides the stock entries and those that the models declare."""
    declared = [model.citation for model in MODELS.values()]
    declared += [variant.citation for model in MODELS.values() for variant in model.variants.values()]
    declared += [model.citation or "" for study in studies for model in study.history.models.values()]
    paths = [*starter.STARTER.glob("chapters/*.bib"), *sorted(root.glob("chapters/*.bib"))]
    return "\n".join([*(entry for entry in declared if "{" in entry), *(path.read_text("utf-8") for path in paths)])


def _vega(folder: Path) -> bytes:
    """Vega, Vega-Lite and the charts' theme as one classic script, which works from file:// too."""
    import vl_convert

    bundle = folder / f"vega-{vl_convert.__version__}.js"  # type: ignore[attr-defined]
    if not bundle.exists():
        files.write(bundle, vl_convert.javascript_bundle().encode())  # type: ignore[call-arg]
    return bundle.read_bytes() + b"\n;window.chartTheme = " + (ASSETS / "chart.json").read_bytes()
