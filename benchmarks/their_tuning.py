"""The peers' tuners. Each is timed from its imports to its last trial, and its winner is then scored by our harness."""

import logging
from typing import Any

import numpy as np
from measuring import TRIALS, Case, K, Result, timed
from scipy import sparse

# With the later variants that we search too.
IRSPACK = {
    "als": "IALSRecommender",
    "itemknn": "AsymmetricCosineKNNRecommender",
    "userknn": "AsymmetricCosineUserKNNRecommender",
    "rp3beta": "RP3betaRecommender",
    "ease": "EDLAERecommender",
}
BATCH = 1024  # users that irspack ranks at a time


def laid_out(model: Any) -> Any:
    """irspack copies or converts its matrices for every batch that it ranks, unless they are in float32 and by rows."""
    for name in "_W", "U_", "_X_csc", "X_train_all":
        if (matrix := getattr(model, name, None)) is not None:
            rows = sparse.csr_matrix if sparse.issparse(matrix) else np.ascontiguousarray
            setattr(model, name, rows(matrix, dtype=np.float32))
    return model


def irspack_tuned(case: Case, name: str) -> Result:
    """With its own ranges. It gets the pairs without counts, as its docs have it, and no item without a user."""
    used = np.flatnonzero(case.train.getnnz(axis=0))
    train = case.binary[:, used]

    def tune() -> tuple[Any, dict[str, Any]]:
        import irspack
        import optuna

        class Quick(getattr(irspack, IRSPACK[name])):  # type: ignore[misc]
            def _learn(self) -> None:
                super()._learn()
                laid_out(self)

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        kind = irspack.IALSRecommender if name == "als" else Quick
        evaluator = irspack.Evaluator(case.test[:, used], cutoff=K, n_threads=case.threads, mb_size=BATCH)
        quiet = logging.getLogger("quiet")
        return kind, kind.tune(train, evaluator, n_trials=TRIALS, tuning_random_seed=0, logger=quiet)[0]

    seconds, (kind, best) = timed(tune)
    winner = kind(train, **best).learn()
    return {"seconds": seconds, "accuracy": case.ndcg(winner.get_score, used), "best": str(best)}
