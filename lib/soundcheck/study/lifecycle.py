"""The steps of a study, in order. Each takes the study's lock, rereads the log, and does only what is missing."""

import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from soundcheck.config import space
from soundcheck.config.params import Params, load
from soundcheck.record import events, harness, ranks, siblings
from soundcheck.record.events import HOLDOUT, SEARCH_TEST
from soundcheck.record.history import History
from soundcheck.record.log import Log
from soundcheck.record.parts import Parts
from soundcheck.search import plan
from soundcheck.search.drafts import Draft
from soundcheck.serve.recommender import Catalogue
from soundcheck.study import decision, diagnosis, guards, outside, runner, served, splitter, status
from soundcheck.study.runner import Runner
from soundcheck.system import files
from soundcheck.system.errors import DataMissing, UserError

if TYPE_CHECKING:
    import pandas as pd


class Study:
    """One parameter file's study. `workers` limits the local processes; `scheduler` names a Dask cluster instead."""

    def __init__(
        self, params: Params | str | os.PathLike[str], *, workers: int | None = None, scheduler: str | None = None
    ) -> None:
        self.params = params if isinstance(params, Params) else load(Path(params))
        self.workers, self.scheduler = workers, scheduler

    def __repr__(self) -> str:
        return status.describe(self.params, self.records)

    def _repr_html_(self) -> str | None:
        from soundcheck import display

        return display.study(self.params)

    @property
    def history(self) -> History:
        return self.records.history

    @property
    def records(self) -> ranks.Records:
        return ranks.Records(self.params.records)

    def register(self, amend: str | None = None) -> None:
        """Make the split and log the plan, without running a trial."""
        with self._turn() as log:
            guards.still_open(log.history, "new plan")
            self._register(log, amend)

    def run(self, amend: str | None = None, retry: bool = False) -> None:
        """Split, plan, search and seed check. It stops at the seal, and leaves a closed study as it is.

        `retry` runs the failed trials again, under the same seeds.
        """
        with self._turn() as log:
            history = log.history
            if history.unsealed:
                if amend is not None or retry:
                    guards.still_open(history, "retry" if retry else "amendment")
                guards.same_plan(history, self.params)
                return
            self._register(log, amend)
            self._enter_lists(log)
            if retry and history.failed_runs:
                log.append(events.Retry(failures=[run.line for run in history.failed_runs]))
            if history.reportable:
                return
            with self._searching(log) as work:
                work.search()
                while work.check_seeds(history.by_search):
                    pass  # a leader that fails under another seed gives way to the next best
                self._diagnose(log, work)

    def split(self, to: str | os.PathLike[str]) -> Path:
        """Write `train.csv` and `known.csv`, for a model that is run elsewhere. That fixes the study's split."""
        self.params.split.suits_lists()
        with self._turn() as log:
            split, folder = splitter.split(self.params), Path(to)
            made = outside.handout(self.params, split)
            for name, content in made.items():
                if (folder / name).exists() and (folder / name).read_bytes() != content:
                    raise UserError(
                        f"{folder / name} is there already, and holds something else. Choose another folder."
                    )
            if not log.history.unsealed:
                self._log_split(log, split)
                if not log.history.handed_out:
                    log.append(events.Handout())
            files.keep_out_of_git(folder, *(f"/{name}" for name in made))
            for name, content in made.items():
                files.write(folder / name, content)
        return folder

    def try_model(self, model: str, /, **settings: Any) -> events.Try:
        """One fit in this process, scored on search-test. It is logged and counted, and cannot be promoted."""
        with self._turn() as log:
            guards.still_open(log.history, "try")
            if model not in self.params.search.models:
                raise UserError(
                    f"{model} is not under `search.models`. There are: {', '.join(self.params.search.models)}."
                )
            if self.params.search.is_outside(model):
                raise UserError(
                    f"{model} is read as lists. `soundcheck run` scores its file, and counts each one that it "
                    "replaces as a try."
                )
            draft, split = Draft(model, self.params), splitter.split(self.params)
            self._log_split(log, split)
            return runner.try_once(draft, space.with_numbers(settings), log)

    def promote(
        self, trials: Iterable[str] = (), *, reason: str = "", best: bool = False, file: str | Path | None = None
    ) -> dict[str, str]:
        """Record one finalist per search: the trials named, here or in a decision file, and else the leaders.

        Without `best`, every model must be named. Returns each model's best finalist.
        """
        with self._turn() as log:
            history = log.history
            guards.still_open(history, "promotion")
            if history.stage in ("new", "searching"):
                raise UserError(
                    "The search has not finished, so there is nothing to choose from. Use `soundcheck run`."
                )
            guards.same_harness(history)
            guards.same_plan(history, self.params)
            if file:
                trials, stated = decision.read(Path(file), history)
                reason = reason or stated
            if not reason.strip():
                raise UserError('A promotion needs a reason, which the report shows: add --reason "...".')
            chosen = decision.finalists(history, trials, best)
            promotion = events.Promotion(finalists=history.best_of(chosen), by_search=chosen, reason=reason)
            if history.diagnosis and chosen == history.by_search:
                log.append(promotion)
                return promotion.finalists
            splitter.split(self.params)
            with self._searching(log) as work:
                work.check_seeds(chosen)
                decision.refuse_failed(history, itertools.chain(*chosen.values()))  # under a new seed
                log.append(promotion)
                self._diagnose(log, work)
            return promotion.finalists

    def check_unsealable(self) -> None:
        history = self.history
        guards.never_resealed(history, self.params)
        if history.closed:
            guards.still_open(history, "second unsealing")
        if history.stage in ("new", "searching"):
            raise UserError("The search has not finished, and nothing is promoted. Use `soundcheck run` first.")
        if not history.promotion:
            raise UserError(
                "Nothing is promoted, and the holdout scores only a recorded decision. Use `soundcheck promote`."
            )
        if history.stage == "checking":
            raise UserError("The promoted finalists have not finished their checks. Use `soundcheck run` first.")
        guards.same_harness(history)
        guards.same_plan(history, self.params)
        for model in history.outside:
            outside.path_of(self.params, model, HOLDOUT)

    def unseal(self) -> None:
        """Score the promoted finalists on the holdout, once. If interrupted, calling it again finishes the same one."""
        with self._turn() as log:
            self.check_unsealable()
            history, shelf = log.history, self.params.work / "finalists"
            code = guards.registered_code(history, self.params)
            split = splitter.split(self.params, whole=True)
            self._log_harness(log)
            if not history.unsealed:
                self._log_split(log, split)
                shutil.rmtree(shelf, ignore_errors=True)
                with Runner(self.params, log, code, runner.REHEARSAL, self.workers) as work:
                    work.rehearse(shelf)
                opened = siblings.opened(self.params, split)
                log.append(events.Unseal(finalists=history.finalists, by_search=history.by_search, siblings=opened))
                splitter.split(self.params)  # it hands the holdout over now that the intent is in the log
            with Runner(self.params, log, code, HOLDOUT, self.workers) as work:
                work.score_holdout(shelf)
            shutil.rmtree(shelf, ignore_errors=True)
            log.append(events.Close())

    def recommender(self, model: str | None = None) -> Catalogue:
        return served.recommender(self.params, model)

    def per_user(self, part: str | None = None, k: int | None = None) -> pd.DataFrame:
        """Each finalist's scores per user: by default on the holdout once it is open, and at the primary cutoff."""
        from soundcheck.tables import users

        records = self.records
        history = records.history
        if not history.reportable:
            raise UserError("The search has not finished, so there are no finalists. Use `soundcheck run` first.")
        ids = Parts(self.params, history.split.hashes).labels()["user_ids"] if splitter.at_hand(self.params) else None
        return users.per_user(records, part or history.reported_part, k or history.primary[1], ids)

    @contextmanager
    def _turn(self) -> Iterator[Log]:
        with files.locked(self.params.work.with_name(f"{self.params.name}.lock")):
            log = Log(self.params.records)
            guards.never_resealed(log.history, self.params)
            guards.tidy_records(log.history, self.params)
            log.repair()
            yield log

    def _register(self, log: Log, amend: str | None) -> None:
        history, changes = log.history, plan.changes(log.history, self.params)
        guards.same_harness(history)
        if amend is None:
            guards.same_plan(history, self.params)
        elif not history.plans:
            raise UserError("No plan is registered yet, so there is nothing to amend. Leave out --amend.")
        elif not amend.strip() or not (changes or amend == history.plan.reason):
            raise UserError("An amendment needs a reason, and a registered plan that has changed.")
        drafts = plan.drafts(self.params) if changes or not history.plans else []
        split, drawn = splitter.split(self.params), None
        if drafts:
            train = plan.facts(runner.data_for(self.params, split, SEARCH_TEST))
            drawn = plan.draw_up(self.params, drafts, train, history)
        if not self.scheduler:  # a cluster's memory is not this machine's
            proposed = History([*history.entries, drawn]) if drawn else history
            runner.refuse_impossible(runner.largest_fits(proposed), split.shape)
        self._log_split(log, split)
        if drawn:
            self._log_harness(log)
            amendment = {"reason": amend, "changes": changes} if changes else {}
            log.append(drawn.model_copy(update={**amendment, "siblings": siblings.opened(self.params, split)}))

    def _enter_lists(self, log: Log) -> None:
        """Log each search-test file that is new. Once the search is done, one that is not at hand is no fault."""
        history = log.history
        if not history.outside:
            return
        data = runner.data_for(self.params, history.split, SEARCH_TEST)
        for model in history.outside:
            try:
                if entry := outside.entry(self.params, history, model, SEARCH_TEST, data):
                    log.append(entry)
            except DataMissing:
                if not history.reportable:
                    raise

    def _log_split(self, log: Log, split: events.Split) -> None:
        """Also when other settings give the same split, as after moving a file, so that the audit knows them."""
        logged = log.history.split if log.history.splits else None
        if logged is None or split.hashes != logged.hashes:
            sizes = Parts(self.params, split.hashes).sizes()
            stored = ranks.store(self.params.records, f"sizes-{files.digest(split.hashes)[:8]}", sizes)
            log.append(split.model_copy(update=stored))
        elif (split.settings, split.order) != (logged.settings, logged.order):
            log.append(split.model_copy(update={"file": logged.file, "sha256": logged.sha256}))

    def _log_harness(self, log: Log) -> None:
        if log.history.plans and log.history.harness != harness.stamp():
            log.append(events.Harness(harness=harness.stamp()))

    def _searching(self, log: Log) -> Runner:
        self._log_harness(log)
        code = guards.registered_code(log.history, self.params)
        return Runner(self.params, log, code, SEARCH_TEST, self.workers, self.scheduler)

    def _diagnose(self, log: Log, work: Runner) -> None:
        if not log.history.diagnosis:
            log.append(diagnosis.diagnose(self.params, self.records, work.pool))
