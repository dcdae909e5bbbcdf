"""The steps of a study, in order. Each takes the study's lock, rereads the log, and does only what is missing."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from soundcheck import files, plan, records, siblings
from soundcheck.errors import UserError
from soundcheck.history import HOLDOUT, SEARCH_TEST, History
from soundcheck.log import Log
from soundcheck.models import MODELS
from soundcheck.params import Params, load
from soundcheck.parts import Parts, added
from soundcheck.search.task import Data, Pool
from soundcheck.serve.recommender import Recommender
from soundcheck.study import decision, diagnosis, guards, runner, served, splitter


class Study:
    """One parameter file's study. `workers` limits the local processes; `scheduler` names a Dask cluster instead."""

    def __init__(
        self, params: Params | str | os.PathLike[str], *, workers: int | None = None, scheduler: str | None = None
    ) -> None:
        self.params = params if isinstance(params, Params) else load(Path(params))
        self.workers, self.scheduler = workers, scheduler

    @property
    def history(self) -> History:
        return History(Log(self.params.records).entries)

    @property
    def records(self) -> records.Records:
        return records.Records(self.params.records)

    def register(self, amend: str | None = None) -> None:
        """Make the split and log the plan, without running a trial."""
        with self._turn():
            guards.still_open(self._now, "new plan")
            self._register(amend)

    def run(self, amend: str | None = None, retry: bool = False) -> None:
        """Split, plan, search and seed check. It stops at the seal, and leaves a closed study as it is.

        `retry` runs the failed trials again, under the same seeds.
        """
        with self._turn():
            if self._now.unsealed:
                if amend is not None or retry:
                    guards.still_open(self._now, "retry" if retry else "amendment")
                guards.same_plan(self._now, self.params)
                return
            self._register(amend)
            if retry and self._now.failed_runs:
                self._log.append("retry", failures=[run["line"] for run in self._now.failed_runs])
            if self._now.reportable:
                return
            with self._search_pool() as pool:
                fits = [runner.fit_of(self._now, trial["id"], code=self._code) for trial in self._now.pending]
                for fit, outcome in runner.outcomes(pool, self._now, fits, "Search"):
                    runner.record(self._log, self.params, fit, outcome)
                while self._check_seeds(pool, self._now.finalists):
                    pass  # a leader that fails under another seed gives way to the next best
                self._diagnose(pool)

    def promote(
        self, trials: Iterable[str] = (), *, reason: str = "", best: bool = False, file: str | Path | None = None
    ) -> dict[str, str]:
        """Record one finalist per model: the trials named, here or in a decision file, and with `best` the leaders."""
        with self._turn():
            guards.still_open(self._now, "promotion")
            if not self._now.plan or self._now.pending:
                raise UserError(
                    "The search has not finished, so there is nothing to choose from. Use `soundcheck run`."
                )
            guards.same_harness(self._now)
            guards.same_plan(self._now, self.params)
            if file:
                trials, stated = decision.read(Path(file), self._now)
                reason = reason or stated
            if not reason.strip():
                raise UserError('A promotion needs a reason, which the report shows: add --reason "...".')
            chosen = decision.finalists(self._now, trials, best)
            if self._now.diagnosis and chosen == self._now.finalists:
                self._log.append("promotion", finalists=chosen, reason=reason)
                return chosen
            splitter.split(self.params)
            with self._search_pool() as pool:
                self._check_seeds(pool, chosen)
                decision.finalists(self._now, chosen.values(), best)  # again: a new seed may have failed
                self._log.append("promotion", finalists=chosen, reason=reason)
                self._diagnose(pool)
            return chosen

    def check_unsealable(self) -> None:
        history = self.history
        guards.never_resealed(history, self.params)
        if history.closed:
            guards.still_open(history, "second unsealing")
        if not history.plan or history.pending:
            raise UserError("The search has not finished, and nothing is promoted. Use `soundcheck run` first.")
        if not history.promotion:
            raise UserError(
                "Nothing is promoted, and the holdout scores only a recorded decision. Use `soundcheck promote`."
            )
        if not history.diagnosis:
            raise UserError("The promoted finalists have not finished their checks. Use `soundcheck run` first.")
        guards.same_harness(history)
        guards.same_plan(history, self.params)

    def unseal(self) -> None:
        """Score the promoted finalists on the holdout, once. If interrupted, calling it again finishes the same one."""
        with self._turn():
            self.check_unsealable()
            shelf, finalists = self.params.work / "finalists", self._now.finalists
            self._code = guards.registered_code(self._now, self.params)
            split = splitter.split(self.params, whole=True)
            if not self._now.unsealed:
                self._log_split(split)
                self._rehearse(shelf)
                self._log.append("unseal", finalists=finalists, siblings=siblings.opened(self.params, split))
                splitter.split(self.params)  # it hands the holdout over now that the intent is in the log
            with runner.pool_for(self.params, self.holdout_data(), self.workers) as pool:
                self._score_holdout(pool, shelf)
            shutil.rmtree(shelf, ignore_errors=True)
            self._log.append("close")

    def recommender(self) -> Recommender:
        return served.recommender(self.params)

    def search_data(self) -> Data:
        return runner.data_for(self._parts, "train", self._parts.matrix("search_test"))

    def holdout_data(self) -> Data:
        """Only for a study that is unsealed: before that, the file that this reads does not exist."""
        return runner.data_for(self._parts, "known", added(*map(self._parts.matrix, ("everything", "known"))))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with files.locked(self.params.work.with_name(f"{self.params.name}.lock")):
            self._log = Log(self.params.records)
            guards.never_resealed(self._now, self.params)
            guards.tidy_records(self._now, self.params)
            self._log.repair()
            yield

    @property
    def _now(self) -> History:
        return History(self._log.entries)

    @property
    def _parts(self) -> Parts:
        return Parts(self.params, self.history.split["hashes"])

    def _register(self, amend: str | None) -> None:
        before, changes = self._now, plan.changes(self._now, self.params)
        guards.same_harness(before)
        if amend is None:
            guards.same_plan(before, self.params)
        elif not amend.strip() or not (changes or amend == before.plan.get("reason")):
            raise UserError("An amendment needs a reason, and a registered plan that has changed.")
        drawn = plan.draw_up(self.params) if changes or not before.plan else None
        split = splitter.split(self.params)

        proposed = History([*before.entries, {"event": "plan", **drawn}]) if drawn else before
        if not self.scheduler:  # a cluster's memory is not this machine's
            built_in = [trial["id"] for trial in proposed.pending if trial["model"] in MODELS]
            runner.refuse_too_large([runner.fit_of(proposed, name) for name in built_in], split["shape"])
        self._log_split(split)
        if drawn:
            amendment = {"reason": amend, "changes": changes} if changes else {}
            self._log.append("plan", **drawn, **amendment, siblings=siblings.opened(self.params, split))

    def _log_split(self, split: dict[str, Any]) -> None:
        """Also when other settings give the same split, as after moving a file, so that the audit knows them."""
        logged = self._now.split
        if split["hashes"] != logged.get("hashes"):
            sizes = Parts(self.params, split["hashes"]).sizes()
            stored = records.store(self.params.records, f"sizes-{files.digest(split['hashes'])[:8]}", sizes)
            self._log.append("split", **split, **stored)
        elif split["settings"] != logged["settings"]:
            self._log.append("split", **split, file=logged["file"], sha256=logged["sha256"])

    @contextmanager
    def _search_pool(self) -> Iterator[Pool]:
        self._code = guards.registered_code(self._now, self.params)
        with runner.pool_for(self.params, self.search_data(), self.workers, self.scheduler) as pool:
            yield pool

    def _check_seeds(self, pool: Pool, finalists: dict[str, str]) -> bool:
        """Refit the finalists under fresh seeds, keeping exact ranks. False if there was nothing to do."""
        if not finalists:
            first = self._now.failed_runs[0]
            raise UserError(
                f"Every trial failed; {first['trial']} with {first['error']}. If the cause has passed, add --retry."
            )
        fits = runner.refits(self._now, finalists, self._code, SEARCH_TEST)
        for fit, outcome in runner.outcomes(pool, self._now, fits, "Seed check", finalist=True):
            runner.record(self._log, self.params, fit, outcome, SEARCH_TEST)
        return bool(fits)

    def _diagnose(self, pool: Pool) -> None:
        if not self._now.diagnosis:
            self._log.append("diagnosis", **diagnosis.diagnose(self.records, pool, not self.params.reproduces))

    def _rehearse(self, shelf: Path) -> None:
        """Fit the finalists on train + search-test and see that they can score, while stopping still costs nothing."""
        shutil.rmtree(shelf, ignore_errors=True)
        users, items = self._now.split["shape"]
        fits = runner.refits(self._now, self._now.finalists, self._code)
        runner.refuse_too_large(fits, (users, items))
        # A stand-in target for everyone makes the harness look at every score.
        anything = sparse.csr_matrix((np.ones(users), np.zeros(users, int), np.arange(users + 1)), (users, items))
        with runner.pool_for(self.params, Data(self._parts.matrix("known"), anything), self.workers) as pool:
            for fit, outcome in runner.outcomes(pool, self._now, fits, "Refit", shelf=shelf):
                if "error" in outcome:
                    raise UserError(
                        f"{fit.trial} failed when refitted: {outcome['error']}. The holdout is still sealed."
                    )

    def _score_holdout(self, pool: Pool, shelf: Path) -> None:
        """A failure is tried once more from a fresh fit, and then logged, so that the study can always close."""
        fits = runner.refits(self._now, self._now.finalists, self._code, HOLDOUT)
        for fit, outcome in runner.outcomes(pool, self._now, fits, "Holdout", finalist=True, shelf=shelf):
            if "error" not in outcome:
                runner.record(self._log, self.params, fit, outcome, HOLDOUT)
        fits = runner.refits(self._now, self._now.finalists, self._code, HOLDOUT)
        for fit, outcome in runner.outcomes(pool, self._now, fits, "Holdout, again", finalist=True):
            if "error" in outcome:  # a file that was deleted meanwhile is no fault of the model's
                guards.registered_code(self._now, self.params)
            runner.record(self._log, self.params, fit, outcome, HOLDOUT)
