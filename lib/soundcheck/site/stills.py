"""A chart as a picture, for where no script can draw it."""

import base64
import json
from pathlib import Path
from typing import Any

from soundcheck.system.errors import UserError

THEME = Path(__file__).parent / "assets" / "chart.json"
WIDTH = 600


def fixed_width(spec: dict[str, Any]) -> dict[str, Any]:
    """A picture has no container to fill, and JupyterLab freezes on a chart that tries."""
    return {**spec, "width": WIDTH} if spec.get("width") == "container" else spec


def svg(spec: dict[str, Any], where: str) -> str:
    import vl_convert

    theme = json.loads(THEME.read_bytes()) | {"background": "white"}
    try:
        return vl_convert.vegalite_to_svg(fixed_width(spec), config=theme, allowed_base_urls=[])
    except ValueError as error:
        raise UserError(f"A chart in {where} cannot be drawn: {' '.join(str(error).split())}") from None


def png(picture: str) -> str:
    """In base64. It is the one kind of figure that JupyterLab shows in a notebook which it does not trust."""
    import vl_convert

    return base64.b64encode(vl_convert.svg_to_png(picture)).decode()
