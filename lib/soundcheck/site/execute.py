"""Running one chapter under papermill."""

import json
import logging
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from traitlets.config import Config

from soundcheck.site import cells, upgrade
from soundcheck.site.contents import Page
from soundcheck.site.outputs import KEY
from soundcheck.system import machine
from soundcheck.system.errors import UserError

logging.getLogger("papermill").setLevel(logging.CRITICAL)


def _manager(launcher: list[str]) -> type[AsyncKernelManager]:
    """For our own kernels. The name `python3` could mean any that Jupyter finds first."""

    class Manager(AsyncKernelManager):
        @property
        def kernel_spec(self) -> KernelSpec:
            return KernelSpec(argv=[*launcher, "-f", "{connection_file}"], language="python")

    return Manager


def executed(page: Page, root: Path, defaults: dict[str, Any], launcher: list[str]) -> tuple[dict[str, Any], list[str]]:
    """The notebook, and the author's modules and files that it read.

    Only the study's name is passed: the chapter reads the rest itself, so no local path enters the notebook.
    """
    source = nbformat.read(page.notebook, 4)
    skipped = {}
    for at, cell in enumerate(source.cells):
        if cell.cell_type == "code" and not cells.options(cell.source, defaults, page.notebook.name)[0].get(
            "eval", True
        ):
            skipped[str(at)], cell.source, cell.metadata[KEY] = cell.source, "", str(at)
    try:
        with machine.scratch() as scratch:
            reads = Path(scratch, "reads.json")
            start = f"from soundcheck.site.kernel import prepare as _prepare; _prepare({str(reads)!r})"
            # Kernels that start side by side would race for TCP ports.
            sockets = {"transport": "ipc", "ip": f"{scratch}/kernel", "connection_file": f"{scratch}/kernel.json"}
            notebook = papermill.execute_notebook(
                source,
                None,
                parameters={"name": page.study.params.name} if page.study else {},
                kernel_name="python3",
                kernel_manager_class=_manager(launcher),
                language="python",
                progress_bar=False,
                resources={"metadata": {"path": str(root)}},  # the kernel's folder; `cwd` would change ours too
                config=Config(KernelManager=sockets),
                extra_arguments=[
                    "--log-level=CRITICAL",
                    "--HistoryManager.enabled=False",
                    f"--IPKernelApp.exec_lines={start}",
                ],
                shutdown_kernel="immediate",  # a graceful end is slower, and now and then prints a traceback
            )
            for cell in notebook.cells:
                cell.source = skipped.get(cell.metadata.get(KEY), cell.source)
            return notebook, json.loads(reads.read_bytes()) if reads.exists() else []
    except papermill.PapermillExecutionError as error:
        first = next((line for line in error.source.splitlines() if line and not line.startswith("#")), "")
        cause = f"the cell that begins `{first[:60]}` raised {error.ename}: {error.evalue}"
    except RuntimeError as error:  # the kernel died
        cause = str(error)
    study = f" for {page.study.params.name}" if page.study else ""
    outdated = (
        " It is a stock chapter of an earlier version: run `soundcheck upgrade`."
        if upgrade.stock_for(page.notebook)
        else ""
    )
    cause = " ".join(cause.split()).rstrip(".")
    raise UserError(f"{page.notebook.name} failed{study}: {cause}.{outdated} The site is as it was.")
