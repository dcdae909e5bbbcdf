"""A chart as a picture, for where no script can draw it."""

import json
from collections.abc import Callable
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

    return _drawn(vl_convert.vegalite_to_svg, spec, where)


def png(spec: dict[str, Any], where: str) -> bytes:
    import vl_convert

    return _drawn(vl_convert.vegalite_to_png, {**spec, "background": "white"}, where)


def _drawn(convert: Callable[..., Any], spec: dict[str, Any], where: str) -> Any:
    try:
        return convert(fixed_width(spec), config=json.loads(THEME.read_bytes()), allowed_base_urls=[])
    except ValueError as error:
        raise UserError(f"A chart in {where} cannot be drawn: {' '.join(str(error).split())}") from None
