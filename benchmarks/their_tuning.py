"""The peers' tuners. Each is timed from its imports to its last trial, and its winner is then scored by our harness."""

import logging
from typing import Any

import by_hand
import numpy as np
from measuring import TRIALS, VAE_TRIALS, Case, K, Result, timed
from scipy import sparse

IRSPACK = {
    "als": "IALSRecommender",
    "itemknn": "CosineKNNRecommender",
    "userknn": "CosineUserKNNRecommender",
    "rp3beta": "RP3betaRecommender",
    "ease": "DenseSLIMRecommender",
}
BATCH = 1024  # users that irspack ranks at a time
CHECK, PATIENCE, MOST_EPOCHS = 4, 2, 200  # dense Mult-VAE stops after PATIENCE checks with no gain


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


def dense_vae_tuned(case: Case) -> Result:
    """Optuna's TPE and median pruner, with our ranges and first points, and no item without a user."""
    used = np.flatnonzero(case.train.getnnz(axis=0))
    train, search = case.train[:, used], case.json("multvae")

    def objective(trial: Any) -> float:
        import optuna

        settings = {name: _suggested(trial, name, given) for name, given in search["ranges"].items()}
        scores: list[float] = []
        for epoch, score in enumerate(by_hand.dense_vae(train, case.threads, **settings), 1):
            if epoch % CHECK == 0:
                scores.append(case.ndcg(score, used))
                trial.report(scores[-1], epoch)
                if trial.should_prune():
                    raise optuna.TrialPruned
                if len(scores) - 1 - np.argmax(scores) >= PATIENCE or epoch >= MOST_EPOCHS:
                    break
        return max(scores)

    def tune() -> Any:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        first = len(search["starts"])
        study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(n_startup_trials=first, multivariate=True, seed=0),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=2 * CHECK),
        )
        for start in search["starts"]:
            study.enqueue_trial(start)
        study.optimize(objective, n_trials=VAE_TRIALS)
        return study

    seconds, study = timed(tune)
    return {"seconds": seconds, "accuracy": study.best_value, "best": str(study.best_params)}


def _suggested(trial: Any, name: str, given: dict[str, Any]) -> Any:
    if "choose" in given:
        return trial.suggest_categorical(name, given["choose"])
    suggest = trial.suggest_int if name == "latent" else trial.suggest_float
    return suggest(name, given["low"], given["high"], log=given.get("log", False))
