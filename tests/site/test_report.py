import csv
import html
import json
import lzma
import re
import shutil
import subprocess
import sys
import urllib.request

import altair as alt
import nbformat
import numpy as np
import pandas as pd
import pytest
import vl_convert
from kit import QUICK, RARE, ROOT, cli, command, edit, make_study, only_chapters, papermill, plays, snapshot

from soundcheck import Study, tables
from soundcheck.figures.request import as_category, item_rows, listed
from soundcheck.system import grids
from soundcheck.tables import recipe, request


def add_chapter(root, *cells):
    if not (root / "chapters").exists():
        shutil.copytree(ROOT / "chapters", root / "chapters", ignore=shutil.ignore_patterns("0[2-9]*", "1*"))
    made = [nbformat.v4.new_markdown_cell(cells[0]), *map(nbformat.v4.new_code_cell, cells[1:])]
    nbformat.write(nbformat.v4.new_notebook(cells=made), root / "chapters" / "20-mine.ipynb")


def test_chapters_are_stored_without_outputs():
    cells = [cell for path in ROOT.glob("chapters/*.ipynb") for cell in nbformat.read(path, 4).cells]
    assert len(cells) > 50 and not any(cell.get("outputs") for cell in cells)


def test_a_chapter_computes_what_is_missing_and_the_view_refits_nothing(tmp_path):
    path = make_study(tmp_path, QUICK)
    status, shown = papermill("search", tmp_path, "-f", path)
    assert status == 0 and "highest NDCG&#64;10" in shown and Study(path).history.stage == "searched"
    before = snapshot(tmp_path / "records")
    status, shown = papermill("search", tmp_path, "-f", path, "-p", "k", "7", "-p", "metric", "recall")
    best = max(Study(path).records.metrics(run, 7)["recall"].mean() for run in Study(path).history.refits.values())
    assert f"highest Recall&#64;7 on search-test, {best:.4f}" in shown and '"value": 7' in shown
    assert snapshot(tmp_path / "records") == before


@pytest.mark.parametrize(("name", "value"), [("metrc", "recall"), ("k", "0"), ("metric", "auc")])
def test_a_bad_parameter_stops_a_chapter_with_its_name(searched, name, value):
    status, said = papermill("findings", searched.parents[1], "-f", searched, "-p", name, value)
    assert status != 0 and f"UserError: The chapter's parameters: `{name}` is" in said


def test_nothing_published_holds_a_user_a_rare_item_or_a_local_path(built_once):
    root = built_once.parents[1]
    published = [path for folder in ("_site", "records") for path in (root / folder).rglob("*") if path.is_file()]
    for path in published:
        content = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
        for secret in "listener-0", RARE, str(root), str(ROOT), *["Curren$y"] * ("records" in path.parts):
            assert secret.encode() not in content, (path, secret)
    (weights,) = root.glob("_site/studies/study/figures/*recommender.js")
    data = json.loads(weights.read_text().removeprefix("soundcheckWeights(").removesuffix(");\n"))
    # Besides these names, all that it holds is item × item weights and item vectors: nothing has a row per user.
    assert set(data) == {
        "names",
        "plain",
        "fillers",
        "reasons",
        "least",
        "listeners",
        "targets",
        "steps",
        "scales",
        "embeddings",
        "example",
        "named",
        "words",
    }
    listeners = {name: sum(item == name for _, item, _ in plays()) for name in data["names"]}
    assert "Curren$y" in listeners and min(listeners.values()) >= 5


def test_text_stays_text_in_a_spreadsheet():
    rows = list(
        csv.reader(grids.as_csv([["a", "b"], ["=1+1", -0.5], ['@x,"y"', "Björk"]]).decode("utf-8-sig").splitlines())
    )
    assert rows[1:] == [["'=1+1", "-0.5"], ['\'@x,"y"', "Björk"]]


def test_the_request_is_drawn_whatever_its_items_are_called(closed_once):
    system, names = Study(closed_once).recommender(), ["constructor", "</script><b>x", "=1+1"]
    picks = np.sort([system.item_names.index(name) for name in names]).astype(np.int32)
    parts = alt.Chart().mark_bar().encode(x="weight:Q", y=item_rows(), color="by:N")
    chart = listed(request.scored(system, picks), parts).transform_calculate(by=as_category("pick"))
    svg = html.unescape(vl_convert.vegalite_to_svg(chart.properties(width=500).to_dict()))
    assert all(f">{name}" in svg and f". {name}<" in svg for name in names)


def test_a_figure_and_a_table_round_a_value_alike():
    values = [0.0049496, 0.0049504, 0.1234996, 0.6, 0.12345678]
    stored = recipe.plain(recipe._rounded(pd.DataFrame({"value": values, "n": 1})))["data"]
    assert [(f"{value:.4f}", f"{value:.3f}") for value, _ in stored] == [(f"{v:.4f}", f"{v:.3f}") for v in values]
    assert stored[-1] == [0.123457, 1]


def test_a_frame_that_an_author_changed_no_longer_claims_its_recipe(searched_once):
    frame = tables.leaderboard(Study(searched_once).records, 10)
    assert recipe.origin(frame)["recipe"] == {"table": "leaderboard", "arguments": {"k": 10}}
    assert recipe.origin(frame[frame.model == "ALS"]) == {}


def test_without_the_data_the_serving_chapter_keeps_its_figures_and_names_the_command(built):
    root = built.parents[1]
    shutil.rmtree(root / ".soundcheck"), (root / "plays.csv").unlink()
    status, shown = papermill("serving", root, "-f", built)
    assert status == 0 and "soundcheck run params/study.yml" in shown and "Moving the slider" in shown
    assert "the recommender appears here" not in shown


@pytest.mark.slow
def test_adding_a_chapter_is_adding_a_notebook_and_a_failure_leaves_the_site_whole(built):
    root = built.parents[1]
    chart = "import altair as alt, pandas as pd; alt.Chart(pd.DataFrame({'a': [3, 4]})).mark_bar().encode(x='a')"
    add_chapter(root, "# My question", "print('<b>six times seven</b>', 6 * 7)", chart)
    cli("render", root)
    page = (root / "_site/studies/study/20-mine.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;six times seven&lt;/b&gt; 42" in page and 'class="chart"' in page and "cdn." not in page
    assert "My question" in (root / "_site" / "index.html").read_text(encoding="utf-8")

    before = snapshot(root / "_site"), snapshot(root / "records")
    for cells, message in [
        (("# Mine", "1 / 0"), "20-mine.ipynb failed for study.*ZeroDivisionError"),
        (("See [@nobody].",), "nobody not found"),
    ]:
        add_chapter(root, *cells)
        assert re.search(message, cli("render", root, ok=False).stderr)
        assert (snapshot(root / "_site"), snapshot(root / "records")) == before


@pytest.mark.slow
def test_somebody_elses_site_is_not_replaced(closed):
    only_chapters(closed.parents[1], "harness")
    (closed.parents[1] / "_site").mkdir()
    (closed.parents[1] / "_site" / "index.html").write_text("mine")
    assert "not made by Soundcheck" in cli("render", closed.parents[1], ok=False).stderr


@pytest.mark.slow
def test_the_smallest_study_still_gets_its_site_and_makes_no_claim(tmp_path):
    cli("run", make_study(tmp_path, QUICK, rows=plays(users=12)))
    front = html.unescape((tmp_path / "_site" / "index.html").read_text(encoding="utf-8"))
    assert "No model stands out so far" in front and "too few for the bootstrap" in front


def test_preview_serves_on_the_loopback_address(built):
    with subprocess.Popen(
        command("preview", built.parents[1], "--port", "0"), stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = next(
                found[0] for line in server.stdout if (found := re.search(r"http://127\.0\.0\.1:\d+/", line))
            )
            assert b"Why it can be believed" in urllib.request.urlopen(address).read()
        finally:
            server.kill()


@pytest.mark.slow
def test_the_demo_starts_afresh_when_its_parameters_change(published, tmp_path):
    for name in "params", "records/demo":
        shutil.copytree(published / name, tmp_path / name)
    path = tmp_path / "params" / "demo.yml"
    edit(path, "search", {"trials": 2, "models": QUICK})
    edit(tmp_path / "params" / "decisions" / "demo.yml", "finalists", {"popularity": {}, "ease": {"popularity": 0.2}})
    assert "starts afresh" in cli("demo", "--no-site", cwd=tmp_path).stdout
    history = Study(path).history
    assert (
        history.closed
        and len(history.results) == 4
        and history.planned[history.finalists["ease"]].settings["popularity"] == 0.2
    )


def test_a_downloaded_notebook_reruns_its_own_study_under_other_parameters(built):
    root = built.parents[1]
    rerun = [
        sys.executable,
        "-m",
        "papermill",
        "_site/studies/study/notebooks/study-06-search.ipynb",
        "out.ipynb",
        "-p",
        "k",
        "20",
    ]
    subprocess.run(rerun, cwd=root, check=True, capture_output=True)
    records = Study(built).records
    best = max(records.metrics(run, 20)["ndcg"].mean() for run in records.history.results.values())
    assert f"highest NDCG&#64;20 on search-test, {best:.4f}" in (root / "out.ipynb").read_text()


def test_a_table_cites_its_lines_every_time(closed_once):
    records = Study(closed_once).records
    first, second = (tables.pairs(records, "holdout", 10).attrs["lines"] for _ in range(2))
    assert first == second and len(first) > 10
