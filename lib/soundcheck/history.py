"""Where a study stands, worked out from its log and nothing else."""

from functools import cached_property

from soundcheck import space
from soundcheck.log import Entry

SEARCH_TEST, HOLDOUT = "search_test", "holdout"


class History:
    """A snapshot: make a new one after appending to the log."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries = list(entries)

    def all(self, event: str) -> list[Entry]:
        return [entry for entry in self.entries if entry["event"] == event]

    def last(self, event: str) -> Entry:
        """The latest entry of a kind; empty if there is none."""
        return next((entry for entry in reversed(self.entries) if entry["event"] == event), {})

    @cached_property
    def split(self) -> Entry:
        return self.last("split")

    @cached_property
    def plan(self) -> Entry:
        return self.last("plan")

    @property
    def primary(self) -> tuple[str, int]:
        return self.plan["spec"]["primary"]["metric"], self.plan["spec"]["primary"]["k"]

    @property
    def models(self) -> dict[str, Entry]:
        """Each model's label and whether it is random, in the plan's order."""
        return self.plan.get("models", {})

    @cached_property
    def planned(self) -> dict[str, Entry]:
        return {trial["id"]: trial for trial in self.plan.get("trials", [])}

    @cached_property
    def ever_planned(self) -> dict[str, Entry]:
        """With the trials that an amendment dropped."""
        return {trial["id"]: trial for plan in self.all("plan") for trial in plan["trials"]}

    @cached_property
    def results(self) -> dict[str, Entry]:
        return {entry["trial"]: entry for entry in self._standing("trial")}

    def _standing(self, event: str) -> list[Entry]:
        """Less the failures that a retry has set aside. They stay in the log."""
        retried = {line for retry in self.all("retry") for line in retry["failures"]}
        return [entry for entry in self.all(event) if entry["line"] not in retried]

    @cached_property
    def failed_runs(self) -> list[Entry]:
        """The plan's failures that stand, in the search or in a seed check."""
        runs = [*self.results.values(), *(run for run in self.refits.values() if run["part"] == SEARCH_TEST)]
        return [run for run in runs if "error" in run and run["trial"] in self.planned]

    @property
    def pending(self) -> list[Entry]:
        return [trial for trial in self.planned.values() if trial["id"] not in self.results]

    @cached_property
    def refits(self) -> dict[tuple[str, str, int], Entry]:
        return {(entry["part"], entry["trial"], entry["seed"]): entry for entry in self._standing("refit")}

    def seeds(self, trial: str) -> list[int]:
        """A finalist's seeds: none of them is the one that won it its place."""
        planned, count = self.planned[trial], self.plan["spec"]["search"]["seeds"]
        return [planned["seed"] + n + 1 for n in range(count if self.models[planned["model"]]["random"] else 1)]

    def score(self, trial: str) -> float:
        return self.results[trial]["scores"][self.primary[0]]

    def failure(self, trial: str) -> str | None:
        """Why a trial failed, in the search or under one of the seeds of its check."""
        return next((run["error"] for run in self.failed_runs if run["trial"] == trial), None)

    def runs(self, model: str, part: str) -> list[Entry]:
        """A finalist's refits, one per seed."""
        trial = self.finalists[model]
        return [self.refits[part, trial, seed] for seed in self.seeds(trial)]

    @cached_property
    def lost(self) -> dict[str, str]:
        """The finalists that failed on the holdout, and why. Their other seeds would be a lucky selection."""
        runs = (run for run in self.refits.values() if run["part"] == HOLDOUT and "error" in run)
        return {run["model"]: run["error"] for run in runs}

    def scored(self, part: str) -> list[str]:
        """The models whose finalists have a score on a part."""
        return [model for model in self.finalists if part != HOLDOUT or model not in self.lost]

    def competes(self, name: str) -> bool:
        """A sweep only explains. And a format 1 plan may hold an untuned run that dropped its model's settings."""
        trial = self.planned[name]
        given = space.fixed(self.plan["spec"]["search"]["models"][trial["model"]])
        return trial["role"] != "sweep" and given.keys() - {"class"} <= trial["settings"].keys()

    @cached_property
    def leaders(self) -> dict[str, str]:
        """Each model's best trial on search-test; the earliest in the plan wins a tie.

        The untuned run competes too, so that a poor search cannot leave a baseline weaker than its defaults.
        """
        best: dict[str, str] = {}
        for name, trial in self.planned.items():
            competes = self.competes(name) and name in self.results and not self.failure(name)
            if competes and (trial["model"] not in best or self.score(name) > self.score(best[trial["model"]])):
                best[trial["model"]] = name
        return best

    @property
    def tried(self) -> dict[str, int]:
        """The trials that each model has had beside its defaults, under any plan."""
        roles = [(run["model"], self.ever_planned[name]["role"]) for name, run in self.results.items()]
        return {model: roles.count((model, "search")) for model in self.models}

    @property
    def outdone(self) -> dict[str, str]:
        """For each finalist that a point of its own model's sweep outscored, the best such point."""
        scored = [
            name for name, t in self.planned.items() if t["role"] == "sweep" and "scores" in self.results.get(name, {})
        ]
        best = {self.planned[name]["model"]: name for name in sorted(scored, key=self.score)}
        return {
            m: name
            for m, name in best.items()
            if m in self.finalists and self.score(name) > self.score(self.finalists[m])
        }

    @cached_property
    def promotion(self) -> Entry:
        """The decision in force. An amendment or a retry cancels those before it."""
        promotion = self.last("promotion")
        reopened = max(self.plan.get("line", 0), self.last("retry").get("line", 0))
        return promotion if promotion and promotion["line"] > reopened else {}

    @property
    def finalists(self) -> dict[str, str]:
        return self.promotion["finalists"] if self.promotion else self.leaders

    @cached_property
    def diagnosis(self) -> Entry:
        """What was measured about the present finalists once their seeds were checked."""
        wanted = self.finalists, self.plan.get("spec_hash")
        return next((entry for entry in self.all("diagnosis") if (entry["finalists"], entry["plan"]) == wanted), {})

    @property
    def siblings(self) -> list[str]:
        """The studies that had opened a holdout of much the same data before this one did."""
        return sorted({name for entry in self.entries for name in entry.get("siblings", [])})

    @property
    def unsealed(self) -> bool:
        """True from the logged intent on, whether or not the unsealing finished."""
        return bool(self.last("unseal"))

    @property
    def closed(self) -> bool:
        return bool(self.last("close"))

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
        if not self.plan:
            return "new"
        if self.pending:
            return "searching"
        if not self.diagnosis:
            return "checking"
        return "promoted" if self.promotion else "searched"
