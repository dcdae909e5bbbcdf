"""Every table against an answer worked another way: by hand, by enumeration, by trec_eval or by SciPy."""

import itertools
from pathlib import Path
from statistics import mean

import numpy as np
import pytest
import pytrec_eval
from planted import Planted, Trial, recommender
from pytest import approx
from scipy import sparse
from scipy import stats as reference

from soundcheck import tables
from soundcheck.record.events import HOLDOUT, SEARCH_TEST
from soundcheck.search.pool import Data
from soundcheck.search.summaries import of_lists
from soundcheck.system.errors import UserError
from soundcheck.tables import provenance, recipe, request, users

TREC = {"precision": "P_{}", "recall": "recall_{}", "ndcg": "ndcg_cut_{}", "mrr": "recip_rank", "map": "map_cut_{}"}
TREC["hit"] = "success_{}"
VIEWS = [(metric, k) for metric in TREC for k in (5, 7, 10, 20, 50)]  # the usual cutoffs, and one that is asked for


def trec(ranks, metric, k):
    """trec_eval's score for each user who has held-out items. An item is named after its rank."""
    truth = {str(user): {str(rank): 1 for rank in own} for user, own in enumerate(ranks) if own}
    listed, name = {str(rank): -float(rank) for rank in range(1, k + 1)}, TREC[metric].format(k)
    found = pytrec_eval.RelevanceEvaluator(truth, {name}).evaluate(dict.fromkeys(truth, listed))
    return np.array([found[user][name] for user in truth])


def near(*expected):
    """Rows, to the six decimals that tables keep."""
    return [approx(row, abs=1e-6) for row in expected]


def rows(frame, *columns):
    return list(frame[list(columns) or frame.columns].itertuples(index=False, name=None))


def one_each(*ranks):
    return [[rank] if rank else [] for rank in ranks]


def test_every_table_has_a_test_named_after_it():
    tests = "".join(path.read_text() for path in Path(__file__).parents[1].rglob("test_*.py"))
    assert recipe.MAKERS and not [name for name in recipe.MAKERS if f"def test_{name}(" not in tests]


# A study to work by hand. It is decided by MRR@10 and nobody has two held-out items, so a score is 1 / rank, or 0.

SIZES = [(2, 1, 1), (4, 1, 1), (1, 0, 0), (6, 1, 1), (8, 1, 0)]
TRIALS = [
    Trial("popularity-only", one_each(10, 10, None, 20, 20)),  # 0.05
    Trial("als-small", one_each(2, 5, None, 10, 20), {"factors": 4}),  # 0.2
    Trial("als-large", one_each(1, 1, None, 2, 2), {"factors": 8}),  # 0.75
    Trial("als-broken", None, {"factors": 16}),
    Trial("als-default", one_each(4, 4, None, 4, 4), {"factors": 100}, "untuned"),  # 0.25
    Trial("als-swept1", one_each(1, 1, None, 1, 1), {"factors": 2, "regularization": 0.5}, "sweep"),  # 1
    Trial("als-swept2", one_each(1, 20, None, 1, 20), {"factors": 32, "regularization": 9}, "sweep"),  # 0.5
]
DROPPED = Trial("als-dropped", one_each(5, 5, None, 5, 5), {"factors": 1})  # 0.2
MEASURED = {
    "calibration": {
        "steady": {"higher_mean": 1.0, "uncorrected": 0.3, "soundcheck": 0.03},
        "seeded": {"higher_mean": 0.9, "uncorrected": 0.5, "soundcheck": 0.04},
    },
    "serving": {
        "diversity": [{"diversity": 0, "score": 0.3}, {"diversity": 0.5, "score": 0.2}],
        "history": [{"length": "0", "score": 0.1}, {"length": "all", "score": 0.4}],
    },
}


def summary(model, seed):
    """ALS has the seeds 1 to 5, whose mean is 3, and popularity only the seed 1."""
    segments = {"head": (2, 10, seed), "middle": (5, 0, 0), "tail": (20, 4, seed == 5)}
    named = {name: {"items": i, "held_out": n, "hits": int(hits)} for name, (i, n, hits) in segments.items()}
    return {"coverage": seed / 10, "novelty": seed**2, "segments": named}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    study = Planted(tmp_path_factory.mktemp("small"), SIZES, items=30, metric="mrr")
    study.search(*TRIALS, DROPPED).search(*TRIALS, reason="Too narrow.", changes=["factors", "trials"])
    study.refit(SEARCH_TEST, summary, als=[one_each(n, n, None, n, n) for n in (1, 2, 4, 5, 20)])  # mean 0.39
    als = [one_each(1, 5, None, 20, None)] * 4 + [one_each(2, 5, None, 20, None)]  # per user 0.9, 0.2 and 0
    return study.diagnose(**MEASURED).close(als=als, popularity=[one_each(2, 1, None, 2, None)]).records


def test_leaderboard(small):
    assert rows(tables.leaderboard(small, 10), "trial", "model", "settings", "role", "score mrr@10") == near(
        ("als-default", "ALS", "factors 100", "untuned", 0.25),
        ("als-dropped", "ALS", "factors 1", "dropped", 0.2),
        ("als-large", "ALS", "factors 8", "finalist", 0.75),
        ("als-small", "ALS", "factors 4", "search", 0.2),
        ("als-swept1", "ALS", "factors 2, regularization 0.5", "sweep", 1),
        ("als-swept2", "ALS", "factors 32, regularization 9", "sweep", 0.5),
        ("popularity-only", "Popularity", "none", "finalist", 0.05),
    )


def test_capacity(small):
    # The scores 1, 0, 1, 0 have a standard error of √(1/12), and 1.96 of those are 0.5658.
    columns = "factors", "regularisation", "score mrr@10", "margin mrr@10", "score mrr@20"
    assert rows(tables.capacity(small, 10), *columns) == near((2, 0.5, 1, 0, 1), (32, 9, 0.5, 0.5658, 0.525))


def test_tuning(small):
    frame = tables.tuning(small, 3).fillna(-1)  # popularity has no untuned run
    assert rows(frame, "trial", "tuned mrr@10", "untuned mrr@10", "untuned mrr@3") == near(
        ("popularity-only", 0.05, -1, -1), ("als-large", 0.75, 0.25, 0)
    )


def test_seeds(small):
    fresh = [("ALS", seed, "fresh seed", score) for seed, score in enumerate([1, 0.5, 0.25, 0.2, 0], 1)]
    assert rows(tables.seeds(small, 10), "model", "seed", "run", "score mrr@10") == near(
        *fresh, ("ALS", 0, "search seed", 0.75), ("Popularity", 1, "not random", 0.05)
    )


def test_two_parts(small):
    assert rows(tables.two_parts(small, 1), "model", "part", "score mrr@10", "score recall@1") == near(
        ("Popularity", "search-test", 0.05, 0),
        ("ALS", "search-test", 0.39, 0.2),
        ("Popularity", "holdout", 2 / 3, 1 / 3),
        ("ALS", "holdout", 1.1 / 3, 0.8 / 3),
    )


def test_by_popularity(small):
    assert rows(tables.by_popularity(small, SEARCH_TEST)) == near(
        ("ALS", "head", 2, 10, 0.3),
        ("ALS", "tail", 20, 4, 0.05),
        ("Popularity", "head", 2, 10, 0.1),
        ("Popularity", "tail", 20, 4, 0),
    )


def test_lists(small):
    # A planted refit takes as many seconds as its seed, on two threads, and the quickest counts.
    assert rows(tables.lists(small, SEARCH_TEST), "model", "score", "coverage", "novelty", "core_seconds") == near(
        ("ALS", 0.39, 0.3, 11, 2), ("Popularity", 0.05, 0.1, 1, 2)
    )


def test_calibration(small):
    assert rows(tables.calibration(small)) == [
        ("Higher mean wins", "without seed noise", 1.0),
        ("Higher mean wins", "with seed noise", 0.9),
        ("Uncorrected bootstrap", "without seed noise", 0.3),
        ("Uncorrected bootstrap", "with seed noise", 0.5),
        ("This report's rule", "without seed noise", 0.03),
        ("This report's rule", "with seed noise", 0.04),
    ]


def test_slider(small):
    frame = tables.slider(small)
    assert rows(frame, "diversity", "score") == [(0, 0.3), (0.5, 0.2)]
    assert [run["trial"] for run in provenance.runs(small, frame.attrs["lines"])] == ["als-large"]


def test_short_histories(small):
    assert rows(tables.short_histories(small), "length", "score") == [("0", 0.1), ("all", 0.4)]


def test_toy_lists(small):
    frame = tables.toy_lists(small, length=3, held_out=4)
    for score, working in rows(
        tables.toy_lists(small, length=5, held_out=8), "score", "working"
    ):  # as the chapter does
        assert "/" not in working or f"{eval(working):.3f}" == f"{score:.3f}"
    assert len(frame) == len(set(rows(frame, "hits", "metric"))) == 8 * 6
    for hits, name, score, working in rows(frame):
        ranks = [rank if mark == "1" else 10 + rank for rank, mark in enumerate(hits + "0", 1)]
        assert score == approx(trec([ranks], name.removesuffix("@3").lower(), 3)[0], abs=1e-6)
        assert score == approx(int(working == "a hit") if "hit" in working else eval(working), abs=1e-3)


def test_per_user(small):
    frame = users.per_user(small, HOLDOUT, 10, list("abcde"))
    assert rows(frame, "model", "user", "row", "history", "held_out", "mrr", "recall") == near(
        ("Popularity", "a", 0, 3, 1, 0.5, 1),
        ("Popularity", "b", 1, 5, 1, 1, 1),
        ("Popularity", "d", 3, 7, 1, 0.5, 1),
        ("ALS", "a", 0, 3, 1, 0.9, 1),
        ("ALS", "b", 1, 5, 1, 0.2, 1),
        ("ALS", "d", 3, 7, 1, 0, 0),
    )
    nameless = users.per_user(small, SEARCH_TEST, 1, None)
    assert "user" not in nameless
    assert rows(nameless, "row", "history", "mrr")[:4] == near((0, 2, 0.2), (1, 4, 0.2), (3, 6, 0.2), (4, 8, 0.2))


@pytest.mark.parametrize(("part", "said"), [("train", "no part"), (HOLDOUT, "no scores"), (SEARCH_TEST, "no scores")])
def test_per_user_refuses_a_part_without_scores(tmp_path, part, said):
    with pytest.raises(UserError, match=said):
        users.per_user(Planted(tmp_path, SIZES).search(TRIALS[0]).records, part, 10, None)


def test_provenance_names_the_runs_behind_a_table(small):
    swept = provenance.runs(small, tables.capacity(small, 10).attrs["lines"])
    assert [(run["log_line"], run["trial"]) for run in swept] == [(8, "als-swept1"), (9, "als-swept2")]
    assert provenance.runs(small, [1, 2, 14], "records") == [  # the split, the plan and ALS's second refit
        {
            "log_line": 14,
            "trial": "als-large",
            "part": SEARCH_TEST,
            "seed": 2,
            "settings": "factors 8",
            "MRR@10": 0.5,
            "ranks": "records/search_test/als-large-seed-2.npy.xz",
        }
    ]


def test_provenance_lists_failures_and_amendments(small):
    assert rows(provenance.failures(small)) == [("als-broken", 0, "Boom")]
    assert rows(provenance.amendments(small), "What changed", "Reason") == [("factors, trials", "Too narrow.")]


def test_a_stamp_holds_only_while_the_frame_is_unchanged(small):
    frame = tables.capacity(small, 7)
    assert recipe.origin(frame)["recipe"] == {"table": "capacity", "arguments": {"k": 7}}
    assert recipe.origin(frame.assign(factors=1)) == recipe.origin(frame.head(1)) == {}


# A study of 150 users with random ranks, for trec_eval and SciPy. It is decided by NDCG@10.

HELD = [user % 4 for user in range(150)]


def drawn(seed, worst):
    rng = np.random.default_rng(seed)
    return [(1 + rng.choice(worst, held, replace=False)).tolist() for held in HELD]


SEARCHED = [drawn(n, worst) for n, worst in enumerate([60, 25, 120, 40, 80])]
FINALISTS = {  # best first, each with its seeds
    "EASE": [SEARCHED[1]],
    "ALS": [drawn(10 + seed, 27) for seed in range(5)],
    "Popularity": [drawn(20, 150)],
}


def finalist(label, metric, k):
    return np.mean([trec(ranks, metric, k) for ranks in FINALISTS[label]], axis=0)


def bootstrapped(gaps):
    """SciPy's interval, with room for two bootstraps to differ."""
    low, high = reference.bootstrap((gaps,), np.mean, method="percentile", rng=0).confidence_interval
    return approx((low, high), abs=0.04 * (high - low))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    study = Planted(tmp_path_factory.mktemp("large"), [(5, held, 1) for held in HELD], metric="ndcg")
    study.search(
        Trial("popularity-only", *FINALISTS["Popularity"]),
        Trial("als-only", drawn(30, 30), {"factors": 4}),
        *(Trial(f"ease-{n}", ranks, {"regularization": n + 1}) for n, ranks in enumerate(SEARCHED)),
        Trial("ease-default", drawn(31, 50), {"regularization": 500}, "untuned"),
    )
    return study.refit(SEARCH_TEST, als=FINALISTS["ALS"]).diagnose().records


def test_standing(large):
    frame = tables.standing(large, SEARCH_TEST, 7)
    assert rows(frame, "model", "settings") == [
        ("EASE", "regularization 2"),
        ("ALS", "factors 4"),
        ("Popularity", "none"),
    ]
    for metric, k in VIEWS:
        assert list(frame[f"score {metric}@{k}"]) == near(*(finalist(label, metric, k).mean() for label in FINALISTS))


@pytest.mark.parametrize(("metric", "k"), [("ndcg", 10), ("map", 7)])
def test_a_whisker_is_the_gap_to_the_first_model_around_the_score(large, metric, k):
    first, *others = rows(tables.standing(large, SEARCH_TEST, 7), "model", f"low {metric}@{k}", f"high {metric}@{k}")
    assert np.isnan(first[1:]).all()
    top = finalist("EASE", metric, k)
    for label, low, high in others:
        assert (low, high) == bootstrapped(finalist(label, metric, k) - top + top.mean())


def test_a_lopsided_whisker_leans_the_right_way(tmp_path):
    # Popularity misses 2 users of 100. A resample has Binomial(100, 0.02) of those: from 0 to 5, 19 times in 20.
    study = Planted(tmp_path, [(5, 1, 1)] * 100)
    study.search(Trial("popularity-only", [[50]] * 2 + [[1]] * 98), Trial("ease-only", [[1]] * 100))
    frame = tables.standing(study.refit(SEARCH_TEST).records, SEARCH_TEST, 10)
    assert rows(frame, "score recall@10", "low recall@10", "high recall@10")[1:] == near((0.98, 0.95, 1))


def test_verdicts(large):
    frame = tables.verdicts(large)
    assert rows(frame, "model", "verdict", "rival")[:4] == [
        ("EASE", "no clear gap to", "ALS"),
        ("ALS", "no clear gap to", "EASE"),
        ("EASE", "beats", "Popularity"),
        ("Popularity", "loses to", "EASE"),
    ]
    gap = (finalist("EASE", "ndcg", 10) - finalist("Popularity", "ndcg", 10)).mean()
    assert len(frame) == 6 and list(frame.difference[2:4]) == near(gap, -gap)
    assert list(tables.standing(large, SEARCH_TEST, 7).verdict[1:]) == ["no clear gap to EASE", "loses to EASE"]


def test_pairs(large, small):
    frame = tables.pairs(large, SEARCH_TEST, 7)
    assert rows(frame, "pair", "verdict") == [
        ("EASE − ALS", "not detected"),
        ("EASE − Popularity", "real"),
        ("ALS − Popularity", "real"),
    ]
    for row in frame.to_dict("records"):
        for metric, k in ("recall", 7), ("ndcg", 10):
            gaps = (finalist(row["first"], metric, k) - finalist(row["second"], metric, k)).round(9)
            assert row[f"difference {metric}@{k}"] == approx(gaps.mean(), abs=1e-6)
            assert (row[f"low {metric}@{k}"], row[f"high {metric}@{k}"]) == bootstrapped(gaps)
        assert (row["wins"], row["ties"], row["losses"]) == (sum(gaps > 0), sum(gaps == 0), sum(gaps < 0))
    assert rows(tables.pairs(small, HOLDOUT, 10), "first", "verdict", "wins", "losses") == [
        ("Popularity", "no claim", 2, 1)
    ]


def test_the_leaderboards_margins_are_normal_intervals(large):
    row = tables.leaderboard(large, 7).set_index("trial").loc["ease-2"]
    for metric, k in VIEWS:
        scores = trec(SEARCHED[2], metric, k)
        assert row[f"score {metric}@{k}"] == approx(scores.mean(), abs=1e-6)
        assert row[f"margin {metric}@{k}"] == approx(1.96 * reference.sem(scores), abs=1e-4)


def test_best_of(large):
    scores = [trec(ranks, "map", 20).mean() for ranks in SEARCHED]
    expected = [("EASE", n, mean(map(max, itertools.combinations(scores, n)))) for n in range(1, 6)]
    assert rows(tables.best_of(large, "map", 20)) == near(*expected)


# Tables that need a study of their own


def searched(folder, *trials):
    study = Planted(folder, [(5, 1, 1)] * len(trials[0]), metric="mrr")
    planned = (Trial(f"ease-{n}", one_each(*ranks), {"regularization": n + 1}) for n, ranks in enumerate(trials))
    return study.search(*planned).records


def test_optimism(tmp_path):
    # The first user picks a trial at 1 that gives the second 0.1. The second picks one at 0.5 that gives the first 0.2.
    frame = tables.optimism(searched(tmp_path, (1, 10), (5, 2)), "mrr", 10)
    assert rows(frame) == near(("EASE", 0.75, 0.15, 0.6, 0.6, 0.6, 2))


def test_optimism_against_every_halving(tmp_path):
    trials, everyone = [(1, 2, 9, 7), (3, 1, 8, 2), (6, 7, 1, 3)], {0, 1, 2, 3}

    def loss(half):
        best = max(trials, key=lambda ranks: sum(1 / ranks[user] for user in half))
        return mean(1 / best[user] for user in half) - mean(1 / best[user] for user in everyone - half)

    losses = [mean([loss({0, other}), loss(everyone - {0, other})]) for other in (1, 2, 3)]
    (row,) = tables.optimism(searched(tmp_path, *trials), "mrr", 10).itertuples()
    assert (row.low, row.high) == approx((min(losses), max(losses)), abs=1e-6)
    assert row.flattery == approx(mean(losses), abs=3 * np.std(losses) / 200**0.5)


def test_a_trial_that_is_best_for_everyone_does_not_flatter_itself(tmp_path):
    frame = tables.optimism(searched(tmp_path, (2, 3, 9, 7, 5, 4), (1, 2, 8, 1, 4, 2)), "mrr", 10)
    assert rows(frame, "flattery", "low", "high") == near((0, 0, 0))


def test_sampled(tmp_path):
    # Of 25 items, the users have 22 and 21 negatives, so every sample of 20 can be listed.
    planted = {"EASE": [[1, 12], [20]], "Popularity": [[4, 5], [6]]}
    study = Planted(tmp_path, [(1, 2, 1), (3, 1, 1)], items=25)
    study.search(Trial("popularity-only", planted["Popularity"]), Trial("ease-only", planted["EASE"]))

    def against_samples(own, unseen):
        samples = list(itertools.combinations(set(range(1, unseen + 1)) - set(own), 20))
        places = [1 + sum(other < rank for other in sample) for rank in own for sample in samples]
        return mean(1 / place if place <= 10 else 0 for place in places)

    ease, popularity = (mean(map(against_samples, ranks, (24, 22), strict=True)) for ranks in planted.values())
    assert rows(tables.sampled(study.refit(SEARCH_TEST).records, "mrr", 10)) == near(
        ("EASE", 20, ease, 0.5, 2, 1, 1), ("Popularity", 20, popularity, (1 / 4 + 1 / 6) / 2, 2, 2, 2)
    )


def test_by_history(tmp_path):
    train, ranks = [7, 1, 4, 99, 2, 8, 3, 6, 5], [10, 1, 4, None, 2, 20, 2, 5, 5]
    study = Planted(tmp_path, [(n, bool(rank), bool(rank)) for n, rank in zip(train, ranks, strict=True)])
    records = study.search(Trial("ease-only", one_each(*ranks))).refit(SEARCH_TEST).diagnose().close().records
    # The standard error of two scores is half the distance between them.
    groups = [("1–2", 0.75, 0.25), ("3–4", 0.375, 0.125), ("5–6", 0.2, 0), ("7–8", 0.05, 0.05)]
    assert rows(tables.by_history(records, SEARCH_TEST, "mrr", 10)) == near(
        *(("EASE", span, 2, score, score - 1.959964 * error, score + 1.959964 * error) for span, score, error in groups)
    )
    assert list(tables.by_history(records, HOLDOUT, "mrr", 10).history) == ["2–3", "4–5", "6–7", "8–9"]


def test_by_history_averages_over_seeds(small):
    frame = tables.by_history(small, HOLDOUT, "mrr", 10)
    assert rows(frame[frame.model == "ALS"], "history", "score") == near(("3", 0.9), ("5", 0.2), ("7", 0))


@pytest.mark.parametrize(
    ("train", "groups"),
    [([5] * 8, [("5", 8)]), ([2] + [5] * 7, [("2", 1), ("5", 7)]), ([5] * 7 + [9], [("5", 7), ("9", 1)])],
)
def test_by_history_when_most_histories_are_equally_long(tmp_path, train, groups):
    study = Planted(tmp_path, [(n, 1, 1) for n in train]).search(Trial("ease-only", [[1]] * 8)).refit(SEARCH_TEST)
    assert rows(tables.by_history(study.records, SEARCH_TEST, "mrr", 10), "history", "users") == groups


def test_histories(tmp_path):
    records = Planted(tmp_path, [(6, 2, 2), (1, 0, 0), (3, 1, 4), (6, 2, 2), (1, 0, 0), (6, 2, 2)]).records
    assert rows(tables.histories(records), "train", "search-test", "holdout", "first_user", "users") == [
        (1, 0, 0, 0, 2),
        (3, 1, 4, 2, 1),
        (6, 2, 2, 3, 3),
    ]


def test_many_histories_are_thinned_evenly(tmp_path):
    frame = tables.histories(Planted(tmp_path, [(n, 1, 1) for n in range(1000, 0, -1)]).records)
    assert (len(frame), frame.users.sum(), frame.train.min(), frame.train.max()) == (300, 1000, 1, 1000)
    assert list(frame.train) == list(frame.first_user + 1) and frame.users.max() == 4


def test_test_shares(tmp_path):
    # The shares are 0, 15%, 30% and 1/3, and one on the edge of a bin belongs above it. The holdout does not count.
    sizes = [(1, 0, 0)] * 2 + [(17, 3, 5)] * 10 + [(7, 3, 2)] * 5 + [(2, 1, 1)] * 4
    frame = tables.test_shares(Planted(tmp_path, sizes).records).query("split == 'per user' and users > 0")
    assert rows(frame, "from", "to", "users") == near((0, 0.05, 2), (0.15, 0.2, 10), (0.3, 0.35, 9))
    assert rows(frame, "no_test", "no_train", "percentile_5", "percentile_95")[:1] == near((2, 0, 0, 1 / 3))


def test_shares_drawn_from_one_pool_are_hypergeometric(tmp_path):
    frame = tables.test_shares(Planted(tmp_path, [(3, 1, 1)] * 4000).records).query("split == 'global' and users > 0")
    expected = 4000 * reference.hypergeom(16_000, 4000, 4).pmf(range(5))
    assert list(frame["from"]) == [0, 0.25, 0.5, 0.75, 0.95]
    assert reference.chisquare(frame.users, expected).pvalue > 0.001
    assert frame.users @ np.arange(5) == 4000  # exactly as many pairs as the real split tests
    assert rows(frame, "no_test", "no_train", "percentile_5")[0] == (frame.users.iloc[0], frame.users.iloc[-1], 0)


# What a finalist's lists are like


def matrix(histories, items=8):
    return sparse.csr_matrix([[item in history for item in range(items)] for history in histories], dtype="f")


def test_coverage_novelty_and_segments():
    # Items 0 to 7 have 1, 4, 2, 2, 1, 1, 1 and 0 of the 4 users. A third of the pairs is item 1, or items 2 and 3.
    seen, held_out = matrix([{0, 1, 2}, {1, 2, 3}, {1, 3, 4}, {1, 5, 6}]), matrix([{3, 7}, {0}, {2, 5}, set()])
    lists = np.array([[3, 7], [4, -1], [5, 2], [-1, -1]])
    tastes = np.array([0, 1, 1, 0]), np.array([0, 0, 1, 0, 1, 0, 0, 0])
    found = of_lists(lists, np.array([1, 2, 3, 2, 1]), Data(seen, held_out, tastes))
    assert found.pop("segments") == {
        "head": {"items": 1, "held_out": 0, "hits": 0},
        "middle": {"items": 2, "held_out": 2, "hits": 2},
        "tail": {"items": 4, "held_out": 2, "hits": 1},
        "unseen": {"items": 1, "held_out": 1, "hits": 1},
    }
    # An item that half of the users have is 1 bit, and one that a quarter have is 2, as is one that nobody has.
    novelty, chance = mean([1, 2, 2, 2, 1]), mean([6 / 8, 6 / 8, 2 / 8, 2 / 8, 2 / 8])
    assert found == approx({"coverage": 5 / 8, "novelty": novelty, "on_taste": 4 / 5, "on_taste_by_chance": chance})


def test_an_item_in_every_list_is_covered_once_and_is_novel_each_time():
    seen, held_out = matrix([{0, 1}, {0, 1}, {0}, {2}]), matrix([{3}] * 4)
    found = of_lists(np.array([[2], [2], [2], [1]]), np.full(4, 2), Data(seen, held_out))
    assert (found["coverage"], found["novelty"]) == approx((2 / 8, mean([2, 2, 2, 1])))
    assert "on_taste" not in found


# One request, for A and B. The diagonal of 9s must never count. C and D are alike, and E is unlike them.

PICKS = np.array([0, 1], dtype=np.int32)
SYSTEM = recommender(
    weights=[[9, 1, 4, 6, -2], [0.5, 9, 3, -1, 5], [0, 0, 9, 0, 0], [0, 0, 0, 9, 0], [0, 0, 0, 0, 9]],
    listeners=[20, 50, 10, 40, 30],
    embeddings=[[1, 1], [1, 1], [1, 0], [1, 0], [0, 1]],
)


def test_the_example_is_the_sixth_most_popular_item_and_its_two_nearest():
    weights = np.zeros((8, 8))
    weights[2] = [1, 0, 9, 2, 5, 0, 0, 4]
    assert list(request.example(recommender(weights, listeners=[1, 2, 3, 4, 5, 6, 7, 8]))) == [2, 4, 7]


def test_a_request_is_looked_up_by_popularity():
    assert rows(request.looked_up(SYSTEM, PICKS)) == [("B", 1, 5), ("A", 4, 5)]


def test_a_requests_scores_are_stacked_from_their_parts():
    frame = request.scored(SYSTEM, PICKS)
    assert rows(frame.drop_duplicates("place"), "place", "name", "score", "played") == [
        (1, "C", 7, False),
        (2, "D", 5, False),
        (3, "E", 3, False),
        (4, "B", 1, True),
        (5, "A", 0.5, True),
    ]
    assert rows(frame, "name", "pick", "weight", "from", "to")[:6] == [
        ("C", "A", 4, 0, 4),
        ("C", "B", 3, 4, 7),
        ("D", "A", 6, 0, 6),
        ("D", "B", -1, 0, -1),
        ("E", "A", -2, 0, -2),
        ("E", "B", 5, 0, 5),
    ]


def test_a_request_is_ranked_at_each_diversity():
    # After C, D is worth (1 − d) / 2 − d and E is worth 0, so E overtakes it at d = 1/3.
    frame = request.ranked(SYSTEM, PICKS, k=2)
    assert frame.groupby("diversity").name.sum().to_dict() == {0: "CD", 0.25: "CD", 0.5: "CE", 0.75: "CE", 1: "CE"}
    assert set(rows(frame, "place", "name", "score")) == {(1, "C", 7), (2, "D", 5), (2, "E", 3)}
