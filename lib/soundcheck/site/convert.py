"""Turning an executed notebook into Markdown for Quarto, and the files that go with its page."""

import base64
import html
import mimetypes
import re
import sys
from dataclasses import dataclass, field
from typing import Any

import nbformat
import pandas as pd

from soundcheck.site import cells, stills
from soundcheck.site.contents import Page
from soundcheck.site.outputs import DATASET, KEY, RECOMMENDER, as_csv, as_script
from soundcheck.tables.recipe import plain
from soundcheck.text import escape

HIDDEN = {"parameters", "injected-parameters", "setup"}
PICTURES = ("image/svg+xml", "image/png", "image/jpeg", "image/gif")
Options = dict[str, Any]


@dataclass
class Converted:
    markdown: str = ""
    files: dict[str, bytes] = field(default_factory=dict)  # relative to the page's folder
    figures: list[dict[str, Any]] = field(default_factory=list)  # what an audit needs to know


def convert(notebook: Any, page: Page, defaults: Options) -> Converted:
    """`defaults` is the `execute:` section of `_quarto.yml`."""
    return _Converter(page, defaults).convert(notebook)


class _Converter:
    def __init__(self, page: Page, defaults: Options) -> None:
        self.page, self.defaults, self.result = page, defaults, Converted()
        self.stem = f"{page.study.params.name}-{page.notebook.stem}" if page.study else page.notebook.stem
        self.notebook = f"notebooks/{self.stem}.ipynb"

    def convert(self, notebook: Any) -> Converted:
        blocks = []
        for cell in notebook.cells:
            blocks += self._code_cell(cell) if cell.cell_type == "code" else [self._prose(cell)]
        self.result.markdown = "\n\n".join(blocks) + "\n"
        published = _published(notebook)
        self.result.files[self.notebook] = published.encode()
        self.result.files[f"{self.notebook}.js"] = (
            f"soundcheckNotebook({as_script(published)});\n".encode()
        )  # see site.js
        return self.result

    def _prose(self, cell: Any) -> str:
        if cell.cell_type == "raw":
            return cell.source if cell.source.startswith("---") else ""  # a page's own options
        source = cell.source
        for name, pasted in cell.get("attachments", {}).items():
            kind, content = next(iter(pasted.items()))
            source = source.replace(f"attachment:{name}", self._picture_file(kind, content))
        return source

    def _code_cell(self, cell: Any) -> list[str]:
        own, code = cells.options(cell.source, {}, self.page.notebook.name)
        if ignored := cells.ignored(own):
            print(f"{self.page.notebook.name}: `#| {'`, `#| '.join(ignored)}` has no effect.", file=sys.stderr)
        options = self.defaults | own
        if options.get("include") is False or options.get("output") is False:
            cell.outputs = []  # or the notebook that readers download would show them
        shown = [block for output in cell.outputs if (block := self._output(output, options))]
        if shown and ("tbl-cap" in options or str(options.get("label", "")).startswith("tbl-")):
            shown = [_captioned("\n\n".join(shown), options.get("tbl-cap", ""), options.get("label"))]
        unasked = bool(shown or {"eval", "output"} & own.keys()) and not HIDDEN & set(cell.metadata.get("tags", []))
        echo = own.get("echo", unasked and options.get("echo", True)) and options.get("include", True)
        return [*shown, _code(code, options)] if echo and code.strip() else shown

    def _output(self, output: Any, options: Options) -> str:
        data, notes = output.get("data", {}), output.get("metadata", {}).get(KEY, {})
        if output.output_type == "stream":  # warnings and progress go to stderr, and may name local paths
            text = output.text if output.name == "stdout" else ""
            return text if options.get("output") == "asis" else _preformatted(text)
        if notes.get("skip"):
            return ""
        if chart := next((kind for kind in data if kind.startswith("application/vnd.vegalite.")), None):
            return self._chart(data, chart, notes, options)
        if RECOMMENDER in data:
            name = f"figures/{self.stem}-recommender.js"
            self.result.files[name] = f"soundcheckWeights({as_script(data.pop(RECOMMENDER))});\n".encode()
            return _raw(f'<div id="recommender" data-weights="{escape(name)}"></div>')
        if "text/markdown" in data:
            return f"::: {{.banner}}\n{data['text/markdown']}\n:::" if notes.get("banner") else data["text/markdown"]
        if kind := next((kind for kind in PICTURES if kind in data), None):
            alt = escape(options.get("fig-alt") or data.get("text/plain", "A figure"))
            picture = _raw(f'<img class="picture" src="{escape(self._picture_file(kind, data[kind]))}" alt="{alt}">')
            return _captioned(picture, options.pop("fig-cap", ""), _figure_label(options))
        if "text/html" in data:
            return _raw(f'<div class="scrolls" tabindex="0">{data["text/html"]}</div>')
        return data.get("text/latex") or _preformatted(data.get("text/plain", ""))

    def _picture_file(self, kind: str, content: str) -> str:
        name = f"figures/{self.stem}-picture-{len(self.result.files)}{mimetypes.guess_extension(kind)}"
        self.result.files[name] = content.encode() if content.lstrip().startswith("<") else base64.b64decode(content)
        return name

    def _chart(self, data: dict[str, Any], kind: str, notes: dict[str, Any], options: Options) -> str:
        spec, number = data[kind], notes.get("number")
        anchor = f"figure-{number}" if number else f"chart-{len(self.result.figures) + 1}"
        name, files = f"figures/{self.stem}-{anchor}", self.result.files
        datasets = spec.get("datasets", {})
        dataset = DATASET if DATASET in datasets else next(iter(datasets), DATASET)
        table = plain(pd.DataFrame(datasets.get(dataset, []), dtype=object))
        files[f"{name}.csv"] = as_csv(table["columns"], table["data"])
        picture = stills.svg(spec, self.page.notebook.name)
        files[f"{name}.svg"] = picture.encode()
        data[kind], data["image/png"] = stills.fixed_width(spec), stills.png(picture)  # for the downloaded notebook
        links = {"Data (CSV)": f"{name}.csv", "Executed notebook": self.notebook}
        if trials := notes.pop("trials", None):
            files[f"{name}-trials.csv"] = as_csv(list(trials[0]), [list(run.values()) for run in trials])
            links[f"Trials drawn on ({len({run['trial'] for run in trials})})"] = f"{name}-trials.csv"
        study = notes.get("study") or (self.page.study and self.page.study.params.name)
        self.result.figures.append({"id": anchor, "csv": f"{name}.csv", "study": study, "recipe": notes.get("recipe")})

        rest = {key: rows for key, rows in datasets.items() if key != dataset}
        embedded = as_script({"spec": {**spec, "datasets": rest}, "dataset": dataset, **table})
        alt = escape(notes.get("alt") or options.get("fig-alt") or "A chart")
        drawing = (
            f'<div class="chart" data-alt="{alt}"></div>'
            f'<script type="application/json" id="{anchor}-data">{embedded}</script>'
            f'<noscript><img class="picture" src="{escape(name)}.svg" alt="{alt}"></noscript>'
        )
        sources = " ".join(f'<a href="{escape(path)}" download>{text}</a>' for text, path in links.items())
        caption = f'{options.pop("fig-cap", None) or notes.get("caption", "")} <span class="sources">{sources}</span>'
        if label := notes.get("label") or _figure_label(options):
            return _captioned(_raw(drawing), caption, label)
        return _captioned(_raw(drawing), f"**Figure {number}.** {caption}" if number else caption, None, anchor)


def _figure_label(options: Options) -> str | None:
    """It goes to the cell's first figure."""
    return options.pop("label") if str(options.get("label", "")).startswith("fig-") else None


def _captioned(body: str, caption: str, label: str | None, anchor: str = "") -> str:
    """The caption stays Markdown, so that it can cite. With a label, Quarto numbers it and resolves references."""
    if label:
        return f"::: {{#{label}}}\n\n{body}\n\n{caption}\n:::"
    if not caption:
        return body
    opening = f'<figure id="{anchor}">' if anchor else "<figure>"
    return "\n\n".join([_raw(opening), body, _raw("<figcaption>"), caption, _raw("</figcaption></figure>")])


def _published(notebook: Any) -> str:
    """Less papermill's notes and the kernel's warnings, which hold local paths.

    The cell that names the study becomes the notebook's own parameters, or a rerun under papermill would replace it.
    """
    notebook.metadata.pop("papermill", None)
    named = any("injected-parameters" in cell.metadata.get("tags", []) for cell in notebook.cells)
    renamed = {"parameters": "defaults", "injected-parameters": "parameters"} if named else {}
    for cell in notebook.cells:
        cell.metadata = {"tags": [renamed.get(tag, tag) for tag in cell.metadata.get("tags", [])]}
        if "outputs" in cell:
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return nbformat.writes(nbformat.from_dict(notebook), indent=None)


def _code(source: str, options: Options) -> str:
    folding = f' code-fold="{str(options["code-fold"]).lower()}"' if "code-fold" in options else ""
    summary = f' code-summary="{escape(options["code-summary"])}"' if "code-summary" in options else ""
    return "::: {.cell}\n" + _fenced(source, f"{{.python .cell-code shortcodes=false{folding}{summary}}}") + "\n:::"


def _preformatted(text: str) -> str:
    return _raw(f'<pre tabindex="0">{html.escape(text)}</pre>') if text.strip() else ""


def _raw(markup: str) -> str:
    return _fenced(markup, "{=html}")


def _fenced(content: str, attributes: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    return f"{fence}{attributes}\n{content}\n{fence}"
