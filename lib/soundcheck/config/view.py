"""The metric and cutoff that a chapter shows, beside those that decided, and how it shows each model."""

from dataclasses import dataclass

from soundcheck.config.params import Words

METRIC_NAMES = {"ndcg": "NDCG", "recall": "Recall", "precision": "Precision", "mrr": "MRR", "map": "MAP", "hit": "Hit"}


def metric_name(metric: str, k: int) -> str:
    return f"{METRIC_NAMES[metric]}@{k}"


@dataclass(frozen=True)
class View:
    metric: str
    k: int
    primary: tuple[str, int]
    words: Words
    colours: dict[str, str]  # by the model's label
    floor: str  # the label of the model that gives everyone the same list

    @property
    def name(self) -> str:
        return metric_name(self.metric, self.k)

    @property
    def primary_name(self) -> str:
        return metric_name(*self.primary)

    @property
    def is_primary(self) -> bool:
        return (self.metric, self.k) == self.primary

    def column(self, field: str = "score") -> str:
        """Where a table that holds every view keeps this one."""
        return f"{field} {self.metric}@{self.k}"
