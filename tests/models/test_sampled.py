"""Training on a sample of the catalogue, against autograd on the whole loss."""

import copy
import functools

import numpy as np
import pytest
import torch
from kit import drawn, make_study, random_matrix
from scipy import sparse

from soundcheck import UserError
from soundcheck.models import sampled
from soundcheck.models.bpr import BPR
from soundcheck.models.sampled_network import SampledNetwork
from soundcheck.search.trial import Fit


def leaves(*tables):
    return [torch.tensor(table.rows, dtype=torch.float64, requires_grad=True) for table in tables]


def first_gradient(table, before):
    """Worked back from a table's first step."""
    return (before.detach().numpy() - table.rows) * np.sqrt(table.squares)[:, None] / table.rate


def pairwise_loss(users, items, x):
    scores = users @ items.T
    wrong = torch.nn.functional.softplus(scores[:, None, :] - scores[:, :, None])
    return (x[:, :, None] * (x == 0)[:, None, :] * wrong).sum() / x.shape[1]


def test_with_every_item_drawn_bprs_gradients_are_autograds(monkeypatch):
    monkeypatch.setattr(sampled, "FORGETTING", 1)
    train, model = random_matrix(12, 15, 0.4), BPR(factors=5, regularization=0.3, plays=1, negatives=100)
    model.fit(train)
    model.users.rows *= 50
    model.items.rows *= 50
    users, items = leaves(model.users, model.items)
    model.train_epoch()

    x = torch.from_numpy(model.weighed.toarray())
    lengths = (users**2).sum(1)[:, None] + (items**2).sum(1) + (items**2).sum(1).mean()
    (pairwise_loss(users, items, x) + 0.15 * ((x > 0) * lengths).sum()).backward()
    assert first_gradient(model.users, users) == pytest.approx(users.grad.numpy(), abs=1e-3)
    assert first_gradient(model.items, items) == pytest.approx(items.grad.numpy(), abs=1e-3)


@pytest.mark.parametrize("hidden", [0, 6])
def test_with_every_item_drawn_mult_vaes_gradients_are_autograds(hidden):
    train = random_matrix(12, 15, 0.4)
    net = SampledNetwork(train, hidden, 4, 0.01, negatives=100, seed=0)
    tables = net.encoder, net.encoder_bias, net.decoder, *net.middle
    encoder, bias, decoder, *middle = before = leaves(*tables)
    dropped, noise = copy.deepcopy(net.rng), copy.deepcopy(net.noise)
    net.step(train, dropout=0.3, beta=0.7)

    def layer(inputs, weights):
        return inputs @ weights[:, :-1].T + weights[:, -1]

    x = torch.from_numpy(train.toarray()).double()
    kept = torch.zeros_like(x).masked_scatter(x > 0, torch.from_numpy((dropped.random_sample(train.nnz) >= 0.3) / 0.7))
    h = (torch.nn.functional.normalize(x) * kept) @ encoder + bias
    mean, log_variance = (layer(h.tanh(), middle[0]) if hidden else h).chunk(2, dim=1)
    z = mean + torch.from_numpy(noise.standard_normal((12, 4), np.float32)) * (0.5 * log_variance).exp()
    logits = layer(layer(z, middle[1]).tanh() if hidden else z, decoder)
    normal = torch.distributions.Normal
    kl = torch.distributions.kl_divergence(normal(mean, (0.5 * log_variance).exp()), normal(0, 1))
    (0.7 * kl.sum() - (logits.log_softmax(dim=1) * x).sum()).backward()
    for table, leaf in zip(tables, before, strict=True):
        assert first_gradient(table, leaf) == pytest.approx(leaf.grad.numpy(), abs=2e-3)


def test_a_sample_that_favours_popular_items_still_gives_uniform_negatives():
    rng = np.random.RandomState(0)
    train = sparse.csr_matrix(rng.random_sample((300, 40)) < np.geomspace(0.7, 0.005, 40), dtype=np.float32)
    batch, codes = train[:3], rng.normal(size=(3, 4)).astype(np.float32)
    items = sampled.Catalogue(rng.normal(size=(40, 4)), 0, train, 16, rng)
    assert items.chance.sum() == pytest.approx(16, abs=0.01) and items.chance[0] > 5 * items.chance[-1]
    loss = functools.partial(sampled.pairwise, items=40)
    mean = np.mean([items.learn(codes, batch, loss) for _ in range(3000)], axis=0)

    users = torch.tensor(codes, dtype=torch.float64, requires_grad=True)
    pairwise_loss(users, leaves(items)[0], torch.from_numpy(batch.toarray())).backward()
    assert mean == pytest.approx(users.grad.numpy(), abs=0.15)


@pytest.mark.parametrize("name", ["bpr", "multvae"])
def test_empty_users_and_an_empty_sample_give_finite_scores(name):
    train = sparse.vstack([random_matrix(30, 12, 0.3), sparse.csr_matrix((3, 12), dtype="f")], format="csr")
    model = Fit("", name, {"negatives": 1, "epochs": 20, "learning_rate": 0.02}, 0).fitted(train)
    assert np.isfinite(model.score(np.arange(33))).all()


def test_sampling_is_refused_on_a_gpu(tmp_path):
    path = make_study(tmp_path, {"multvae": {"negatives": 64, "device": "cuda", "beta": [0.1, 0.2]}})
    with pytest.raises(UserError, match="must be 0 for `cuda`"):
        drawn(path)
