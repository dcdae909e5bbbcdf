"""Scoring ranked lists with the harness's metrics, and comparing runs that lack some users."""

from dataclasses import replace

import numpy as np

import eval_core
from soundcheck import stats


def scored(
    truth: np.ndarray, listed: np.ndarray, ranks: np.ndarray, k: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each user's metrics, and which of the lists' entries are hits.

    A pair is `user << 32 | item`. `truth` holds the held-out pairs in rising order, `listed` the lists' entries and
    `ranks` their places. A held-out item that is in no list is a miss.
    """
    at = np.minimum(np.searchsorted(truth, listed), len(truth) - 1)
    hit = truth[at] == listed
    found, held = np.full(len(truth), k + 1), np.bincount(truth >> 32)
    found[at[hit]] = ranks[hit]
    return eval_core.metrics(eval_core.ascending(found, held), held, k), hit


def borne_out(scores: dict[str, np.ndarray], listed: dict[str, np.ndarray]) -> list[stats.Claim]:
    """`stats.compare`, less each verdict that the users with a list in both runs do not give as well."""
    claims = stats.compare(scores)
    shared = [_where_both_list(claim, scores, listed) for claim in claims]
    for at, p in enumerate(stats.holm(np.array([claim.p_raw for claim in shared]))):
        verdict = stats.verdict(replace(shared[at], real=shared[at].real and p < stats.ALPHA))
        if verdict != stats.verdict(claims[at]) and not claims[at].withheld:
            users = shared[at].wins + shared[at].ties + shared[at].losses
            reason = f"missing lists decide it; for the {users:,} users with a list in both runs, {verdict}"
            claims[at] = replace(claims[at], real=False, withheld=reason)
    return claims


def _where_both_list(claim: stats.Claim, scores: dict[str, np.ndarray], listed: dict[str, np.ndarray]) -> stats.Claim:
    both = listed[claim.first] & listed[claim.second]
    if both.all():
        return claim
    if not both.any():
        return replace(claim, real=False, p_raw=1, withheld="there are none", wins=0, ties=0, losses=0)
    return stats.compare({name: scores[name][both] for name in (claim.first, claim.second)})[0]
