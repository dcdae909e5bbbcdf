"""A data set in memory: who played what, how often and when."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass
class Events:
    """One row per (user, item), or per (user, item, time) when times are kept. Every id has at least one row."""

    user_ids: list[str]
    item_ids: list[str]
    item_names: list[str]
    user: np.ndarray  # int32 positions in user_ids
    item: np.ndarray  # int32 positions in item_ids
    count: np.ndarray  # float64, above zero
    time: np.ndarray | None = None  # float64
    published: np.ndarray | None = None  # with such files: 0 for a row of `files`, 1 of `validation` and 2 of `test`
    tastes: tuple[np.ndarray, np.ndarray] | None = None  # generated data only: the planted label per user and item
    ordered: bool = False  # `time` is only each row's place in the file
    # What was read, merged and dropped, as counts. It is published, so it holds no id, name or path.
    report: dict[str, Any] = field(default_factory=dict)
