"""Serving any finalist of a closed study, refitted on all the data."""

import pickle
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scipy import sparse

from soundcheck.config.params import Params
from soundcheck.models import SERVED
from soundcheck.models.base import Context
from soundcheck.record.history import History
from soundcheck.record.parts import Parts
from soundcheck.serve.recommender import Catalogue
from soundcheck.study import served, splitter
from soundcheck.system import files, machine
from soundcheck.system.errors import UserError

if TYPE_CHECKING:
    from soundcheck.search.task import Data
    from soundcheck.search.trial import Fit


def recommender(params: Params, model: str | None = None) -> Catalogue:
    """By default EASE or, in a study without it, the leader on search-test: nothing is chosen by the holdout."""
    history = served.closed(params)
    if model is None:
        scores = {
            name: (name not in history.outside, history.score(trial)) for name, trial in history.finalists.items()
        }
        model = SERVED if SERVED in history.finalists else max(scores, key=scores.__getitem__)
    if model in history.outside:
        raise UserError(f"{model} came as lists, so there is no model to serve.")
    if model not in history.finalists:
        raise UserError(f"{params.name} has no finalist {model!r}. There are: {', '.join(history.finalists)}.")
    return served.recommender(params, history) if model == SERVED else _finalist(params, history, model)


def _finalist(params: Params, history: History, model: str) -> Catalogue:
    from soundcheck.serve.finalist import Finalist
    from soundcheck.study import guards
    from soundcheck.study.runner import fit_of

    code = guards.registered_code(history, params) if history.models[model].own_class else None
    splitter.split(params)
    parts = Parts(params, history.split.hashes)
    pairs, fit = parts.matrix("everything"), fit_of(history, history.finalists[model], code=code)
    context = parts.context("everything", pairs.shape)

    @cache
    def kept(embedder: bool) -> Any:
        return _kept(params, history, served.embedder(history) if embedder else fit, pairs, context)

    return Finalist(
        model,
        pairs.getnnz(axis=0).astype("float32"),
        context.item_ids,
        parts.labels()["item_names"],
        context.user_ids,
        pairs,
        context.places,
        ask=partial(_in_a_worker, params, fit, pairs, context) if fit.code else lambda question: question(kept(False)),
        embed=lambda: kept(True).item_factors,
        elsewhere=bool(fit.code),
    )


def _kept(params: Params, history: History, fit: "Fit", pairs: sparse.csr_matrix, context: Context) -> Any:
    """A built-in model is fitted on first use, and kept for as long as its code and libraries stay the same."""
    from soundcheck import models
    from soundcheck.search.trial import limited, versions

    sources = [files.sha256(path) for path in sorted(Path(models.__file__).parent.glob("*.py"))]
    stamp = files.digest([served.folder(params, history).name, sources, versions(fit.libraries)])[:16]
    path = params.work / "finalists" / f"{fit.model}-{stamp}"
    with files.locked(params.work / "finalists.lock"):
        if path.exists():
            return pickle.loads(path.read_bytes())
        for stale in path.parent.glob(f"{fit.model}-*"):
            stale.unlink()
        with limited(fit, machine.cores()):
            fitted = fit.fitted(pairs, context)
        files.write(path, pickle.dumps(fitted, protocol=5))
        return fitted


def _in_a_worker(
    params: Params, fit: "Fit", pairs: sparse.csr_matrix, context: Context, question: Callable[[Any], Any]
) -> Any:
    """An author's fit may live outside its object, so each question is answered by the process that fits it."""
    from soundcheck.search.pool import alone
    from soundcheck.search.task import Data, Died, Task

    answer = alone(
        Task(partial(_answer, fit, question), True, 0, fit.code), Data(pairs, pairs[:0], context=context), params.root
    )
    if isinstance(answer, Died):
        raise UserError(f"{fit.model} could not be served: its worker {answer.how}.")
    return answer


def _answer(fit: "Fit", question: Callable[[Any], Any], data: "Data", threads: int) -> Any:
    from soundcheck.search.trial import limited

    try:
        with limited(fit, threads):
            return question(fit.fitted(data.seen, data.context))
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{fit.model} failed on all the data: {type(error).__name__}: {error}") from None
