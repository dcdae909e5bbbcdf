"""What other people's future is worth, measured on train and search-test alone.

The pairs are cut at one date. Everyone is scored on what they found after it: once by models that know only what came
before, and once by models that have also seen what the other half of the users did afterwards.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

import eval_core
from soundcheck.record.parts import added, rows_only
from soundcheck.search import trial
from soundcheck.search.task import Data


@dataclass(frozen=True)
class Shortcut:
    fits: list[trial.Fit]
    early: sparse.csr_matrix
    known: sparse.csr_matrix
    metric: str
    k: int

    def __call__(self, data: Data, threads: int) -> dict[str, Any]:
        scored, odd = self.early.getnnz(axis=1) > 0, np.arange(self.early.shape[0]) % 2 == 1
        later = rows_only(added(self.known, self.early), scored)
        users = int(np.count_nonzero(later.getnnz(axis=1)))
        scores = {}
        for fit in self.fits if users else []:
            with_future = [
                self._total(
                    fit, rows_only(self.early, half) + rows_only(self.known, ~half), rows_only(later, half), threads
                )
                for half in (odd, ~odd)
            ]
            scores[fit.model] = {
                "past": self._total(fit, self.early, later, threads) / users,
                "future": sum(with_future) / users,
            }
        return {"users": users, "scores": scores}

    def _total(self, fit: trial.Fit, train: sparse.csr_matrix, targets: sparse.csr_matrix, threads: int) -> float:
        with trial.limited(fit, threads):
            ranks, _ = trial.rank(fit.fitted(train), Data(train, targets), threads)
        ranks[train.getnnz(axis=0)[targets.indices] == 0] = eval_core.NEVER
        held = np.diff(targets.indptr)
        return float(eval_core.metrics(eval_core.ascending(ranks, held), held, self.k)[self.metric].sum())
