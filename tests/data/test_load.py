"""Merging, published splits, filters, and what the report and `inspect` say about them."""

import json
import os
import random
from pathlib import Path

import numpy as np
import pytest
from kit import cli
from pydantic import ValidationError

from soundcheck.data.load import load
from soundcheck.data.settings import DataSettings
from soundcheck.system.errors import UserError

CORE = {"min_users_per_item": 2, "min_items_per_user": 2}


@pytest.fixture
def read(tmp_path):
    def read(content, keep_time=False, **settings):
        files = {"files": content} | {key: settings.pop(key) for key in ("test", "names") if key in settings}
        for key, written in files.items():
            (tmp_path / key).write_bytes(written.encode())
        return load(DataSettings(**{key: key for key in files}, **settings), tmp_path, keep_time=keep_time)

    return read


def test_repeated_pairs_merge(read):
    log = "user,item,time\nann,Low,5\nann,Low,9\nann,Low,5\nbob,Low,1\n"
    merged, timed = read(log), read(log, keep_time=True)
    assert merged.count.tolist() == [3, 1] and merged.time is None
    assert timed.count.tolist() == [2, 1, 1] and timed.time.tolist() == [5, 9, 1]
    sizes = {"users": 2, "items": 1, "pairs": 2}
    expected = {"rows": 4, "merged": 2, "dropped": {}, "timed": True, "steps": [{"step": "as read", **sizes}], **sizes}
    assert merged.report == timed.report == expected


def test_row_order_changes_nothing(read):
    rng = random.Random(0)
    rows = [f"u{rng.randrange(20)},{rng.randrange(9)},{rng.choice('abc')},{rng.random()}\n" for _ in range(900)]
    filters = [{"sample_users": 7}]
    first, second = (read("user,item,name,count\n" + "".join(rng.sample(rows, 900)), filters=filters) for _ in "12")
    for field, value in vars(first).items():
        assert np.array_equal(value, getattr(second, field)), field


def test_the_faults_of_lastfm_360k(read):
    rows = [
        *["u1\tid-1\tlow\t5", "u2\tid-1\tlow\t1", "u3\tid-1\tLOW\t2", "u1\tid-1\tlow\t2"],
        *["u1\t\tno id\t3", "u1\t\tid-1\t1", 'u2\tid-2\t"open\t4', "sep 20, 2008\tid-3\tbare\rreturn\t1"],
        *["u3\tid-2\t4", "u3\t\t\t4", "u3\tid-2\tx\tmany", "u3\tid-4\tsilent\t0"],
    ]
    columns = {"user": 1, "item": 2, "name": 3, "count": 4}
    events = read("\n".join(rows), columns=columns, quoted=False, skip_invalid=True)
    names = {"id-1": "low", "id-2": '"open', "id-3": "bare return", "name:id-1": "id-1", "no id": "no id"}
    assert dict(zip(events.item_ids, events.item_names, strict=True)) == names
    assert [events.report[key] for key in ("rows", "merged", "pairs")] == [12, 1, 7]
    assert list(events.report["dropped"].values()) == [1, 1, 1, 1]
    assert events.report["dropped"]["rows with a count of 0"] == 1


def test_names_from_a_side_table(read):
    events = read("1,10\n1,11\n", names="id\tname\turl\n10\tLow\thttp://a\n12\tYes\thttp://b\n")
    assert events.item_names == ["Low", "11"]


def test_a_published_split(read):
    events = read("a 1 2\nb 2\n", test="a 2 3\nb 1\nc 1 4\n")
    rows = zip(events.user, events.item, events.published, events.count, strict=True)
    found = [(events.user_ids[user] + events.item_ids[item], test, count) for user, item, test, count in rows]
    assert found == [("a1", 0, 1), ("a2", 0, 1), ("a3", 2, 1), ("b1", 2, 1), ("b2", 0, 1)]
    assert events.item_ids == ["1", "2", "3"]
    assert events.report["dropped"] == {"test rows whose pair is also in train": 1, "users with test items only": 1}


def test_filters_run_once_or_until_stable(read):
    chain = "a 1 2\nb 1 2 3\nc 3 4\nd 4 5\n"
    assert read(chain, filters=[CORE]).user_ids == ["a", "b", "c"]
    events = read(chain, filters=[CORE | {"repeat": True}])
    assert (events.user_ids, events.item_ids) == (["a", "b"], ["1", "2"])
    assert [step["pairs"] for step in events.report["steps"]] == [9, 4]
    with pytest.raises(UserError, match="items with at least 9 users"):
        read(chain, filters=[{"min_users_per_item": 9}])


def test_the_sample_follows_its_seed(read):
    rows = "".join(f"u{n},a\n" for n in range(50))
    draws = [read(rows, filters=[{"sample_users": 5, "seed": seed}]).user_ids for seed in (0, 0, 1)]
    assert draws[0] == draws[1] != draws[2] and len(draws[2]) == 5


def test_generated_data_can_be_filtered(tmp_path):
    settings = DataSettings(
        generated={"users": 60, "items": 80, "pairs": 600, "tastes": 3}, filters=[{"sample_users": 9}]
    )
    events = load(settings, tmp_path, keep_time=False)
    assert [len(labels) for labels in events.tastes] == [9, len(events.item_ids)]


@pytest.mark.parametrize("settings", [{}, {"files": "a", "colums": {}}, {"files": "a", "encoding": "utf-9"}])
def test_wrong_settings(settings):
    with pytest.raises(ValidationError):
        DataSettings(**settings)


def test_inspect(tmp_path, call):
    (tmp_path / "log.csv").write_text("who,artist,track,rating\nann,Low,a,5\nann,Low,b,4\nbob,Yes,c,1\n")
    assert "%d/%m/%Y" in cli("inspect", "--help").stdout

    def output(*flags):
        return call("inspect", tmp_path / "log.csv", "--user", "who", *flags)

    assert "dropped  1 ratings of a pair that has another\ndropped  1 ratings below 4" in output("--threshold", "4")
    found = json.loads(output("--json", "--item", "3", "--count", "none"))
    assert [found[key] for key in ("users", "items", "pairs")] == [2, 3, 3]
    with pytest.raises(UserError, match="unknown encoding"):
        output("--encoding", "utf-9")


REAL = [
    ({"files": "lastfm-2k/user_artists.dat", "names": "lastfm-2k/artists.dat"}, [1892, 17632, 92834]),
    ({"files": "lastfm-360k-sample/plays-head-10000.tsv"}, [205, 5440, 10000]),
    ({"files": ["gowalla/train.txt", "gowalla/valid.txt"], "test": "gowalla/test.txt"}, [29858, 40981, 1027370]),
    (
        {
            "files": ["amazon-cds/train.txt", "amazon-cds/test.txt"],
            "filters": [{"min_users_per_item": 15, "min_items_per_user": 10, "repeat": True}],
        },
        [11582, 8607, 322515],
    ),
]


@pytest.mark.parametrize(("given", "sizes"), REAL)
def test_public_data_sets(given, sizes):
    settings, folder = DataSettings(**given), os.environ.get("SOUNDCHECK_DATA")
    if not folder or not Path(folder, settings.files[0]).exists():
        pytest.skip("needs the data set under SOUNDCHECK_DATA")
    report = load(settings, Path(folder), keep_time=False).report
    assert [report[key] for key in ("users", "items", "pairs")] == sizes
