"""A holdout that was opened stays opened, whatever git or the data file does next."""

import re
import shlex
import shutil

import numpy as np
import pytest
from kit import QUICK, cli, close, edit, git, make_study, only_chapters, plays, slow, write_rows

from soundcheck import Study
from soundcheck.record import overlap


def committed(root):
    git(root, "init", "-q", "-b", "main"), git(root, "add", "-A"), git(root, "commit", "-qm", "So far")


@pytest.mark.parametrize("loss", ["deletion", *slow("stash -u", "stash")])
def test_putting_the_records_back_does_not_reseal_a_study(searched, loss):
    root = searched.parents[1]
    committed(root), close(searched), only_chapters(root, "findings")
    shutil.rmtree(root / "records") if loss == "deletion" else git(root, *loss.split())
    for command in ["run"], ["status"], ["promote", "--best", "--reason", "Again."], ["unseal", "--yes"]:
        said = cli(command[0], searched, *command[1:], ok=False).stderr
        assert "has been unsealed before" in said and "restore records/study" in said and "replication" in said
    if loss != "deletion":
        assert "has been unsealed before" in cli("audit", searched, ok=False).stdout
        assert "has been unsealed before" in cli("render", root, ok=False).stderr

    again = Study(make_study(root, QUICK, name="again"))
    again.register()
    assert again.history.siblings == ["study"]
    if loss != "deletion":
        git(root, "stash", "pop")
        assert "the stage is closed" in cli("audit", searched).stdout


@pytest.mark.parametrize(
    ("rows", "siblings"),
    [
        ([*plays(), ("a newcomer", "Low", 1)], ["study"]),
        (plays()[: len(plays()) // 2], ["study"]),
        ([(f"other {user}", item, count) for user, item, count in plays()], []),
    ],
    ids=["one more row", "half", "other users"],
)
def test_a_replication_is_judged_by_overlap(closed, rows, siblings):
    shutil.rmtree(closed.parents[1] / ".soundcheck")
    second = Study(make_study(closed.parents[1], QUICK, rows, name="second"))
    second.register()
    assert second.history.siblings == siblings


@pytest.mark.parametrize("seed", range(5))
def test_the_sketches_tell_shared_pairs_from_chance(seed):
    keys = np.random.default_rng(seed).integers(2**64, size=200_000, dtype=np.uint64)
    whole = overlap.sketch(keys[:100_000])
    for start, end, shared in (0, 20_000, True), (50_000, 150_000, True), (95_000, None, False), (199_000, None, False):
        assert overlap.substantial(whole, overlap.sketch(keys[start:end])) == shared


@pytest.mark.parametrize(("key", "value"), [("split.seed", 4), ("data.threshold", 5), ("data.files", "other.csv")])
def test_the_audit_notices_other_data_or_split_settings(closed, key, value):
    edit(closed, key, value)
    assert "FAIL  plan: `data` or `split`" in cli("audit", closed, ok=False).stdout


@pytest.mark.slow
def test_moving_the_data_passes_the_audit_even_without_it_if_the_study_was_open(searched):
    root = searched.parents[1]
    (root / "plays.csv").rename(root / "moved.csv"), edit(searched, "data.files", "moved.csv")
    close(searched)
    (root / "moved.csv").rename(root / "again.csv"), shutil.rmtree(root / ".soundcheck")
    cli("audit", searched)
    edit(searched, "data.files", "again.csv")
    cli("audit", searched)


@pytest.mark.parametrize("resolution", ["none", "our log"])
@pytest.mark.slow
def test_the_advice_after_a_merge_leads_to_a_sound_study(tmp_path, resolution):
    path = make_study(tmp_path, QUICK)
    write_rows(tmp_path / "plays.csv", plays()), cli("run", path, "--plan-only"), committed(tmp_path)
    for branch, value in ("theirs", 0.3), ("ours", 0.4):
        git(tmp_path, "checkout", "-qb", branch, "main"), edit(path, "search.models.ease.popularity", [0.1, value])
        edit(path, "search.seed", round(10 * value)), cli("run", path, "--no-site", "--amend", branch)
        git(tmp_path, "add", "-A"), git(tmp_path, "commit", "-qm", branch)
    git(tmp_path, "merge", "theirs", ok=False), git(tmp_path, "checkout", "--ours", "params")
    if resolution == "our log":
        git(tmp_path, "checkout", "--ours", "records/study/log.jsonl", "records/study/head.json")
    advice = re.search("`git (restore.*?)`", cli("run", path, ok=False).stderr)[1]
    git(tmp_path, *shlex.split(advice))
    cli("run", path, "--no-site"), cli("audit", path)
