"""Reports as commit 8807035 left one in record format 1, and 7151334 one in format 2. Each has its chapters, and an
author's own chapter and model.

Their studies are `study` (closed), `sealed` and `half` (stopped in mid-search). `half-finished.json` has the scores
with which that commit finished `half`. Never make an archive again with a later version.
"""

import json
import tarfile

import nbformat
import pytest
from kit import QUICK, ROOT, cli, drawn, edit, failures, make_study, page_text, plays, snapshot, told

from soundcheck import Study
from soundcheck.config import params
from soundcheck.record import harness
from soundcheck.search.trial import Job
from soundcheck.study import runner, splitter


def unpacked(folder, record_format):
    with tarfile.open(ROOT / "tests" / "released" / f"format-{record_format}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def report(tmp_path):
    return unpacked(tmp_path, 1)


@pytest.mark.slow
def test_format_2_finishes_as_one_search_and_audits_and_replays(tmp_path):
    paths = {name: unpacked(tmp_path, 2) / "params" / f"{name}.yml" for name in ("study", "sealed", "half")}
    assert [Study(path).history.stage for path in paths.values()] == ["closed", "searched", "searching"]
    closed, half = snapshot(tmp_path / "records" / "study"), Study(paths["half"])
    half.run()
    expected = json.loads((tmp_path / "half-finished.json").read_bytes())
    scores = {name: half.history.score(name) for name in half.history.results}
    # BPR's last digits, and so its later proposals, follow the processor.
    steady = {name: score for name, score in expected.items() if not name.startswith("bpr")}
    assert len(scores) == len(expected) and {name: scores[name] for name in steady} == pytest.approx(steady, abs=0.005)

    edit(paths["sealed"], "search.searches", 1)  # as the changelog offers: no amendment
    for study in half, Study(paths["sealed"]):
        study.promote(best=True, reason="They led."), study.unseal()
        assert [run.seed for run in study.history.runs("bpr", "holdout")] == [1, 2, 3, 4, 5]
    for path in tmp_path.glob("chapters/*.ipynb"):  # the others would only take time
        if not path.name.startswith(("01", "20")):
            path.unlink()
    cli("upgrade", tmp_path), cli("render", tmp_path)
    front = told("findings", paths["study"])
    assert "at the chosen settings" in front and "seed is lucky" not in front
    assert "EASE has 1 rows" in page_text(tmp_path / "_site/studies/study/20-mine.html")
    for path in paths.values():
        assert not failures(path, replay=True)
    assert snapshot(tmp_path / "records" / "study") == closed


def test_an_amendment_gives_a_released_study_more_searches_and_keeps_its_own(tmp_path):
    path = unpacked(tmp_path, 2) / "params" / "half.yml"
    before = Study(path).history
    edit(path, "search.searches", 2), Study(path).run(amend="Count the luck of the search.")
    after = Study(path).history
    assert before.planned.keys() < after.planned.keys() and not failures(path)
    assert [len(after.by_search[model]) for model in ("popularity", "itemknn", "bpr", "ease", "svd")] == [1, 2, 2, 2, 1]


def test_it_opens_finishes_upgrades_renders_and_audits(report):
    paths = {name: report / "params" / f"{name}.yml" for name in ("study", "sealed", "half")}
    assert [Study(path).history.stage for path in paths.values()] == ["closed", "searched", "searching"]
    closed, logs = snapshot(report / "records" / "study"), {n: report / "records" / n / "log.jsonl" for n in paths}
    before = {name: log.read_bytes() for name, log in logs.items()}

    half = Study(paths["half"])
    half.run()
    assert [entry.event for entry in half.history.entries].count("harness") == 1
    expected = json.loads((report / "half-finished.json").read_bytes())
    assert {name: half.history.score(name) for name in half.history.results} == pytest.approx(expected, abs=0.005)
    Study(paths["sealed"]).promote(best=True, reason="They led."), Study(paths["sealed"]).unseal()

    for path in report.glob("chapters/*.ipynb"):  # the others would only take time
        if not path.name.startswith(("01", "12", "20")):
            path.unlink()
    front = report / "chapters" / "01-findings.ipynb"
    front.write_text(front.read_text().replace("Why it can be believed", "My own words"))
    mine = (report / "chapters" / "20-mine.ipynb").read_bytes()
    assert "soundcheck upgrade" in cli("render", report, ok=False).stderr
    assert "Replaced" in cli("upgrade", report).stdout and "up to date" in cli("upgrade", report).stdout
    assert "My own words" in (report / "chapters" / "before-upgrade-1" / front.name).read_text()
    assert (report / "chapters" / "20-mine.ipynb").read_bytes() == mine
    assert 'name = "study"' in nbformat.read(front, 4).cells[0].source
    cli("render", report)
    assert "The longest has" in page_text(report / "_site/studies/study/20-mine.html")

    (report / "pure_svd.py").write_text((report / "pure_svd.py").read_text() + "# A comment.\n")
    assert "the source of svd" in cli("audit", paths["half"], ok=False).stdout
    for name in "study", "sealed":
        assert "figures match" in cli("audit", paths[name]).stdout
    assert snapshot(report / "records" / "study") == closed
    assert all(log.read_bytes().startswith(before[name]) for name, log in logs.items())


def test_this_harness_gives_the_released_split_ranks_and_scores(report):
    study = Study(report / "params" / "sealed.yml")
    split, history = splitter.split(study.params), study.history
    assert history.harness == harness.RELEASED != harness.stamp() and split.hashes == history.split.hashes
    data = runner.data_for(study.params, split, "search_test")
    for model in "popularity", "bm25":  # whose sums do not depend on the processor
        (run,) = history.runs(model, "search_test")
        (outcome,) = Job([runner.fit_of(history, run.trial)], "ndcg", 10, finalist=True)(data, 1)
        assert (outcome["ranks"] == study.records.array(run)).all() and run.scores.items() < outcome["scores"].items()


def test_the_same_parameters_still_give_the_same_hashes_and_trials(report):
    study = params.load(report / "params" / "study.yml")
    logged, again = Study(study).history, drawn(study.root / "params" / f"{study.name}.yml")
    assert (again.spec_hash, study.split_hash) == (logged.plan.spec_hash, logged.split.settings)
    listed = [
        [t for t in one.trials if t.role == "search" and t.model in ("als", "bpr", "ease")]
        for one in (again, logged.plan)
    ]
    assert len(listed[0]) == 6 and listed[0] == listed[1]


def test_a_new_setting_changes_no_hash_until_it_is_used():
    class Later(params.SplitSettings):
        folds: int = 1

    assert Later().hashed() == {"by": "random", "seed": 0, "search_test": 0.16, "holdout": 0.2}
    assert Later(folds=5).hashed()["folds"] == 5


def test_a_study_of_its_grown_file_is_a_replication(report):
    again = Study(make_study(report, QUICK, [*plays(), ("a newcomer", "Low", 1)], name="again"))
    again.register()
    assert again.history.siblings == ["study"]
