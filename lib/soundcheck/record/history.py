"""Where a study stands, worked out from its log and nothing else."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from soundcheck.config.space import fixed
from soundcheck.models import MODELS, Model
from soundcheck.record import events
from soundcheck.record.events import (
    HOLDOUT,
    SEARCH_TEST,
    AnyEvent,
    BySearch,
    PlannedModel,
    PlannedTrial,
    Refit,
    Scored,
    Trial,
)


class History:
    def __init__(self, entries: Iterable[AnyEvent] = ()) -> None:
        self.entries: list[AnyEvent] = []
        self.splits: list[events.Split] = []
        self.plans: list[events.Plan] = []
        self.harness = ""  # the stamp in force
        self.planned: dict[str, PlannedTrial] = {}
        self.ever_planned: dict[str, PlannedTrial] = {}  # with the trials that an amendment dropped
        self._searched: dict[tuple[str, int], list[PlannedTrial]] = {}  # by model and search
        self._ever_searched: dict[tuple[str, int], set[str]] = {}
        self.tries: list[events.Try] = []
        self.lists: dict[tuple[str, str], events.Lists] = {}  # the latest, by model and part
        self.handed_out = False
        # These three leave out the failures that a retry has set aside.
        self.results: dict[str, Trial] = {}
        self.refits: dict[tuple[str, str, int], Refit] = {}  # by part, trial and seed
        self._failures: list[Scored] = []
        self._diagnoses: list[events.Diagnosis] = []
        self.promotion: events.Promotion | None = None  # an amendment or a retry cancels it
        self.unsealing: events.Unseal | None = None
        self.closing: events.Close | None = None
        for entry in entries:
            self.add(entry)

    def add(self, entry: AnyEvent) -> None:
        self.entries.append(entry)
        self.__dict__.pop("leaders_by_search", None)
        match entry:
            case events.Split():
                self.splits.append(entry)
            case events.Plan():
                self.plans.append(entry)
                self.harness = entry.harness
                self.planned, self._searched, self.promotion = {}, {}, None
                self._plan(entry.trials)
            case events.Harness():
                self.harness = entry.harness
            case events.Proposal():
                self._plan(entry.trials)
            case events.Try():
                self.tries.append(entry)
            case events.Handout():
                self.handed_out = True
            case events.Lists():
                self._enter(entry)
            case Trial():
                self.results[entry.trial] = entry
            case Refit():
                self.refits[entry.part, entry.trial, entry.seed] = entry
            case events.Retry():
                self.results = {key: run for key, run in self.results.items() if run.line not in entry.failures}
                self.refits = {key: run for key, run in self.refits.items() if run.line not in entry.failures}
                self._failures = [run for run in self._failures if run.line not in entry.failures]
                self.promotion = None
            case events.Diagnosis():
                self._diagnoses.append(entry)
            case events.Promotion():
                self.promotion = entry
            case events.Unseal():
                self.unsealing = entry
            case events.Close():
                self.closing = entry
        if isinstance(entry, Scored) and entry.error:
            self._failures.append(entry)

    def _plan(self, trials: list[PlannedTrial]) -> None:
        for trial in trials:
            self.ever_planned[trial.id] = self.planned.setdefault(trial.id, trial)
            if trial.role == "search":
                self._searched.setdefault((trial.model, trial.search), []).append(trial)
                self._ever_searched.setdefault((trial.model, trial.search), set()).add(trial.id)

    def _enter(self, lists: events.Lists) -> None:
        """A search-test file takes the place of the model's earlier one, which then counts as a try."""
        earlier = self.lists.get((lists.model, lists.part))
        self.lists[lists.model, lists.part] = lists
        if lists.trial is None:
            return
        if earlier and earlier.source != lists.source:
            self.tries.append(events.Try(line=lists.line, model=lists.model, settings={}, source=earlier.source))
        for trial in self._searched.pop((lists.model, 1), []):
            del self.planned[trial.id]
        self._plan([lists.trial])
        self.promotion = None

    # The plan

    @property
    def split(self) -> events.Split:
        return self.splits[-1]

    @property
    def split_is_fixed(self) -> bool:
        """From the first fit on it, here or elsewhere. Even a try that was stopped may have shown scores."""
        if self.handed_out:
            return True
        return bool(self.splits) and any(
            fit.line > self.splits[0].line for fit in [*self.tries, *self.results.values()]
        )

    @property
    def plan(self) -> events.Plan:
        return self.plans[-1]

    @property
    def primary(self) -> tuple[str, int]:
        return self.plan.primary

    @property
    def models(self) -> dict[str, PlannedModel]:
        return self.plan.models if self.plans else {}

    @property
    def outside(self) -> list[str]:
        """The models that are read as lists."""
        return [name for name, model in self.models.items() if model.outside]

    @property
    def built_in(self) -> dict[str, type[Model]]:
        """The plan's models that are ours. An author's may have a name that a later built-in one took."""
        return {name: MODELS[name] for name, model in self.models.items() if model.built_in}

    def label(self, model: str) -> str:
        return self.models[model].label if model in self.models else model

    def space(self, model: str) -> dict[str, Any]:
        """What is searched. Format 1 has it only as the parameter file gave it."""
        if (registered := self.models[model].space) is not None:
            return registered
        return {name: given for name, given in self.plan.search.models[model].items() if name != "class"}

    def stops_early(self, model: str, settings: dict[str, Any]) -> bool:
        return self.models[model].stepwise and "epochs" not in settings

    def settings(self, name: str) -> dict[str, Any]:
        """A trial's settings, with the epoch that early stopping chose once it has run."""
        chosen = self.results[name].epochs if name in self.results else None
        return self.ever_planned[name].settings | ({"epochs": chosen} if chosen else {})

    def settings_text(self, name: str) -> str:
        """A trial's settings that the plan names; the rest are at their defaults."""
        trial = self.ever_planned[name]
        named = set(self.space(trial.model) if trial.model in self.models else trial.settings)
        if trial.role == "sweep":
            named = set(self.plan.search.sweeps.get(trial.model, trial.settings))
        if trial.model in self.models and self.models[trial.model].stepwise:
            named.add("epochs")
        shown = {key: f"{value:g}" if type(value) is float else value for key, value in self.settings(name).items()}
        return ", ".join(f"{key} {value}" for key, value in shown.items() if key in named)

    def searches(self, model: str) -> dict[int, events.PlannedSearch]:
        """By their numbers, from 1."""
        planned = self.models[model]
        only = events.PlannedSearch(seed=self.plan.search.seed, starts=planned.starts)
        return dict(enumerate(planned.searches or [only], 1))

    def shared(self, model: str) -> int:
        """How many first points all of a model's searches have in common. Each is fitted once."""
        first, *others = self.searches(model).values()
        differing = (at for at, point in enumerate(first.starts) if any(o.starts[at] != point for o in others))
        return next(differing, len(first.starts))

    @property
    def searched_once(self) -> bool:
        """Whether the plan has one search, or so few trials that a model's searches never leave their shared points."""
        repeated = [model for model in self.models if len(self.searches(model)) > 1 and self.models[model].strategy]
        return self.plan.searches == 1 or any(self.shared(model) >= self.plan.search.trials for model in repeated)

    # The search

    @property
    def pending(self) -> list[PlannedTrial]:
        return [trial for trial in self.planned.values() if trial.id not in self.results]

    def searched(self, model: str, search: int) -> list[PlannedTrial]:
        """The trials that count towards a search's budget, in the order that they were proposed."""
        return self._searched.get((model, search), [])

    def searched_runs(self, model: str) -> list[list[Trial]]:
        """For each of a model's searches, its trials that have a score."""
        ran = [[self.results.get(trial.id) for trial in self.searched(model, n)] for n in self.searches(model)]
        return [[run for run in runs if run and not run.error] for runs in ran]

    def holders(self, name: str) -> list[int]:
        """The searches that a trial belongs to. The untuned run belongs to all."""
        trial = self.planned[name]
        if trial.role == "untuned":
            return list(self.searches(trial.model))
        return [n for n in self.searches(trial.model) if name in (own.id for own in self.searched(trial.model, n))]

    @property
    def unproposed(self) -> dict[tuple[str, int], int]:
        """How many trials each adaptive search has yet to propose."""
        adaptive = [(name, n) for name, model in self.models.items() if model.strategy for n in self.searches(name)]
        left = {search: self.plan.search.trials - len(self.searched(*search)) for search in adaptive}
        return {search: count for search, count in left.items() if count > 0}

    @property
    def unproposed_fits(self) -> int:
        """The same in all, with each shared point counted once."""
        budget = self.plan.search.trials if self.plans else 0
        return sum(
            left if search == 1 else min(left, max(budget - self.shared(model), 0))
            for (model, search), left in self.unproposed.items()
        )

    @property
    def failed_runs(self) -> list[Scored]:
        """The plan's failures that stand, in the search or in a seed check."""
        return [run for run in self._failures if run.part == SEARCH_TEST and run.trial in self.planned]

    def failure(self, name: str) -> str | None:
        return next((run.error for run in self.failed_runs if run.trial == name), None)

    def score(self, name: str) -> float:
        return self.results[name].scores[self.primary[0]]

    def finished(self, role: str, model: str | None = None) -> list[Trial]:
        """The plan's trials in a role that have a score."""
        names = (name for name, trial in self.planned.items() if trial.role == role and model in (None, trial.model))
        return [self.results[name] for name in names if name in self.results and not self.results[name].error]

    def competes(self, name: str) -> bool:
        """Not a sweep, a pruned trial or, as a format 1 plan may hold, an untuned run without its fixed settings."""
        trial = self.planned[name]
        if trial.role != "untuned":
            return trial.role == "search" and not (name in self.results and self.results[name].ended == "pruned")
        return fixed(self.space(trial.model)).keys() <= trial.settings.keys()

    @cached_property
    def leaders_by_search(self) -> BySearch:
        """Each search's best trial on search-test; the earliest in the plan wins a tie.

        The untuned run competes too, so that a poor search cannot leave a baseline weaker than its defaults.
        """
        best: BySearch = {}
        failed = {run.trial for run in self.failed_runs}
        for name, trial in self.planned.items():
            if name in self.results and name not in failed and self.competes(name):
                leaders = best.setdefault(trial.model, [None] * len(self.searches(trial.model)))
                for search in self.holders(name):
                    if (leader := leaders[search - 1]) is None or self.score(name) > self.score(leader):
                        leaders[search - 1] = name
        return best

    @property
    def leaders(self) -> dict[str, str]:
        return self.best_of(self.leaders_by_search)

    def best_of(self, chosen: BySearch) -> dict[str, str]:
        return {model: max(filter(None, names), key=self.score) for model, names in chosen.items()}

    @property
    def tunable(self) -> list[str]:
        """The models that get the budget. The others have no settings, or are an author's with all of them fixed."""
        found = []
        for name, model in self.models.items():
            given = self.space(name)
            if given.keys() - fixed(given).keys() or (given and not model.own_class):
                found.append(name)
        return found

    @property
    def tried(self) -> dict[str, int]:
        """The trials that a search of each model has had beside its defaults, under any plan."""
        return {
            model: max(
                len(self._ever_searched.get((model, n), set()) & self.results.keys()) for n in self.searches(model)
            )
            for model in self.models
        }

    # The finalists

    @property
    def by_search(self) -> BySearch:
        return self.promotion.every_finalist if self.promotion else self.leaders_by_search

    @property
    def finalists(self) -> dict[str, str]:
        """Each model's best finalist on search-test, which is the one that is served."""
        return self.best_of(self.by_search)

    def finalists_of(self, model: str) -> dict[int, str]:
        """By search."""
        return {search: name for search, name in enumerate(self.by_search[model], 1) if name}

    def seeds(self, name: str, search: int) -> list[int]:
        """A search's seeds for its finalist: none of them is the one that won it its place."""
        trial = self.planned[name]
        if not self.models[trial.model].random:
            return [trial.seed + 1]
        searches = self.searches(trial.model)
        return [searches[search].seed + n + 1 for n in range(math.ceil(self.plan.search.seeds / len(searches)))]

    def runs_by_search(self, model: str, part: str) -> dict[int, list[Refit]]:
        """Each finalist's refits, one per seed."""
        return {
            search: [self.refits[part, name, seed] for seed in self.seeds(name, search)]
            for search, name in self.finalists_of(model).items()
        }

    def runs(self, model: str, part: str) -> list[Refit]:
        """The same in one list. Every search has as many, so their mean is the model's score."""
        return [run for runs in self.runs_by_search(model, part).values() for run in runs]

    def missing(self, chosen: BySearch, part: str) -> list[tuple[str, int]]:
        """The trials and seeds that have no refit on a part yet."""
        finalists = [(name, search) for names in chosen.values() for search, name in enumerate(names, 1) if name]
        wanted = dict.fromkeys((name, seed) for name, search in finalists for seed in self.seeds(name, search))
        return [(name, seed) for name, seed in wanted if (part, name, seed) not in self.refits]

    @property
    def lost(self) -> dict[str, str]:
        """The finalists that failed on the holdout, and why. Their other seeds would be a lucky selection."""
        return {run.model: str(run.error) for run in self._failures if run.part == HOLDOUT}

    def scored(self, part: str) -> list[str]:
        """The models whose finalists have a score on a part."""
        return [model for model in self.by_search if part != HOLDOUT or model not in self.lost]

    @property
    def diagnosis(self) -> events.Diagnosis | None:
        """What was measured about the present finalists once their seeds were checked."""
        present = (d for d in self._diagnoses if d.every_finalist == self.by_search and d.plan == self.plan.spec_hash)
        return next(present, None)

    # The seal

    @property
    def siblings(self) -> list[str]:
        """The studies that had opened a holdout of much the same data before this one did."""
        entries = [entry for entry in self.entries if isinstance(entry, events.Plan | events.Unseal)]
        return sorted({name for entry in entries for name in entry.siblings})

    @property
    def unsealed(self) -> bool:
        """True from the logged intent on, whether or not the unsealing finished."""
        return self.unsealing is not None

    @property
    def closed(self) -> bool:
        return self.closing is not None

    @property
    def reported_part(self) -> str:
        return HOLDOUT if self.closed and self.scored(HOLDOUT) else SEARCH_TEST

    @property
    def reportable(self) -> bool:
        return self.stage not in ("new", "searching", "checking")

    @property
    def stage(self) -> str:
        if self.unsealed:
            return "closed" if self.closed else "unsealing"
        if not self.plans:
            return "new"
        if self.pending or self.unproposed or not all(self.searched(model, 1) for model in self.outside):
            return "searching"
        if not self.diagnosis:
            return "checking"
        return "promoted" if self.promotion else "searched"
