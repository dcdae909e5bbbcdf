"""What the coordinator hands to a worker."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from soundcheck.models.base import Context
from soundcheck.search.own_code import Code
from soundcheck.system import machine


@dataclass(frozen=True)
class Data:
    """All that a worker ever knows: what models learn from, and what they are scored on."""

    seen: sparse.csr_matrix
    held_out: sparse.csr_matrix
    tastes: tuple[np.ndarray, np.ndarray] | None = None
    train: sparse.csr_matrix | None = None  # the first rows of `seen`, where a model is not to know of the rest
    folds_in: bool = False  # the scored users are among the rest, so the model is handed their histories
    context: Context | None = None  # of `fitted_on`

    @property
    def fitted_on(self) -> sparse.csr_matrix:
        return self.seen if self.train is None else self.train


@dataclass(frozen=True)
class Task:
    work: Callable[[Data, int], Any]  # takes the data and a number of threads
    all_cores: bool
    memory: int
    # An author's model. It gets a new process, so that nothing which one fit leaves in memory reaches another.
    code: Code | None = None

    @property
    def threads(self) -> int:
        return machine.cores() if self.all_cores else 1


@dataclass(frozen=True)
class Died:
    """In place of a task's result, when its worker died on every try."""

    how: str  # as in "its worker was killed by SIGSEGV"


class Pool(Protocol):
    def run(self, tasks: list[Task]) -> Iterator[tuple[int, Any]]:
        """Each task's position and result, as they finish. The caller may add to `tasks` as it goes."""

    def close(self) -> None: ...
