"""Item-item neighbours under BM25 weights, as `implicit` defines them."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import csr_matrix

from soundcheck.models.base import (
    Count,
    Fraction,
    Model,
    NotNegative,
    Settings,
    TrainFacts,
    added,
    log_span,
    reweighted,
    span,
)


@dataclass
class BM25(Model):
    """An item scores the sum of its similarities to the user's items. Defaults are implicit's."""

    label = "BM25"
    colour = "#009e73"
    about = "recommends the neighbours of a person's items, with weights borrowed from text search"
    citation = """@article{robertson2009,
        author = {Robertson, Stephen and Zaragoza, Hugo}, year = 2009,
        title = {The Probabilistic Relevance Framework: {BM25} and Beyond},
        journal = {Foundations and Trends in Information Retrieval}, volume = 3, number = 4, pages = {333--389},
        doi = {10.1561/1500000019}}"""
    cost = (5, 8)
    ranges = {
        "neighbours": log_span(10, 3000),
        "k1": log_span(0.03, 300),
        "b": span(0, 1),
        "counts": {"choose": ["log", "binary", "raw"]},
        "solver": "native",
    }
    starts = [
        {"neighbours": 1000, "k1": 0.5, "b": 0.9, "counts": "log"},
        {"neighbours": 100, "k1": 0.5, "b": 0.5, "counts": "log"},
        {"neighbours": 600, "k1": 20, "b": 0.2, "counts": "binary"},
    ]
    libraries = ("implicit",)

    neighbours: Count = 20  # counting the item itself
    k1: NotNegative = 1.2
    b: Fraction = 0.75
    counts: Literal["raw", "log", "binary"] = "raw"
    solver: Literal["implicit", "native"] = added("implicit")  # ours is faster, and keeps others among equals

    @classmethod
    def default_search(cls, train: TrainFacts) -> tuple[Settings, list[Settings]]:
        """A large catalogue gets fewer neighbours, which bounds the memory."""
        ranges, starts = super().default_search(train)
        most = min(max(30_000_000 // train.items, 100), ranges["neighbours"]["high"])
        fixed = {} if train.counted else {"counts": "binary"}
        starts = [start | fixed | {"neighbours": min(start["neighbours"], most)} for start in starts]
        return ranges | fixed | {"neighbours": log_span(ranges["neighbours"]["low"], most)}, starts

    @classmethod
    def needs(cls, settings: Settings) -> tuple[str, ...]:
        return () if settings.get("solver") == "native" else cls.libraries

    def fit(self, train: csr_matrix) -> None:
        self.train = train
        self.similarity = (self._native if self.solver == "native" else self._by_implicit)(self._counted(train))

    def _native(self, x: csr_matrix) -> csr_matrix:
        """An item is a document, and a user a term."""
        from soundcheck.models.neighbours import top_products

        lengths, terms, ones = x.sum(axis=0).A1, np.diff(x.indptr), np.ones(x.shape[1])
        damping = self.k1 * (1 - self.b + self.b * lengths / lengths.mean())
        rarity = np.repeat(np.log(x.shape[1]) - np.log1p(terms), terms)
        weights = reweighted(x, x.data * (self.k1 + 1) / (damping[x.indices] + x.data) * rarity)
        return top_products(weights.T.tocsr(), weights, self.neighbours, ones, ones, own=False)

    def _by_implicit(self, x: csr_matrix) -> csr_matrix:
        import numpy as np
        from implicit.nearest_neighbours import BM25Recommender
        from implicit.utils import ParameterWarning

        knn = BM25Recommender(K=min(self.neighbours, x.shape[1]), K1=self.k1, B=self.b, num_threads=1)
        with warnings.catch_warnings(action="ignore", category=ParameterWarning):  # about its own COO matrix
            knn.fit(x, show_progress=False)  # it applies the BM25 weights itself
        return knn.similarity.astype(np.float32)

    def score_histories(self, rows: csr_matrix) -> np.ndarray:
        from soundcheck.models.kernels import sum_sparse_rows

        return sum_sparse_rows(self._counted(rows), self.similarity)

    def _counted(self, rows: csr_matrix) -> csr_matrix:
        return reweighted(rows, {"raw": rows.data, "log": np.log1p(rows.data), "binary": 1}[self.counts])

    def memory(self, users: int, items: int) -> int:
        return 40 * items * min(self.neighbours, items)
