import numpy as np
import pytest
from scipy import stats as reference

from soundcheck import stats
from soundcheck.stats import calibration
from soundcheck.tables.harness import expected


def skewed(models, users, seed=0):
    """Scores like real ones: a third are zero, and models agree on who is easy."""
    rng = np.random.default_rng(seed)
    ease = rng.gamma(1.2, 0.15, users)
    return np.clip(ease * rng.gamma(4, 0.25, (models, users)), 0, 1) * (rng.random((models, users)) < 0.4 + 2 * ease)


def test_intervals_agree_with_scipy():
    a, b = skewed(2, 1500)
    (claim,) = stats.compare({"a": a, "b": b})
    theirs = reference.bootstrap((a - b,), np.mean, method="percentile", rng=0).confidence_interval
    assert (claim.low, claim.high) == pytest.approx(tuple(theirs), abs=0.04 * (theirs.high - theirs.low))
    assert claim.p == pytest.approx(reference.ttest_rel(a, b).pvalue, abs=0.03)
    assert (claim.wins, claim.ties, claim.losses) == ((a > b).sum(), (a == b).sum(), (a < b).sum())


def test_a_model_against_itself():
    a, b = skewed(2, 300)
    claim = stats.compare({"a": a, "b": b, "again": a.copy()})[1]
    assert (claim.difference, claim.low, claim.high, claim.p, claim.real) == (0, 0, 0, 1, False)
    assert stats.verdict(claim) == "no detectable difference"


def test_swapping_the_models_mirrors_the_claim():
    a, b = np.round(skewed(2, 300), 1)
    (one,), (other,) = stats.compare({"a": a, "b": b}), stats.compare({"b": b, "a": a})
    assert (one.p, one.difference) == (other.p, -other.difference)
    assert (one.low, one.high) == pytest.approx((-other.high, -other.low), abs=1e-12)


def test_a_plain_win_is_real_and_p_is_never_zero_even_in_a_large_family():
    scores = {str(n): row + 0.1 * n for n, row in enumerate(skewed(20, 200))}
    claims = stats.compare(scores)
    assert all(claim.real and 0 < claim.p < 0.05 for claim in claims)
    assert stats.verdict(claims[0]) == "1 beats 0"


def test_holm_by_hand():
    assert stats.holm(np.array([0.04, 0.01, 0.03, 0.5])) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_the_seed_interval_is_welchs_and_can_overrule_the_bootstrap():
    (base,) = skewed(1, 2000)
    shifts = np.array([0.03, -0.02, 0.04, -0.01, 0.01]), np.array([0.0, 0.01, -0.01, 0.005, -0.005])
    (claim,) = stats.compare({"a": base + shifts[0][:, None], "b": base + shifts[1][:, None]})
    assert (claim.seed_low, claim.seed_high) == pytest.approx(
        tuple(reference.ttest_ind(*shifts, equal_var=False).confidence_interval())
    )
    assert claim.low > 0 and not claim.real


def test_one_configuration_against_itself_under_other_seeds():
    rng, (base,) = np.random.default_rng(0), skewed(1, 300)
    runs = base + rng.normal(0, 0.03, (400, 2, 5, 300)) + rng.normal(0, 0.003, (400, 2, 5, 1))
    claims = [stats.compare({"a": a, "b": b})[0] for a, b in runs]
    assert np.mean([claim.low > 0 or claim.high < 0 for claim in claims]) > 0.2
    assert np.mean([claim.real for claim in claims]) <= 0.06


@pytest.mark.slow
def test_the_detectable_gap_is_detected_four_times_in_five():
    pairs = [skewed(2, 400, seed) for seed in range(300)]
    gap = np.mean([stats.compare({"a": a, "b": b})[0].detectable for a, b in pairs[:20]])
    assert np.mean([stats.compare({"a": a + gap, "b": b})[0].real for a, b in pairs]) == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize(("users", "models", "focus"), [(stats.MIN_USERS, 6, False), (600, 10, False), (300, 10, True)])
def test_calibration(users, models, focus):
    found = calibration.simulate(
        skewed(5, users), seed_spread=0.1 / np.sqrt(users), seeds=5, models=models, focus=focus
    )
    assert found["studies"] >= 1000 and 0.93 <= found["coverage"] <= 0.97
    for case in "steady", "seeded":
        assert found[case]["soundcheck"] <= 0.06 < 0.25 < found[case]["uncorrected"] < found[case]["higher_mean"]


def test_too_few_users_get_no_claim():
    (few,) = stats.compare({"a": np.ones(20), "b": np.zeros(20)})
    (alike,) = stats.compare({"a": (np.arange(500) < 10) * 1.0, "b": np.zeros(500)})
    assert not few.real and "20 scored users are too few" in stats.verdict(few)
    assert not alike.real and "only 10 of the users" in stats.verdict(alike)


@pytest.mark.parametrize("m", [5, 25, 100])
def test_the_expected_sampled_metric_matches_real_sampling(m):
    rng, ranks, held, negatives = (
        np.random.default_rng(0),
        [[1, 4, 17], [9, 40], [], [33]],
        [3, 2, 0, 1],
        [37, 38, 40, 32],
    )
    sampled = []
    for targets, count in zip(ranks, negatives, strict=True):
        pool = np.setdiff1d(np.arange(1, count + len(targets) + 1), targets)
        draws = rng.permuted(np.tile(pool, (20_000, 1)), axis=1)[:, :m]
        places = np.array([1 + (draws < target).sum(axis=1) for target in targets])
        sampled += [np.mean((places <= 10) / np.log2(places + 1))] if targets else []
    flat = np.concatenate(ranks).astype(int)
    assert expected(flat, np.array(held), np.array(negatives), m, "ndcg", 10) == pytest.approx(sampled, abs=0.005)
