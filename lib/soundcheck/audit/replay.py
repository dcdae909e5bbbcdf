"""Making the split and the finalists again from the source data. Only what the log already holds is scored."""

from soundcheck.audit import Problems, Skipped
from soundcheck.config.params import Params
from soundcheck.record import parts
from soundcheck.record.events import HOLDOUT, SEARCH_TEST
from soundcheck.record.log import Log
from soundcheck.record.ranks import Records
from soundcheck.study import guards, splitter
from soundcheck.study.runner import Runner

# On the machine that made the records a replay is exact. Another processor rounds differently, which a random
# model amplifies much as a new seed would.
TOLERANCE = 0.0005
RANDOM_TOLERANCE = 0.005


def split(params: Params, found: Records, problems: Problems) -> str:
    made = splitter.split(params, afresh=True)  # it refuses data whose parts are not those of the log
    if (parts.Parts(params, made.hashes).sizes() != found.sizes).any():
        problems.append("the users' stored counts are not those of the split")
    return f"the source data gives the same {len(made.hashes)} matrices"


def finalists(params: Params, found: Records, problems: Problems) -> str:
    history, metric = found.history, found.history.primary[0]
    if not history.reportable:
        raise Skipped("the search has not finished")
    code = guards.registered_code(history, params)  # a model that has been edited would be something new to score
    splitter.split(params, whole=True)
    gaps = []
    for part in (SEARCH_TEST, HOLDOUT) if history.closed else (SEARCH_TEST,):
        with Runner(params, Log(params.records), code, part) as work:
            fits = work.refits({model: history.by_search[model] for model in history.scored(part)})
            for fit, outcome in work.outcomes(fits, f"Replay, {part.replace('_', '-')}"):
                where = f"{fit.trial} under seed {fit.seed} on {part}"
                if "error" in outcome:
                    problems.append(f"{where} failed")
                    continue
                gaps.append(abs(outcome["scores"][metric] - history.refits[part, fit.trial, fit.seed].scores[metric]))
                if gaps[-1] > (RANDOM_TOLERANCE if history.models[fit.model].random else TOLERANCE):
                    problems.append(f"{where} is off by {gaps[-1]:.4f}")
    return (
        f"{len(gaps)} refits differ from the log by at most {max(gaps, default=0):.6f} in {metric}; "
        f"the tolerance is {TOLERANCE}, or {RANDOM_TOLERANCE} for a random model"
    )
