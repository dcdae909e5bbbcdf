"""The report's charts as PDF and SVG, one column wide, and with nothing told by hue alone."""

import html
import json
import re
from pathlib import Path
from typing import Any

import vl_convert

from soundcheck.site import build, contents, stills
from soundcheck.site.outputs import KEY
from soundcheck.system import files

DRAWN, COLUMN = 340, 240  # laid out as for a phone and scaled to a column, in points, which leaves 8-point type
SHAPES = ["circle", "square", "triangle-up", "cross", "triangle-down", "triangle-right", "triangle-left"]
SHAPES += ["M-1,-.4H1V.4H-1Z", "M-.4,-1V1H.4V-1Z", "M-1,-1H1L-1,1H1Z", "M-1,-1V1L1,-1V1Z", "wedge"]
DASHES = [[1, 0], [6, 2], [2, 2], [8, 2, 2, 2], [4, 4], [1, 3]]


def drawn(root: Path, recorded: list[contents.Recorded], chosen: list[contents.Recorded]) -> dict[str, bytes]:
    """From the executed chapters, which are built first if need be."""
    pages, made, captions = contents.pages(root, recorded), dict[str, bytes](), []
    files.keep_out_of_git(root / ".soundcheck", "*")
    with files.locked(root / ".soundcheck" / "site" / "lock"):
        folders = build.built(root, pages, recorded, again=False)
    names = {study.params.name for study in chosen}
    for page in (page for page in pages if page.study is None or page.study.params.name in names):
        folder = folders[page.path]
        made |= {f"figures/{path.name}": path.read_bytes() for path in folder.glob("files/figures/*-picture-*")}
        (notebook,) = folder.glob("files/notebooks/*.ipynb")
        outputs = [output for cell in json.loads(notebook.read_bytes())["cells"] for output in cell.get("outputs", [])]
        charts = [
            (spec, output) for output in outputs for kind, spec in output.get("data", {}).items() if "vegalite" in kind
        ]
        for figure, (spec, output) in zip(json.loads((folder / "figures.json").read_bytes()), charts, strict=True):
            if figure["study"] in (None, *names):
                stem, picture = figure["csv"].removesuffix(".csv"), _narrow(spec, page.notebook.name)
                made |= {f"{stem}.svg": picture.encode(), f"{stem}.pdf": vl_convert.svg_to_pdf(picture)}
                caption = re.sub("</?span[^>]*>", "", output.get("metadata", {}).get(KEY, {}).get("caption", ""))
                captions.append(f"{Path(stem).name}\n{html.unescape(caption).replace('**', '').strip()}\n\n")
    return made | {"figures/captions.txt": "".join(captions).encode()}


def _narrow(spec: dict[str, Any], where: str) -> str:
    layers = spec.get("layer", [spec])
    if not any("shape" in layer.get("encoding", {}) for layer in layers):
        for layer in layers:
            _for_grey(layer, dashed=any("strokeDash" in other.get("encoding", {}) for other in layers))
    if "layer" in spec or "mark" in spec:  # Vega-Lite cannot fit several charts side by side to a width
        spec |= {"width": DRAWN, "autosize": {"type": "fit-x", "contains": "padding"}}
    picture = stills.svg(spec, where)
    size = re.search(r'width="([\d.]+)" height="([\d.]+)"', picture)
    assert size
    return picture.replace(size[0], f'width="{COLUMN}" height="{COLUMN * float(size[2]) / float(size[1]):.1f}"', 1)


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
