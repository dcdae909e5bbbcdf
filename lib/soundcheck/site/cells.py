"""Quarto's options for a code cell: the `#|` lines at its top."""

import re
from typing import Any

import yaml

from soundcheck.system.errors import UserError

HONOURED = {"echo", "eval", "output", "include", "code-fold", "code-summary", "label", "fig-cap", "fig-alt", "tbl-cap"}
HARMLESS = {"warning", "message"}  # a kernel's warnings never reach a page


def options(source: str, defaults: dict[str, Any], where: str) -> tuple[dict[str, Any], str]:
    """The cell's options over the `execute:` section of `_quarto.yml`, and its code without them."""
    header = re.match(r"\s*(#\s?\|.*\n?)*", source)
    assert header
    try:
        given = yaml.safe_load(re.sub(r"(?m)^\s*#\s?\| ?", "", header[0])) or {}
    except yaml.YAMLError:
        given = None
    if not isinstance(given, dict):
        raise UserError(f"{where}: write each cell option as `#| name: value`, not as {header[0].strip()!r}.")
    return defaults | given, source[header.end() :]


def ignored(given: dict[str, Any]) -> list[str]:
    return sorted(given.keys() - HONOURED - HARMLESS)
