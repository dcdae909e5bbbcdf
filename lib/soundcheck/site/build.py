"""Building pages, and keeping them until something that they depend on changes."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil
from tqdm import tqdm

from soundcheck.models import MODELS
from soundcheck.site import nursery, quarto, resources
from soundcheck.site.contents import Page, Recorded, own_or_shipped, related
from soundcheck.site.starter import PACKAGE, STARTER
from soundcheck.system import files, machine
from soundcheck.system.settings import read_yaml

ASSETS = Path(__file__).parent / "assets"
T = TypeVar("T")


def built(root: Path, pages: list[Page], studies: list[Recorded], again: bool) -> dict[str, Path]:
    """For each page's path, a folder with its `page.html`, its `figures.json` and its `files/`."""
    cache, (config, beside) = root / ".soundcheck" / "site" / "pages", _config(root, studies)
    shared = [files.sha256(path) for path in [*sorted(PACKAGE.rglob("*.py")), ASSETS / "chart.json"]]
    shared += [files.text_hash(content) for content in beside.values()]
    state, folders = {study.params.name: _state(study) for study in studies}, {}
    for page in pages:
        own = [page.notebook.name, files.sha256(page.notebook), page.first_figure]
        about = [page.study, *related(page.study.params, studies)] if page.study else studies
        shown = [state[study.params.name] for study in about]
        folders[page.path] = cache / files.digest([shared, config, own, shown])[:20]
    for folder in cache.glob("*"):
        if again or folder not in folders.values() or not _current(folder, root):
            shutil.rmtree(folder)
    if stale := {folders[page.path]: page for page in pages if not folders[page.path].exists()}:
        _build(root, stale, config, beside)
    return folders


def _current(folder: Path, root: Path) -> bool:
    """Whether a kept page is whole, and the modules and files that its chapter read are as they were."""
    if not (folder / "page.html").exists():
        return False
    reads = json.loads((folder / "reads.json").read_bytes())
    return reads == _hashes(root, reads)


def _hashes(root: Path, names: Iterable[str]) -> dict[str, str | None]:
    return {name: files.sha256(root / name) if (root / name).is_file() else None for name in names}


def _build(root: Path, pages: dict[Path, Page], config: dict[str, Any], beside: dict[str, bytes]) -> None:
    from soundcheck.site.convert import convert
    from soundcheck.site.execute import executed

    defaults = config.get("execute", {})
    reads: dict[Path, list[str]] = {}

    def execute(folder: Path) -> str:
        page = pages[folder]
        notebook, reads[folder] = executed(page, root, defaults, launcher)
        converted = convert(notebook, page, defaults)
        for name, content in converted.files.items():
            files.write(folder / "files" / name, content)
        files.write(folder / "figures.json", json.dumps(converted.figures).encode())
        return f"---\npagetitle: Soundcheck\n---\n\n{converted.markdown}"  # the real title is put in after Quarto

    def render(batch: list[Path]) -> None:
        rendered = quarto.render({folder.name: markdown[folder] for folder in batch}, config, beside)
        for folder in batch:
            html, used = resources.gathered(rendered[folder.name], root, folder / "files", pages[folder].notebook.name)
            files.write(folder / "reads.json", json.dumps(_hashes(root, reads[folder] + used)).encode())
            files.write(folder / "page.html", _renumbered(html, pages[folder].first_figure).encode())

    with nursery.running(root) as launcher:
        markdown = dict(zip(pages, _each(execute, list(pages), "Chapters"), strict=True))
    _each(lambda _: quarto.program(), [None])  # on a thread, since installing needs an event loop of its own
    _each(render, [list(pages)[at :: machine.cores()] for at in range(min(machine.cores(), len(pages)))])


def _renumbered(html: str, first: int) -> str:
    """Quarto numbers each page's figures from 1, and in this version cannot be told to start elsewhere."""
    reference, caption = r'<a href="#fig-[^"]*" class="quarto-xref">', r'<figcaption class="[^"]*quarto-float-fig[^>]*>'
    return re.sub(rf"((?:{reference}|{caption})[^<\d]*)(\d+)", lambda n: f"{n[1]}{int(n[2]) + first - 1}", html)


def _each(work: Callable[[Any], T], items: Sequence[Any], title: str | None = None) -> list[T]:
    """Side by side. On a failure or Ctrl-C, the kernels and Quartos that are still running are stopped."""
    pool = ThreadPoolExecutor(min(machine.cores() + 1, 8))  # one extra, since a kernel waits as it starts and ends
    ours, pace = set(psutil.Process().children()), machine.pace()
    try:
        return list(tqdm(pool.map(work, items), title, len(items), unit="page", mininterval=pace, disable=not title))
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        for child in set(psutil.Process().children()) - ours:
            with suppress(psutil.NoSuchProcess):
                for process in [*child.children(recursive=True), child]:
                    process.kill()
        raise
    finally:
        pool.shutdown()


def _state(study: Recorded) -> list[Any]:
    """All that a study's pages show. Fitting the recommender here spares the chapter from changing that."""
    from soundcheck.study import served

    system = None if study.params.reproduces else served.at_hand(study.params)
    settings = study.params.model_dump(mode="json", exclude={"root"})
    return [study.history.entries[-1].hash, study.title, settings, system and files.digest(system.item_names)]


def _config(root: Path, studies: list[Recorded]) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Quarto's options, and the files that they name."""
    config = read_yaml(own_or_shipped(root, "_quarto.yml"))
    config.pop("project", None)
    beside = {name: (root / name).read_bytes() for name in resources.named(config, root)}
    ours = {f"references-{at}.bib": content for at, content in enumerate(references(root, studies))}
    theirs = config.get("bibliography", [])
    config["bibliography"] = [*ours, *([theirs] if isinstance(theirs, str) else theirs)]
    config.setdefault("format", {}).setdefault("html", {})["template"] = "page.template"
    return config, beside | ours | {"page.template": (ASSETS / "page.html").read_bytes()}


def references(root: Path, studies: list[Recorded]) -> list[bytes]:
    """BibTeX. The author's comes last, and so overrides the stock entries and those that the models declare."""
    declared = [model.citation for model in MODELS.values()]
    declared += [variant.citation for model in MODELS.values() for variant in model.variants.values()]
    declared += [model.citation or "" for study in studies for model in study.history.models.values()]
    found = ["\n".join(entry for entry in dict.fromkeys(declared) if "{" in entry).encode()]
    return found + [
        path.read_bytes() for path in [*STARTER.glob("chapters/*.bib"), *sorted(root.glob("chapters/*.bib"))]
    ]
