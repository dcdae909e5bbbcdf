"""Running fits on a pool, and logging each outcome as it arrives."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from soundcheck import machine, records
from soundcheck.errors import UserError
from soundcheck.history import History
from soundcheck.log import Log
from soundcheck.own_code import Code
from soundcheck.params import Params
from soundcheck.parts import Parts
from soundcheck.search import trial
from soundcheck.search.pool import WORKER_MEMORY, LocalPool
from soundcheck.search.task import Data, Died, Pool
from soundcheck.search.trial import Fit


def fit_of(history: History, name: str, seed: int | None = None, code: Mapping[str, Code] | None = None) -> Fit:
    """An author's model takes its `code`."""
    planned = history.planned[name]
    seed = planned["seed"] if seed is None else seed
    return Fit(name, planned["model"], planned["settings"], seed, (code or {}).get(planned["model"]))


def refits(history: History, finalists: dict[str, str], code: Mapping[str, Code], part: str | None = None) -> list[Fit]:
    """The finalists under each of their seeds, less those already logged on `part`."""
    return [
        fit_of(history, name, seed, code)
        for name in finalists.values()
        for seed in history.seeds(name)
        if (part, name, seed) not in history.refits
    ]


def data_for(parts: Parts, seen: str, held_out: Any) -> Data:
    tastes = parts.labels()["tastes"]
    return Data(parts.matrix(seen), held_out, tastes and (np.array(tastes[0]), np.array(tastes[1])))


def refuse_too_large(fits: list[Fit], shape: tuple[int, int]) -> None:
    largest = max(fits, key=lambda fit: fit.memory(*shape), default=None)
    needed, free = (largest.memory(*shape) if largest else 0) + WORKER_MEMORY, machine.memory()
    if largest and needed > free:
        raise UserError(
            f"Fitting {largest.model} to {shape[0]:,} users × {shape[1]:,} items needs about {needed / 2**30:.1f} GiB, "
            f"and {free / 2**30:.1f} GiB is free. Keep fewer items with `min_users_per_item` under `data.filters`, "
            f"or take {largest.model} out of `search.models`."
        )


@contextmanager
def pool_for(params: Params, data: Data, workers: int | None = None, scheduler: str | None = None) -> Iterator[Pool]:
    pool: Pool
    if scheduler:
        from soundcheck.search.cluster import ClusterPool

        pool = ClusterPool(scheduler, data)
    else:
        pool = LocalPool(data, params.root, workers)
    with closing(pool):
        yield pool


def outcomes(
    pool: Pool, history: History, fits: list[Fit], title: str, finalist: bool = False, shelf: Path | None = None
) -> Iterator[tuple[Fit, dict[str, Any]]]:
    jobs = trial.jobs(fits, history.primary[1], finalist=finalist, shelf=shelf)
    on_screen = sys.stderr.isatty()
    with tqdm(total=len(fits), desc=title, unit="fit", disable=not fits, mininterval=0.2 if on_screen else 30) as bar:
        for at, results in pool.run([job.task(history.split["shape"]) for job in jobs]):
            if isinstance(results, Died):
                results = [{"error": f"its worker died on every try: it {results.how}"}] * len(jobs[at].fits)
            for fit, outcome in zip(jobs[at].fits, results, strict=True):
                if "error" in outcome:
                    bar.write(f"{fit.trial} failed: {outcome['error']}", file=sys.stderr)
                yield fit, outcome
                bar.update()


def record(log: Log, params: Params, fit: Fit, outcome: dict[str, Any], part: str | None = None) -> None:
    """The ranks go to disk before the line that vouches for them. With a `part`, this is a finalist's refit."""
    fields = {"trial": fit.trial, "model": fit.model, "seed": fit.seed, **({"part": part} if part else {}), **outcome}
    if "ranks" in fields:
        name = f"{part}/{fit.trial}-seed-{fit.seed}" if part else f"trials/{fit.trial}"
        fields |= records.store(params.records, name, fields.pop("ranks"))
    if "error" in fields:  # the log is published, and an error may name a local path
        fields["error"] = fields["error"].replace(str(params.root), ".").replace(str(Path.home()), "~")[:500]
    log.append("refit" if part else "trial", **fields)
