"""What the stock chapters say when a study's results go the other way from the usual.

Each of 100 users has one held-out item in each part, so a Recall@10 of 0.6 is 60 users whose item was found.
"""

import functools
import html
import re
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from kit import told
from planted import CHAPTERS, SIZES, Planted, Trial, found, recommender

from soundcheck.config.params import Words
from soundcheck.config.view import View
from soundcheck.record.events import SEARCH_TEST
from soundcheck.study import served
from soundcheck.text import claims

CROWD = "ease", "bm25", "itemknn", "rp3beta", "gfcf"
TOY = recommender(np.random.default_rng(0).random((12, 12)), listeners=range(12))  # in place of one that is fitted


def popularity(users):
    return Trial("popularity-only", found(users))


def tuned(model, *trials, default):
    """A model's search and its untuned run."""
    searched = [Trial(f"{model}-{n}", found(users), {"regularization": n}) for n, users in enumerate(trials, 1)]
    return [*searched, Trial(f"{model}-default", found(default), {"regularization": 50}, "untuned")]


def swept(regularization, *scores):
    """ALS with 8 factors and with 64."""
    fixed = {"regularization": regularization, "confidence": 1}
    return [
        Trial(f"als-{regularization}-{size}", found(n), {"factors": size} | fixed, "sweep")
        for size, n in zip((8, 64), scores, strict=True)
    ]


# A study's trials, and the finalists that score otherwise on the holdout.
STUDIES = {
    "popularity wins": ([popularity(80), *tuned("ease", 30, 40, default=20), *tuned("bm25", 10, 24, default=5)], {}),
    "reversal": (
        [*tuned("ease", 50, 70, default=20), *tuned("bm25", 30, 40, default=10)],
        {"ease": [found(30)], "bm25": [found(60)]},
    ),
    "defaults win": ([popularity(10), *tuned("ease", 30, 40, default=70), *tuned("bm25", 20, 20, default=20)], {}),
    "factors hurt": ([*tuned("als", 30, 50, default=20), *swept(1, 20, 40), *swept(100, 60, 35)], {}),
    "tie": ([*tuned("ease", 50, 50, default=20), *tuned("bm25", 50, 50, default=20)], {}),
    "crowd": (
        [Trial(f"{model}-only", found(50 - n)) for n, model in enumerate([*CROWD, "popularity"])],
        {"popularity": [found(5)]},
    ),
    "one model": ([popularity(30)], {}),
}


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    """`said(study, chapter)`, with each study planted once and each of its chapters run once."""

    @functools.cache
    def planted(study):
        trials, holdout = STUDIES[study]
        searched = Planted(tmp_path_factory.mktemp("planted"), SIZES).search(*trials).refit(SEARCH_TEST)
        return searched.diagnose().close(**holdout).path

    @functools.cache
    def said(study, chapter):
        with patch.object(served, "toy", lambda: TOY):
            return told(next(name for name in CHAPTERS if name.endswith(chapter)), planted(study))

    return said


@pytest.mark.parametrize("study", STUDIES)
def test_every_chapter_runs_and_has_no_missing_number(said, study):
    assert len(CHAPTERS) == 12
    for chapter in CHAPTERS:
        text = said(study, chapter)
        assert text and not re.search(r"\b(nan|inf)\b", text, re.IGNORECASE), chapter


# For a study and a chapter, phrases that it must have.
PHRASES = {
    ("popularity wins", "findings"): ["Popularity beats every", "0.8000", "EASE by 0.4000"],
    ("popularity wins", "baselines"): ["0.3 to 0.5 times", "above EASE and BM25", "0.2000 to 0.4000"],
    ("popularity wins", "significance"): ["3 of the 3", "Popularity − BM25 0.5600"],
    ("popularity wins", "holdout"): ["confirms 3", "reverses none"],
    ("popularity wins", "served"): ["higher for 40", "lower for 0", "same for 60"],
    ("reversal", "findings"): ["BM25 beats every", "0.6000", "EASE by 0.3000"],
    ("reversal", "baselines"): ["EASE or BM25", "come first"],
    ("reversal", "search"): ["0.7000", "EASE has the best"],
    ("reversal", "significance"): ["BM25 − EASE 0.3000"],
    ("reversal", "holdout"): ["BM25 and EASE changed places", "confirms 0", "reverses 1", "confirmed: EASE over BM25"],
    ("reversal", "studies"): ["BM25 beats every"],
    ("defaults win", "findings"): ["EASE beats every", "0.7000"],
    ("defaults win", "baselines"): ["nothing better", "BM25 and EASE"],
    ("defaults win", "search"): ["0.7000", "regularization 50"],
    ("factors hurt", "search"): [
        "Recall@10 keeps rising under weak regularisation, and peaks early under strong",
        "makes no claim",
        "outscored by a sweep",
    ],
    ("factors hurt", "studies"): ["peaks early under strong"],
    ("tie", "findings"): ["No model stands out", "0.5000", "exactly that of BM25"],
    ("tie", "significance"): ["0 of the 1", "no detectable difference"],
    ("tie", "served"): ["higher for 0", "lower for 0", "same for 100"],
    ("crowd", "findings"): [
        "EASE leads at the chosen settings, with no clear gap to 4 of the other 5 models",
        "BM25, ItemKNN, RP3β and GF-CF",
    ],
    ("crowd", "holdout"): ["only on the holdout: EASE, BM25, ItemKNN, RP3β and GF-CF over Popularity."],
    ("one model", "findings"): ["One model", "0.3000"],
    ("one model", "significance"): ["no pair of models to test"],
}

# And phrases that would be false.
UNTRUE = [
    ("popularity wins", "baselines", "come first"),  # no tuning takes a model past popularity
    ("reversal", "holdout", "same as on search-test"),
    ("defaults win", "baselines", "gains the most over"),
    ("defaults win", "baselines", "come first"),
    ("factors hurt", "search", "peaks early under weak"),
    ("tie", "findings", "beats"),
    ("tie", "baselines", "gains the most in"),  # all of a model's trials score the same
    ("tie", "holdout", "places from search-test"),
    ("one model", "findings", "beats"),
    ("one model", "findings", "highest"),
]


@pytest.mark.parametrize(("study", "chapter"), PHRASES)
def test_a_chapter_gives_the_verdict(said, study, chapter):
    for phrase in PHRASES[study, chapter]:
        assert phrase in said(study, chapter)


@pytest.mark.parametrize(("study", "chapter", "phrase"), UNTRUE)
def test_a_chapter_does_not_say_what_is_untrue(said, study, chapter, phrase):
    assert phrase not in said(study, chapter)


@pytest.mark.parametrize(
    ("largest", "shape"),
    [(0.1997, "levels off"), (0.2003, "levels off"), (0.19, "peaks early"), (0.21, "keeps rising")],
)
def test_a_tiny_gap_does_not_turn_figure_3s_finding(largest, shape):
    frame = pd.DataFrame({"factors": [8, 16, 32], "regularisation": 1, "score ndcg@10": [0.1, 0.2, largest]})
    view = View("ndcg", 10, ("ndcg", 10), Words(), {}, "Popularity")
    assert html.unescape(claims.capacity(frame, view)[0]) == f"As factors are added, NDCG@10 {shape}"


@pytest.mark.parametrize(("negatives", "sampled"), [(8, True), (100_000, False)])
def test_training_on_a_sample_is_named_only_where_the_catalogue_is_larger(tmp_path, negatives, sampled):
    trial = Trial("bpr-only", found(50), {"negatives": negatives})
    study = Planted(tmp_path, SIZES).search(trial, popularity(10)).refit(SEARCH_TEST).diagnose().close()
    assert ("BPR† beats" in told("findings", study.path)) == sampled
    assert ("BPR† | With training against a weighted sample of about 8" in told("baselines", study.path)) == sampled
