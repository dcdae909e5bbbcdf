"""The recommender of a closed study: the finalists of its served model and its embedder, refitted on all the data."""

import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from scipy import sparse

from soundcheck.config.params import Params
from soundcheck.data import sources
from soundcheck.models import EMBEDDER, SERVED
from soundcheck.models.base import reweighted
from soundcheck.record import siblings
from soundcheck.record.history import History
from soundcheck.record.log import Log
from soundcheck.record.parts import Parts
from soundcheck.serve.recommender import INDEX, Recommender
from soundcheck.study import splitter
from soundcheck.system import files, machine
from soundcheck.system.errors import UserError

if TYPE_CHECKING:
    from soundcheck.search.trial import Fit


@dataclass(frozen=True)
class System:
    scorer: "Fit"
    embedder: "Fit"

    @classmethod
    def of(cls, history: History) -> Self:
        from soundcheck.study.runner import fit_of

        return cls(fit_of(history, history.finalists[SERVED]), embedder(history))

    def fitted(self, pairs: sparse.csr_matrix, threads: int, labels: dict[str, Any] | None = None) -> Recommender:
        from soundcheck.search.trial import limited

        with limited(self.embedder, threads):
            scorer, embedder = self.scorer.fitted(pairs), self.embedder.fitted(pairs)
        item_ids, item_names, user_ids = ((labels or {}).get(key, []) for key in ("item_ids", "item_names", "user_ids"))
        listeners, vectors = scorer.listeners.astype("float32"), embedder.item_factors
        return Recommender(scorer.weights, vectors, listeners, item_ids, item_names, user_ids, reweighted(pairs))


def folder(params: Params, history: History) -> Path:
    """Named after the line that closed the study, so that it cannot be another study's."""
    assert history.closing
    return params.work / "served" / history.closing.hash[:16]


def closed(params: Params) -> History:
    history = Log(params.records).history
    if reason := siblings.resealed(history, params):
        raise UserError(reason)
    if not history.closed:
        raise UserError(
            f"{params.name} has no recommender yet: it is fitted on all the data, so the study must be closed first. "
            "`soundcheck status` gives the next step."
        )
    return history


def embedder(history: History) -> "Fit":
    from soundcheck.search.trial import Fit
    from soundcheck.study.runner import fit_of

    promoted = history.finalists.get(EMBEDDER)
    return fit_of(history, promoted) if promoted else Fit("", EMBEDDER, {"factors": 64, "regularization": 10.0}, 0)


def recommender(params: Params, history: History, download: bool = True) -> Recommender:
    """Fitted on first use and kept. Nothing is written to the log."""
    place = folder(params, history)
    seen, stamp = place / "sources", files.digest([params.split_hash, sources.stamps(params.data, params.root)])
    if not ((place / INDEX).exists() and seen.exists() and seen.read_text() == stamp):
        with files.locked(params.work / "served.lock"):
            _refresh(params, history, download)
            files.write(seen, stamp.encode())
    return Recommender.load(place)


def _refresh(params: Params, history: History, download: bool) -> None:
    """Fit the recommender or, if it is there, give it the names that the source data has now."""
    place, parts = folder(params, history), Parts(params, history.split.hashes)
    if not (place / INDEX).exists():
        splitter.split(params, download=download)
        shutil.rmtree(place, ignore_errors=True)
        System.of(history).fitted(parts.matrix("everything"), machine.cores(), parts.labels()).save(place)
        return
    try:
        splitter.split(params, download=False)
    except UserError as error:
        print(f"The recommender of {params.name} keeps the data and names that it had. {error}", file=sys.stderr)
    else:
        replace(Recommender.load(place), item_names=parts.labels()["item_names"]).save_labels(place)


def at_hand(params: Params) -> Recommender | None:
    """The recommender, if the study has one, it takes no download, and the source data is still the study's."""
    history = Log(params.records).history
    if not history.closed or SERVED not in history.finalists:
        return None
    fitted = (folder(params, history) / INDEX).exists()
    return recommender(params, closed(params), download=False) if fitted or splitter.at_hand(params) else None


def toy() -> Recommender:
    """A small recommender over invented names, to explain a request where the real one is not at hand."""
    from soundcheck.data.generated import generate
    from soundcheck.search.trial import Fit

    events = generate(users=400, items=120, pairs=5000, tastes=4, seed=0)
    pairs = sparse.csr_matrix((events.count.astype("float32"), (events.user, events.item)))
    system = System(Fit("toy", SERVED, {"regularization": 50.0}, 0), Fit("toy", EMBEDDER, {"factors": 8}, 0))
    return system.fitted(pairs, 1, vars(events))
