"""The adaptive search, early stopping, and what the report says of them."""

import json
import shutil
import subprocess

import optuna
import pytest
from kit import ROOT, cli, command, copied, drawn, edit, failures, make_study, rechain, results, told, wait_until

from soundcheck import Study, UserError, tables
from soundcheck.config import params, space
from soundcheck.models import MODELS
from soundcheck.models.base import TrainFacts
from soundcheck.record import tuning
from soundcheck.search import stopping
from soundcheck.search.drafts import Draft

ADAPTIVE = {
    "popularity": {},
    "itemknn": {},
    "bpr": {"factors": 8, "learning_rate": {"low": 0.001, "high": 0.3, "log": True}},
}
# Its scores are right at the epoch `peak`, and drown in noise on either side.
STEPPER = """
import numpy as np

class Stepper:
    def __init__(self, kind="peaks", peak=10):
        self.kind, self.peak = kind, peak
    def fit(self, train):
        x = (train.toarray() > 0).astype(float)
        self.signal, self.noise, self.epoch = x @ x.T @ x, np.random.rand(*x.shape), 0
    def train_epoch(self):
        self.epoch += 1
        if self.kind == "raises" and self.epoch == 5:
            raise RuntimeError("no good")
        if self.kind == "asks":
            breakpoint()
    def score(self, users):
        off = 0 if self.kind == "flat" else abs(np.log(self.epoch / self.peak))
        spoilt = np.nan if self.kind == "nan" and self.epoch > 4 else 0
        return (self.signal + 500 * off * self.noise + spoilt)[users]
"""


def adaptive(root):
    path = make_study(root, ADAPTIVE)
    edit(path, "search.trials", 12)
    return path


@pytest.fixture(scope="module")
def searched_adaptively(tmp_path_factory):
    path = adaptive(tmp_path_factory.mktemp("adaptive"))
    Study(path, workers=2).run()
    return path


@pytest.fixture
def tuned(searched_adaptively, tmp_path):
    return copied(searched_adaptively, tmp_path / "report")


def stepping(root, settings, trials):
    path = make_study(root, {"steps": {"class": "stepper.Stepper", **settings}})
    (root / "stepper.py").write_text(STEPPER), edit(path, "search.trials", trials)
    return path


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if model.ranges and not model.ordered])
def test_default_ranges_hold_their_starts_and_weigh_counts_only_where_there_are_some(tmp_path, name, counted):
    path = make_study(tmp_path, {name: {}})
    edit(path, "search.trials", 20)
    model, _ = Draft(name, params.load(path)).draw(TrainFacts(5000, 5000, counted, 5 if counted else 0.693), None, 3)
    starts = [start for search in model.searches for start in search.starts]
    assert model.strategy == "tpe" and len(starts) == 18 and not any(space.outside(model.space, s) for s in starts)
    assert any(isinstance(model.space.get(setting), dict) for setting in ("plays", "counts")) == counted


def test_lists_and_a_stated_strategy_keep_their_sobol_points_and_given_epochs(tmp_path):
    rate = {"low": 0.01, "high": 0.1}
    path = make_study(tmp_path, {"bpr": {"learning_rate": rate, "epochs": [3, 7]}, "ease": {"regularization": rate}})
    edit(path, "search.searches", 1)
    assert [model.strategy for model in drawn(path).models.values()] == [None, "tpe"]
    assert [trial.settings["epochs"] for trial in drawn(path).trials if trial.model == "bpr"] == [3, 7, 7]
    edit(path, "search.strategy", "sobol")
    assert len(drawn(path).trials) == 6 and "plays" not in drawn(path).models["ease"].space


@pytest.mark.xdist_group("adaptive")
@pytest.mark.slow
def test_one_worker_and_a_killed_run_give_the_same_trials_and_scores(searched_adaptively, tmp_path):
    path = adaptive(tmp_path)
    process = subprocess.Popen(command("run", path, "--no-site", "--workers", "1"), stderr=subprocess.DEVNULL)
    wait_until(lambda: len(Study(path).history.results) > 25, 90)
    process.kill(), process.wait()
    assert Study(path).history.stage == "searching"
    Study(path, workers=1).run()
    unbroken = Study(searched_adaptively)
    assert results(Study(path)) == results(unbroken) and Study(path).history.planned == unbroken.history.planned


@pytest.mark.xdist_group("adaptive")
def test_hopeless_trials_are_pruned_and_refits_keep_the_best_epoch(tuned):
    study = Study(tuned)
    history = study.history
    pruned = [run for run in history.results.values() if run.ended == "pruned"]
    assert pruned and history.tried == {"popularity": 1, "itemknn": 12, "bpr": 12}
    with pytest.raises(UserError, match="cut short as hopeless"):
        study.promote([pruned[0].trial], best=True, reason="x")
    for refits in history.runs_by_search("bpr", "search_test").values():
        best = history.results[refits[0].trial]
        assert {run.epochs for run in refits} == {best.epochs} != {best.curve[-1][0]}
    assert not failures(tuned) and "as training goes on" in told("search", tuned)
    assert f"optuna {optuna.__version__}" in told("audit", tuned)


@pytest.mark.xdist_group("adaptive")
def test_curves(searched_adaptively):
    records = Study(searched_adaptively).records
    frame, finalist = tables.curves(records), records.history.finalists["bpr"]
    assert frame.trial.nunique() == 36 and list(frame[frame.trial == finalist].epoch[:4]) == [10, 13, 16, 20]
    (chosen,) = frame[frame.chosen & (frame.trial == finalist)].itertuples()
    assert chosen.score == pytest.approx(
        records.metrics(records.history.results[finalist], 10)["ndcg"].mean(), abs=1e-6
    )


@pytest.mark.xdist_group("adaptive")
def test_the_audit_catches_a_proposal_out_of_range_out_of_turn_or_over_budget(tuned):
    def change(entries):
        first, *_, last = (entry for entry in entries if entry["event"] == "proposal" and entry["model"] == "itemknn")
        first["trials"][0]["settings"]["neighbours"] = 9999
        last["trials"].append(last["trials"][0] | {"id": "itemknn-extra"})
        return entries

    rechain(tuned, change)
    found = failures(tuned)
    assert "outside the registered ranges in neighbours" in found["plan"] and "unequal" in found["plan"]
    assert "more trials than its model's budget" in found["order"]


@pytest.mark.xdist_group("adaptive")
def test_a_larger_budget_goes_on_and_other_ranges_restart_only_their_model(tuned):
    before = Study(tuned).history
    edit(tuned, "search.trials", 13), edit(tuned, "search.models.bpr.learning_rate", {"low": 0.05, "high": 0.2})
    Study(tuned).run(amend="More, and elsewhere.")
    after = Study(tuned).history
    assert all(after.searched("itemknn", n)[:12] == before.searched("itemknn", n) for n in (1, 2, 3))
    assert after.tried["itemknn"] == 13
    assert after.tried["bpr"] == 25 and not failures(tuned)


@pytest.mark.parametrize(
    ("score", "bar", "last", "ended"),
    [
        (lambda epoch: 0.1, None, 13, "levelled"),
        (lambda epoch: 1 / (1 + abs(epoch - 20)), None, 40, "levelled"),
        (lambda epoch: 0.1 + 0.001 * epoch.bit_length(), 0.2, 13, "pruned"),
        (lambda epoch: 0.001 * epoch, 0.02, 1024, "capped"),  # behind at first, but rising fast enough
    ],
)
def test_the_stopping_rule(score, bar, last, ended):
    curve = []
    for epoch in stopping.checks(1):
        curve.append((epoch, score(epoch)))
        if found := stopping.ending(curve, bar, patience=12):
            break
    assert (epoch, found) == (last, ended)


@pytest.mark.parametrize(
    ("scores", "bar", "smooth", "noisy"),
    [
        ([0.1, 0.11, 0.115, 0.116], 0.13, "pruned", None),  # at epoch 20, on its last check's pace
        ([0.1, 0.101, 0.105, 0.115], 0.13, None, None),  # gathering pace
        ([0.1, 0.11, 0.12, 0.13, 0.14, 0.139, 0.138], None, "levelled", None),
        ([0.1, 0.11, 0.12, 0.13, 0.14, 0.139, 0.141], None, None, None),
    ],
)
def test_only_a_smooth_curve_is_judged_by_its_last_checks(scores, bar, smooth, noisy):
    curve = list(zip(stopping.checks(10), scores, strict=False))
    assert [stopping.ending(curve, bar, 4, given) for given in (True, False)] == [smooth, noisy]


def test_a_model_that_raises_never_improves_or_turns_nan_is_logged_and_the_search_goes_on(tmp_path):
    path = stepping(tmp_path, {"kind": ["peaks", "flat", "raises", "nan"]}, 4)
    Study(path).run()
    history = Study(path).history
    runs = {trial.settings["kind"]: history.results[trial.id] for trial in history.searched("steps", 1)}
    assert (runs["peaks"].epochs, runs["peaks"].curve[-1][0], runs["flat"].epochs) == (10, 20, 1)
    assert "after 4 epochs: no good" in runs["raises"].error and "NaN" in runs["nan"].error
    assert history.stage == "searched"


@pytest.mark.slow
def test_a_try_stops_at_a_breakpoint_and_is_counted_but_never_promoted(tmp_path):
    path = stepping(tmp_path, {"peak": [2, 3]}, 2)
    arguments = command("try", path, "steps", "--set", "kind=asks", "epochs=1")
    said = subprocess.run(arguments, input="p self.epoch + 41\nc\n", capture_output=True, text=True).stdout
    assert "42" in said and "NDCG@10" in said
    assert "at epoch 4" in cli("try", path, "steps", "--set", "peak=4").stdout
    assert "does not fit Stepper" in cli("try", path, "steps", "--set", "peek=4", ok=False).stderr
    study = Study(path)
    study.run()
    assert "2 fits by hand" in told("findings", path) and len(study.history.results) == 3 and not failures(path)
    study.promote(best=True, reason="It led."), study.unseal()
    assert "allows no try" in cli("try", path, "steps", ok=False).stderr


@pytest.mark.slow
def test_lightgcn_and_its_ablation_with_a_focus(tmp_path):
    gcn = {"class": "lightgcn.LightGCN", "factors": 8, "learning_rate": 0.05, "epochs": 10}
    path = make_study(
        tmp_path, {"popularity": {}, "gcn": gcn | {"layers": 2}, "mf": gcn | {"layers": 0, "label": "No graph"}}
    )
    edit(path, "search.focus", "gcn"), shutil.copy(ROOT / "examples" / "lightgcn.py", tmp_path)
    study = Study(path)
    study.run()
    claims = {frozenset((claim.first, claim.second)): claim for claim in study.records.claims("search_test")}
    untested = claims[frozenset(("mf", "popularity"))]
    assert claims[frozenset(("gcn", "popularity"))].p < 0.2 and untested.p is None and untested.low < untested.high
    assert "torch" in study.history.results[study.history.finalists["gcn"]].versions
    page = told("significance", path)
    assert "of the 2 pairs" in page and "not tested" in page and "No graph" in page
    assert "LightGCN" in told("findings", path)[:80] and study.history.diagnosis.calibration["focus"]


def test_the_report_claims_tuned_baselines_only_where_that_was_shown(tmp_path):
    path = make_study(tmp_path, {"ease": {}})
    edit(path, "search.trials", 20), edit(path, "search.searches", 1), Study(path).run()
    front = told("findings", path)
    assert "The baselines are tuned" in front and "EASE†" in front and "@steck2020" in told("baselines", path)

    edit(path, "search.models.rp3beta", {"beta": [0.2, *range(2, 21)], "alpha": 3, "neighbours": 2})
    Study(path).run(amend="A weak rival.")
    assert json.loads(cli("status", path, "--json").stdout)["tuning"]["rp3beta"] == {
        "state": tuning.IMPROVING,
        "edges": [],  # its defaults won
    }
    front = told("findings", path)
    assert "Tuning was not shown to be enough" in front and "with RP3β still improving" in front
    assert "It beats RP3β (still improving) by" in front
