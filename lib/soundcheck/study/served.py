"""The recommenders of a closed study: its finalists, refitted on all the data on first use, and kept."""

import pickle
import shutil
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from scipy import sparse

from soundcheck import models
from soundcheck.config.params import Params
from soundcheck.data import sources
from soundcheck.data.generated import generate
from soundcheck.models import EMBEDDER, SERVED
from soundcheck.models.base import reweighted
from soundcheck.record.history import History
from soundcheck.record.log import Log
from soundcheck.record.parts import Parts
from soundcheck.search.pool import Data, Died, Task, alone
from soundcheck.search.trial import Fit, fit_of, limited, versions
from soundcheck.serve.finalist import Finalist
from soundcheck.serve.recommender import INDEX, Catalogue, Recommender
from soundcheck.study import guards, splitter
from soundcheck.system import files, machine
from soundcheck.system.errors import UserError


def recommender(params: Params, model: str | None = None) -> Catalogue:
    """By default EASE or, in a study without it, the leader on search-test: nothing is chosen by the holdout."""
    history = Log(params.records).history
    guards.never_resealed(history, params)
    if not history.closed:
        raise UserError(
            f"{params.name} has no recommender yet: it is fitted on all the data, so the study must be closed first. "
            "`soundcheck status` gives the next step."
        )
    finalists = history.finalists
    if model is None:
        model = max(finalists, key=lambda m: (m == SERVED, m not in history.outside, history.score(finalists[m])))
    if model in history.outside:
        raise UserError(f"{model} came as lists, so there is no model to serve.")
    if model not in finalists:
        raise UserError(f"{params.name} has no finalist {model!r}. There are: {', '.join(finalists)}.")
    return _as_arrays(params, history) if model == SERVED else _finalist(params, history, model)


def at_hand(params: Params) -> Recommender | None:
    """EASE, if the study has it, it takes no download, and the source data is still the study's."""
    history = Log(params.records).history
    if not history.closed or SERVED not in history.finalists:
        return None
    there = (_folder(params, history) / INDEX).exists() or splitter.at_hand(params)
    return _as_arrays(params, history, download=False) if there else None


def toy() -> Recommender:
    """A small recommender over invented names, to explain a request where the real one is not at hand."""
    events = generate(users=400, items=120, pairs=5000, tastes=4, seed=0)
    pairs = sparse.csr_matrix((events.count.astype("float32"), (events.user, events.item)))
    scorer, embedder = Fit("", SERVED, {"regularization": 50.0}, 0), Fit("", EMBEDDER, {"factors": 8}, 0)
    return fitted(scorer, embedder, pairs, 1, vars(events))


def fits(history: History, model: str = SERVED) -> tuple[Fit, Fit]:
    """A model's finalist, and the fit whose item vectors serve for diversity."""
    promoted, usual = history.finalists.get(EMBEDDER), Fit("", EMBEDDER, {"factors": 64, "regularization": 10.0}, 0)
    return fit_of(history, history.finalists[model]), fit_of(history, promoted) if promoted else usual


def fitted(
    scorer: Fit, embedder: Fit, pairs: sparse.csr_matrix, threads: int, labels: dict[str, Any] | None = None
) -> Recommender:
    with limited(embedder, threads):
        ease, vectors = scorer.fitted(pairs), embedder.fitted(pairs).item_factors
    item_ids, item_names, user_ids = ((labels or {}).get(key, []) for key in ("item_ids", "item_names", "user_ids"))
    listeners = ease.listeners.astype("float32")
    return Recommender(ease.weights, vectors, listeners, item_ids, item_names, user_ids, reweighted(pairs))


def _folder(params: Params, history: History) -> Path:
    """Named after the line that closed the study, so that it cannot be another study's."""
    assert history.closing
    return params.work / "served" / history.closing.hash[:16]


def _as_arrays(params: Params, history: History, download: bool = True) -> Recommender:
    """When the source data changes, it takes the names that are there now."""
    place, parts = _folder(params, history), Parts(params, history.split.hashes)
    seen, stamp = place / "sources", files.digest([params.split_hash, sources.stamps(params.data, params.root)])
    if (place / INDEX).exists() and seen.exists() and seen.read_text() == stamp:
        return Recommender.load(place)
    with files.locked(params.work / "served.lock"):
        if not (place / INDEX).exists():
            splitter.split(params, download=download)
            shutil.rmtree(place, ignore_errors=True)
            fitted(*fits(history), parts.matrix("everything"), machine.cores(), parts.labels()).save(place)
        else:
            try:
                splitter.split(params, download=False)
                replace(Recommender.load(place), item_names=parts.labels()["item_names"]).save_labels(place)
            except UserError as error:
                print(
                    f"The recommender of {params.name} keeps the data and names that it had. {error}", file=sys.stderr
                )
        files.write(seen, stamp.encode())
    return Recommender.load(place)


def _finalist(params: Params, history: History, model: str) -> Finalist:
    fit, embedder = fits(history, model)
    if history.models[model].own_class:
        fit = replace(fit, code=guards.registered_code(history, params)[model])
    splitter.split(params)
    parts = Parts(params, history.split.hashes)
    pairs = parts.matrix("everything")
    context = parts.context("everything", pairs.shape)
    data = Data(pairs, pairs[:0], context=context)
    kept, vectors = (cache(partial(_kept, _folder(params, history), one, data)) for one in (fit, embedder))
    return Finalist(
        model,
        pairs.getnnz(axis=0).astype("float32"),
        context.item_ids,
        parts.labels()["item_names"],
        context.user_ids,
        pairs,
        context.places,
        ask=partial(_in_a_worker, params.root, fit, data) if fit.code else lambda question: question(kept()),
        embed=lambda: vectors().item_factors,
        elsewhere=bool(fit.code),
    )


def _kept(place: Path, fit: Fit, data: Data) -> Any:
    """A built-in model is kept for as long as its code and libraries stay the same."""
    code = [files.sha256(path) for path in sorted(Path(models.__file__).parent.glob("*.py"))]
    path = place.with_name(f"{fit.model}-{files.digest([place.name, code, versions(fit.libraries)])[:16]}")
    with files.locked(place.with_name("finalists.lock")):
        if not path.exists():
            for stale in path.parent.glob(f"{fit.model}-*"):
                stale.unlink()
            files.write(path, _answer(fit, partial(pickle.dumps, protocol=5), data, machine.cores()))
        return pickle.loads(path.read_bytes())


def _in_a_worker(root: Path, fit: Fit, data: Data, question: Callable[[Any], Any]) -> Any:
    """An author's fit may live outside its object, so each question is answered by the process that fits it."""
    answer = alone(Task(partial(_answer, fit, question), True, 0, fit.code), data, root)
    if isinstance(answer, Died):
        raise UserError(f"{fit.model} could not be served: its worker {answer.how}.")
    return answer


def _answer(fit: Fit, question: Callable[[Any], Any], data: Data, threads: int) -> Any:
    try:
        with limited(fit, threads):
            return question(fit.fitted(data.seen, data.context))
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{fit.model} failed on all the data: {type(error).__name__}: {error}") from None
