"""Running fits, on a pool or by hand, and logging each outcome as it arrives."""

import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse
from tqdm import tqdm

from soundcheck.config import space
from soundcheck.config.params import Params
from soundcheck.record import events, ranks
from soundcheck.record.events import HOLDOUT, SEARCH_TEST, BySearch
from soundcheck.record.history import History
from soundcheck.record.log import Log
from soundcheck.record.parts import Parts, added, rows_only
from soundcheck.search import plan, proposals, trial
from soundcheck.search.drafts import Draft
from soundcheck.search.own_code import Code
from soundcheck.search.pool import WORKER_MEMORY, Data, Died, LocalPool, Pool, Task
from soundcheck.search.trial import Fit, fit_of
from soundcheck.study import guards, outside
from soundcheck.system import machine
from soundcheck.system.errors import UserError

REHEARSAL = "rehearsal"  # in place of a part
Outcome = dict[str, Any]  # a run's fields, with its ranks in place of their file


def largest_fits(history: History) -> list[Fit]:
    """The built-in models' waiting trials, and the top of each range that has yet to be proposed from."""
    fits = [fit_of(history, planned.id) for planned in history.pending if planned.model in history.built_in]
    for name, search in history.unproposed:
        if name in history.built_in:
            top = space.highest(history.space(name))
            fits += [Fit("", name, start | top, 0) for start in history.searches(name)[search].starts]
    return fits


def data_for(params: Params, split: events.Split, part: str) -> Data:
    """What models learn from and are scored on. The holdout's file does not exist until the study is unsealed."""
    parts, scored_part = Parts(params, split.hashes), SEARCH_TEST if part == SEARCH_TEST else HOLDOUT
    name = "train" if part == SEARCH_TEST else "known"
    seen = parts.matrix(name)
    scored = ranks.held(parts.sizes(), scored_part) > 0
    if part == REHEARSAL:  # a stand-in target makes the harness look at every score that it will need
        held_out = sparse.csr_matrix(
            (np.ones(len(scored)), np.zeros(len(scored), int), np.arange(len(scored) + 1)), seen.shape
        )
    else:
        held_out = parts.matrix("search_test") if part == SEARCH_TEST else added(parts.matrix("everything"), seen)
    tastes = tuple(map(np.array, parts.labels()["tastes"])) if split.generated else None
    users, items = split.fitted_shape(scored_part)
    corner = seen[:users, :items] if split.known else None
    context = parts.context(name, (users, items))
    return Data(seen[:, :items], rows_only(held_out, scored), tastes, corner, split.rule["by"] == "users", context)  # type: ignore[arg-type]


def refuse_impossible(fits: list[Fit], shape: tuple[int, int]) -> None:
    for fit in fits:
        trial.refuse_missing(fit.model, fit.libraries)
    largest = max(fits, key=lambda fit: fit.memory(*shape), default=None)
    needed, free = (largest.memory(*shape) if largest else 0) + WORKER_MEMORY, machine.memory()
    if largest and needed > free:
        raise UserError(
            f"Fitting {largest.model} to {shape[0]:,} users × {shape[1]:,} items needs about {needed / 2**30:.1f} GiB, "
            f"and {free / 2**30:.1f} GiB is free. Keep fewer items with `min_users_per_item` under `data.filters`, "
            f"or take {largest.model} out of `search.models`."
        )


class Runner:
    """Workers that hold one part's data, until the `with` block ends."""

    def __init__(
        self,
        params: Params,
        log: Log,
        code: Mapping[str, Code],
        part: str,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.params, self.log, self.history, self.code = params, log, log.history, code
        self.part = SEARCH_TEST if part == SEARCH_TEST else HOLDOUT
        self.data = data_for(params, log.history.split, part)
        self.pool: Pool
        if scheduler:
            from soundcheck.search.cluster import ClusterPool

            self.pool = ClusterPool(scheduler, self.data)
        else:
            self.pool = LocalPool(self.data, params.root, workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()

    def search(self) -> None:
        total = len(self.history.pending) + self.history.unproposed_fits
        fits = [fit_of(self.history, planned.id, code=self.code) for planned in self.history.pending]
        for fit, outcome in self.outcomes(fits + self._proposed(), "Search", more=self._proposed, total=total):
            self._record(fit, outcome)

    def _proposed(self) -> list[Fit]:
        """Log the batches that are due. A trial may be another search's too, or have run under an earlier plan."""
        names = []
        while batches := proposals.due(self.history):
            for batch in batches:
                known = self.history.planned.keys() | self.history.results.keys()
                names += [planned.id for planned in batch.trials if planned.id not in known]
                self.log.append(batch)
        return [fit_of(self.history, name, code=self.code) for name in names]

    def check_seeds(self, finalists: BySearch) -> bool:
        """Refit the finalists under fresh seeds, keeping exact ranks. False if there was nothing to do."""
        if not finalists:
            first = self.history.failed_runs[0]
            raise UserError(
                f"Every trial failed; {first.trial} with {first.error}. If the cause has passed, add --retry."
            )
        fits = self.refits(finalists, SEARCH_TEST)
        for fit, outcome in self.outcomes(fits, "Seed check", finalist=True):
            self._record(fit, outcome, SEARCH_TEST)
        return bool(fits)

    def rehearse(self, shelf: Path) -> None:
        """Fit the finalists on train + search-test and see that they can score, while stopping still costs nothing."""
        entries = [outside.entry(self.params, self.history, name, HOLDOUT, self.data) for name in self.history.outside]
        fits = [fit for fit in self.refits(self.history.by_search) if fit.model not in self.history.outside]
        refuse_impossible(fits, self.history.split.shape)
        for fit, outcome in self.outcomes(fits, "Refit", shelf=shelf):
            if "error" in outcome:
                raise UserError(
                    f"{fit.trial} failed when refitted: {outcome['error']}. The holdout is still sealed: remove the "
                    "cause and unseal again, or promote another trial."
                )
        for entry in filter(None, entries):
            self.log.append(entry)

    def score_holdout(self, shelf: Path) -> None:
        """A failure is tried once more from a fresh fit, and then logged, so that the study can always close."""
        finalists = self.history.by_search
        for fit, outcome in self.outcomes(self.refits(finalists, HOLDOUT), "Holdout", finalist=True, shelf=shelf):
            if "error" not in outcome:
                self._record(fit, outcome, HOLDOUT)
        for fit, outcome in self.outcomes(self.refits(finalists, HOLDOUT), "Holdout, again", finalist=True):
            if "error" in outcome:  # a file that was deleted meanwhile is no fault of the model's
                guards.registered_code(self.history, self.params)
            self._record(fit, outcome, HOLDOUT)

    def refits(self, chosen: BySearch, done_on: str = "") -> list[Fit]:
        """Finalists under each of their seeds, less those already logged on a part."""
        return [fit_of(self.history, name, seed, self.code) for name, seed in self.history.missing(chosen, done_on)]

    def outcomes(
        self, fits: list[Fit], title: str, more: Callable[[], list[Fit]] = list, total: int = 0, **options: Any
    ) -> Iterator[tuple[Fit, Outcome]]:
        """`more` is asked for further fits whenever a job's outcomes have been handed over. `options` are a `Job`'s."""
        jobs: list[trial.Job] = []
        tasks: list[Task] = []

        def add(fits: list[Fit]) -> None:
            new = trial.jobs(fits, *self.history.primary, **options)
            jobs.extend(new)
            tasks.extend(job.task(self.history.split.shape) for job in new)

        for fit in (fit for fit in fits if fit.model in self.history.outside):
            finalist = options.get("finalist", False)
            yield fit, outside.outcome(self.params, self.history, fit.model, self.part, self.data, finalist)
        fitted = [fit for fit in fits if fit.model not in self.history.outside]
        add(fitted)
        pace, read = machine.pace(), len(fits) - len(fitted)
        with tqdm(
            total=total or len(fits), initial=read, desc=title, unit="fit", disable=not fits, mininterval=pace
        ) as bar:
            for at, results in self.pool.run(tasks):
                if isinstance(results, Died):
                    results = [{"error": f"its worker died on every try: it {results.how}"}] * len(jobs[at].fits)
                for fit, outcome in zip(jobs[at].fits, results, strict=True):
                    if "error" in outcome:
                        bar.write(f"{fit.trial} failed: {outcome['error']}", file=sys.stderr)
                    yield fit, outcome
                    bar.update()
                add(more())

    def _record(self, fit: Fit, outcome: Outcome, part: str | None = None) -> None:
        """The ranks go to disk before the line that vouches for them. With a `part`, this is a finalist's refit."""
        fields = {"trial": fit.trial, "model": fit.model, "seed": fit.seed, **outcome}
        if "ranks" in fields:
            name = f"{part}/{fit.trial}-seed-{fit.seed}" if part else f"trials/{fit.trial}"
            fields |= ranks.store(self.params.records, name, fields.pop("ranks"))
        if "error" in fields:  # the log is published, and an error may name a local path
            fields["error"] = fields["error"].replace(str(self.params.root), ".").replace(str(Path.home()), "~")[:500]
        self.log.append(events.Refit(part=part, **fields) if part else events.Trial(**fields))


def try_once(draft: Draft, given: dict[str, Any], log: Log) -> events.Try:
    """The model as its files are now, with the settings given, in this very process so that a breakpoint works."""
    params, model = draft.params, draft.name
    data = data_for(params, log.history.split, events.SEARCH_TEST)
    settings = draft.checked(draft.fixed(plan.facts(data)) | given)
    fit = trial.Fit("", model, settings, params.search.seed, draft.code, draft.stepwise)
    refuse_impossible([fit], data.fitted_on.shape)
    job = trial.Job([fit], params.primary.metric, params.primary.k, watch=_progress)
    sys.path.append(str(params.root))
    sys.dont_write_bytecode = True  # or a quick edit could go unnoticed by the next try
    tried = events.Try(model=model, settings=settings, source=draft.code.hash if draft.code else None, k=job.k)
    try:
        with trial.limited(fit, machine.cores()):
            outcome = job.outcome(fit, data, machine.cores(), trial.Progress())
        tried = tried.model_copy(update={key: outcome[key] for key in ("scores", "epochs") if key in outcome})
    finally:  # one that failed or was stopped counts too: its curve may have been seen
        log.append(tried)
    return tried


def _progress(epoch: int, score: float) -> None:
    print(f"epoch {epoch}: {score:.4f}", file=sys.stderr)
