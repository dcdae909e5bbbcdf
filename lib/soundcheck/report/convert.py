"""Turning an executed notebook into Markdown for Quarto, and the files that go with its page."""

import base64
import html
import re
from dataclasses import dataclass, field
from typing import Any

import nbformat
import pandas as pd
import vl_convert

from soundcheck.errors import UserError
from soundcheck.report.contents import Page
from soundcheck.report.outputs import DATASET, KEY, RECOMMENDER, as_csv, as_script
from soundcheck.tables.recipe import plain
from soundcheck.text.markup import escape

HIDDEN = {"parameters", "injected-parameters", "setup"}
STILL_WIDTH = 600


@dataclass
class Converted:
    markdown: str = ""
    files: dict[str, bytes] = field(default_factory=dict)  # relative to the page's folder
    figures: list[dict[str, Any]] = field(default_factory=list)  # what an audit needs to know


def convert(notebook: Any, page: Page, theme: dict[str, Any]) -> Converted:
    return _Converter(page, theme).convert(notebook)


class _Converter:
    def __init__(self, page: Page, theme: dict[str, Any]) -> None:
        self.page, self.theme, self.result = page, theme, Converted()
        self.stem = page.notebook.stem
        self.notebook = f"notebooks/{self.stem}.ipynb"

    def convert(self, notebook: Any) -> Converted:
        blocks = []
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                blocks.append(cell.source)
            elif cell.cell_type == "code":
                shown = list(filter(None, map(self._output, cell.outputs)))
                folded = not HIDDEN & set(cell.metadata.get("tags", [])) and cell.source.strip() and shown
                blocks += [*shown, _code(cell.source)] if folded else shown
        self.result.markdown = "\n\n".join(blocks) + "\n"
        self.result.files[self.notebook] = _published(notebook)
        return self.result

    def _output(self, output: Any) -> str:
        data, notes = output.get("data", {}), output.get("metadata", {}).get(KEY, {})
        if output.output_type == "stream":  # warnings and progress go to stderr, and may name local paths
            return _preformatted(output.text) if output.name == "stdout" else ""
        if notes.get("skip"):
            return ""
        if chart := next((kind for kind in data if kind.startswith("application/vnd.vegalite.")), None):
            return self._figure(data[chart], notes)
        if RECOMMENDER in data:
            name = f"figures/{self.stem}-recommender.js"
            self.result.files[name] = f"soundcheckWeights({as_script(data.pop(RECOMMENDER))});\n".encode()
            return _raw(f'<div id="recommender" data-weights="{escape(name)}"></div>')
        if "text/markdown" in data:
            return f"::: {{.banner}}\n{data['text/markdown']}\n:::" if notes.get("banner") else data["text/markdown"]
        if "image/png" in data:
            name = f"figures/{self.stem}-picture-{len(self.result.files)}.png"
            self.result.files[name] = base64.b64decode(data["image/png"])
            return _raw(
                f'<img class="picture" src="{escape(name)}" alt="{escape(data.get("text/plain", "A figure"))}">'
            )
        if "text/html" in data:
            return _raw(f'<div class="scrolls" tabindex="0">{data["text/html"]}</div>')
        return _preformatted(data.get("text/plain", ""))

    def _figure(self, spec: dict[str, Any], notes: dict[str, Any]) -> str:
        number = notes.get("number")
        anchor = f"figure-{number}" if number else f"chart-{len(self.result.figures) + 1}"
        name, files = f"figures/{self.stem}-{anchor}", self.result.files
        datasets = spec.get("datasets", {})
        dataset = DATASET if DATASET in datasets else next(iter(datasets), DATASET)
        table = plain(pd.DataFrame(datasets.get(dataset, []), dtype=object))
        files[f"{name}.csv"] = as_csv(table["columns"], table["data"])
        files[f"{name}.svg"] = self._still(spec)
        links = {"Data (CSV)": f"{name}.csv", "Executed notebook": self.notebook}
        if trials := notes.pop("trials", None):
            files[f"{name}-trials.csv"] = as_csv(list(trials[0]), [list(run.values()) for run in trials])
            links[f"Trials drawn on ({len({run['trial'] for run in trials})})"] = f"{name}-trials.csv"
        study = notes.get("study") or (self.page.study and self.page.study.params.name)
        self.result.figures.append({"id": anchor, "csv": f"{name}.csv", "study": study, "recipe": notes.get("recipe")})

        rest = {key: rows for key, rows in datasets.items() if key != dataset}
        embedded = as_script({"spec": {**spec, "datasets": rest}, "dataset": dataset, **table})
        alt, label = notes.get("alt", "A chart"), f"<strong>Figure {number}.</strong> " if number else ""
        return _raw(
            f'<figure id="{anchor}"><div class="chart" data-alt="{alt}"></div>'
            f'<script type="application/json" id="{anchor}-data">{embedded}</script>'
            f'<noscript><img class="picture" src="{escape(name)}.svg" alt="{alt}"></noscript>'
            f'<figcaption>{label}{notes.get("caption", "")} <span class="sources">'
            + " ".join(f'<a href="{escape(path)}" download>{text}</a>' for text, path in links.items())
            + "</span></figcaption></figure>"
        )

    def _still(self, spec: dict[str, Any]) -> bytes:
        """The picture for readers without JavaScript."""
        width = STILL_WIDTH if spec.get("width", "container") == "container" else spec["width"]
        try:
            return vl_convert.vegalite_to_svg(
                {**spec, "width": width}, config=self.theme, allowed_base_urls=[]
            ).encode()
        except ValueError as error:
            raise UserError(
                f"A chart in {self.page.notebook.name} cannot be drawn: {' '.join(str(error).split())}"
            ) from None


def _published(notebook: Any) -> bytes:
    """Less papermill's notes and the kernel's warnings, which hold local paths."""
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.get("tags", [])}
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return nbformat.writes(nbformat.from_dict(notebook), indent=None).encode()


def _code(source: str) -> str:
    return "::: {.cell}\n" + _fenced(source, "{.python .cell-code shortcodes=false}") + "\n:::"


def _preformatted(text: str) -> str:
    return _raw(f'<pre tabindex="0">{html.escape(text)}</pre>') if text.strip() else ""


def _raw(markup: str) -> str:
    return _fenced(markup, "{=html}")


def _fenced(content: str, attributes: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    return f"{fence}{attributes}\n{content}\n{fence}"
