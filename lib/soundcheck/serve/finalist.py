"""Any finalist as a recommender. It gives no reasons, since only a linear model's score comes apart."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from soundcheck.serve import everyone
from soundcheck.serve.recommender import Catalogue
from soundcheck.system.errors import UserError


@dataclass
class Finalist(Catalogue):
    name: str
    listeners: np.ndarray
    item_ids: list[str]
    item_names: list[str]
    user_ids: list[str]
    histories: sparse.csr_matrix  # with their counts
    places: np.ndarray | None  # of those pairs in time, if the study knows
    ask: Callable[[Callable[[Any], Any]], Any]  # applies a function to the fitted model, wherever that lives
    embed: Callable[[], np.ndarray]
    elsewhere: bool  # the model lives in another process

    @property
    def embeddings(self) -> np.ndarray:  # type: ignore[override]
        return self.embed()

    def save(self, folder: str | Path) -> None:
        raise UserError(f"Only EASE can be saved as arrays. Save the lists of {self.name} with `recommend_all`.")

    def _scores_for(self, row: int | None, history: np.ndarray, typed: list[int]) -> np.ndarray:
        if not len(history):
            return self.listeners
        if row is not None and not typed:
            return self.ask(partial(_of_user, row))
        # An item that the user is not known to have counts as played a usual number of times.
        counts = np.zeros(self.histories.shape[1], np.float32)
        counts[history] = np.median(self.histories.data[:100_000])
        earlier = []
        if row is not None:
            own = slice(*self.histories.indptr[row : row + 2])
            items = self.histories.indices[own]
            counts[items] = self.histories.data[own]
            earlier = (items if self.places is None else items[np.argsort(self.places[own])]).tolist()
        sequence = np.array([item for item in earlier if item not in typed] + typed, np.int32)
        return self.ask(partial(_of_history, self.name, sparse.csr_matrix(counts), sequence))

    def _ranked(self, k: int) -> Iterable[everyone.Lists]:
        return self.ask(partial(_of_everyone, self.histories, k, self.elsewhere))


def _of_user(row: int, model: Any) -> np.ndarray:
    return np.asarray(model.score(np.array([row])), np.float32)[0]


def _of_history(name: str, history: sparse.csr_matrix, sequence: np.ndarray, model: Any) -> np.ndarray:
    itself = getattr(model, "model", model)
    if hasattr(itself, "score_sequence"):
        return np.asarray(itself.score_sequence(sequence), np.float32)
    if not hasattr(itself, "score_histories"):
        raise UserError(f"{name} has no `score_histories`, so it can only serve a user of the data (--user).")
    return np.asarray(model.score_histories(history), np.float32)[0]


def _of_everyone(seen: sparse.csr_matrix, k: int, at_once: bool, model: Any) -> Iterable[everyone.Lists]:
    blocks = everyone.ranked(model.score, seen, k)
    return list(blocks) if at_once else blocks
