import base64
import json
import re
import shutil
import zlib

import pytest
from kit import cli, failures, plays, rechain, snapshot, write_rows

from soundcheck import Study
from soundcheck.config import params
from soundcheck.study import runner
from soundcheck.system import files


def test_sound_records_pass_with_no_source_data(built):
    (built.parents[1] / "plays.csv").unlink()
    shutil.rmtree(built.parents[1] / ".soundcheck")
    lines = cli("audit", built).stdout.splitlines()
    assert [line.split(":")[0].split() for line in lines] == [
        ["ok", check] for check in ("chain", "order", "harness", "plan", "files", "scores", "figures")
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda lines: [*lines[:4], lines[4].replace(b'"ndcg": 0.', b'"ndcg": 0.9'), *lines[5:]],
            "line 5 does not match its hash",
        ),
        (lambda lines: lines[:4] + lines[5:], "line 5 does not follow"),
        (lambda lines: [*lines[:4], lines[5], lines[4], *lines[6:]], "line 5 does not follow"),
        (lambda lines: [*lines[:5], lines[4], *lines[5:]], "line 6 does not follow"),
        (lambda lines: [*lines, b'{"event": "trial"}\n'], "edited or added by hand"),
        (lambda lines: lines[:-1], "cut short"),
        (lambda lines: [], "cut short"),
    ],
    ids=["edited", "removed", "reordered", "repeated", "added", "cut short", "emptied"],
)
def test_a_changed_log_is_caught(closed, change, message):
    log = params.load(closed).records / "log.jsonl"
    log.write_bytes(b"".join(change(log.read_bytes().splitlines(keepends=True))))
    assert message in cli("audit", closed, ok=False).stdout


def test_a_log_cut_short_with_a_valid_chain_is_caught_by_what_it_left_behind(built):
    rechain(built, lambda entries: entries[:-3])
    found = failures(built)
    assert "is in no line of the log" in found["files"] and "this log does not have" in found["figures"]


def test_a_valid_chain_with_a_wrong_story_is_caught(closed):
    def change(entries):
        entries[4]["scores"]["ndcg"] += 0.01
        untuned = next(trial["id"] for trial in entries[1]["trials"] if trial["role"] == "untuned")
        return [entry for entry in entries if entry["event"] != "promotion" and entry.get("trial") != untuned]

    rechain(closed, change)
    found = failures(closed)
    assert "logs ndcg" in found["scores"] and "does not follow a promotion" in found["order"]
    assert "planned but has no result" in found["plan"]


def test_a_trial_after_the_unsealing_is_caught(closed):
    rechain(closed, lambda entries: [*entries, entries[4]])
    assert "comes after the unsealing" in failures(closed)["order"]


def test_a_swapped_ranks_file_is_caught(closed):
    first, second = sorted((params.load(closed).records / "holdout").iterdir())[:2]
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1]), second.write_bytes(contents[0])
    assert first.name in failures(closed)["files"]


@pytest.mark.parametrize(
    "name", ["06-search.html", "figures/study-06-search-figure-2.csv", "figures/study-06-search-figure-2.svg"]
)
def test_an_edited_figure_is_caught(built, name):
    path = built.parents[1] / "_site/studies/study" / name
    path.write_bytes(path.read_bytes().replace(b"0.2", b"0.9"))
    assert name in failures(built)["figures"]


def test_a_figure_edited_along_with_its_csv_and_hashes_is_caught_by_the_records(built):
    site = built.parents[1] / "_site"
    manifest, table = (
        json.loads((site / "soundcheck.json").read_bytes()),
        "studies/study/figures/study-06-search-figure-2.csv",
    )
    score = re.search(rb",(0\.\d{6}),", (site / table).read_bytes())[1]
    page = "studies/study/06-search.html"
    packed = re.search(rb'"rows":"([^"]*)', (site / page).read_bytes())[1]
    forged = base64.b64encode(zlib.compress(zlib.decompress(base64.b64decode(packed)).replace(score, b"0.999999")))
    for name, old, new in (page, packed, forged), (table, score, b"0.999999"):
        (site / name).write_bytes((site / name).read_bytes().replace(old, new))
        manifest["files"][name] = files.sha256(site / name)
    (site / "soundcheck.json").write_text(json.dumps(manifest))
    assert (
        "figure-2 of studies/study/06-search.html shows data that the records do not give" in failures(built)["figures"]
    )


def test_replay_agrees_writes_nothing_and_notices_other_data(closed):
    before = snapshot(params.load(closed).records)
    assert "24 refits differ from the log by at most 0.000000" in cli("audit", closed, "--replay").stdout
    write_rows(closed.parents[1] / "plays.csv", plays()[30:])
    assert "data has changed" in failures(closed, replay=True)["replayed split"]
    assert snapshot(params.load(closed).records) == before


def test_replay_of_a_sealed_study_leaves_the_holdout_alone_and_notices_other_settings(searched):
    def change(entries):
        for trial in entries[1]["trials"]:
            trial["settings"] |= {"regularization": 0.1} if trial["model"] == "ease" else {}
        return entries

    rechain(searched, change)
    assert re.fullmatch(
        r"ease-\w+ under seed 1 on search_test is off by [\d.]+", failures(searched, replay=True)["replayed finalists"]
    )
    with pytest.raises(FileNotFoundError):
        runner.data_for(params.load(searched), Study(searched).history.split, "holdout")
