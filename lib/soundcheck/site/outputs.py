"""A chart as Markdown that Quarto reads as it is, with its data and its picture as files beside the page."""

import base64
import json
import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
import vl_convert

from soundcheck.system import files, grids
from soundcheck.system.errors import UserError
from soundcheck.tables.recipe import plain
from soundcheck.text import escape

ASSETS = Path(__file__).parent / "assets"
DATASET = "figure"
VEGA_LITE = "application/vnd.vegalite.v5+json"  # the newest that every JupyterLab 4 draws
WIDTH = 600


@dataclass
class PageFiles:
    """The page that a kernel is writing."""

    folder: Path  # where its files go
    address: str  # of that folder in the site
    stem: str
    study: str | None
    figures: list[dict[str, Any]] = field(default_factory=list)  # what an audit needs to know

    def save(self, name: str, content: bytes) -> str:
        """Returns the file's address."""
        files.write(self.folder / "figures" / f"{self.stem}-{name}", content)
        return quote(f"/{self.address}figures/{self.stem}-{name}")

    def chart(self, spec: dict[str, Any], picture: str, notes: dict[str, Any], options: dict[str, Any]) -> str:
        """`notes` are those of `show`, and `options` those of the cell. assets/site.lua lays the figure out."""
        number, datasets = notes.get("number"), spec.get("datasets", {})
        anchor = f"figure-{number}" if number else f"chart-{len(self.figures) + 1}"
        dataset = DATASET if DATASET in datasets else next(iter(datasets), DATASET)
        table = plain(pd.DataFrame(datasets.get(dataset, []), dtype=object))
        links = {
            "Data (CSV)": self.save(f"{anchor}.csv", grids.as_csv([table["columns"], *table["data"]])),
            "Executed notebook": quote(f"/{self.address}notebooks/{self.stem}.ipynb"),
        }
        if runs := notes.get("trials"):
            listed = grids.as_csv([list(runs[0]), *(list(run.values()) for run in runs)])
            links[f"Runs drawn on ({len(runs)})"] = self.save(f"{anchor}-trials.csv", listed)
        csv, study = f"{self.address}figures/{self.stem}-{anchor}.csv", notes.get("study", self.study)
        self.figures.append({"id": anchor, "csv": csv, "study": study, "recipe": notes.get("recipe")})

        rest = {key: rows for key, rows in datasets.items() if key != dataset}
        rows = base64.b64encode(zlib.compress(json.dumps(table["data"]).encode())).decode()  # a third of the size
        parts = {"spec": {**spec, "datasets": rest}, "dataset": dataset, "columns": table["columns"], "rows": rows}
        alt = escape(options.get("fig-alt") or notes.get("alt") or "A chart")
        still = self.save(f"{anchor}.svg", picture.encode())
        width, height = size(picture)
        printed = min(width / 42, 16, 19 * width / max(height, 1))  # so that a tall one fits a page with its caption
        drawing = (
            f'```{{=html}}\n<div class="chart" data-alt="{alt}"></div>'
            f'<script type="application/json" id="{anchor}-data">{grids.as_script(parts)}</script>'
            f'<img class="still" loading="lazy" src="{still}" alt="{alt}">\n```\n\n'
            f'::: {{.content-hidden when-format="html"}}\n![]({still}){{width={printed:.1f}cm}}\n:::\n\n'
        )
        sources = " ".join(f'<a href="{path}" download>{text}</a>' for text, path in links.items())
        sources = f"[{sources}]{{.sources}}"
        if "fig-cap" in options:
            return f"{drawing}{sources}\n"
        caption = f"{f'**Figure {number}.** ' if number else ''}{notes.get('caption', '')} {sources}"
        if str(options.get("label")).startswith("fig-"):  # Quarto makes a figure of the cell
            return f"{drawing}{caption}\n"
        return f":::: {{#{notes.get('label') or f'{anchor} .shown'}}}\n{drawing}{caption}\n::::\n"

    def recommender(self, payload: dict[str, Any]) -> str:
        weights = self.save("recommender.js", f"soundcheckWeights({grids.as_script(payload)});\n".encode())
        link = f'<a href="{weights}" hidden>Its weights</a>'
        return f'```{{=html}}\n<div id="recommender">{link}</div>\n```\n'


def fixed_width(spec: dict[str, Any]) -> dict[str, Any]:
    """A picture has no container to fill, and JupyterLab freezes on a chart that tries."""
    return {**spec, "width": WIDTH} if spec.get("width") == "container" else spec


def svg(spec: dict[str, Any]) -> str:
    theme = json.loads((ASSETS / "chart.json").read_bytes()) | {"background": "white"}
    try:
        return vl_convert.vegalite_to_svg(fixed_width(spec), config=theme, allowed_base_urls=[])
    except ValueError as error:
        raise UserError(f"The chart cannot be drawn: {' '.join(str(error).split())}") from None


def size(picture: str) -> tuple[float, float]:
    found = re.search(r'width="([\d.]+)" height="([\d.]+)"', picture)
    assert found
    return float(found[1]), float(found[2])


def for_notebook(spec: dict[str, Any], picture: str) -> dict[str, Any]:
    """With a PNG, the one kind of figure that JupyterLab shows in a notebook which it does not trust."""
    return {VEGA_LITE: fixed_width(spec), "image/png": png(picture)}


def png(picture: str) -> str:
    return base64.b64encode(vl_convert.svg_to_png(picture)).decode()
