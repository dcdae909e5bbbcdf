"""Running one chapter under papermill."""

import json
import logging
import sys
from pathlib import Path
from typing import Any

import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from traitlets.config import Config

from soundcheck import machine
from soundcheck.errors import UserError
from soundcheck.report.contents import Page

logging.getLogger("papermill").setLevel(logging.CRITICAL)


class OwnPython(AsyncKernelManager):
    """A kernel of this very Python. The name `python3` could mean any that Jupyter finds first."""

    @property
    def kernel_spec(self) -> KernelSpec:
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(argv=argv, language="python")


def executed(page: Page, root: Path) -> tuple[dict[str, Any], list[str]]:
    """The notebook, and the author's modules and files that it read.

    Only the study's name is passed: the chapter reads the rest itself, so no local path enters the notebook.
    """
    try:
        with machine.scratch() as scratch:
            reads = Path(scratch, "reads.json")
            start = f"from soundcheck.report.kernel import prepare as _prepare; _prepare({str(reads)!r})"
            # Kernels that start side by side would race for TCP ports.
            sockets = {"transport": "ipc", "ip": f"{scratch}/kernel", "connection_file": f"{scratch}/kernel.json"}
            notebook = papermill.execute_notebook(
                str(page.notebook).replace("{", "{{").replace("}", "}}"),  # papermill takes a path for a template
                None,
                parameters={"name": page.study.params.name} if page.study else {},
                kernel_name="python3",
                kernel_manager_class=OwnPython,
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
            return notebook, json.loads(reads.read_bytes()) if reads.exists() else []
    except papermill.PapermillExecutionError as error:
        cause = f"code cell {error.exec_count} raised {error.ename}: {error.evalue}"
    except RuntimeError as error:  # the kernel died
        cause = str(error)
    study = f" for {page.study.params.name}" if page.study else ""
    raise UserError(
        f"{page.notebook.name} failed{study}: {' '.join(cause.split()).rstrip('.')}. The site is as it was."
    )
