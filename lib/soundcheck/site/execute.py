"""Running chapters under papermill, side by side."""

import json
import logging
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec
from tqdm import tqdm

from soundcheck.site import notebooks, starter
from soundcheck.site.contents import Page
from soundcheck.site.notebooks import KEY, Notebook
from soundcheck.system import files, grids, machine
from soundcheck.system.errors import UserError

logging.getLogger("papermill").setLevel(logging.CRITICAL)
UNSEEN = {"parameters", "injected-parameters", "setup"}  # the tags of cells whose code a page leaves out


class Kernel(KernelManager):
    """Of this very Python. The name `python3` could mean any that Jupyter finds first."""

    _client: Any = None

    def client(self, **options: Any) -> Any:
        """papermill asks for one for each page, and leaves it open."""
        if self._client:
            self._client.stop_channels()
        self._client = super().client(**options)
        return self._client

    @property
    def kernel_spec(self) -> KernelSpec:
        launcher = [sys.executable, "-Xfrozen_modules=off", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=[*launcher, "--log-level=CRITICAL", "--HistoryManager.enabled=False"], language="python")


def build(root: Path, pages: dict[Path, Page], defaults: dict[str, Any]) -> None:
    """Fill each page's folder. `defaults` is the `execute:` section of `_quarto.yml`.

    A kernel takes seconds to load the libraries, so each thread keeps one for the stock chapters. An author's chapter
    could change anything, and gets its own.
    """
    kernels: dict[object, Kernel] = {}

    def one(folder: Path) -> None:
        page = pages[folder]
        owner = threading.get_ident() if starter.is_stock(page.notebook) else folder
        if owner not in kernels:
            name = f"{scratch}/{uuid.uuid4().hex[:8]}"  # kernels that start side by side would race for TCP ports
            kernels[owner] = Kernel(transport="ipc", ip=name, connection_file=f"{name}.json")
            kernels[owner].start_kernel(cwd=root)
        _write(_executed(page, folder, kernels[owner], defaults), page, folder, defaults)
        if owner == folder:
            kernels.pop(owner).shutdown_kernel(now=True)

    with machine.scratch() as scratch, ThreadPoolExecutor(min(machine.cores(), 8)) as pool:
        try:
            list(tqdm(pool.map(one, pages), "Chapters", len(pages), unit="page", mininterval=machine.pace()))
        finally:  # after a failure or Ctrl-C too
            pool.shutdown(wait=False, cancel_futures=True)
            for kernel in list(kernels.values()):
                kernel.shutdown_kernel(now=True)


def _executed(page: Page, folder: Path, kernel: Kernel, defaults: dict[str, Any]) -> Notebook:
    """Only the study's name is passed: the chapter reads the rest itself, so no local path enters the notebook."""
    study = page.study and page.study.params.name
    source = nbformat.from_dict(notebooks.read(page.notebook))
    if source.cells and not any("parameters" in cell.metadata.get("tags", []) for cell in source.cells):
        source.cells.insert(0, nbformat.v4.new_code_cell(metadata={"tags": ["parameters"]}))
    arguments = str(folder / "files"), page.folder, page.stem, study, defaults
    source.cells.insert(0, nbformat.v4.new_code_cell(f"from soundcheck.site.kernel import begin\nbegin{arguments}"))
    (folder / "files").mkdir(parents=True)
    try:
        for cell in (cell for cell in source.cells if cell.cell_type == "code"):
            if (defaults | notebooks.cell_options(cell.source)).get("error"):
                cell.metadata.setdefault("tags", []).append("raises-exception")
        notebook = papermill.execute_notebook(
            nbformat.from_dict(notebooks.of_cells(source.cells)),
            None,
            parameters={"name": study} if study else {},
            progress_bar=False,
            km=kernel,
        )
        return notebooks.of_cells(notebook.cells[1:])
    except papermill.PapermillExecutionError as error:
        first = next((line for line in error.source.splitlines() if line and not line.startswith("#")), "")
        cause = f"the cell that begins `{first[:60]}` raised {error.ename}: {error.evalue}"
    except (RuntimeError, UserError) as error:  # the kernel died, or a cell's options cannot be read
        cause = str(error)
    remedy = " It is a stock chapter of an earlier version: run `soundcheck upgrade`."
    raise UserError(
        f"{page.notebook.name} failed{f' for {study}' if study else ''}: {' '.join(cause.split()).rstrip('.')}."
        f"{remedy if starter.stock_for(page.notebook) else ''}"
    )


def _write(notebook: Notebook, page: Page, folder: Path, defaults: dict[str, Any]) -> None:
    """The notebook for Quarto, and a copy that readers can download. Both lose papermill's notes."""
    for cell in notebook["cells"]:
        tags = cell["metadata"].get("tags", [])
        cell["metadata"] = {"tags": tags} if tags else {}
        if cell.get("outputs") and not notebooks.shows(defaults | notebooks.cell_options(cell["source"])):
            cell["outputs"] = []
    published = json.dumps(notebook | {"cells": [*map(_downloadable, notebook["cells"])]})
    files.write(folder / "files" / "notebooks" / f"{page.stem}.ipynb", published.encode())
    twin = f"soundcheckNotebook({grids.as_script(published)});\n"  # see site.js
    files.write(folder / "files" / "notebooks" / f"{page.stem}.ipynb.js", twin.encode())
    for cell in (cell for cell in notebook["cells"] if cell["cell_type"] == "code"):
        silent = not cell["outputs"] and not {"eval", "output"} & notebooks.cell_options(cell["source"]).keys()
        cell["metadata"] = {"echo": False} if silent or UNSEEN & set(cell["metadata"].get("tags", [])) else {}
        for data in (output["data"] for output in cell["outputs"] if "text/html" in output.get("data", {})):
            # For an output of HTML, Quarto would load require.js and jQuery from a CDN.
            data.setdefault("text/markdown", f"``````{{=html}}\n{data['text/html']}\n``````")
            del data["text/html"]
    files.write(folder / "page.ipynb", json.dumps(notebook).encode())


def _downloadable(cell: dict[str, Any]) -> dict[str, Any]:
    """The cell that names the study becomes the notebook's parameters, or a rerun under papermill would replace it."""
    if cell["cell_type"] != "code":
        return cell
    renamed = {"parameters": "defaults", "injected-parameters": "parameters"}
    shown = []
    for output in cell["outputs"]:
        if "image/png" in output.get("data", {}):  # the Markdown of a chart is for the page
            shown.append(output | {"data": {kind: v for kind, v in output["data"].items() if kind != "text/markdown"}})
        elif output.get("name") != "stderr":  # a warning may name a local path
            shown.append(output)
        if caption := output.get("metadata", {}).get(KEY, {}).get("caption"):
            shown.append(nbformat.v4.new_output("display_data", {"text/markdown": caption}))
    tags = [renamed.get(tag, tag) for tag in cell["metadata"].get("tags", [])]
    return cell | {"metadata": {"tags": tags}, "outputs": shown}
