"""Building pages, and keeping them until something that they depend on changes."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil
from tqdm import tqdm

from soundcheck import files, machine, params
from soundcheck.report import quarto
from soundcheck.report.contents import Page, Recorded, own_or_shipped
from soundcheck.starter_kit import PACKAGE, STARTER

ASSETS = Path(__file__).parent / "assets"
T = TypeVar("T")


def built(root: Path, pages: list[Page], studies: list[Recorded], again: bool) -> dict[str, Path]:
    """For each page's path, a folder with its `page.html`, its `figures.json` and its `files/`."""
    cache, (config, beside) = root / ".soundcheck" / "site" / "pages", _config(root)
    shared = [files.sha256(path) for path in sorted(PACKAGE.rglob("*.py"))]
    shared += [files.sha256(path) for path in (ASSETS / "chart.json", *beside.values())]
    state = {study.params.name: _state(study) for study in studies}
    folders = {
        page.path: cache
        / files.digest(
            [
                shared,
                config,
                page.notebook.name,
                files.sha256(page.notebook),
                state[page.study.params.name] if page.study else state,
            ]
        )[:20]
        for page in pages
    }
    for folder in cache.glob("*"):
        if again or folder not in folders.values() or not _current(folder, root):
            shutil.rmtree(folder)
    if stale := [page for page in pages if not folders[page.path].exists()]:
        _build(root, stale, folders, config, beside)
    return folders


def _current(folder: Path, root: Path) -> bool:
    """Whether a kept page is whole, and the modules and files that its chapter read are as they were."""
    if not (folder / "page.html").exists():
        return False
    reads = json.loads((folder / "reads.json").read_bytes())
    return reads == _hashes(root, reads)


def _hashes(root: Path, names: Iterable[str]) -> dict[str, str | None]:
    return {name: files.sha256(root / name) if (root / name).is_file() else None for name in names}


def _build(
    root: Path, pages: list[Page], folders: dict[str, Path], config: dict[str, Any], beside: dict[str, Path]
) -> None:
    from soundcheck.report.convert import convert
    from soundcheck.report.execute import executed

    theme = json.loads((ASSETS / "chart.json").read_bytes())

    def execute(page: Page) -> str:
        notebook, reads = executed(page, root)
        converted, folder = convert(notebook, page, theme), folders[page.path]
        files.write(folder / "reads.json", json.dumps(_hashes(root, reads)).encode())
        for name, content in converted.files.items():
            files.write(folder / "files" / name, content)
        files.write(folder / "figures.json", json.dumps(converted.figures).encode())
        return f"---\npagetitle: Soundcheck\n---\n\n{converted.markdown}"  # the real title is put in after Quarto

    markdown = dict(zip((folders[page.path].name for page in pages), _each(execute, pages, "Chapters"), strict=True))
    batches = [dict(list(markdown.items())[at :: machine.cores()]) for at in range(min(machine.cores(), len(pages)))]
    _each(lambda _: quarto.program(), [None])  # on a thread, since installing needs an event loop of its own
    for rendered in _each(lambda batch: quarto.render(batch, config, beside), batches):
        for name, html in rendered.items():
            files.write(root / ".soundcheck" / "site" / "pages" / name / "page.html", html.encode())


def _each(work: Callable[[Any], T], items: Sequence[Any], title: str | None = None) -> list[T]:
    """Side by side. On a failure or Ctrl-C, the kernels and Quartos that are still running are stopped."""
    ours, pool = set(psutil.Process().children()), ThreadPoolExecutor(min(machine.cores(), 8))
    pace = 0.2 if sys.stderr.isatty() else 30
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
    return [study.history.entries[-1]["hash"], study.title, settings, system and files.digest(system.item_names)]


def _config(root: Path) -> tuple[dict[str, Any], dict[str, Path]]:
    """Quarto's options, and the files that they name. The stock references are always there, under the author's."""
    config = params.read_yaml(own_or_shipped(root, "_quarto.yml"))
    sources = [*STARTER.glob("chapters/*.bib"), *sorted(root.glob("chapters/*.bib"))]
    beside = {f"references-{at}.bib": path for at, path in enumerate(sources)}
    config["bibliography"] = list(beside)
    config.setdefault("format", {}).setdefault("html", {})["template"] = "page.html"
    return config, beside | {"page.html": ASSETS / "page.html"}
