"""Records with planted ranks, written without data or models. Each kind of event is constructed in one method."""

from dataclasses import dataclass, field

import numpy as np
import yaml
from kit import ROOT
from scipy import sparse

import eval_core
from soundcheck.models import MODELS
from soundcheck.models.linear import Weights
from soundcheck.record import events, harness, ranks
from soundcheck.record.events import HOLDOUT, SEARCH_TEST
from soundcheck.record.log import Log
from soundcheck.serve.recommender import Recommender
from soundcheck.system import files


@dataclass
class Trial:
    """`ranks` has a list for each user. A trial without them fails."""

    id: str  # the model's name, a hyphen and anything
    ranks: list | None
    settings: dict = field(default_factory=dict)
    role: str = "search"
    search: int = 1

    @property
    def model(self):
        return self.id.split("-")[0]


class Planted:
    """A study under `root`, a step at a time. `sizes` is each user's number of train, search-test and holdout items."""

    def __init__(self, root, sizes, items=200, metric="recall", k=10, name="study", focus=None):
        self.path, self.folder = root / "params" / f"{name}.yml", root / "records" / name
        self.log, self.sizes, self.primary = Log(self.folder), np.array(sizes), {"metric": metric, "k": k}
        self.history, self.trials, self.focus = self.log.history, {}, {"focus": focus} if focus else {}
        self._split(items)

    @property
    def records(self):
        return ranks.Records(self.folder)

    def search(self, *trials, **amendment):
        """Register the trials and log those that are new. An amendment has a `reason` and `changes`."""
        self._plan(trials, **amendment)
        for trial in trials:
            if trial.id not in self.trials:
                self.trials[trial.id] = trial
                self._trial(trial)
        return self

    def refit(self, part, lists=None, **by_model):
        """Log every finalist's seeds. A model that is named has ranks for each seed; the others repeat their trial's.

        `lists(model, seed)` gives a run's summary of its lists.
        """
        for model, names in self.history.by_search.items():
            fits = self.history.missing({model: names}, part)
            planted = by_model.get(model, [self.trials[name].ranks for name, _ in fits])
            for (name, seed), found in zip(fits, planted, strict=True):
                summary = lists(model, seed) if lists else self._plain_lists(found)
                self._refit(self.trials[name], part, seed, found, summary)
        return self

    def diagnose(self, detectable=None, **measured):
        plan = self.history.plan.spec_hash
        self.log.append(events.Diagnosis(plan=plan, detectable=detectable, **self._finalists, **measured))
        return self

    def close(self, **by_model):
        """Promote the leaders, unseal, and score them on the holdout as `refit` does."""
        self.log.append(events.Promotion(reason="They led.", **self._finalists))
        self.log.append(events.Unseal(siblings=[], **self._finalists))
        self.refit(HOLDOUT, **by_model)
        self.log.append(events.Close())
        return self

    @property
    def _finalists(self):
        return {"finalists": self.history.finalists, "by_search": self.history.by_search}

    def _split(self, items):
        counts = {"users": len(self.sizes), "items": items, "pairs": int(self.sizes.sum())}
        report = {"rows": counts["pairs"], "dropped": {}, "merged": 0, "steps": [{"step": "as read", **counts}]}
        split = events.Split(
            sources=[],
            settings="planted",
            data="planted",
            rule={"by": "random", "seed": 0, "search_test": 0.16, "holdout": 0.2, "published": False},
            generated=False,
            shape=(len(self.sizes), items),
            hashes={},
            report=report | counts,
            **ranks.store(self.folder, "sizes", self.sizes),
        )
        self.log.append(split)

    def _plan(self, trials, **amendment):
        search = {"trials": 2, "models": _spaces(trials, "search"), "sweeps": _spaces(trials, "sweep"), **self.focus}
        spec = {"primary": self.primary, "search": search, "sources": {}}
        numbers = {m: range(max(t.search for t in trials if t.model == m)) for m in search["models"]}
        searches = {m: [events.PlannedSearch(seed=100 * n) for n in numbers[m]] for m in numbers}
        plan = events.Plan(
            searches=max(map(len, searches.values())),
            harness=harness.stamp(),
            spec=spec,
            spec_hash=files.digest(spec),
            models={
                m: events.PlannedModel(label=MODELS[m].label, random=MODELS[m].random, searches=searches[m])
                for m in search["models"]
            },
            trials=[
                events.PlannedTrial(id=t.id, model=t.model, role=t.role, settings=t.settings, seed=0, search=t.search)
                for t in trials
            ],
            **amendment,
        )
        self.log.append(plan)
        content = {"name": self.path.stem, "data": {"files": "absent.csv"}, "primary": self.primary, "search": search}
        files.write(self.path, yaml.safe_dump(content, sort_keys=False).encode())

    def _trial(self, trial):
        result = self._scored(f"trials/{trial.id}", SEARCH_TEST, trial.ranks, 101) if trial.ranks else {"error": "Boom"}
        self.log.append(events.Trial(trial=trial.id, model=trial.model, seed=0, **result))

    def _refit(self, trial, part, seed, found, lists):
        result = self._scored(f"{part}/{trial.id}-seed-{seed}", part, found)
        cost = {"fit_seconds": seed, "threads": 2}
        self.log.append(
            events.Refit(trial=trial.id, model=trial.model, part=part, seed=seed, lists=lists, **cost, **result)
        )

    def _scored(self, name, part, found, highest=None):
        held = self.sizes[:, 2 if part == HOLDOUT else 1]
        assert [len(own) for own in found] == held.tolist()
        flat = np.array([rank for own in found for rank in sorted(own)]).clip(1, highest)
        scores = {metric: float(x.mean()) for metric, x in eval_core.metrics(flat, held, self.primary["k"]).items()}
        return {"scores": scores, **ranks.store(self.folder, name, flat)}

    def _plain_lists(self, found):
        """Held-out items go to the head and the tail in turn."""
        hit = [rank <= self.primary["k"] for own in found for rank in own]
        halves = {"head": hit[::2], "tail": hit[1::2]}
        segments = {name: {"items": 10, "held_out": len(x), "hits": int(sum(x))} for name, x in halves.items()}
        return {"coverage": 0.5, "novelty": 3.0, "segments": segments}


def _spaces(trials, role):
    """For each model, the values that its trials in a role give to each setting."""
    spaces = {}
    for trial in trials:
        if trial.role == role:
            space = spaces.setdefault(trial.model, {})
            for key, value in trial.settings.items():
                space[key] = sorted({*space.get(key, []), value})
    return spaces


def recommender(weights, listeners, embeddings=None):
    """One with the given item × item weights, over items named A, B, C and so on."""
    size = len(listeners)
    names, ones = [chr(ord("A") + item) for item in range(size)], np.ones(size, "f")
    vectors = np.eye(size) if embeddings is None else np.array(embeddings)
    nobody = sparse.csr_matrix((0, size))
    return Recommender(
        Weights(np.array(weights, "f"), ones, ones), vectors, np.array(listeners, "f"), names, names, [], nobody
    )


CHAPTERS = sorted(path.stem for path in ROOT.glob("chapters/*.ipynb"))


SIZES = [(3 + user % 8, 1, 1) for user in range(100)]


def found(users):
    """Ranks that find the first so many users' items."""
    return [[1 if user < users else 150] for user in range(100)]
