import numpy as np
import pytest
from kit import random_matrix
from scipy import optimize, sparse

import eval_core
from soundcheck.models import MODELS, local
from soundcheck.models.als import ALS
from soundcheck.models.bm25 import BM25
from soundcheck.models.ease import EASE
from soundcheck.search.trial import Fit, Progress

SMALL = {
    "popularity": {},
    "als": {"factors": 4, "regularization": 1.0},
    "bpr": {"factors": 8, "learning_rate": 0.05, "epochs": 60},
    "bm25": {"neighbours": 15},
    "itemknn": {"neighbours": 15},
    "userknn": {"neighbours": 30},
    "rp3beta": {"neighbours": 15},
    "gfcf": {"rank": 4},
    "multvae": {"hidden": 16, "latent": 8, "learning_rate": 0.01, "batch": 40, "epochs": 30},
    "ease": {"regularization": 10.0},
}
BLIND = [name for name, model in MODELS.items() if not model.ordered]  # test_order.py has the others
VARIANTS = [
    *((name, SMALL[name]) for name in BLIND),
    *((name, SMALL[name] | {"plays": 0.5}) for name in BLIND if "plays" in MODELS[name].ranges),
    ("ease", SMALL["ease"] | {"form": "sparse"}),
    ("als", SMALL["als"] | {"solver": "whitened"}),
    ("bpr", SMALL["bpr"] | {"negatives": 10}),
    *(("multvae", SMALL["multvae"] | {"hidden": hidden, "negatives": 10}) for hidden in (0, 16)),
    *(("multvae", SMALL["multvae"] | {"hidden": 0, "precision": p}) for p in ("float32", "bfloat16")),
]


def fitted(name, settings, train, seed=0):
    return Fit("", name, settings, seed).fitted(train)


def weights(train, plays):
    counts = train.toarray().astype(float)
    raised = np.where(counts > 0, np.log1p(counts) ** plays, 0)
    return raised / raised[counts > 0].mean()


def top_of_rows(matrix, k):
    matrix = matrix * (1 - np.eye(len(matrix)))
    return np.where(matrix >= np.sort(matrix, axis=1)[:, [-k]], matrix, 0)


def planted(by_popularity):
    """Four tastes of ten items each; or for popularity, one taste that everyone has. Item 40 has nobody."""
    rng = np.random.default_rng(0)
    train, test = np.zeros((2, 160, 41), dtype=np.float32)
    for user in range(160):
        liked = rng.permutation(10) + 10 * (3 if by_popularity else user % 4)
        train[user, liked[:6]], test[user, liked[6:8]] = rng.integers(1, 20, 6), 1
    return sparse.csr_matrix(train), sparse.csr_matrix(test)


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_the_contract(name, settings):
    train, test = planted(name == "popularity")
    before, users = train.copy(), np.arange(160)
    scores = fitted(name, settings, train).score(users)
    assert scores.shape == train.shape and scores.dtype == np.float32 and np.isfinite(scores).all()
    assert (train != before).nnz == 0

    again = fitted(name, settings, train)
    assert (again.score(users) == scores).all()
    assert again.score(np.array([7, 3])) == pytest.approx(scores[[7, 3]], abs=1e-4)
    assert (fitted(name, settings, train, seed=1).score(users) != scores).any() == MODELS[name].random

    ranks, _ = eval_core.rank(again.score, train, test)
    assert np.mean(ranks <= 4) > 0.95  # four items of the taste are left; chance would give 0.11


@pytest.mark.parametrize(
    ("name", "change"),
    [("bpr", {"epochs": 70}), ("multvae", {"epochs": 33}), ("ease", {"relaxation": 0.5, "popularity": 0.3})],
)
def test_adjusting_gives_the_very_result_of_a_fresh_fit(name, change):
    train, users = planted(False)[0], np.arange(160)
    progress = Progress()
    for settings in SMALL[name], SMALL[name] | change:
        progress.reach(Fit("", name, settings, 0), train, settings.get("epochs", 0))
        model = progress.model
        model.score(users)
    assert set(change) == set(model.adjustable)
    assert (model.score(users) == fitted(name, SMALL[name] | change, train).score(users)).all()


@pytest.mark.parametrize("shape", [(90, 40), (40, 90)], ids=["items side", "users side"])
@pytest.mark.parametrize("settings", [(5, 0, 0, 0, 0), (3, 0.4, 0.3, 0.2, 0.5), (200, 0, 0.6, 0.5, 0)])
@pytest.mark.parametrize("plays", [0, 0.7])
def test_ease_matches_a_float64_solve(shape, settings, plays):
    train = random_matrix(*shape, 0.15)
    penalty, dropout, relaxation, alpha, beta = settings
    x = (train.toarray() > 0).astype(float)
    n, d = x.sum(axis=0), x.sum(axis=1).clip(1)
    ridge = penalty + n * dropout / (1 - dropout)
    w = weights(train, plays)
    p = np.linalg.inv(w.T @ np.diag(d**-beta) @ w + np.diag(ridge))
    b = -p * np.maximum(ridge, (1 - relaxation) / np.diag(p)) * np.outer(n.clip(1), 1 / n.clip(1)) ** alpha
    np.fill_diagonal(b, 0)

    model = EASE(*settings, plays)
    model.fit(train)
    assert model.weights.core.shape == (40, 40)
    assert model.score(np.arange(shape[0]))[x == 0] == pytest.approx((x @ b)[x == 0], abs=2e-5)
    assert model.weights.between(np.arange(shape[1]), np.arange(shape[1])) == pytest.approx(b, abs=2e-5)


@pytest.mark.parametrize("hidden", [0, 6])
def test_the_sparse_loss_has_the_gradients_of_the_papers_dense_one(hidden):
    import torch

    from soundcheck.models.autoencoder import Autoencoder

    train = random_matrix(12, 15, 0.4)
    net = Autoencoder(train.shape, hidden, 4, 0.01, seed=0, device="cpu", precision="float32")
    draws = torch.Generator().set_state(net.rng.get_state())
    ours = [tensor for layer in (net.encoder, net.decoder, *net.middle) for tensor in layer]
    encoder, in_bias, decoder, out_bias, *middle = copies = [t.detach().clone().requires_grad_() for t in ours]
    net.step(train, dropout=0.3, beta=0.7)

    x = torch.from_numpy(train.toarray())
    kept = torch.zeros_like(x).masked_scatter(x > 0, (torch.rand(train.nnz, generator=draws) >= 0.3) / 0.7)
    h = (torch.nn.functional.normalize(x) * kept) @ encoder + in_bias
    mean, log_variance = (h.tanh() @ middle[0].T + middle[1] if hidden else h).chunk(2, dim=1)
    z = mean + torch.randn(mean.shape, generator=draws) * (0.5 * log_variance).exp()
    logits = ((z @ middle[2].T + middle[3]).tanh() if hidden else z) @ decoder.T + out_bias
    normal = torch.distributions.Normal
    kl = torch.distributions.kl_divergence(normal(mean, (0.5 * log_variance).exp()), normal(0, 1)).sum(dim=1)
    (0.7 * kl - (logits.log_softmax(dim=1) * x).sum(dim=1)).mean().backward()
    for mine, theirs in zip(ours, copies, strict=True):
        assert mine.grad.numpy() == pytest.approx(theirs.grad.numpy(), abs=1e-5)


def test_bfloat16_training_still_scores_without_ties():
    model = fitted(
        "multvae", {"hidden": 0, "latent": 8, "epochs": 2, "precision": "bfloat16"}, random_matrix(50, 2000, 0.02)
    )
    assert len(np.unique(model.score(np.array([0])))) > 1990


@pytest.mark.parametrize("solver", ["implicit", "whitened"])
def test_als_takes_our_confidences_as_they_are(solver):
    """Its item factors solve the weighted least squares of Hu et al. with confidence 1 + c · log(1 + plays)."""
    train = random_matrix(60, 30, 0.2)
    model = ALS(factors=3, regularization=2, confidence=3, iterations=30, solver=solver)
    model.fit(train)
    counts, users = train.toarray()[:, 0], model.user_factors
    weighted = users.T * (1 + 3 * np.log1p(counts))
    assert model.item_factors[0] == pytest.approx(
        np.linalg.solve(weighted @ users + 2 * np.eye(3), weighted @ (counts > 0)), abs=1e-3
    )


@pytest.mark.parametrize("solver", ["implicit", "native"])
def test_bm25_is_weighted_once(solver):
    from implicit.nearest_neighbours import bm25_weight

    train = random_matrix(60, 30, 0.2)
    weighted = bm25_weight(train.T.astype(float), 2, 0.5).T.toarray()
    model = BM25(neighbours=30, k1=2, b=0.5, solver=solver)
    model.fit(train)
    assert model.score(np.arange(60)) == pytest.approx(train.toarray() @ weighted.T @ weighted, rel=1e-4)


def test_both_solvers_of_bm25_keep_the_same_neighbours():
    train = random_matrix(200, 40, 0.2)
    ours, theirs = (fitted("bm25", {"neighbours": 7, "solver": solver}, train) for solver in ("native", "implicit"))
    assert ours.similarity.toarray() == pytest.approx(theirs.similarity.toarray(), rel=1e-4)


@pytest.mark.parametrize("block", [7, 16, 64])
def test_the_inverse_by_blocks_matches_a_float64_inverse(block, monkeypatch):
    from soundcheck.models import linear

    monkeypatch.setattr(linear, "LARGEST_WHOLE", 0), monkeypatch.setattr(linear, "BLOCK", block)
    x = (random_matrix(200, 64, 0.15) > 0).astype("f")
    found = linear.solve(x, np.ones(200), np.full(64, 3.0))
    assert found.negated.core == pytest.approx(np.linalg.inv((x.T @ x).toarray() + 3 * np.eye(64)), abs=1e-7)


def with_distinct_counts():
    train = random_matrix(60, 45, 0.25)
    train.data += np.random.default_rng(1).random(train.nnz, dtype="f")  # so that no similarities tie
    return train


@pytest.mark.parametrize("k", [3, 20, 44])
@pytest.mark.parametrize("name", ["itemknn", "userknn"])
def test_the_neighbourhood_models_match_dense_arithmetic(name, k):
    train = with_distinct_counts()
    x = weights(train, 1)
    rows = x.T if name == "itemknn" else x
    rarity = np.log1p(len(rows) / (rows > 0).sum(axis=0)) ** 2 * (rows > 0)
    weighted = rows * rarity / rarity[rows > 0].mean()
    norm = (weighted * rows).sum(axis=1)
    similar = top_of_rows(weighted @ rows.T / (np.outer(norm**0.3, norm**0.7) + 5), k)
    settings = {"neighbours": k, "shrinkage": 5, "idf": 2, "asymmetry": 0.4, "plays": 1}
    model = fitted(name, settings | ({"locality": 1} if name == "userknn" else {}), train)
    assert model.score(np.arange(60)) == pytest.approx(x @ similar.T if name == "itemknn" else similar**2 @ x, rel=1e-4)


@pytest.mark.parametrize("normalise", [False, True])
def test_rp3beta_matches_dense_arithmetic(normalise):
    train = with_distinct_counts()
    x = weights(train, 1)
    w = top_of_rows((x.T * x.sum(axis=1) ** -0.7) @ x / np.outer(x.sum(axis=0) ** 0.7, x.sum(axis=0) ** 0.3), 9)
    w = top_of_rows((w / w.sum(axis=1, keepdims=True) if normalise else w).T, 9).T
    model = fitted("rp3beta", {"neighbours": 9, "alpha": 0.7, "beta": 0.3, "normalise": normalise, "plays": 1}, train)
    assert model.score(np.arange(60)) == pytest.approx(x @ w, rel=1e-4)


@pytest.mark.parametrize(("shape", "rank"), [((90, 70), 5), ((70, 90), 5), ((20, 30), 99)])
def test_gfcf_matches_a_dense_svd(shape, rank):
    train = random_matrix(*shape, 0.25)
    train = train[train.getnnz(axis=1) > 0][:, train.getnnz(axis=0) > 0]
    x = weights(train, 0)
    root = np.sqrt(x.sum(axis=0))
    r = x / root / np.sqrt(x.sum(axis=1, keepdims=True))
    v = np.linalg.svd(r, full_matrices=False)[2][:rank].T
    expected = x @ (r.T @ r + 0.5 * (v / root[:, None]) @ (v.T * root))
    assert fitted("gfcf", {"rank": rank, "weight": 0.5}, train).score(np.arange(len(x))) == pytest.approx(
        expected, abs=2e-3
    )


def test_ties_at_the_cut_keep_exactly_k_neighbours():
    model = fitted("itemknn", {"neighbours": 4}, sparse.csr_matrix(np.ones((5, 12), "f")))
    assert list(model.similarity.getnnz(axis=0)) == [4] * 12 and not model.similarity.diagonal().any()


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_every_model_folds_in_a_history_that_it_has_not_seen(name, settings):
    rows, test = planted(name == "popularity")
    model = fitted(name, settings, rows[:120])
    ranks, _ = eval_core.rank(lambda users: model.score_histories(rows[120:][users]), rows[120:], test[120:])
    assert np.mean(ranks <= 4) > 0.95
    assert model.score_histories(rows[[130, 125]])[1] == pytest.approx(model.score_histories(rows[120:])[5], abs=1e-4)
    assert np.isfinite(model.score_histories(sparse.csr_matrix((1, 41), dtype="f"))).all()


def test_als_folds_in_by_its_own_least_squares():
    rows = random_matrix(70, 30, 0.2)
    model = fitted("als", {"factors": 5, "regularization": 2, "confidence": 3}, rows[:60])
    items = model.item_factors.astype(float)
    for counts, scores in zip(rows[60:].toarray(), model.score_histories(rows[60:]), strict=True):
        weighted = items.T * (1 + 3 * np.log1p(counts))
        solved = np.linalg.solve(weighted @ items + 2 * np.eye(5), weighted @ (counts > 0))
        assert scores == pytest.approx(items @ solved, abs=1e-4)


def test_bpr_folds_in_near_the_optimum_of_its_own_loss():
    rows = planted(False)[0]
    model = fitted("bpr", SMALL["bpr"], rows[:120])
    items, played = model.item_factors.astype(float), rows[150].toarray()[0] > 0
    gaps = (items[played, None] - items[~played]).reshape(-1, 8)
    best = optimize.minimize(lambda u: np.logaddexp(0, -gaps @ u).mean() + 0.005 * u @ u, np.zeros(8)).x
    assert np.corrcoef(model.score_histories(rows[150])[0], items @ best)[0, 1] > 0.99


@pytest.mark.parametrize("hub_users", [1, 28, 999], ids=["all hubs", "some", "none"])
def test_sparse_ease_solves_each_items_own_regression(hub_users, monkeypatch):
    monkeypatch.setattr(local, "HUB_USERS", hub_users)
    train = random_matrix(110, 40, 0.25)
    train.data += np.random.default_rng(1).random(train.nnz, dtype="f")
    settings = {"regularization": 20, "dropout": 0.2, "activity": 0.3, "plays": 1}
    x, n = weights(train, 1), train.getnnz(axis=0)
    gram = x.T @ (x * train.getnnz(axis=1)[:, None] ** -0.3) + np.diag(20 + n / 4)
    expected = np.zeros((40, 40))
    for item, row in enumerate(top_of_rows(gram / np.sqrt(n), 9)):
        near = np.flatnonzero(row)
        expected[near, item] = np.linalg.solve(gram[np.ix_(near, near)], gram[near, item])
    model = fitted("ease", settings | {"form": "sparse", "neighbours": 9}, train)
    assert model.weights.between(np.arange(40), np.arange(40)) == pytest.approx(expected, abs=1e-4)


def test_sparse_ease_with_every_neighbour_is_exact_ease():
    train, settings = random_matrix(300, 20, 0.4), {"regularization": 50, "relaxation": 0.4, "popularity": 0.3}
    exact, near = (
        fitted("ease", settings | {"form": form}, train).score(np.arange(300)) for form in ("exact", "sparse")
    )
    assert near[train.toarray() == 0] == pytest.approx(exact[train.toarray() == 0], abs=1e-3)
