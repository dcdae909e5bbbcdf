"""Files as people save them give the right pairs, or one line that says what to fix."""

import bz2
import gzip
import lzma
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from soundcheck.data import text
from soundcheck.data.load import load
from soundcheck.data.parquet import write_table
from soundcheck.data.settings import DataSettings
from soundcheck.survey.source import describe
from soundcheck.system.errors import UserError

PLAIN = "user,artist,plays\nann,Björk,12\nann,Low,1400\nbob,Low,3\n"
PAIRS = {("ann", "Björk"): 12, ("ann", "Low"): 1400, ("bob", "Low"): 3}
BODY = PLAIN.split("\n", 1)[1]


def pairs(events):
    rows = zip(events.user, events.item, events.count, strict=True)
    return {(events.user_ids[user], events.item_ids[item]): count for user, item, count in rows}


@pytest.fixture
def read(tmp_path):
    def read(content, file="plays.csv", keep_time=False, **settings):
        if content is not None:
            (tmp_path / file).write_bytes(content.encode() if isinstance(content, str) else content)
        return load(DataSettings(files=file, **settings), tmp_path, keep_time=keep_time)

    return read


SAME = {
    "plain": PLAIN,
    "no header": BODY,
    **{f"separator {mark!r}": PLAIN.replace(",", mark) for mark in [";", "\t", "|", "::", " ", "   ", ", "]},
    "crlf and bom": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no last newline": PLAIN.rstrip(),
    "title": "Plays in March,,\n\n" + PLAIN,
    "title and no header": "Plays in March\n" + BODY,
    "excel's sep line": "sep=;\n" + PLAIN.replace(",", ";"),
    "empty rows": PLAIN.replace("12\n", "12\n\n,,\n \n"),
    "other headings": "User ID,ARTIST_NAME,Play count\n" + BODY,
    "unknown headings": "Nutzer,Künstler,Anzahl\n" + BODY,
    "numpy's header": "# " + PLAIN.replace(",", " "),
    "other order": "plays,artist,user\n12,Björk,ann\n1400,Low,ann\n3,Low,bob\n",
    "pandas index": ",user,artist,plays\n0,ann,Björk,12\n1,ann,Low,1400\n2,bob,Low,3\n",
    "r's row names": '"user" "artist" "plays"\n"1" "ann" "Björk" 12\n"2" "ann" "Low" 1400\n"3" "bob" "Low" 3\n',
    "quoted tabs": '"user"\t"artist"\t"plays"\n"ann"\t"Björk"\t12\n"ann"\t"Low"\t1400\n"bob"\t"Low"\t3\n',
    "trailing commas": "user,artist,plays\n" + BODY.replace("\n", ",\n"),
    "joined files": PLAIN.replace("bob", "\ufeffuser,artist,plays\nbob"),
    "thousands": PLAIN.replace("1400", '"1,400"'),
    "thousands by space": PLAIN.replace("1400", "1\u00a0400"),
    "decimal comma": PLAIN.replace(",", ";").replace("12", "12,0").replace("1400", "1.400,0"),
    "accent apart": PLAIN.replace("ö", "o\u0308"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_the_same_table_saved_another_way(read, content):
    assert pairs(read(content)) == PAIRS


REFUSED = {
    "negative": (PLAIN + "cy,Low,-1\n", "line 5: the count -1 is negative"),
    "word": (PLAIN + "\ncy,Low,many\n", "line 6: the count 'many' is not a number"),
    "word on the first line": ("ann,Yes,many\n" + BODY, "line 1: the count 'many'"),
    "nan": (PLAIN + "cy,Low,nan\n", "line 5"),
    "after a two-line cell": (PLAIN + 'cy,"Low\nRoar",1\ncy,Yes,\n', "line 7"),
    "total": (PLAIN + "Total,,1415\n", "line 5: the item is empty"),
    "short": (PLAIN + "cy,Low\n", "line 5: expected 3 columns and found 2"),
    "long": (PLAIN + "cy,Earth, Wind,4\n", "line 5: expected 3 columns and found 4"),
    "open quote": (PLAIN + 'cy,"Low,1\ncy,Yes",2\n', "line 5: a quote is never closed"),
    "thousands or fraction": (PLAIN.replace("1400", "25.000"), "line 3: 25.000 could be .*`decimal`"),
    "cp1252": (PLAIN.encode("cp1252"), "`encoding`"),
    "utf-16": (PLAIN.encode("utf-16"), "`encoding`"),
    "utf-16 with no mark": ("a,b\n".encode("utf-16-le"), "`encoding`"),
    "empty": ("", "is empty"),
    "header only": ("user,item\n", "no rows"),
    "one column": ("ann\nbob\n", "`separator`"),
    "one person's export": ("artist,track,date\nLow,Words,2024-01-02\n", "which column .* is the user"),
    "only zeros": ("user,item,count\nann,Low,0\n", "no usable rows"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_mistake_gets_one_line(read, content, message):
    with pytest.raises(UserError, match=message) as caught:
        read(content)
    assert "\n" not in str(caught.value)


def test_settings_settle_what_is_ambiguous(read):
    assert pairs(read(PLAIN.encode("cp1252"), encoding="cp1252")) == PAIRS
    assert pairs(read(PLAIN.encode("utf-16"), encoding="utf-16")) == PAIRS
    assert pairs(read(PLAIN.replace("1400", "1.400"), decimal=",")) == PAIRS
    assert pairs(read(PLAIN, columns={"user": 2, "item": "USER", "count": False}))["Low", "bob"] == 1
    with pytest.raises(UserError, match="no column 'who' for the user; give one of user, artist, plays"):
        read(PLAIN, columns={"user": "who"})


def test_compressed_files(read, tmp_path):
    data = PLAIN.encode()
    packed = {"gz": gzip.compress(data), "bz2": bz2.compress(data), "xz": lzma.compress(data)}
    for ending, content in (packed | {"zst": pa.compress(data, "zstd", asbytes=True)}).items():
        assert pairs(read(content, f"plays [é].csv.{ending}")) == PAIRS
        with pytest.raises(UserError):
            read(content[:20], f"cut.csv.{ending}")
    with zipfile.ZipFile(tmp_path / "plays.zip", "w") as archive:
        archive.writestr("export/plays.csv", data)
    assert pairs(read(None, "plays.zip")) == PAIRS


def test_ids_and_names_stay_as_typed(read):
    ids = ["007", "7", "7.0", "12345678901234567890"]
    assert set(pairs(read("".join(f"{id_},{id_}\n" for id_ in ids)))) == {(id_, id_) for id_ in ids}
    names = ['"Weird Al" Yankovic', "Royce da 5'9\"", '"Heroes"', "NA", "null", "None", "nan", "Low", "LOW", "a|b"]
    names += ["N*E*R*D", "Curren$y", "Din [A] Tod", "Saori@destiny", "{{< meta title >}}", "</script><b>x", "=1+1"]
    assert read("".join(f"ann\t{name}\t1\n" for name in names)).item_names == sorted(names)
    assert read('ann\t"a\tb"\t1\nbob\tLow\t1\nbob\t"c\nd"\t2\n').item_ids == ["Low", "a\tb", "c\nd"]


def test_rows_that_straddle_blocks(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 64)
    rows = "user,item,count\n" + "".join(f'u{n},"two\nlines",1\n' for n in range(200))
    assert len(read(rows).user_ids) == 200
    with pytest.raises(UserError, match="line 402"):
        read(rows + "u,i,-1\n")


def test_user_then_items_lines(read):
    assert set(pairs(read("0 5 6 \r\n1\r\n2 5\r7 8\r\n3 9\r\n"))) == {
        tuple(p) for p in ["05", "06", "25", "27", "28", "39"]
    }
    assert len(read("0 5 6\n1 5 7\n", format="lines").user) == 4
    assert len(read("0 5 6 7\n1 6 7 8\n").user) == 6


def test_ratings_take_a_threshold(read):
    events = read("1::10::5::978300760\n1::11::3.5::978302109\n2::10::4::978301968\n", threshold=4)
    assert pairs(events) == {("1", "10"): 1, ("2", "10"): 1}
    assert events.report["dropped"] == {"ratings below 4": 1}
    with pytest.raises(UserError, match="no ratings"):
        read("user,item\na,b\n", threshold=4)


GUESSES = {
    "timestamp,user,track,artist\n2024-01-02 10:00,ann,Words,Low": {
        "user": "user",
        "item": "artist",
        "time": "timestamp",
    },
    "userId,movieId,rating\n1,2,4.5": {"user": "userId", "item": "movieId", "count": "rating"},
    "user,artist_name,artist_id\nann,Low,4": {"user": "user", "item": "artist_id", "name": "artist_name"},
    "customer_id,name,sku,paid\n1,Ann,x9,2024-01-02": {"user": "customer_id", "item": "sku", "time": "paid"},
    "user;artist\nann;Earth, Wind\nbob;Crosby, Stills": {"user": "user", "item": "artist"},
    "A1,0000031887,5.0,1355616000": {"user": 1, "item": 2, "count": 3, "time": 4},
    "user,thing\nann,Low": {"user": "user", "item": "thing"},
    "1\t2\t4\t881250949": {"user": 1, "item": 2, "count": 3, "time": 4},
    "u1\t2009-05-04T23:08:57Z\tf1b1cf71-bd35-4e99-8624-24a6e15f133a\tLow\t\tWords": {
        "user": 1,
        "time": 2,
        "item": 3,
        "name": 4,
    },
}


@pytest.mark.parametrize(("content", "columns"), GUESSES.items())
def test_guessed_columns(tmp_path, content, columns):
    (tmp_path / "log").write_text(content)
    reading = describe(DataSettings(files="log"), tmp_path)
    assert {role: column for role, column in reading.settings.columns if column} == columns
    again = describe(DataSettings(**reading.settings.model_dump(mode="json", exclude_defaults=True)), tmp_path)
    assert again.events.report == reading.events.report


@pytest.mark.parametrize(
    "spelling",
    [
        *["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M UTC", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M"],
        *["%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M", "%d %b %Y, %H:%M", "%B %d, %Y %H:%M", "%a, %d %b %Y %H:%M:%S +0000"],
    ],
)
def test_date_spellings(read, spelling):
    moments = pd.to_datetime(["2023-12-01 18:05", "2024-02-03 09:00", "2024-05-21 00:30"])
    content = "user,item,time\n" + "".join(f'ann,Low,"{moment.strftime(spelling)}"\n' for moment in moments)
    assert read(content, keep_time=True).time.tolist() == [moment.timestamp() for moment in moments]


def test_ambiguous_dates_need_a_format(read):
    content = "user,item,date\nann,a,01/02/2024\nann,b,02/01/2024\n"
    with pytest.raises(UserError, match=r"line 2: in 01/02/2024 .*`time_format`"):
        read(content, keep_time=True)
    first, second = read(content, keep_time=True, time_format="%d/%m/%Y").time
    assert first > second
    with pytest.raises(UserError, match="line 3: cannot read the time 'now'"):
        read("user,item,date\nann,a,0001-01-01\nann,b,now\n", keep_time=True)
    with pytest.raises(UserError, match="no time column"):
        read(PLAIN, keep_time=True)


def test_frames_and_matrices(read, tmp_path):
    frame = pd.DataFrame({"user": [7, "007"], "item": pd.Categorical(["NA", "x"]), "plays": [2, 1.125]})
    frame["when"] = pd.to_datetime(["2024-01-02", "2024-01-01"]).tz_localize("Europe/Oslo")
    write_table(frame.set_index("user"), tmp_path / "frame.parquet")
    events = read(None, "frame.parquet", keep_time=True)
    assert pairs(events) == {("7", "NA"): 2, ("007", "x"): 1.125}
    assert events.time[1] - events.time[0] == 86400
    write_table(sparse.csr_array([[0, 2], [3, 0]]), tmp_path / "matrix.parquet")
    assert pairs(read(None, "matrix.parquet")) == {("0", "1"): 2, ("1", "0"): 3}
    with pytest.raises(UserError, match="Parquet"):
        read(PLAIN, "wrong.parquet")
    with pytest.raises(UserError, match="data frame"):
        write_table([1], Path("unused"))
