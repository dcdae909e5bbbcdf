"""The metric and cutoff that a chapter shows, beside those that decided."""

from dataclasses import dataclass

from soundcheck.params import Words
from soundcheck.wording import metric_name


@dataclass(frozen=True)
class View:
    metric: str
    k: int
    primary: tuple[str, int]
    words: Words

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
