"""A copy of the recommender that is small enough, and impersonal enough, to publish."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

import eval_core
from soundcheck.models.linear import Weights
from soundcheck.serve import names
from soundcheck.serve.recommender import LEAST, REASONS, Recommender

MIN_LISTENERS = 5  # the weights of an item with one listener are that listener's history
MAX_ITEMS = 4000
MAX_BYTES = 6_000_000  # of arrays; base64 adds a third
MIN_OVERLAP = 0.9
SAMPLED_USERS = 300


@dataclass(frozen=True)
class Export:
    """Each item keeps its largest weights, as 8-bit multiples of one scale per row."""

    items: np.ndarray  # columns of the full model, in rising order, so ties break the same way
    item_names: list[str]
    listeners: np.ndarray
    targets: np.ndarray  # items × kept, uint16
    steps: np.ndarray  # items × kept, int8
    scales: np.ndarray
    embeddings: np.ndarray  # int8

    def recommender(self) -> Recommender:
        """The Python recommender over exactly these numbers, which the browser's script must agree with."""
        size = len(self.items)
        core = np.zeros((size, size), dtype=np.float32)
        np.put_along_axis(core, self.targets.astype(np.int64), self.steps, axis=1)
        weights = Weights(core, self.scales, np.ones(size, dtype=np.float32))
        ids, nobody = [str(item) for item in range(size)], sparse.csr_matrix((0, size))
        return Recommender(weights, self.embeddings, self.listeners, ids, self.item_names, [], nobody)

    def payload(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in ("listeners", "targets", "steps", "scales", "embeddings")}
        return {
            "names": self.item_names,
            "named": names.are_names(self.item_names),
            "plain": names.PLAIN,
            "fillers": names.FILLERS,
            "reasons": REASONS,
            "least": LEAST,
            **{name: base64.b64encode(array.tobytes()).decode() for name, array in arrays.items()},
        }


def publishable(full: Recommender) -> np.ndarray:
    """The items that may be named in public, most played first."""
    order = np.argsort(-full.listeners, kind="stable")
    return order[full.listeners[order] >= MIN_LISTENERS]


def export(full: Recommender) -> tuple[Export, float] | None:
    """The largest catalogue whose pruned weights stay faithful, and its measured top-10 overlap with the full model."""
    popular = publishable(full)[:MAX_ITEMS]
    while len(popular) > 1:
        items = np.sort(popular)
        block = np.vstack([full.weights.between(items, some).T for some in np.array_split(items, 8) if len(some)]).T
        small = _shrunk(full, items, block.astype(np.float32))
        overlap = _overlap(full, small)
        if overlap >= MIN_OVERLAP:
            return small, overlap
        popular = popular[: len(popular) * 3 // 4]
    return None


def _shrunk(full: Recommender, items: np.ndarray, block: np.ndarray) -> Export:
    kept = int(np.clip((MAX_BYTES // len(items) - full.embeddings.shape[1]) // 3, 1, len(items)))
    targets = np.argsort(-np.abs(block), axis=1, kind="stable")[:, :kept]
    steps, scales = _quantised(np.take_along_axis(block, targets, axis=1))
    item_names = [full.item_names[item] for item in items]
    embeddings, _ = _quantised(full.embeddings[items])  # a cosine needs no scale
    return Export(items, item_names, full.listeners[items], targets.astype("<u2"), steps, scales, embeddings)


def _quantised(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = np.maximum(np.abs(rows).max(axis=1) / 127, 1e-30).astype(np.float32)
    return np.round(rows / scales[:, None]).astype(np.int8), scales


def _overlap(full: Recommender, small: Export) -> float:
    """Over real histories, whole and cut to three items as a reader would pick them; the lower of the two means."""
    served, rng = small.recommender(), np.random.RandomState(0)
    sample = full.histories[:SAMPLED_USERS][:, small.items]
    shares: dict[int | None, list[float]] = {3: [], None: []}
    for history in filter(len, np.split(sample.indices, sample.indptr[1:-1])):
        for length, found in shares.items():
            picks = np.sort(rng.permutation(history)[:length])
            truth = eval_core.top_k(full.scores(small.items[picks].astype(np.int32))[small.items], picks, 10)
            ours = eval_core.top_k(served.scores(picks), picks, 10)
            found += [float(np.isin(ours, truth).mean())] if len(truth) else []
    return min(float(np.mean(found)) if found else 0.0 for found in shares.values())
