"""The report's charts as PDF and SVG, one column wide, and with nothing told by hue alone."""

import base64
import html
import re
from pathlib import Path
from typing import Any

import vl_convert

from soundcheck.site import outputs
from soundcheck.site.notebooks import KEY
from soundcheck.site.project import Project

PICTURES = {"image/svg+xml": "svg", "image/png": "png", "image/jpeg": "jpg"}
DRAWN, COLUMN = 340, 240  # laid out as for a phone and scaled to a column, in points, which leaves 8-point type
SHAPES = ["circle", "square", "triangle-up", "cross", "triangle-down", "triangle-right", "triangle-left"]
SHAPES += ["M-1,-.4H1V.4H-1Z", "M-.4,-1V1H.4V-1Z", "M-1,-1H1L-1,1H1Z", "M-1,-1V1L1,-1V1Z", "wedge"]
DASHES = [[1, 0], [6, 2], [2, 2], [8, 2, 2, 2], [4, 4], [1, 3]]


def drawn(project: Project, studies: list[str]) -> dict[str, bytes]:
    """From the executed chapters. A picture that a chapter drew itself is copied as it is."""
    made, captions = dict[str, bytes](), []
    for page in (page for page in project.pages if page.study is None or page.study.params.name in studies):
        figures = iter(project.figures(page))
        for output in (output for cell in project.notebook(page)["cells"] for output in cell.get("outputs", [])):
            data = output.get("data", {})
            if outputs.VEGA_LITE not in data:
                for kind in data.keys() & PICTURES.keys():
                    content = data[kind].encode() if kind == "image/svg+xml" else base64.b64decode(data[kind])
                    made[f"figures/{page.stem}-picture-{len(made)}.{PICTURES[kind]}"] = content
            elif (figure := next(figures))["study"] in (None, *studies):
                stem, picture = Path(figure["csv"]).stem, _narrow(data[outputs.VEGA_LITE])
                made |= {f"figures/{stem}.svg": picture.encode(), f"figures/{stem}.pdf": vl_convert.svg_to_pdf(picture)}
                caption = re.sub("</?span[^>]*>", "", output["metadata"].get(KEY, {}).get("caption", ""))
                captions.append(f"{stem}\n{html.unescape(caption).replace('**', '').strip()}\n\n")
    return made | {"figures/captions.txt": "".join(captions).encode()}


def _narrow(spec: dict[str, Any]) -> str:
    layers = spec.get("layer", [spec])
    if not any("shape" in layer.get("encoding", {}) for layer in layers):
        for layer in layers:
            _for_grey(layer, dashed=any("strokeDash" in other.get("encoding", {}) for other in layers))
    faceted = spec.get("encoding", {}).keys() & {"row", "column", "facet"}
    if ("layer" in spec or "mark" in spec) and not faceted:  # Vega-Lite cannot fit several charts to one width
        spec |= {"width": DRAWN, "autosize": {"type": "fit-x", "contains": "padding"}}
    picture = outputs.svg(spec)
    width, height = outputs.size(picture)
    return re.sub(
        'width="[^"]*" height="[^"]*"', f'width="{COLUMN}" height="{COLUMN * height / width:.1f}"', picture, count=1
    )


def _for_grey(layer: dict[str, Any], dashed: bool) -> None:
    """What a legend names by colour also gets a shape, a dash or, for a bar, its own lightness."""
    encoding, mark = layer.get("encoding", {}), layer.get("mark", {})
    colour, mark = encoding.get("color", {}), {"type": mark} if isinstance(mark, str) else mark
    if colour.get("type") != "nominal" or colour.get("legend", {}) is None:
        return
    domain = {"domain": colour["scale"]["domain"]} if "domain" in colour.get("scale", {}) else {}
    if mark.get("type") in ("bar", "rect", "area"):
        colour["scale"] = domain | {"scheme": {"name": "cividis", "extent": [-0.1, 1.1]}}
    elif mark.get("type") == "line" and not mark.get("point"):
        encoding.setdefault("strokeDash", colour | {"scale": domain | {"range": DASHES}})
    elif mark.get("type") in ("line", "point") and "shape" not in mark and not dashed:
        encoding["shape"] = colour | {"scale": domain | {"range": SHAPES}}
        if isinstance(mark.get("point"), dict):
            mark["point"]["size"] = max(mark["point"].get("size", 0), 60)
