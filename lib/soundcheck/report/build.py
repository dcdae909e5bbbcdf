"""Building pages, and keeping them until something that they depend on changes."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil
from tqdm import tqdm

from soundcheck import files, machine, params
from soundcheck.report import quarto
from soundcheck.report.contents import Page, Recorded, own_or_shipped
from soundcheck.starter_kit import PACKAGE

ASSETS = Path(__file__).parent / "assets"
T = TypeVar("T")


def built(root: Path, pages: list[Page], studies: list[Recorded], again: bool) -> dict[str, Path]:
    """For each page's path, a folder with its `page.html`, its `figures.json` and its `files/`."""
    cache, config = root / ".soundcheck" / "site" / "pages", _config(root)
    shared = [files.sha256(path) for path in sorted(PACKAGE.rglob("*.py"))]
    shared += [
        files.sha256(path) for path in (ASSETS / "page.html", ASSETS / "chart.json", *map(Path, config["bibliography"]))
    ]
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
        if again or folder not in folders.values() or not (folder / "page.html").exists():
            shutil.rmtree(folder)
    if stale := [page for page in pages if not folders[page.path].exists()]:
        _build(root, stale, folders, config)
    return folders


def _build(root: Path, pages: list[Page], folders: dict[str, Path], config: dict[str, Any]) -> None:
    from soundcheck.report.convert import convert
    from soundcheck.report.execute import executed

    theme = json.loads((ASSETS / "chart.json").read_bytes())

    def execute(page: Page) -> str:
        converted, folder = convert(executed(page, root), page, theme), folders[page.path]
        for name, content in converted.files.items():
            files.write(folder / "files" / name, content)
        files.write(folder / "figures.json", json.dumps(converted.figures).encode())
        return f"---\npagetitle: Soundcheck\n---\n\n{converted.markdown}"  # the real title is put in after Quarto

    markdown = dict(zip((folders[page.path].name for page in pages), _each(execute, pages, "Chapters"), strict=True))
    stage = root / ".soundcheck" / "site" / "stage"
    shutil.rmtree(stage, ignore_errors=True)
    stage /= str(os.getpid())  # the Quarto of a killed build may still be writing to its own
    batches = [dict(list(markdown.items())[at :: machine.cores()]) for at in range(min(machine.cores(), len(pages)))]
    _each(lambda _: quarto.program(), [None])  # on a thread, since installing needs an event loop of its own
    for rendered in _each(lambda batch: quarto.render(stage / next(iter(batch)), batch, config), batches):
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

    serves = not study.params.reproduces and served.at_hand(study.params) is not None
    return [study.history.entries[-1]["hash"], study.params.model_dump(mode="json", exclude={"root"}), serves]


def _config(root: Path) -> dict[str, Any]:
    path = own_or_shipped(root, "_quarto.yml")
    config = params.read_yaml(path)
    sources = sorted(own_or_shipped(root, "chapters").glob("*.bib"))
    config["bibliography"] = [str(source) for source in sources]
    config.setdefault("format", {}).setdefault("html", {})["template"] = str(ASSETS / "page.html")
    return config
