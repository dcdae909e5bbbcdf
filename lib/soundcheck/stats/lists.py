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


def borne_out(scores: dict[str, np.ndarray], lengths: dict[str, np.ndarray]) -> list[stats.Claim]:
    """`stats.compare`, less each verdict that may come of a partial export. `lengths` are those of each user's list."""
    claims, listed = stats.compare(scores), {name: own > 0 for name, own in lengths.items()}
    shared = [_where_both_list(claim, scores, listed) for claim in claims]
    corrected = stats.holm(np.array([claim.p_raw for claim in shared]))
    found = []
    for claim, theirs, p in zip(claims, shared, corrected, strict=True):
        reason = _doubt(claim, replace(theirs, real=theirs.real and p < stats.ALPHA), lengths)
        found.append(replace(claim, real=False, withheld=reason) if reason and not claim.withheld else claim)
    return found


def _doubt(claim: stats.Claim, shared: stats.Claim, lengths: dict[str, np.ndarray]) -> str | None:
    if stats.verdict(shared) != stats.verdict(claim):
        users, verdict = shared.wins + shared.ties + shared.losses, shared.withheld or stats.verdict(shared)
        return f"missing lists decide it; for the {users:,} users with a list in both runs, {verdict}"
    winner, loser = (claim.first, claim.second) if claim.difference > 0 else (claim.second, claim.first)
    if claim.real and (depth := lengths[loser].max()) < lengths[winner].max():
        return f"the lists of {loser} stop short of the cutoff; compare them at -k {depth}"
    return None


def _where_both_list(claim: stats.Claim, scores: dict[str, np.ndarray], listed: dict[str, np.ndarray]) -> stats.Claim:
    both = listed[claim.first] & listed[claim.second]
    if both.all():
        return claim
    if not both.any():
        return replace(claim, real=False, p_raw=1, withheld="there are none", wins=0, ties=0, losses=0)
    return stats.compare({name: scores[name][both] for name in (claim.first, claim.second)})[0]
