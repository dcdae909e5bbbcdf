"""Listening logs as people and services export them. The files' right answers were worked out apart from the code."""

import json
import re
import shutil
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
import yaml
from kit import FILES, sizes

import make_split
import soundcheck
from soundcheck.config import params
from soundcheck.data.load import load
from soundcheck.data.settings import DataSettings
from soundcheck.system.errors import UserError

PARTS = [f"spark-plays.parquet/part-0000{n}.snappy.parquet" for n in (0, 1)]


def studied(path, keep_time=False):
    study = params.load(path)
    return load(study.data, study.root, keep_time=keep_time)


def rows(heading, cells):
    return f"user,artist,{heading}\n" + "".join(f"u{n % 7},a{n % 5},{cell}\n" for n, cell in enumerate(cells))


def pairs(events):
    return {(events.user_ids[u], events.item_names[i]) for u, i in zip(events.user, events.item, strict=True)}


@pytest.mark.parametrize(
    ("given", "flags", "expected"),
    [
        ("spark-plays.parquet", "", [60, 40, 720]),
        (" ".join(PARTS), "", [60, 40, 720]),
        ("spotify-account", "--user file", [3, 4, 7]),
        ("spotify-account/juno spotify-account/otto spotify-account/wren", "--user file", [3, 4, 7]),
        ("play-then-skip.csv", "--keep ms_played>=30000", [3, 4, 7]),
        ("play-then-skip.csv --count ms_played --threshold 30000", "", [3, 4, 7]),
        ("play-then-skip.csv --keep ms_played>0 --keep ms_played<2000", "", [2, 2, 2]),
        ("lastfm-scrobbles.csv", "", [3, 4, 7]),
        ("lastfm-scrobbles.csv --item track", "--item artist,track", [3, 4, 7]),
        ("lastfm-scrobbles.csv --item track_mbid --name track", "--item artist,track", [3, 4, 7]),
        ("lastfm-one-person.csv --user 2 --item 3", "--item 1,3", [4, 4, 4]),
        ("lfm1b-artists.inter", "--count num_repeat:float", [3, 4, 7]),
        ("recbole-seq.inter", "--format lists --item item_id_list:token_seq,item_id:token", [3, 4, 9]),
    ],
)
def test_the_first_answer_gives_the_right_pairs_here_and_in_the_study(follow, call, tmp_path, given, flags, expected):
    found, taken = follow("inspect", *given.split())
    assert (sizes(found), taken) == (expected, flags)
    typed = [f"--data={word}" if (FILES / word).exists() else word for word in given.split()]
    call("init", tmp_path, *typed, *flags.split(), "--split", "random")
    assert sizes(studied(tmp_path / "params/study.yml").report) == expected


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_archives_of_all_listeners_and_of_each(call, tmp_path, kind):
    whole = shutil.make_archive(tmp_path / "all", kind, FILES, "spotify-account")
    for name in "juno", "otto", "wren":
        shutil.make_archive(tmp_path / "each" / name, kind, FILES / "spotify-account" / name)
    (tmp_path / "each/Read me.pdf").write_bytes(b"%PDF\0\xff")
    (tmp_path / "each/.DS_Store").write_bytes(b"\0")
    for source, others in (whole, 1), (tmp_path / "each", 2):
        found = json.loads(call("inspect", source, "--user", "file", "--json"))
        assert sizes(found) == [3, 4, 7] and len(found["left_out"]) == others
        assert found["left_out"][-1].endswith("StreamingHistory_podcast_0.json")
        assert load(DataSettings(files=source, columns={"user": "file"}), tmp_path, keep_time=False).user_ids == [
            "juno",
            "otto",
            "wren",
        ]


def test_members_are_matched_by_heading_and_a_fault_names_its_file(call, tmp_path):
    (tmp_path / "ann.csv").write_text("artist,plays\nLow,2\nYes,3\n")
    (tmp_path / "bob.csv").write_text("Plays;Artist\n5;Can\n1;Low\n")
    (tmp_path / "genres.csv").write_text("artist,genre\n" + "Low,slow\n" * 99)
    events = load(DataSettings(files=tmp_path, columns={"user": "file"}), tmp_path, keep_time=False)
    assert pairs(events) == {("ann", "Low"), ("ann", "Yes"), ("bob", "Can"), ("bob", "Low")}
    assert events.count.tolist() == [2, 3, 5, 1]
    (tmp_path / "bob.csv").write_text("Plays;Artist\n5;Can\nx;Low\n")
    with pytest.raises(UserError, match=r"/bob\.csv, line 3: the count 'x'"):
        call("inspect", tmp_path, "--user", "file")
    (tmp_path / "bob.csv").write_text("artist,plays\nBjörk,1\n", encoding="cp1252")
    with pytest.raises(UserError, match=r"bob\.csv is not utf-8"):
        call("inspect", tmp_path, "--user", "file")


def test_files_of_one_name_are_different_listeners(call, tmp_path):
    for name in "ann", "bob":
        (tmp_path / name).mkdir()
        shutil.copy(FILES / "lastfm-one-person.csv", tmp_path / name / "scrobbles.csv")
    found = call("inspect", *tmp_path.glob("*/*.csv"), "--user", "file", "--item", "1,3", "--json")
    assert sizes(json.loads(found)) == [2, 4, 8]


def test_no_listener_is_lost_or_counted_twice(call, tmp_path):
    folder = shutil.copytree(FILES / "spotify-account", tmp_path / "exports")
    shutil.copy(FILES / "lastfm-one-person.csv", folder / "pia.csv")
    with pytest.raises(UserError, match=r"1 of the 4 listeners have another shape .* exports/pia\.csv"):
        call("inspect", folder, "--user", "file")
    shutil.make_archive(folder / "wren", "zip", folder / "wren"), (folder / "pia.csv").unlink()
    with pytest.raises(UserError, match=r"wren and wren\.zip may be one listener twice"):
        call("inspect", folder, "--user", "file")


def test_a_damaged_export_is_not_taken_for_another_shape(call, tmp_path):
    history = shutil.copytree(FILES / "spotify-account", tmp_path / "exports") / "juno/StreamingHistory_music_0.json"
    history.write_text("// mine\n" + history.read_text())
    with pytest.raises(UserError, match=r"exports/juno: .* neither a JSON array"):
        call("inspect", tmp_path / "exports", "--user", "file")


def test_a_length_with_points_for_thousands_is_not_misread(call, write):
    with pytest.raises(UserError, match=r"210\.000 could be"):
        call("inspect", write(rows("ms_played", ["210.000", "900"])), "--keep", "ms_played>=500")


def test_a_key_that_one_export_has_only_late_is_read(tmp_path):
    plays = [{"ts": "2024-01-01", "kind": "a", "place": "b", "artist": "Low"}] * 900
    (tmp_path / "ann.json").write_text(json.dumps(plays))
    (tmp_path / "bob.json").write_text(json.dumps([{"ts": "2024-01-01", "kind": "a", "place": "b"}] * 600 + plays[:1]))
    settings = DataSettings(files=tmp_path, columns={"user": "file"}, skip_invalid=True)
    assert pairs(load(settings, tmp_path, keep_time=False)) == {("ann", "Low"), ("bob", "Low")}


def test_a_partition_is_a_column(call, tmp_path):
    pd.read_csv(FILES / "yyyymmdd.csv").head(40).to_parquet(tmp_path / "plays", partition_cols=["date"])
    assert re.search(r"time +from 2023-01-01 to 2023-01-\d\d\n", call("inspect", tmp_path / "plays"))


@pytest.mark.parametrize(
    ("other", "message"),
    [(rows("ts", [20230829, 20230830]), "b.csv, line 2: cannot read the time"), ("user,artist\nu,a\n", "has no times")],
)
def test_files_must_agree_about_time(call, write, other, message):
    with pytest.raises(UserError, match=message):
        call("inspect", write(rows("ts", [1700000000, 1700000009]), "a.csv"), write(other, "b.csv"))


def test_a_folder_is_one_source_whose_every_change_is_noticed(tmp_path):
    shutil.copytree(FILES / "spark-plays.parquet", tmp_path / "plays")
    with pytest.raises(UserError, match="inside its own data"):
        soundcheck.init(tmp_path / "plays/report", tmp_path / "plays")
    study = params.load(soundcheck.init(tmp_path / "report", tmp_path / "plays", split="random"))
    assert make_split.ensure(study)["report"]["pairs"] == 720
    next((tmp_path / "plays").glob("part-00001*")).unlink()
    assert make_split.ensure(study)["report"]["pairs"] == len(pd.read_parquet(FILES / PARTS[0]))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("spotify-extended-2024.json", "one listener's history.*--user file"),
        ("lastfm-one-person.csv", "one listener's history.*--user file"),
        ("spotify-account/juno --user file", "one listener's history.*--user file"),
        ("mpd.slice.0-2.json", r"nested in lists \(playlists, tracks\)"),
        ("msd-triplets.txt --names msd-unique-tracks.txt", "names no item. Convert it"),
        ("ratings-german.csv --user Kunde --item Filmnummer", "Bewertung seems to hold ratings"),
        ("play-then-skip.csv --keep artist>=3 --ignore ms_played", "line 2: artist is 'Moss Harbor', not a number"),
    ],
)
def test_init_stops_and_says_why(call, tmp_path, given, message):
    with pytest.raises(UserError, match=message):
        call("init", tmp_path, "--data", *given.split(), "--split", "random")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("heading", "cells", "answer"),
    [
        ("Zeitpunkt", range(1_700_000_000, 1_700_000_030), "--time Zeitpunkt"),
        ("Tag", range(20230801, 20230831), "--time Tag"),
        ("event_date", range(45100, 45130), "--time event_date"),
        ("played_ratio_pct", range(10, 100, 3), "--keep 'played_ratio_pct>=50'"),
        ("watch_ratio", np.linspace(0, 1.2, 30), "--keep 'watch_ratio>=0.5'"),
        ("seconds_played", [200] * 1500 + [3], "--keep 'seconds_played>=30'"),
        ("pct_played", ["88%", "3%"] * 15, "--ignore pct_played"),
        ("play_duration", ["00:04:25", "00:00:02"] * 15, "--ignore play_duration"),
        ("date", ["10042023", "01052023"] * 15, "--time-format %d%m%Y"),
        ("Anzahl", [3, 40, 1] * 10, "--count Anzahl"),
        ("item_id_list", ["1 2", "3"] * 15, "--format lists --item item_id_list,artist"),
    ],
)
def test_no_column_that_could_change_the_meaning_is_passed_over(call, write, tmp_path, heading, cells, answer):
    with pytest.raises(UserError, match=f"Add one of:\n  {answer} "):
        call("init", tmp_path / "report", "--data", write(rows(heading, cells)), "--split", "random")


def test_other_columns_raise_no_question_and_change_nothing(tmp_path, write):
    lines = "".join(f"u{n % 3},t{n % 2},The Band,{n % 7 + 1}\n" for n in range(60))
    path = write("user,track_id,artists,weekday\n" + lines)
    assert set(studied(soundcheck.init(tmp_path / "a", path, columns={"item": "track_id", "count": False})).count) == {
        10
    }


def test_lines_of_one_length_are_not_taken_for_pairs(follow, write):
    lines = "".join(f"u{n} " + " ".join(f"i{n + step}" for step in range(5)) + "\n" for n in range(30))
    found, taken = follow("inspect", write(lines, "lines.txt"))
    assert (sizes(found), taken) == ([30, 34, 150], "--format lines")


def test_a_name_with_two_ids_takes_neither(tmp_path, write):
    path = write("user,artist_id,artist\na,1,Nirvana\nb,2,Nirvana\nc,,Nirvana\na,3,Low\nb,,Low\n")
    assert studied(soundcheck.init(tmp_path / "report", path)).item_ids == ["1", "2", "3", "Nirvana"]


MOMENTS = [datetime(2024, 1, 1, 12, tzinfo=UTC), datetime(2024, 2, 29, 18, tzinfo=UTC)]


@pytest.mark.parametrize(
    "cells",
    [
        [202401011200, 202402291800],
        [20240101120000, 20240229180000],
        [2024010112, 2024022918],
        ["202401011200.0", "2.024022918E+11"],
        [45292.5, 45351.75],
        [1704110400, 1709229600000],
        [1704110400000000, 1709229600000],
    ],
)
def test_dates_are_dates(tmp_path, write, cells):
    path = soundcheck.init(tmp_path / "report", write(rows("date", cells)), split="random")
    assert studied(path, keep_time=True).time.tolist() == [moment.timestamp() for moment in MOMENTS]


def test_a_number_that_is_no_date_among_dates_is_refused_by_line(call, write):
    with pytest.raises(UserError, match="line 30: cannot read the time '20230230'"):
        call("inspect", write(rows("date", [*range(20230201, 20230229), 20230230])))


def test_the_cuts_fall_on_the_right_dates(tmp_path):
    mixed = params.load(soundcheck.init(tmp_path / "a", FILES / "mixed-units.csv", split="timeline"))
    assert make_split.ensure(mixed)["times"]["cuts"] == [1693336078, 1697836116]
    path = soundcheck.init(tmp_path / "b", FILES / "yyyymmdd.csv", split="timeline")
    path.write_text(path.read_text().replace("0.16", "2023-08-29").replace("holdout: 0.2", "holdout: 2023-10-20"))
    periods = pd.DataFrame(make_split.ensure(params.load(path))["times"]["periods"]).groupby(0)[3].sum()
    dates = pd.read_csv(FILES / "yyyymmdd.csv").date
    assert periods.tolist() == np.bincount(np.digitize(dates, [20230829, 20231020])).tolist()


def test_a_new_reading_is_a_setting_and_a_file_without_it_keeps_its_meaning(tmp_path):
    path = soundcheck.init(tmp_path, FILES / "lastfm-scrobbles.csv", split="random")
    assert yaml.safe_load(path.read_text())["data"]["fill_ids"] is True
    assert load(DataSettings(files="lastfm-scrobbles.csv"), FILES, keep_time=False).report["items"] == 5
    assert load(DataSettings(files="yyyymmdd.csv"), FILES, keep_time=True).time.min() == 20230101


def test_json_is_read_across_blocks_however_it_is_wrapped(call, write, monkeypatch):
    monkeypatch.setattr("soundcheck.data.text.BLOCK", 70)
    records = [{"user": n % 3, "item": f"[{n}, x", "more": {"deep": [n]}} for n in range(40)]
    for text in json.dumps(records, indent=1), "".join(json.dumps(record, indent=1) + "\n" for record in records):
        assert sizes(json.loads(call("inspect", write(text, "a.json"), "--json"))) == [3, 40, 40]
    with pytest.raises(UserError, match="after 40 records: it ends too soon"):
        call("inspect", write(json.dumps(records, indent=1)[:-1], "a.json"))


def test_compare_reads_folders_and_limits(call, tmp_path):
    (tmp_path / "run").mkdir()
    for n, line in enumerate(["wren,Moss Harbor,1", "otto,Moss Harbor,1"]):
        (tmp_path / f"run/part-{n}.csv").write_text(f"user,item,score\n{line}\n")
    found = json.loads(call("compare", "play-then-skip.csv", tmp_path / "run", "--keep", "ms_played>=30000", "--json"))
    assert found["metrics"]["run"]["hit"] == pytest.approx(1 / 3)
