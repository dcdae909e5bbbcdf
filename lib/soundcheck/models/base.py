"""What the search asks of a built-in model."""

from __future__ import annotations

from dataclasses import field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from annotated_types import Ge, Gt, Lt

if TYPE_CHECKING:
    import numpy as np
    from scipy.sparse import csr_matrix

Count = Annotated[int, Ge(1)]
Positive = Annotated[float, Gt(0)]
NotNegative = Annotated[float, Ge(0)]
Share = Annotated[float, Ge(0), Lt(1)]


class Model:
    """A dataclass whose fields are its settings. Their defaults are the untuned baseline that the report shows."""

    label: ClassVar[str]
    colour: ClassVar[str]  # on every page, light or dark; those of Okabe and Ito suit colour-blind readers
    about: ClassVar[str]  # completes a sentence that begins with the label
    citation: ClassVar[str] = ""  # a BibTeX entry
    ranges: ClassVar[dict[str, Any]] = {}  # what `init` has the search try
    sweep: ClassVar[dict[str, Any]] = {}
    random: ClassVar[bool] = False  # if so it has a `seed`, and its finalist is refitted under several
    all_cores: ClassVar[bool] = False  # otherwise a trial takes one thread, and trials run side by side
    libraries: ClassVar[tuple[str, ...]] = ()  # beside NumPy, SciPy and numba; the log records their versions
    # Settings that `adjust` can raise on a fitted model, with the very result of a fresh fit.
    adjustable: ClassVar[tuple[str, ...]] = ()

    def fit(self, train: csr_matrix) -> None:
        """Learn from a float32 users × items matrix of play counts, without changing it."""
        raise NotImplementedError

    def score(self, users: np.ndarray) -> np.ndarray:
        """One row of float32 scores per user. Several threads may call this at once."""
        raise NotImplementedError

    def adjust(self) -> None:
        """Catch up with a change to the `adjustable` settings."""
        raise NotImplementedError

    def resolved(self) -> dict[str, Any]:
        """What the settings that depend on the machine come to on this one."""
        return {}

    def memory(self, users: int, items: int) -> int:
        """Bytes that fitting needs beside the data."""
        return 0


def added(default: Any) -> Any:
    """A setting that record format 1 did not have. Its default must be how the model behaved without it."""
    return field(default=default, metadata={"added": True})


def reweighted(matrix: csr_matrix, values: np.ndarray | float = 1) -> csr_matrix:
    """The same pairs with other values; with none given, the binary matrix."""
    result = matrix.astype("float32")
    result.data[:] = values
    return result
