"""Running one chapter under papermill."""

import logging
from pathlib import Path
from typing import Any

import papermill

from soundcheck.errors import UserError
from soundcheck.report.contents import Page

logging.getLogger("papermill").setLevel(logging.CRITICAL)
KERNEL = [
    "--log-level=CRITICAL",
    "--HistoryManager.enabled=False",
    # Left to itself, Altair would show an author's chart as HTML that loads Vega from the network.
    "--IPKernelApp.exec_lines=__import__('altair').renderers.enable('mimetype');",
]


def executed(page: Page, root: Path) -> dict[str, Any]:
    """Only the study's name is passed: the chapter reads the rest itself, so no local path enters the notebook."""
    try:
        return papermill.execute_notebook(
            str(page.notebook).replace("{", "{{").replace("}", "}}"),  # papermill takes a path for a template
            None,
            parameters={"name": page.study.params.name} if page.study else {},
            kernel_name="python3",
            language="python",
            progress_bar=False,
            resources={"metadata": {"path": str(root)}},  # the kernel's folder; `cwd` would change ours too
            extra_arguments=KERNEL,
        )
    except papermill.PapermillExecutionError as error:
        study = f" for {page.study.params.name}" if page.study else ""
        cause = " ".join(f"{error.ename}: {error.evalue}".split()).rstrip(".")
        raise UserError(
            f"{page.notebook.name} failed{study}, in code cell {error.exec_count}: {cause}. The site is as it was."
        ) from None
