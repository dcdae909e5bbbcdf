"""The data behind every figure, as data frames made from a study's records alone.

Each function of these modules that is marked `@table` is also `tables.NAME`.
"""

from collections.abc import Callable

import pandas as pd

from soundcheck.tables import finalists, harness, recipe, served, split, trials  # noqa: F401


def __getattr__(name: str) -> Callable[..., pd.DataFrame]:
    if name not in recipe.MAKERS:
        raise AttributeError(f"module 'soundcheck.tables' has no attribute {name!r}")
    return recipe.MAKERS[name]


def __dir__() -> list[str]:
    return list(recipe.MAKERS)
