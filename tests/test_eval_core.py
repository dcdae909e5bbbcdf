import ast

import numpy as np
import pytest
import pytrec_eval
from kit import ROOT, random_matrix
from scipy import sparse

import eval_core
from soundcheck.record import harness
from soundcheck.system import files


def test_the_harness_is_frozen():
    """Changing eval_core.py strands every unfinished study. Do it only on purpose, and say so in the changelog."""
    assert harness.stamp() == "998a57cb2ca9bbcee1855c3edf7cac58344488ea11a71965fdd07e2830bdeddb" == harness.SUCCESSOR


def test_the_stamp_ignores_the_kind_of_newline(tmp_path):
    (tmp_path / "copy.py").write_bytes((ROOT / "eval_core.py").read_bytes().replace(b"\n", b"\r\n"))
    assert files.text_hash((tmp_path / "copy.py").read_bytes()) == harness.stamp()


def test_the_harness_imports_nothing_of_ours():
    nodes = ast.walk(ast.parse((ROOT / "eval_core.py").read_text(encoding="utf-8")))
    imports = " ".join(ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom))
    assert "numpy" in imports and "soundcheck" not in imports and "make_split" not in imports


@pytest.mark.parametrize(
    ("held_out", "listed", "k", "expected"),
    [
        ("abcde", "axb", 3, (0.666667, 0.4, 0.703918, 1, 0.333333, 1)),
        ("abcde", "abc", 3, (1, 0.6, 1, 1, 0.6, 1)),
        ("ab", "xab", 5, (0.4, 1, 0.693426, 0.5, 0.583333, 1)),
        ("a", "xay", 3, (0.333333, 1, 0.630930, 0.5, 0.5, 1)),
        ("ab", "a", 3, (0.333333, 0.5, 0.613147, 1, 0.5, 1)),
        ("a", "xyza", 3, (0, 0, 0, 0, 0, 0)),
    ],
)
def test_worked_examples(held_out, listed, k, expected):
    ranks = np.sort([listed.index(item) + 1 if item in listed else 99 for item in held_out])
    found = eval_core.metrics(ranks, np.array([len(held_out)]), k)
    assert [found[metric][0] for metric in eval_core.METRICS] == pytest.approx(expected, abs=1e-6)


def problem(seed, users=300, items=40):
    seen, held = random_matrix(users, items, 0.2, seed), random_matrix(users, items, 0.1, seed + 100)
    return seen, ((held > 0) > (seen > 0)).astype("f"), np.random.default_rng(seed)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("k", [1, 5, 20])
def test_ranks_and_metrics_agree_with_trec_eval(seed, k):
    seen, held_out, rng = problem(seed)
    scores, held = rng.permuted(np.tile(np.arange(40.0), (300, 1)), axis=1), np.diff(held_out.indptr)
    ranks, _ = eval_core.rank(scores.__getitem__, seen, held_out, threads=2)
    ours = eval_core.metrics(eval_core.ascending(ranks, held), held, k)

    users = np.flatnonzero(held)
    truth = {str(u): {str(i): 1 for i in held_out[u].indices} for u in users}
    unseen = {u: sorted(set(range(40)) - set(seen[u].indices), key=lambda i, u=u: -scores[u, i]) for u in users}
    run = {str(u): {str(i): scores[u, i] for i in items[:k]} for u, items in unseen.items()}
    names = dict(
        zip(
            eval_core.METRICS,
            (f"P_{k}", f"recall_{k}", f"ndcg_cut_{k}", "recip_rank", f"map_cut_{k}", f"success_{k}"),
            strict=True,
        )
    )
    theirs = pytrec_eval.RelevanceEvaluator(
        truth, {name.replace("success_", "success.") for name in names.values()}
    ).evaluate(run)
    for metric, name in names.items():
        assert ours[metric] == pytest.approx([theirs[str(u)][name] for u in users])


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int64])
def test_ties_go_to_the_lower_index_in_ranks_and_lists_alike(kind):
    seen, held_out, rng = problem(7)
    scores = rng.integers(-2, 2, seen.shape).astype(kind)  # negative scores and zeros are scores like any other
    handed = []

    def score(users):
        handed.append((users, scores[users]))
        return handed[-1][1]

    ranks, lists = eval_core.rank(score, seen, held_out, top=7)
    for user in np.flatnonzero(np.diff(held_out.indptr)):
        order = sorted(set(range(40)) - set(seen[user].indices), key=lambda i: (-scores[user, i], i))
        assert list(ranks[held_out.indptr[user] : held_out.indptr[user + 1]]) == [
            order.index(i) + 1 for i in held_out[user].indices
        ]
        assert list(lists[user]) == order[:7]
    assert handed and all((block == scores[users]).all() for users, block in handed)


def test_masking_does_not_write_into_the_models_own_array():
    own = np.array([[9, 1, 2]], dtype=np.float32)
    ranks, _ = eval_core.rank(lambda users: own, sparse.csr_matrix([[1, 0, 0]]), sparse.csr_matrix([[0, 0, 1]]))
    assert list(ranks) == [1]  # the heard item, though it scores highest, pushes nothing down
    assert own.tolist() == [[9, 1, 2]]


def test_float64_scores_are_not_rounded_into_ties():
    scores = np.array([[1, 1 + 1e-12, 0]])
    assert eval_core.rank(lambda users: scores, sparse.csr_matrix((1, 3)), sparse.csr_matrix([[0, 1, 0]]))[0] == [1]


def test_a_list_is_short_when_few_items_are_left():
    assert list(eval_core.top_k(np.arange(6.0), np.array([0, 2, 3, 5]), 10)) == [4, 1]


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_one_score_that_is_not_finite_fails(bad):
    seen, held_out, rng = problem(1)
    scores = rng.random(seen.shape)
    scores[np.flatnonzero(np.diff(held_out.indptr))[-1], 39] = bad
    with pytest.raises(ValueError, match="NaN or infinite"):
        eval_core.rank(scores.__getitem__, seen, held_out)


def test_shares_round_half_up_and_always_leave_a_train_item():
    sizes = [1, 2, 3, 4, 10, 50]
    user = np.repeat(np.arange(6), sizes)
    keys = eval_core.id_keys(map(str, range(len(user))), "0")

    def counts(*shares):
        part = eval_core.split(user, keys, *shares)
        return [np.bincount(part[user == u], minlength=3).tolist() for u in range(6)]

    assert counts(0.16, 0.2) == [[1, 0, 0], [2, 0, 0], [2, 0, 1], [2, 1, 1], [6, 2, 2], [32, 8, 10]]
    assert counts(0.45, 0.5)[:3] == [[1, 0, 0], [1, 0, 1], [1, 0, 2]]


def test_an_item_that_the_model_does_not_know_is_a_miss_even_in_a_tiny_catalogue():
    seen, held_out = sparse.csr_matrix([[1, 0, 0]]), sparse.csr_matrix([[0, 0, 1, 1]])
    ranks, _ = eval_core.rank(lambda users: np.array([[3.0, 1, 2]]), seen, held_out)
    assert list(ranks) == [1, eval_core.NEVER] and eval_core.metrics(ranks, np.array([2]), 100)["recall"] == [0.5]
