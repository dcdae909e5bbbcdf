"""Scoring other tools' lists: against trec_eval, and on the files that trip readers up."""

import json

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from scipy import sparse

from soundcheck.comparison import compare
from soundcheck.system.errors import UserError

TRUTH = "u1 0 a 1\nu1 0 b 0\nu2 0 c 1\n"


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return write


def assert_agrees_with_trec_eval(write, truth, run, k):
    qrels = write("qrels", "".join(f"{user} 0 {item} 1\n" for user in truth for item in truth[user]))
    lines = [f"{user} Q0 {item} 0 {score!r} tag\n" for user in run for item, score in run[user].items()]
    result = compare(qrels, write("run.trec", "".join(np.random.default_rng(0).permutation(lines))), k)
    names = {"precision": f"P_{k}", "recall": f"recall_{k}", "ndcg": f"ndcg_cut_{k}", "map": f"map_cut_{k}"}
    expected = pytrec_eval.RelevanceEvaluator(truth, {*names.values(), "recip_rank"}).evaluate(run)
    for scores in expected.values():
        scores["mrr"] = scores["recip_rank"] * (scores["recip_rank"] >= 1 / k)  # trec_eval's has no cutoff
    for ours, theirs in (names | {"mrr": "mrr"}).items():
        assert result.per_user["run"][ours] == pytest.approx([expected[user][theirs] for user in result.user_ids])


@pytest.mark.filterwarnings("ignore:Method expects CSR input")  # raised inside implicit, about its own matrix
def test_lists_from_implicit(write):
    from implicit.nearest_neighbours import CosineRecommender

    rng = np.random.default_rng(0)
    played = rng.random((80, 60)) < np.where(np.arange(80)[:, None] % 3 == np.arange(60) % 3, 0.6, 0.1)
    held = played & (rng.random(played.shape) < 0.3)
    train = sparse.csr_matrix(played & ~held, dtype=float)
    model = CosineRecommender(num_threads=1)
    model.fit(train, show_progress=False)
    items, scores = model.recommend(np.arange(80), train, N=20)
    run = {str(u): {str(i): float(s) for i, s in zip(items[u], scores[u], strict=True) if i >= 0} for u in range(80)}
    truth = {str(u): dict.fromkeys(map(str, np.flatnonzero(held[u])), 1) for u in range(80) if held[u].any()}
    assert_agrees_with_trec_eval(write, truth, run, 10)


@pytest.mark.parametrize("k", [1, 5, 50])
def test_ties_fall_as_in_trec_eval(write, k):
    rng = np.random.default_rng(k)
    scores = [-np.inf, -2.5, -1e-3, -0.0, 0.0, 1.0, 1.25, 3.0]  # pytrec_eval has version 9's single precision
    items = [*map(str, range(25)), "é", "Z", "a"]
    run = {f"u{u}": {str(i): float(rng.choice(scores)) for i in rng.permutation(items)[:15]} for u in range(40)}
    truth = {user: dict.fromkeys(map(str, rng.permutation(items)[:7]), 1) for user in run}
    assert_agrees_with_trec_eval(write, truth, run, k)


@pytest.mark.parametrize(
    ("held", "listed", "k", "expected"),
    [
        ("abcde", "axb", 3, [0.666667, 0.4, 0.703918, 1, 0.333333, 1]),
        ("ab", "xab", 5, [0.4, 1, 0.693426, 0.5, 0.583333, 1]),
        ("ab", "a", 3, [0.333333, 0.5, 0.613147, 1, 0.5, 1]),
        ("a", "xyza", 3, [0, 0, 0, 0, 0, 0]),
    ],
)
def test_data_frames(held, listed, k, expected):
    truth = pd.DataFrame({"user": 1, "item": list(held)})
    run = pd.DataFrame({"user": 1, "item": list(listed), "rank": range(len(listed))})
    assert list(compare(truth, {"mine": run}, k).metrics["mine"].values()) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "run",
    [
        "u2 Q0 c 1 0.5 t\nu1 Q0 a 1 0.1 t\nu1 Q0 b 2 0.9 t\n",
        "u2\tQ0\tc\t1\t0.5\tt\nu1\tQ0\ta\t1\t0.1\tt\nu1\tQ0\tb\t2\t0.9\tt\n",
        "u2  Q0  c 1 0.5 t \n\nu1  Q0  a 1 0.1 t\nu1 Q0 b 2 0.9 t",
        "u1,a,-2\nu2,c,0\nu1,b,-1.5\n",
        "user,item,rank\nu1,a,20\nu2,c,1\nu1,b,3\n",
        "Top lists\n\nRank;Item ID;User ID;Score\n1;a;u1;0,1\n1;c;u2;1\n2;b;u1;0,25\n",
        "user,item\nu1,b\nu2,c\nu1,a\n",
        "u1 b a x y\nu2 c a x y\n",
    ],
)
@pytest.mark.parametrize("truth", [TRUTH, "user,item\nu1,a\nu2,c\nu1,a\n", "u1,a,1\nu1,b,0\nu2,c,1\n"])
def test_formats(write, truth, run):
    assert compare(write("truth", truth), write("run.txt", run)).per_user["run"]["mrr"].tolist() == [0.5, 1]


def test_missing_and_extra_users(write):
    result = compare(write("truth", TRUTH + "u3 0 a 0\n"), write("run", "u1,a,0.5\nu8,a,0.5\nu9,a,0.5\n"))
    assert result.metrics["run"]["recall"] == 0.5
    assert result.counts["run"] == {"missing_users": 1, "extra_users": 2, "tied_hits": 0}
    assert "scored as 0: 1" in result.to_text() and "ignored: 2" in result.to_text()


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ("u1,a,0.5\nu2,a,0.4\nu1,a,0.1\n", "line 3: user 'u1' has item 'a' twice"),
        ("u1,a,0.5\nu1,b,nan\n", "line 2: the score 'nan' is not a number"),
        ("u1,a,1\nu1,b,2\n", "could be ranks or scores"),
        ("user,item,distance\nu1,a,0.2\n", "no score or rank"),
        ("1,a,0.5\n", "shares no user"),
        (TRUTH, "No column is plainly the user"),
    ],
)
def test_refusals(write, run, message):
    with pytest.raises(UserError, match=message):
        compare(write("truth", TRUTH), write("run", run))


def test_wrong_arguments(write, tmp_path):
    truth, run = write("truth", TRUTH), write("run", "u1,a\n")
    for wrong in ({"k": 0}, {"metric": "auc"}, {"runs": []}, {"runs": tmp_path / "absent"}, {"encoding": "utf-9"}):
        with pytest.raises(UserError):
            compare(**{"truth": truth, "runs": run} | wrong)


def test_the_command(write, call):
    def lists(name, hits):
        return write(name, "".join(f"u{n},{'a' if n < hits else 'x'},0.5\n" for n in range(100)))

    def output(*arguments):
        return call("compare", lists("truth", 100), *arguments)

    good, same, poor = lists("good.csv", 80), lists("same.csv", 80), lists("a|b_$<i>.csv", 30)
    found = json.loads(output(good, same, poor, "--json", "-k", 1, "--metric", "recall"))
    assert found["metrics"]["good"] == dict.fromkeys(["precision", "recall", "ndcg", "mrr", "map", "hit"], 0.8)
    level, ahead, _ = found["comparisons"]
    assert [level[key] for key in ("difference", "low", "high", "p", "real")] == [0, 0, 0, 1, False]
    assert ahead["real"] and ahead["low"] < ahead["difference"] == 0.5 < ahead["high"]
    assert "good beats a|b_$<i>" in output(good, poor)
    assert r"| good beats a\|b\_\$\<i\> |" in output(good, poor, "--markdown")
    assert r"good beats a\textbar{}b\_\$\textless{}i\textgreater{} \\" in output(good, poor, "--latex")
    assert len(json.loads(output(good, good, lists("other/good.csv", 9), "--json"))["metrics"]) == 3


def test_a_run_given_as_the_truth_is_refused(tmp_path):
    (tmp_path / "run.csv").write_text("user,item,score\nu,a,0.9\nu,b,0.4\n")
    (tmp_path / "truth.csv").write_text("user,item\nu,a\n")
    with pytest.raises(UserError, match="the truth comes first"):
        compare(tmp_path / "run.csv", [tmp_path / "truth.csv"])


def test_no_verdict_rests_on_missing_lists():
    truth = pd.DataFrame({"user": range(400), "item": "a"})

    def run(hits, users=400):
        return pd.DataFrame({"user": range(users), "item": ["a" if hits(n) else "x" for n in range(users)], "score": 1})

    runs = {"whole": run(lambda n: n % 2), "part": run(lambda n: n % 2, 200), "poor": run(lambda n: n % 10 == 1, 300)}
    result = compare(truth, runs | {"better": run(lambda n: True, 200)})
    claims = {(claim.first, claim.second): claim for claim in result.comparisons}
    assert claims["whole", "part"].difference == 0.25 and not claims["whole", "part"].real
    assert "200 users with a list in both runs, no detectable difference" in claims["whole", "part"].withheld
    assert "better beats whole" in claims["whole", "better"].withheld
    assert claims["whole", "poor"].real and "no claim: missing lists decide it" in result.to_text()


def test_a_run_does_not_beat_a_shallower_export_of_itself():
    truth = pd.DataFrame({"user": range(100), "item": [n % 10 for n in range(100)]})
    run = pd.DataFrame(
        [(user, item, item + 1) for user in range(100) for item in range(10)], columns=["user", "item", "rank"]
    )
    (claim,) = compare(truth, {"whole": run, "top": run[run["rank"] <= 5]}).comparisons
    assert claim.low > 0 and not claim.real and "compare them at -k 5" in claim.withheld
