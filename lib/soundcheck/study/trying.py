"""One fit by hand, in this very process, so that a breakpoint in the model works."""

import sys
from collections.abc import Callable
from typing import Any

from soundcheck.config.params import Params
from soundcheck.record import events
from soundcheck.search import plan, trial
from soundcheck.search.drafts import Draft
from soundcheck.study import runner, splitter
from soundcheck.system import machine
from soundcheck.system.errors import UserError


def once(params: Params, model: str, given: dict[str, Any], log: Callable[[events.Try], None]) -> events.Try:
    """The model as its files are now, with its fixed settings and those given, scored on search-test."""
    if model not in params.search.models:
        raise UserError(f"{model} is not under `search.models`. There are: {', '.join(params.search.models)}.")
    draft, split = Draft(model, params), splitter.split(params)
    data = runner.data_for(params, split, events.SEARCH_TEST)
    settings = draft.checked(draft.fixed(plan.facts(data.fitted_on, split.shape)) | given)
    fit = trial.Fit("", model, settings, params.search.seed, draft.code, draft.stepwise)
    job = trial.Job([fit], params.primary.metric, params.primary.k, watch=_progress)
    sys.path.append(str(params.root))
    sys.dont_write_bytecode = True  # or a quick edit could go unnoticed by the next try
    tried = events.Try(model=model, settings=settings, source=draft.code.hash if draft.code else None)
    try:
        with trial.limited(fit, machine.cores()):
            outcome = job.outcome(fit, data, machine.cores(), trial.Progress())
        tried = tried.model_copy(update={key: outcome[key] for key in ("scores", "epochs") if key in outcome})
    finally:  # one that failed or was stopped counts too: its curve may have been seen
        log(tried)
    return tried


def _progress(epoch: int, score: float) -> None:
    print(f"epoch {epoch}: {score:.4f}", file=sys.stderr)
