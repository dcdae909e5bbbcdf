"""Where a study stands, worked out from its log and nothing else."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from soundcheck.config.space import fixed
from soundcheck.record import events
from soundcheck.record.events import HOLDOUT, SEARCH_TEST, AnyEvent, PlannedModel, PlannedTrial, Refit, Scored, Trial


class History:
    def __init__(self, entries: Iterable[AnyEvent] = ()) -> None:
        self.entries: list[AnyEvent] = []
        self.splits: list[events.Split] = []
        self.plans: list[events.Plan] = []
        self.harness = ""  # the stamp in force
        self.planned: dict[str, PlannedTrial] = {}
        self.ever_planned: dict[str, PlannedTrial] = {}  # with the trials that an amendment dropped
        self.tries: list[events.Try] = []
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
        self.__dict__.pop("leaders", None)
        match entry:
            case events.Split():
                self.splits.append(entry)
            case events.Plan():
                self.plans.append(entry)
                self.harness = entry.harness
                self.planned, self.promotion = {trial.id: trial for trial in entry.trials}, None
                self.ever_planned |= self.planned
            case events.Harness():
                self.harness = entry.harness
            case events.Proposal():
                self.planned |= {trial.id: trial for trial in entry.trials}
                self.ever_planned |= self.planned
            case events.Try():
                self.tries.append(entry)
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

    # The plan

    @property
    def split(self) -> events.Split:
        return self.splits[-1]

    @property
    def split_is_fixed(self) -> bool:
        """From the first fit on it. Even a try that was stopped may have shown scores."""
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

    def seeds(self, name: str) -> list[int]:
        """A finalist's seeds: none of them is the one that won it its place."""
        trial = self.planned[name]
        count = self.plan.search.seeds if self.models[trial.model].random else 1
        return [trial.seed + n + 1 for n in range(count)]

    # The search

    @property
    def pending(self) -> list[PlannedTrial]:
        return [trial for trial in self.planned.values() if trial.id not in self.results]

    def searched(self, model: str) -> list[PlannedTrial]:
        """The trials that count towards a model's budget, in the order that they were proposed."""
        return [trial for trial in self.planned.values() if trial.model == model and trial.role == "search"]

    @property
    def owed(self) -> dict[str, int]:
        """The trials that each adaptive search has yet to propose."""
        adaptive = [name for name, model in self.models.items() if model.strategy]
        left = {model: self.plan.search.trials - len(self.searched(model)) for model in adaptive}
        return {model: count for model, count in left.items() if count > 0}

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
    def leaders(self) -> dict[str, str]:
        """Each model's best trial on search-test; the earliest in the plan wins a tie.

        The untuned run competes too, so that a poor search cannot leave a baseline weaker than its defaults.
        """
        best: dict[str, str] = {}
        failed = {run.trial for run in self.failed_runs}
        for name, trial in self.planned.items():
            eligible = name in self.results and name not in failed and self.competes(name)
            if eligible and (trial.model not in best or self.score(name) > self.score(best[trial.model])):
                best[trial.model] = name
        return best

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
        """The trials that each model has had beside its defaults, under any plan."""
        searched = [run.model for name, run in self.results.items() if self.ever_planned[name].role == "search"]
        return {model: searched.count(model) for model in self.models}

    # The finalists

    @property
    def finalists(self) -> dict[str, str]:
        return self.promotion.finalists if self.promotion else self.leaders

    def runs(self, model: str, part: str) -> list[Refit]:
        """A finalist's refits, one per seed."""
        trial = self.finalists[model]
        return [self.refits[part, trial, seed] for seed in self.seeds(trial)]

    def missing(self, trials: Iterable[str], part: str) -> list[tuple[str, int]]:
        """The trials and seeds that have no refit on a part yet."""
        return [(name, seed) for name in trials for seed in self.seeds(name) if (part, name, seed) not in self.refits]

    @property
    def lost(self) -> dict[str, str]:
        """The finalists that failed on the holdout, and why. Their other seeds would be a lucky selection."""
        return {run.model: str(run.error) for run in self._failures if run.part == HOLDOUT}

    def scored(self, part: str) -> list[str]:
        """The models whose finalists have a score on a part."""
        return [model for model in self.finalists if part != HOLDOUT or model not in self.lost]

    @property
    def outdone(self) -> dict[str, str]:
        """For each finalist that a point of its own model's sweep outscored, the best such point."""
        found = {}
        for model, finalist in self.finalists.items():
            best = max((run.trial for run in self.finished("sweep", model)), key=self.score, default=None)
            if best and self.score(best) > self.score(finalist):
                found[model] = best
        return found

    @property
    def diagnosis(self) -> events.Diagnosis | None:
        """What was measured about the present finalists once their seeds were checked."""
        finalists = self.finalists
        return next((d for d in self._diagnoses if d.finalists == finalists and d.plan == self.plan.spec_hash), None)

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
        if self.pending or self.owed:
            return "searching"
        if not self.diagnosis:
            return "checking"
        return "promoted" if self.promotion else "searched"
