"""The built site in Chromium."""

import os
import re
import shutil
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from browsing import DRAWN, FIRST, MARKS, TOGGLE, tab, visit
from kit import AWKWARD
from playwright.sync_api import expect
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import WebDriverWait

from soundcheck import Study
from soundcheck.serve import browser
from soundcheck.site import quarto


def pages(root, folder="**"):
    found = sorted(path.relative_to(root / "_site").as_posix() for path in (root / "_site").glob(f"{folder}/*.html"))
    assert len(found) >= 11
    return found


def test_the_first_study_from_a_file_on_a_wide_light_screen(chromium, published):
    base = (published / "_site").as_uri() + "/"
    with tab(chromium, base) as page:
        loaded = []
        page.on("request", lambda request: loaded.append(Path(unquote(urlsplit(request.url).path))))
        for name in "index.html", *pages(published, FIRST):
            loaded.clear()
            visit(page, base + name)
            assert all(page.evaluate(MARKS)), name
            assert not re.search(r"\b(nan|NaN|undefined|null)\b|&#\d+;|\*\*", page.inner_text("main")), name
            assert sum(path.stat().st_size for path in set(loaded) if "-recommender" not in path.name) < 2_600_000, name
            for link in page.evaluate("[...document.links].map(link => link.href)"):
                if not link.startswith("https://doi.org/"):
                    target, anchor = Path(unquote(urlsplit(link).path)), urlsplit(link).fragment
                    assert target.is_file() and (
                        not anchor or f'id="{anchor}"' in target.read_text(encoding="utf-8")
                    ), link
            accessible(page, name)


def test_the_other_studies_from_a_sub_path_on_a_narrow_dark_screen(chromium, published, server):
    with tab(chromium, server, width=390, color_scheme="dark") as page:
        for name in sorted({*pages(published)} - {*pages(published, FIRST)}):
            visit(page, server + name)
            assert all(page.evaluate(MARKS)), name
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, name
            accessible(page, name)


def accessible(page, name):
    found = Axe().run(page, options={"preload": False}).response["violations"]  # or axe itself would fetch from file://
    assert not [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")], name


def test_figures_are_visible_without_javascript(chromium, published):
    base = (published / "_site").as_uri() + "/"
    with tab(chromium, base, java_script_enabled=False) as page:
        for name in pages(published):
            page.goto(base + name)
            widths = page.evaluate(
                "[...document.querySelectorAll('figure')].map(f => f.querySelector('img').naturalWidth)"
            )
            assert all(width > 300 for width in widths) and (widths or "audit" in name), name


def test_the_controls_change_the_figures(chromium, published, server):
    records = Study(published / "params" / "lastfm-2k-searches.yml").records
    with tab(chromium, server) as page:
        visit(page, server + FIRST + "index.html")
        expect(page.locator(".chart svg")).to_contain_text("NDCG@10 (primary)")
        page.select_option("select[name=metric]", "recall"), page.select_option("select[name=k]", "20")
        page.click(TOGGLE)  # the chart keeps the reader's choice
        expect(page.locator("body")).to_contain_class("quarto-dark")
        expect(page.locator(".chart svg")).to_contain_text("NDCG@10 decides")
        expect(page.locator(".chart svg")).to_contain_text(
            f"{records.finalist_scores('holdout', 20)['recall']['ease'].mean():.4f}"
        )

        visit(page, server + FIRST + "06-search.html")
        assert page.locator("figure[id^=figure]").evaluate_all("all => all.map(f => f.id)") == [
            "figure-2",
            "figure-3",
            "figure-4",
        ]
        page.select_option("#figure-2 select[name=only]", "BM25")
        dots = page.locator("#figure-2 .mark-symbol.role-mark > path")
        expect(dots).to_have_count(sum(trial.model == "bm25" for trial in records.history.planned.values()))
        dots.last.hover(force=True)
        expect(page.locator("#vg-tooltip-element")).to_contain_text("neighbours")

        visit(page, server + FIRST + "07-significance.html")
        page.select_option("select[name=a]", "Popularity"), page.select_option("select[name=b]", "EASE")
        scores = records.primary_scores("holdout")
        gap = f"difference: −{scores['ease'].mean() - scores['popularity'].mean():.6f}".rstrip("0")
        expect(page.locator(f"#chart-2 .mark-symbol > path[aria-label*='{gap};']")).to_have_count(1)

        visit(page, server + FIRST + "02-harness.html")
        page.check("input[name=hit2]")
        expect(page.locator(".chart svg")).to_contain_text("3 / 5 = 0.600")


def test_the_search_box_takes_real_keys_and_lets_tab_out(chromium, published, server):
    with tab(chromium, server) as page:
        visit(page, server + FIRST + "index.html")
        page.click("#search")
        page.keyboard.type("hypergeometricx")
        page.keyboard.press("Backspace")
        expect(page.locator("#search")).to_have_value("hypergeometric")
        page.keyboard.press("Shift+Tab")
        expect(page.locator(".navbar-nav a").last).to_be_focused()
        page.keyboard.press("Tab")
        expect(page.locator("#found a").first).to_be_visible()
        page.keyboard.press("Enter")
        expect(page).to_have_url(re.compile(f"_site/{FIRST}04-ranking.html#"))


def test_the_browser_recommends_what_python_does(chromium, published):
    try_the_recommender(chromium, published / "params" / "demo.yml", "studies/demo", None)


def test_the_browser_finds_and_shows_awkward_names(chromium, built_once):
    try_the_recommender(chromium, built_once, "studies/study", AWKWARD[:11])


def try_the_recommender(chromium, params, folder, picks):
    site = params.parents[1] / "_site"
    python = browser.export(Study(params).recommender())[0].recommender()
    with tab(chromium, site.as_uri(), width=390) as page:
        visit(page, (site / folder / "10-serving.html").as_uri())
        widget = page.locator("#recommender")
        widget.scroll_into_view_if_needed()
        expect(widget.locator(".picks button")).to_have_count(3)

        def agree(picks):
            for k, diversity in (10, 0), (10, 0.3), (25, 0.65), (50, 1):
                widget.get_by_label("Length").fill(str(k)), widget.get_by_label("Diversity").fill(str(diversity))
                ids = [str(python.item_names.index(name)) for name in picks]
                items = python.recommend(ids=ids, k=k, diversity=diversity, explain=True).items
                assert widget.locator("ol b").all_text_contents() == [item.name for item in items]
                reasons = [f"because you listen to {', '.join(item.because)}" if item.because else "" for item in items]
                assert widget.locator("ol small").all_text_contents() == reasons

        agree([text.removesuffix(" ×") for text in widget.locator(".picks button").all_text_contents()])
        for _ in range(3):  # by keyboard alone
            widget.get_by_role("combobox").focus(), page.keyboard.press("Tab"), page.keyboard.press("Enter")
        expect(widget.get_by_role("status")).to_contain_text("Nothing is picked")
        agree([])
        picks = picks or python.item_names[:4]
        for name in picks:
            widget.get_by_role("combobox").fill(name.upper().replace("Ö", "o").replace("Ø", "o"))
            page.keyboard.press("Enter")
        assert widget.locator(".picks button").all_text_contents() == [f"{name} ×" for name in picks]
        agree(picks)
        accessible(page, params.stem)


def test_an_authors_text_stays_text_on_every_page(chromium, built_once):
    site, study = built_once.parents[1] / "_site", Study(built_once)
    with tab(chromium, site.as_uri()) as page:
        for path in site / "index.html", *site.glob("studies/study/[0-9]*.html"):
            visit(page, path.as_uri())
            assert all(page.evaluate(MARKS)), path.name
            for shown in page.title(), page.inner_text(".banner"), page.inner_text(".navbar-nav"):
                assert study.params.title in shown
            if path.stem in ("08-holdout", "11-audit"):
                assert study.history.promotion.reason in page.inner_text("main")
        visit(page, (site / "studies/study/10-serving.html").as_uri())
        assert any(name in page.text_content("#chart-2 svg") for name in AWKWARD[:9])


def test_a_page_draws_and_answers_to_keys_in_firefox(published):
    if not os.environ.get("CI") and not shutil.which("geckodriver"):
        pytest.skip("needs Firefox and geckodriver on PATH; with CI set, they are installed from conda-forge")
    options, driver = webdriver.FirefoxOptions(), shutil.which("geckodriver")
    if not driver:
        prefix = quarto.from_conda_forge("firefox", "geckodriver")
        driver, options.binary_location = str(prefix / "bin/geckodriver"), str(prefix / "bin/FirefoxApp/firefox")
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)  # so that the browser's own services reach nothing
    scores = Study(published / "params" / "lastfm-2k-searches.yml").records.finalist_scores("holdout", 10)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as firefox:
        firefox.set_window_size(1280, 900)
        firefox.get((published / "_site" / FIRST / "index.html").as_uri())

        def until(script):
            return WebDriverWait(firefox, 20).until(lambda _: firefox.execute_script(f"return {script}"))

        assert until(DRAWN) and all(until(MARKS))
        firefox.find_element("name", "metric").send_keys("Rec")
        assert until(
            f"document.querySelector('.chart svg').textContent.includes({scores['recall']['ease'].mean():.4f})"
        )
        assert "metric=recall" in firefox.current_url
        firefox.find_element("id", "search").send_keys("hypergeometric", Keys.ENTER)
        assert until("location.pathname.endsWith('04-ranking.html')") and until(DRAWN) and all(until(MARKS))
