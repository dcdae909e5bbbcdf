"""One fit by hand, in this very process, so that a breakpoint in the model works."""

import sys
from typing import Any

from soundcheck.record import events
from soundcheck.record.log import Log
from soundcheck.search import plan, trial
from soundcheck.search.drafts import Draft
from soundcheck.study import runner
from soundcheck.system import machine


def once(draft: Draft, given: dict[str, Any], log: Log) -> events.Try:
    """The model as its files are now, with its fixed settings and those given, scored on search-test."""
    params, model = draft.params, draft.name
    data = runner.data_for(params, log.history.split, events.SEARCH_TEST)
    settings = draft.checked(draft.fixed(plan.facts(data)) | given)
    fit = trial.Fit("", model, settings, params.search.seed, draft.code, draft.stepwise)
    runner.refuse_too_large([fit], data.fitted_on.shape)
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
