"""Several searches behind every verdict, and when a baseline is called tuned."""

import itertools
import json

import numpy as np
import pytest
from kit import cli, copied, drawn, edit, failures, make_study, rechain, told
from planted import SIZES, Planted, Trial, found

import soundcheck
from soundcheck import Study, UserError, stats, tables
from soundcheck.record import events, tuning
from soundcheck.record.events import HOLDOUT, SEARCH_TEST

MODELS = {
    "popularity": {},
    "als": {},
    "ease": {"regularization": {"low": 1, "high": 300, "log": True}, "popularity": [0, 0.2]},
    "bpr": {"factors": [2, 4, 6, 8], "epochs": [10, 30]},
}
pytestmark = pytest.mark.xdist_group("searches")


@pytest.fixture(scope="module")
def thrice_once(tmp_path_factory):
    path = make_study(tmp_path_factory.mktemp("thrice"), MODELS)
    edit(path, "search.trials", 8), Study(path).run()
    return path


@pytest.fixture
def thrice(thrice_once, tmp_path):
    return copied(thrice_once, tmp_path / "report")


def test_searches_share_only_the_fixed_points_and_a_grid_is_searched_once(thrice_once):
    history = Study(thrice_once).history
    als = [[trial.id for trial in history.searched("als", search)] for search in (1, 2, 3)]
    assert als[0][:4] == als[1][:4] == als[2][:4] and len(set(itertools.chain(*als))) == 4 + 3 * 4
    fits = [entry.model for entry in history.entries if entry.event == "trial"]
    assert [fits.count(model) for model in MODELS] == [1, 16 + 1, 24 + 1, 8 + 1]
    seeds = {model: [run.seed for run in history.runs(model, SEARCH_TEST)] for model in MODELS}
    assert len(set(seeds["als"])) == 6 and seeds["bpr"] == [1, 2, 3, 4, 5]
    said = json.loads(cli("status", thrice_once, "--json").stdout)
    assert said["trials"] == said["planned"] == len(fits) and said["searches"] == 3


def test_neighbouring_seeds_share_no_search(tmp_path):
    path, seeds = make_study(tmp_path, {"als": {}}), []
    for seed in range(4):
        edit(path, "search.seed", seed)
        seeds += [search.seed + n for search in drawn(path).models["als"].searches for n in range(3)]
    assert len(set(seeds)) == 36


@pytest.mark.slow
def test_a_named_trial_stands_for_the_searches_that_hold_it_through_to_the_paper(thrice, tmp_path):
    study = Study(thrice)
    history = study.history
    leaders, shared = history.leaders_by_search, history.searched("als", 1)[0].id
    own = next(trial.id for trial in history.searched("ease", 2) if trial.id != leaders["ease"][1])
    with pytest.raises(UserError, match="one per search"):
        study.promote([shared, history.searched("als", 3)[-1].id], best=True, reason="x")
    served = study.promote([shared, own], best=True, reason="They are cheap.")
    study.unseal()
    history, scores = study.history, study.records.primary_scores(HOLDOUT)
    assert history.by_search["als"] == [shared] * 3
    assert history.by_search["ease"] == [leaders["ease"][0], own, leaders["ease"][2]]
    assert history.score(served["ease"]) == max(map(history.score, history.by_search["ease"]))
    logged = np.reshape([run.scores["ndcg"] for run in history.runs("als", HOLDOUT)], (3, 2))
    assert scores["als"].mean(axis=1) == pytest.approx(logged.mean(axis=1)) and len(np.unique(logged)) == 6
    assert [len(scores[model]) for model in MODELS] == [1, 3, 3, 5] and not failures(thrice, replay=True)

    soundcheck.export(thrice.parents[1], tmp_path, figures=False)
    assert "3 searches of 8 trials" in (tmp_path / "methods.md").read_text()
    assert r"$3\times8$" in (tmp_path / "settings.tex").read_text()
    assert "No seed is lucky" in told("findings", thrice) and "chosen settings" not in told("findings", thrice)


def test_the_audit_catches_a_search_that_is_dropped_from_the_decision(thrice):
    Study(thrice).promote(best=True, reason="They led.")

    def change(entries):
        entries[-1]["by_search"]["ease"][1] = None
        return entries

    rechain(thrice, change)
    assert "a finalist for each search of ease" in failures(thrice)["order"]


@pytest.mark.slow
def test_an_amendment_keeps_the_number_of_searches_unless_it_gives_another(thrice):
    first = Study(thrice).history.searched("als", 1)
    edit(thrice, "search.searches", 1), Study(thrice).run(amend="Quicker.")
    edit(thrice, "search.searches", None), edit(thrice, "search.models.rp3beta", {}), Study(thrice).run(amend="More.")
    history = Study(thrice).history
    assert history.searched("als", 1) == first and set(map(len, history.by_search.values())) == {1}
    front = told("findings", thrice)
    assert "chosen settings" in front and "seed is lucky" not in front and not failures(thrice)


def test_a_model_does_not_beat_itself_as_one_search_does(tmp_path):
    """Two trials over a wide range leave much to luck. Each three of these searches stand for one study."""
    data = {"generated": {"users": 1500, "items": 150, "pairs": 20_000, "tastes": 3}}
    path = make_study(tmp_path, {"als": {"factors": {"low": 2, "high": 60}, "solver": "whitened"}}, data=data)
    edit(path, "search.searches", 18), Study(path).run()
    pairs = list(itertools.combinations(np.split(Study(path).records.primary_scores(SEARCH_TEST)["als"], 6), 2))
    one, three = (sum(stats.compare({"a": a[:n], "b": b[:n]})[0].real for a, b in pairs) for n in (1, 3))
    assert three <= 1 and one >= 8


def test_more_users_do_not_shrink_the_searches_part_of_the_detectable_gap():
    rng = np.random.default_rng(0)
    runs = [rng.normal(0, 0.01, (3, 1)) + rng.normal(0, 0.1, 2000) for _ in range(2)]
    now = stats.compare(dict(zip("ab", runs, strict=True)))[0].detectable
    assert stats.detectable(runs, 1, [1, 1, 1]) == pytest.approx(now)
    assert stats.detectable(runs, 1, [0.25, 0.25, 0.25]) == pytest.approx(now / 2)
    assert stats.detectable(runs, 1, [0.25, 1, 1]) > 0.9 * now


@pytest.fixture
def lucky(tmp_path):
    """EASE's third search found far more than its others."""
    ease = [
        Trial(f"ease-{n}", found(users), {"regularization": n}, search=n) for n, users in [(1, 50), (2, 52), (3, 80)]
    ]
    study = Planted(tmp_path, SIZES).search(*ease, Trial("bm25-only", found(48)))
    return study.refit(SEARCH_TEST).diagnose().close()


def test_single_searches(lucky):
    assert tables.single_searches(lucky.records, HOLDOUT).to_numpy().tolist() == [[3, "EASE", "BM25", 0.32]]
    assert not lucky.records.claims(HOLDOUT)[0].real
    page = told("significance", lucky.path)
    assert "claimed 0, 0 and 1 wins" in page and "EASE beats BM25 in 1 of the 3" in page


def test_against_itself(lucky):
    frame = tables.against_itself(lucky.records, HOLDOUT)
    assert list(frame.difference) == [-0.02, -0.3, -0.28] and list(frame.real) == [False, True, True]
    assert "beats itself in 2 of 3 pairs" in told("significance", lucky.path)
    assert "The search moves a score by up to 0.3000" in told("search", lucky.path)
    assert list(tables.leaderboard(lucky.records, 10).role) == ["finalist"] * 4


def test_figure_4s_sentence_counts_the_seed_that_a_finalist_won_with(tmp_path):
    study = Planted(tmp_path, SIZES).search(Trial("als-only", found(70)), Trial("bm25-only", found(40)))
    study.refit(SEARCH_TEST, als=[found(50 + n) for n in range(5)]).diagnose()
    assert "The seed moves a score by up to 0.2000" in told("search", study.path)


def level(*bests):
    """Searches of GF-CF's two settings, whose second trial is their best, with the others just behind."""
    return [
        Trial(f"gfcf-{search}-{n}", found(best - (n != 1)), {"rank": n + 1, "weight": n + 1}, search=search)
        for search, best in enumerate(bests, 1)
        for n in range(9)
    ]


@pytest.mark.parametrize(
    ("earlier", "trials", "tried", "doubts"),
    [
        ([], level(80, 80, 81), 81, []),
        ([], level(80, 80, 83), 0, ["searches that disagree"]),
        ([], level(80, 80, 81), 82, ["outscored by a try by hand"]),
        (
            [Trial("gfcf-old", found(90), {"rank": 50})],
            level(80, 80, 81),
            0,
            ["outscored by a trial of an earlier plan"],
        ),
        ([], [*level(80), Trial("gfcf-swept", found(82), {"rank": 50}, "sweep")], 0, ["outscored by a sweep"]),
        ([], [Trial(t.id, t.ranks, {"rank": t.settings["rank"]}) for t in level(80)], 0, ["settings left unsearched"]),
    ],
)
def test_what_keeps_a_baseline_from_being_called_tuned(tmp_path, earlier, trials, tried, doubts):
    study = Planted(tmp_path, SIZES)
    if earlier:
        study.search(*earlier)
    study.search(*trials, **{"reason": "Narrower."} if earlier else {}).refit(SEARCH_TEST).diagnose()
    study.log.append(events.Try(model="gfcf", settings={}, source=None, scores={"recall": tried / 100}))
    assert tuning.of_models(study.records)["gfcf"].doubts == doubts
    outdone = any(doubt.startswith(("outscored", "searches")) for doubt in doubts)
    assert tuning.of_models(study.records)["gfcf"].verdict == ("not fully tuned" if outdone else tuning.LEVELLED)
    assert ("The baselines are tuned" in told("findings", study.path)) == (not doubts)
