"""Running one chapter under papermill."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import papermill
from traitlets.config import Config

from soundcheck.errors import UserError
from soundcheck.report.contents import Page

logging.getLogger("papermill").setLevel(logging.CRITICAL)
KERNEL = [
    "--log-level=CRITICAL",
    "--HistoryManager.enabled=False",
    "--IPKernelApp.exec_lines=from soundcheck.report.outputs import draw_offline as _draw; _draw()",
]


def executed(page: Page, root: Path) -> dict[str, Any]:
    """Only the study's name is passed: the chapter reads the rest itself, so no local path enters the notebook."""
    try:
        with tempfile.TemporaryDirectory() as sockets:  # kernels that start side by side would race for TCP ports
            return papermill.execute_notebook(
                str(page.notebook).replace("{", "{{").replace("}", "}}"),  # papermill takes a path for a template
                None,
                parameters={"name": page.study.params.name} if page.study else {},
                kernel_name="python3",
                language="python",
                progress_bar=False,
                resources={"metadata": {"path": str(root)}},  # the kernel's folder; `cwd` would change ours too
                config=Config(KernelManager={"transport": "ipc", "ip": f"{sockets}/kernel"}),
                extra_arguments=KERNEL,
                shutdown_kernel="immediate",  # a graceful end is slower, and now and then prints a traceback
            )
    except papermill.PapermillExecutionError as error:
        cause = f"code cell {error.exec_count} raised {error.ename}: {error.evalue}"
    except RuntimeError as error:  # the kernel died
        cause = str(error)
    study = f" for {page.study.params.name}" if page.study else ""
    raise UserError(
        f"{page.notebook.name} failed{study}: {' '.join(cause.split()).rstrip('.')}. The site is as it was."
    )
