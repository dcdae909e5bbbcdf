"""Recent popularity: the same list for everyone, in which an older pair counts for less."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from soundcheck.models.base import Context, Model, Positive, Settings, TrainFacts, log_span

DAY = 86_400


@dataclass
class Trending(Model):
    """An item's score is the logarithm of the sum of 2^(−age / half_life) over its pairs."""

    label = "Trending"
    colour = "#5f7f8f"
    about = "ranks items by how many people came to them lately"
    ordered = True
    cost = (1, 0.2)
    # As shares of the time that train spans.
    ranges = {"half_life": log_span(0.0003, 10)}
    starts = [{"half_life": 0.01}, {"half_life": 0.1}, {"half_life": 1}]

    half_life: Positive = 30.0  # in days

    @classmethod
    def lacks(cls, train: TrainFacts) -> str | None:
        return super().lacks(train) or (None if train.days else "dates")

    @classmethod
    def default_search(cls, train: TrainFacts) -> tuple[Settings, list[Settings]]:
        def days(share: float) -> float:
            return float(f"{share * (train.days or 1):.3g}")

        shares = cls.ranges["half_life"]
        starts = [{"half_life": days(start["half_life"])} for start in cls.starts]
        return {"half_life": log_span(days(shares["low"]), days(shares["high"]))}, starts

    def fit(self, train: csr_matrix, context: Context) -> None:  # type: ignore[override]
        assert context.times is not None
        halvings = (context.times - context.times.max()) / (self.half_life * DAY)
        scores = np.full(train.shape[1], -np.inf)
        np.logaddexp2.at(scores, train.indices, halvings)  # as logarithms, since an old pair's weight would round to 0
        self.train, self.scores = train, scores.clip(2 * halvings.min() - 1).astype(np.float32)

    def score_histories(self, rows: csr_matrix) -> np.ndarray:
        return self.scores[None].repeat(rows.shape[0], axis=0)
