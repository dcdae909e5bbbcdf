"""The committed studies. They also hold every later version to opening record format 1."""

import re

import pytest
from kit import ROOT, cli

from soundcheck import Study

NAMES = ["lastfm-2k", "amazon-cds", "gowalla"]


@pytest.mark.parametrize("name", [*NAMES, "demo"])
def test_the_records_and_their_figures_pass_the_audit(published, name):
    said = cli("audit", published / "params" / f"{name}.yml").stdout
    assert "the stage is closed" in said and "skip" not in said
    assert sum(path.stat().st_size for path in (published / "records" / name).rglob("*")) < 5_000_000


def test_the_site_opens_on_last_fm_with_the_others_one_click_away(published):
    front = (published / "_site" / "index.html").read_text(encoding="utf-8")
    assert "Last.fm-2k, holdout" in front
    assert all(f'href="{link}"' in front for link in ("studies/amazon-cds/index.html", "studies/demo/index.html"))
    assert all(
        "generated data" in page.read_text(encoding="utf-8") for page in published.glob("_site/studies/demo/*.html")
    )


def test_a_page_links_to_no_chapter_that_its_study_lacks(published):
    page = published / "_site" / "studies" / "amazon-cds" / "index.html"
    text = page.read_text(encoding="utf-8")
    links = set(re.findall(r'<a href="([^"#]+\.html)', text))
    assert "07-significance.html" in links and "You can check it." in text
    assert [link for link in links if not (page.parent / link).is_file()] == []


def test_the_readme_gives_the_recorded_scores():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    header, _, *rows = (
        line.strip("| ").split(" | ") for line in readme.split("| Holdout")[1].split("\n\n")[0].splitlines()
    )
    table = {title: dict(zip(header[1:], cells, strict=True)) for title, *cells in rows}
    recorded = {}
    for study in (Study(ROOT / "params" / f"{name}.yml") for name in NAMES[:2]):
        scores, models = study.records.primary_scores("holdout"), study.history.models
        recorded[study.params.title] = {models[model].label: f"{runs.mean():.4f}" for model, runs in scores.items()}
    assert table == recorded

    gowalla = Study(ROOT / "params" / "gowalla.yml").records.finalist_scores("holdout", 20)
    recall, ndcg = (gowalla[metric]["ease"].mean() for metric in ("recall", "ndcg"))
    assert f"Recall@20 of {recall:.4f} and NDCG@20 of {ndcg:.4f}" in readme
