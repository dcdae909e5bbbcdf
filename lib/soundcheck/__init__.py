"""Offline recommender studies whose numbers can be believed. Names load on first use, to keep start-up short."""

import importlib
from typing import Any

from soundcheck.system.errors import refuse_windows

__version__ = "0.1.0"
_HOMES = {
    "Recommender": "soundcheck.serve.recommender",
    "Study": "soundcheck.study.lifecycle",
    "UserError": "soundcheck.system.errors",
    "compare": "soundcheck.comparison",
    "export": "soundcheck.paper",
    "init": "soundcheck.start",
    "render": "soundcheck.site.render",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'soundcheck' has no attribute {name!r}")
    if name != "UserError":
        refuse_windows()
    return getattr(importlib.import_module(_HOMES[name]), name)
