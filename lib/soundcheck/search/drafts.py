"""One model's part of a new plan: what it is, what is searched, and the trials that are known in advance."""

import dataclasses
import inspect
from pathlib import Path
from typing import Any

import pydantic

from soundcheck.config import space
from soundcheck.config.params import Params
from soundcheck.config.space import Settings
from soundcheck.models import EMBEDDER, FLOOR, MODELS, SERVED
from soundcheck.models.base import TrainFacts
from soundcheck.record import events
from soundcheck.search import own, own_code
from soundcheck.search.pool import Died, Task, alone
from soundcheck.search.proposals import STARTS
from soundcheck.search.trial import refuse_missing
from soundcheck.system import files
from soundcheck.system.errors import UserError
from soundcheck.system.settings import explain


def inspected(path: str, root: Path) -> own.Inspected:
    found = alone(Task(own.Inspection(path, root), all_cores=False, memory=0), None, root)
    if isinstance(found, Died):
        raise UserError(f"The model {path} cannot be imported: the process that tried {found.how}.")
    return found


def search_seeds(seed: int, searches: int) -> list[int]:
    """Hashed, so that studies with neighbouring seeds share no search."""
    if searches == 1:
        return [seed]
    return [int(files.digest(["search", seed, n]), 16) % 2**30 for n in range(1, searches + 1)]


class Draft:
    def __init__(self, name: str, params: Params) -> None:
        self.name, self.params, self.where = name, params, f"search.models.{name}"
        self.given = dict(params.search.models[name])
        path, self.outside = self.given.pop("class", None), params.search.is_outside(name)
        authors = path is not None or self.outside
        if name in (FLOOR, SERVED, EMBEDDER) if authors else name not in MODELS:  # those three play other parts too
            raise UserError(
                f"`{self.where}`: a model is one of {', '.join(MODELS)}, or has a name of its own and a `class` or "
                "`lists`."
            )
        if "seed" in self.given:
            raise UserError(f"`{self.where}.seed` cannot be set: a seed is not a setting to choose. See `search.seed`.")
        self.code: own_code.Code | None = None
        if self.outside:
            self._check_outside()
            self.about: dict[str, Any] = {"label": str(self.given.pop("label", name)), "random": False, "outside": True}
            return
        if path is None:
            kind = MODELS[name]
            self.constructor, self.stepwise = own.Constructor.of(kind), hasattr(kind, "train_epoch")
            self.about = {"label": kind.label, "random": kind.random}
            return
        found = inspected(path, params.root)
        self.constructor, self.stepwise, self.own_ranges = found.constructor, found.stepwise, found.ranges
        if params.split.by == "users" and not found.folds_in:
            raise UserError(
                f"Under `split.by: users`, {path} needs score_histories(rows) for users who are not in train."
            )
        self.code = own_code.read(path, params.root, found.files)
        self.about = {"label": name, "random": True, "class": path, **found.declared}
        self.about |= {"files": found.files, "syntax": self.code.syntax_hash, "libraries": found.libraries}
        if "label" in self.given and "label" not in self.constructor.settings:
            self.about["label"] = str(self.given.pop("label"))

    def draw(
        self, train: TrainFacts, strategy: str | None, searches: int
    ) -> tuple[events.PlannedModel, list[events.PlannedTrial]]:
        search = self.params.search
        if self.outside:  # its one trial comes with its file
            return events.PlannedModel(**self.about, space={}, searches=[events.PlannedSearch(seed=search.seed)]), []
        ranges, starts = self._ranges(train)
        fixed, whole = space.fixed(ranges), self._whole(ranges)
        seeds = search_seeds(search.seed, searches if space.has_chance(ranges) else 1)
        about: dict[str, Any] = self.about | {"space": ranges, "stepwise": self.stepwise}
        about["searches"] = [events.PlannedSearch(seed=seed) for seed in seeds]
        if fixed.keys() == ranges.keys() and (self.code or not ranges):  # nothing to tune, and the report says so
            if not ranges and self.constructor.settings and search.trials > 1:
                raise UserError(f"`{self.where}` has settings but no search. Give them ranges, or fix at least one.")
            return events.PlannedModel(**about), self._trials("search", [fixed], search.seed)

        trials = []
        for at, seed in enumerate(seeds):
            drawing = ranges, self.where, search.trials, seed, whole
            if strategy != "sobol" and space.adaptive(ranges):
                spread = space.first_points(*drawing, STARTS)
                points = [point | start for point, start in zip(spread, [*starts, *[{}] * STARTS], strict=False)]
                about["searches"][at] = events.PlannedSearch(seed=seed, starts=list(map(self.checked, points)))
                about |= {"strategy": "tpe", "whole": sorted(whole)}
            else:
                trials += self._trials("search", space.configurations(*drawing), seed, at + 1)
        # A fixed setting is part of what the model is, so it holds in the untuned run and in the sweep too.
        required = {name for name, s in self.constructor.settings.items() if s.default is inspect.Parameter.empty}
        untuned = [] if required - fixed.keys() or self.params.reproduces else [self._untuned_epochs(ranges) | fixed]
        sweep = search.sweeps.get(self.name)
        swept = [fixed | point for point in space.grid(sweep, f"search.sweeps.{self.name}")] if sweep else []
        trials += [*self._trials("untuned", untuned, search.seed), *self._trials("sweep", swept, search.seed)]
        return events.PlannedModel(**about), trials

    def fixed(self, train: TrainFacts) -> Settings:
        return space.fixed(self._ranges(train)[0])

    def checked(self, settings: Settings) -> Settings:
        """A built-in model's come back with its defaults. Without `epochs`, the harness stops the training."""
        epochs = settings.get("epochs", 1)
        if self.stepwise and not (type(epochs) in (int, float) and epochs >= 1 and epochs == int(epochs)):
            raise UserError(f"`{self.where}.epochs` is {epochs!r}; give a whole number of at least 1.")
        if self.code:
            return self.constructor.checked(settings, self.where, self.stepwise)
        known = self.constructor.settings
        if unknown := [name for name in settings if name not in known]:
            options = ", ".join(known) or "none"
            raise UserError(f"`{self.where}.{unknown[0]}` is not a known parameter. There are: {options}.")
        refuse_missing(self.name, MODELS[self.name].needs(settings))
        try:
            model: Any = pydantic.TypeAdapter(MODELS[self.name]).validate_python(settings)
        except pydantic.ValidationError as error:
            raise UserError(f"{self.where}: {explain(error)}") from None
        # A setting that format 1 did not have stays out of a trial that does not use it, and so out of its name.
        optional = {"epochs", *(field.name for field in dataclasses.fields(model) if field.metadata.get("added"))}
        unused = {"seed"} | optional - settings.keys()
        return {key: value for key, value in (vars(model) | model.resolved()).items() if key not in unused}

    def _check_outside(self) -> None:
        self.params.search.list_files(self.name)
        self.params.split.suits_lists()
        if self.given.keys() - {"lists", "label"} or self.name in self.params.search.sweeps:
            raise UserError(f"`{self.where}` is read as `lists`, so it takes a `label`, and no settings or sweep.")

    def _ranges(self, train: TrainFacts) -> tuple[Settings, list[Settings]]:
        """Only a model with no settings in the parameter file takes its own ranges, and its starts with them."""
        given = space.with_numbers(self.given)
        if self.code:
            return given or self.own_ranges, []
        if lacking := MODELS[self.name].lacks(train):
            raise UserError(f"`{self.where}` needs {lacking}, which this study does not have. Take it out.")
        ranges, starts = (given, []) if given else MODELS[self.name].default_search(train)
        return ranges | {
            name: value for name, value in MODELS[self.name].for_size(train).items() if name not in ranges
        }, starts

    def _untuned_epochs(self, ranges: Settings) -> Settings:
        """The class's own number, but no more than the search allows, or it would dominate a small plan."""
        default = self.constructor.settings.get("epochs")
        limits = [default.default] if default and type(default.default) is int else []
        if "epochs" in ranges:
            limits.append(int(space.highest(ranges)["epochs"]))
        return {"epochs": min(limits)} if self.stepwise and limits else {}

    def _trials(
        self, role: str, configurations: list[Settings], seed: int, search: int = 1
    ) -> list[events.PlannedTrial]:
        primary, trials = self.params.primary, []
        for settings in map(self.checked, configurations):
            trial: dict[str, Any] = {"model": self.name, "role": role, "settings": settings, "seed": seed}
            # Early stopping depends on the metric, and a trial of format 1 has no `hit` to be reused for.
            metric = [primary.metric] if (self.stepwise and "epochs" not in settings) or primary.metric == "hit" else []
            identity = files.digest([trial, self.code and self.code.hash, primary.k, *metric])
            trials.append(events.PlannedTrial(id=f"{self.name}-{identity[:8]}", search=search, **trial))
        return trials

    def _whole(self, ranges: Settings) -> set[str]:
        """The ranges of integers: by the setting's default or, without one, by how the ends are written."""
        found = set()
        for name, given in ranges.items():
            if isinstance(given, dict) and "choose" not in given:
                default = getattr(self.constructor.settings.get(name), "default", None)
                typed = type(default) is float or (type(default) is int and not self.code)
                ends = [default] if typed else [given.get("low"), given.get("high")]
                if all(type(end) is int for end in ends):
                    found.add(name)
        return found
