"""Models that are run elsewhere: writing what they may train on, and reading and scoring their lists."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import eval_core
from soundcheck.config.params import Params
from soundcheck.record import events
from soundcheck.record.events import HOLDOUT, SEARCH_TEST
from soundcheck.record.history import History
from soundcheck.record.parts import Parts
from soundcheck.search import trial
from soundcheck.search.pool import Data
from soundcheck.system import files, grids
from soundcheck.system.errors import DataMissing, UserError

MADE_FROM = {SEARCH_TEST: "train", HOLDOUT: "known"}


def handout(params: Params, split: events.Split) -> dict[str, bytes]:
    """`train.csv` and `known.csv`: just what a model is fitted on, and in order of time if it gets that."""
    import pyarrow as pa
    from pyarrow import csv

    parts, made = Parts(params, split.hashes), {}
    for part, name in MADE_FROM.items():
        pairs, context = parts.matrix(name).tocoo(), parts.context(name, split.fitted_shape(part))
        users, items = (pa.array(list(map(grids.inert, ids))) for ids in (context.user_ids, context.item_ids))
        table = pa.table({"user": users.take(pairs.row), "item": items.take(pairs.col), "count": pairs.data})
        if context.places is not None:
            table = table.append_column("time", [context.times]).take(np.lexsort((context.places, pairs.row)))
        content = io.BytesIO()
        csv.write_csv(table, content, csv.WriteOptions(quoting_header="none"))
        made[f"{name}.csv"] = content.getvalue()
    return made


def path_of(params: Params, model: str, part: str) -> Path:
    given, where = getattr(params.search.list_files(model), part), f"`search.models.{model}.lists.{part}`"
    if not given or not (path := params.root / Path(given).expanduser()).is_file():
        raise DataMissing(
            f"{where} {f'is {given}, which is not there' if given else 'is not given'}. Make those lists from "
            f"{MADE_FROM[part]}.csv, which `soundcheck split PARAMS --to FOLDER` writes."
        )
    return path


def entry(params: Params, history: History, model: str, part: str, data: Data) -> events.Lists | None:
    """What to log before a file is scored, once it is seen to be whole; None if the log has it."""
    path, k = path_of(params, model, part), history.primary[1]
    source = files.sha256(path)
    name = f"{model}-{files.digest([source, k])[:8]}"
    if part == SEARCH_TEST and name in history.planned:
        return None
    _read(path, data, k, part)
    if part == HOLDOUT:
        return events.Lists(model=model, part=part, source=source)
    planned = events.PlannedTrial(id=name, model=model, role="search", settings={}, seed=history.plan.search.seed)
    return events.Lists(model=model, part=part, source=source, trial=planned)


def outcome(params: Params, history: History, model: str, part: str, data: Data, finalist: bool) -> dict[str, Any]:
    """As a fit's. An item that is not listed is a miss at every cutoff."""
    path, k = path_of(params, model, part), history.primary[1]
    if not files.intact(path, history.lists[model, part].source):
        raise UserError(f"{path} is not the file that the log records for {model}. Restore it.")
    listed, targets = _read(path, data, k, part), data.held_out.tocoo()
    known = listed.item >= 0
    places = sparse.csr_matrix((listed.rank[known], (listed.user[known], listed.item[known])), targets.shape)
    by_item = np.asarray(places[targets.row, targets.col]).ravel()
    top, shown = np.full((targets.shape[0], k), -1), (listed.rank <= k) & (targets.getnnz(axis=1)[listed.user] > 0)
    top[listed.user[shown], listed.rank[shown] - 1] = listed.item[shown]
    ranks = np.where(by_item, by_item, eval_core.NEVER)
    return trial.scored(ranks, top if finalist else None, data, k) | {"depth": listed.depth}


@dataclass(frozen=True)
class _Listed:
    """Every entry that is left after masking."""

    user: np.ndarray
    item: np.ndarray  # -1 for one that no model here could rank: it keeps its place, and is never a hit
    rank: np.ndarray
    depth: int | None  # the shortest list that could have been longer


def _read(path: Path, data: Data, k: int, part: str) -> _Listed:
    """It looks only at what models are fitted on, so a refusal says nothing about what is held out."""
    import pyarrow as pa

    from soundcheck.comparison import lists
    from soundcheck.comparison.roles import Options

    assert data.context
    seen, users, items = data.fitted_on, pa.array(data.context.user_ids), pa.array(data.context.item_ids)
    try:
        run = lists.read_run(path, Options(), eval_core.NEVER, users, items)
    except UserError as error:
        raise UserError(
            f"{error}\nIn a study there are no flags: head the columns user, item, and rank or score."
        ) from None
    user, item = lists.positions(run.user_ids, users)[run.user], lists.positions(run.item_ids, items)[run.item]
    if lacking := np.setdiff1d(np.flatnonzero(seen.getnnz(axis=1)), user).tolist():
        raise UserError(
            f"{path.name} has no list for {len(lacking):,} of the users of {MADE_FROM[part]}.csv, such as "
            f"{data.context.user_ids[lacking[0]]!r}. Give every one of them a list."
        )
    if item.max() < 0:
        raise UserError(f"{path.name} has no item of {MADE_FROM[part]}.csv. Write the ids as they are there.")

    masked = (item >= 0) & (np.asarray(seen[user.clip(0), item.clip(0)]).ravel() > 0)
    kept = np.flatnonzero((user >= 0) & ~masked)
    kept = kept[np.argsort(user[kept], kind="stable")]
    user, item, lengths = user[kept], item[kept], np.bincount(user[kept], minlength=seen.shape[0])
    unfinished = (lengths < np.count_nonzero(seen.getnnz(axis=0)) - seen.getnnz(axis=1)) & (seen.getnnz(axis=1) > 0)
    if short := np.flatnonzero(unfinished & (lengths < k)).tolist():
        raise UserError(
            f"In {path.name}, the lists of {len(short):,} of the users have fewer than {k} items once their own are "
            f"masked: that of {data.context.user_ids[short[0]]!r} has {lengths[short[0]]}. Make longer lists, or "
            "leave the users' own items out."
        )
    rank = np.arange(1, len(user) + 1) - np.searchsorted(user, user)
    return _Listed(user, item, rank, int(lengths[unfinished].min()) if unfinished.any() else None)
