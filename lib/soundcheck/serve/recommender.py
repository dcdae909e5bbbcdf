"""The four-step request: look up, score, mask, rank."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

import eval_core
from soundcheck.models import FLOOR, SERVED
from soundcheck.models.linear import Weights
from soundcheck.serve import names, rerank
from soundcheck.system import files
from soundcheck.system.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from soundcheck.serve.everyone import Lists

FORMAT = 1
REASONS = 3
LEAST = 0.25  # of what the first reason added, for another to be named
INDEX = "recommender.json"
PRIVATE = (f"/{INDEX}", "/histories.npz", "/through.npz", "/core.np?")  # the files that give histories away


@dataclass(slots=True)
class Item:
    id: str
    name: str
    score: float  # x · B, or for the fallback the number of users
    because: list[str]  # with explain=True: the items of the history that added most to the score


@dataclass(slots=True)
class Answer:
    items: list[Item]
    source: str  # the served model's name, or the fallback's when there was no usable history
    matched: dict[str, list[str]]  # each name asked for, and every item that it fits
    unmatched: dict[str, list[str]]  # each name that fits nothing, and near matches


class Catalogue:
    """All of a request but the scoring."""

    name: str  # the model's
    embeddings: np.ndarray  # ALS item vectors, for diversity
    listeners: np.ndarray  # float32 users per item, for the fallback
    item_ids: list[str]
    item_names: list[str]
    user_ids: list[str]
    histories: sparse.csr_matrix

    def recommend(
        self,
        artists: Iterable[str] = (),
        *,
        user: str | None = None,
        ids: Iterable[str] = (),
        k: int = 10,
        diversity: float = 0.0,
        explain: bool = False,
    ) -> Answer:
        """The top k for a known user's history, for items given by name or by id, or for all of these together."""
        _check_length(k)
        if not 0 <= diversity <= 1:
            raise UserError(f"diversity must be from 0 to 1, not {diversity}.")
        found = {name: self.index.find(name) for name in _each(artists)}
        found |= {text: [self._column[text]] if text in self._column else [] for text in _each(ids)}
        history, typed = self.history(user), list(dict.fromkeys(item for fits in found.values() for item in fits))
        if typed:
            history = np.array(sorted({*history.tolist(), *typed}), np.int32)

        scores = self._scores_for(None if user is None else self._row.get(str(user)), history, typed)
        best = self.select(scores, history, int(k), diversity)
        reasons = self._reasons(history, best) if explain and len(history) else [[] for _ in range(len(best))]
        return Answer(
            [
                Item(self.item_ids[item], self.item_names[item], score, because)
                for item, score, because in zip(best.tolist(), scores[best].tolist(), reasons, strict=True)
            ],
            self.name if len(history) else FLOOR,
            {name: [self.item_names[item] for item in fits] for name, fits in found.items() if fits},
            {name: self.index.near(name) for name, fits in found.items() if not fits},
        )

    def recommend_all(self, k: int = 10, out: str | Path | None = None) -> pd.DataFrame | None:
        """Every user's top k as `user`, `item`, `rank` and `score`: a data frame or, with `out`, a file."""
        import pyarrow as pa

        from soundcheck.serve import everyone

        _check_length(k)
        if out is None:
            return pa.concat_tables(everyone.labelled(self._ranked(int(k)), self.user_ids, self.item_ids)).to_pandas()
        everyone.kind_of(Path(out))
        everyone.write(Path(out), self._ranked(int(k)), self.user_ids, self.item_ids, self.name)
        return None

    def history(self, user: str | None) -> np.ndarray:
        """Step 1: a user's items, in rising order; none for an unknown user."""
        row = None if user is None else self._row.get(str(user))
        start = self.histories.indptr
        return self.histories.indices[:0] if row is None else self.histories.indices[start[row] : start[row + 1]]

    def select(self, scores: np.ndarray, seen: np.ndarray, k: int, diversity: float) -> np.ndarray:
        """Steps 3 and 4: mask what has been played, and take the top k."""
        pool = eval_core.top_k(scores, seen, rerank.pool_size(k) if diversity else k)
        return pool[rerank.mmr(scores[pool], self.embeddings[pool], k, diversity)] if diversity and len(pool) else pool

    @cached_property
    def index(self) -> names.Index:
        return names.Index(self.item_names)

    @cached_property
    def _row(self) -> dict[str, int]:
        return {user: row for row, user in enumerate(self.user_ids)}

    @cached_property
    def _column(self) -> dict[str, int]:
        return {item: column for column, item in enumerate(self.item_ids)}

    def _scores_for(self, row: int | None, history: np.ndarray, typed: list[int]) -> np.ndarray:
        """`history` has the user's items and the `typed` ones, in rising order."""
        raise NotImplementedError

    def _ranked(self, k: int) -> Iterable[Lists]:
        raise NotImplementedError

    def _reasons(self, history: np.ndarray, best: np.ndarray) -> list[list[str]]:
        return [[] for _ in best]


@dataclass(frozen=True)
class Recommender(Catalogue):
    """EASE, which can say why, and is saved as plain arrays."""

    name = SERVED
    weights: Weights
    embeddings: np.ndarray
    listeners: np.ndarray
    item_ids: list[str]
    item_names: list[str]
    user_ids: list[str]
    histories: sparse.csr_matrix

    def scores(self, history: np.ndarray) -> np.ndarray:
        """Step 2: x · B, by the kernel that the harness scored with."""
        if not len(history):
            return self.listeners
        return self.weights.score_lists(np.array([0, len(history)], dtype=np.int32), history)[0]

    def save(self, folder: str | Path) -> None:
        """As NumPy arrays and JSON. The folder holds every user's history, so it is as private as the data."""
        folder, weights = Path(folder), self.weights
        files.keep_out_of_git(folder, *(PRIVATE if folder.exists() else ["*"]))
        (folder / INDEX).unlink(missing_ok=True)  # written last: a folder without it is not a recommender
        arrays = {"rows": weights.rows, "columns": weights.columns}
        if "core" not in self._matrices:
            arrays["core"] = weights.core
        for name, array in (arrays | {"embeddings": self.embeddings, "listeners": self.listeners}).items():
            with files.replacing(folder / f"{name}.npy") as file:
                np.save(file, array)
        for name, matrix in self._matrices.items():
            with files.replacing(folder / f"{name}.npz") as file:
                sparse.save_npz(file, matrix, compressed=False)
        self.save_labels(folder)

    def save_labels(self, folder: Path) -> None:
        labels = {"item_ids": self.item_ids, "item_names": self.item_names, "user_ids": self.user_ids}
        files.write(folder / INDEX, json.dumps({"format": FORMAT, "matrices": list(self._matrices), **labels}).encode())

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Arrays are mapped, not read, so a request touches only the rows that it needs."""
        folder = Path(folder)
        saved = json.loads((folder / INDEX).read_bytes()) if (folder / INDEX).is_file() else {}
        if saved.get("format") != FORMAT:
            raise UserError(f"{folder} holds no recommender in format {FORMAT}, which `Recommender.save` writes.")
        matrices = {name: sparse.load_npz(folder / f"{name}.npz") for name in saved["matrices"]}
        core, rows, columns, embeddings, listeners = (
            matrices[name] if name in matrices else np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c"))
            for name in ("core", "rows", "columns", "embeddings", "listeners")
        )
        weights = Weights(core, rows, columns, matrices.get("through"))
        labels = saved["item_ids"], saved["item_names"], saved["user_ids"]
        return cls(weights, embeddings, listeners, *labels, matrices["histories"])

    @property
    def _matrices(self) -> dict[str, sparse.csr_matrix]:
        parts = {"histories": self.histories, "through": self.weights.through, "core": self.weights.core}
        return {name: part for name, part in parts.items() if sparse.issparse(part)}

    def _scores_for(self, row: int | None, history: np.ndarray, typed: list[int]) -> np.ndarray:
        return self.scores(history)

    def _ranked(self, k: int) -> Iterable[Lists]:
        from soundcheck.serve import everyone

        return everyone.ranked(lambda users: self.weights.score(self.histories[users]), self.histories, k)

    def _reasons(self, history: np.ndarray, best: np.ndarray) -> list[list[str]]:
        reasons = []
        for added in self.weights.between(history, best).T:
            most = np.argsort(-added, kind="stable")[:REASONS]
            mattered = most[(added[most] > 0) & (added[most] >= LEAST * added.max())]
            reasons.append([self.item_names[item] for item in history[mattered]])
        return reasons


def _check_length(k: int) -> None:
    if not isinstance(k, Integral) or k < 1:
        raise UserError(f"k must be a whole number of at least 1, not {k}.")


def _each(texts: Iterable[str]) -> Iterable[str]:
    return [texts] if isinstance(texts, str) else map(str, texts)
