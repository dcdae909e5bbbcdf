"""The site under a reader's hands: real keys, taps and the Back button."""

import base64
import json
import re
import shutil
import subprocess
import sys
import urllib.request
import zlib
from datetime import UTC, datetime

import pytest
from browsing import DRAWN, FIRST, NEXT, TOGGLE, tab, visit
from kit import cli
from playwright.sync_api import expect

from soundcheck import Study, tables
from soundcheck.serve import names

TIP = "#vg-tooltip-element"


def choose(page, menu, label):
    page.focus(menu)
    page.keyboard.type(label)


def test_the_view_survives_back_a_reload_and_a_link(chromium, published):
    base = (published / "_site").as_uri() + "/"
    with tab(chromium, base) as page:
        visit(page, base + FIRST + "06-search.html")
        figure = page.locator("#figure-2")
        expect(figure.locator("figcaption")).to_contain_text("has the best competing trial", use_inner_text=True)
        for name, label in ("metric", "Rec"), ("k", "20"), ("only", "EASE"):
            choose(page, f"#figure-2 select[name={name}]", label)
        link = figure.locator(".permalink").evaluate("link => link.href")
        page.click(NEXT)
        for way in page.go_back, page.reload, lambda: (page.goto(base + "index.html"), page.goto(link)):
            way()
            page.wait_for_function(DRAWN)
            expect(figure.locator("select[name=only]")).to_have_value("EASE")
            expect(figure.locator("svg")).to_contain_text("Recall@20")
            assert figure.locator(".role-mark [aria-label*='trial: als']").count() == 0
            caption = figure.locator("figcaption").inner_text()
            assert "Recall@20" in caption and "NDCG" not in caption and "best competing" not in caption

        visit(page, base + FIRST + "02-harness.html?chart-1.hit1=false&chart-1.hit9=x")
        page.focus("input[name=hit2]"), page.keyboard.press("Space")
        page.click("h2 .permalink >> nth=0")
        page.focus("input[name=hit4]"), page.keyboard.press("Space")
        expect(page.locator(".chart svg")).to_contain_text("3 / 5 = 0.600")
        page.go_back()
        expect(page.locator(".chart svg")).to_contain_text("2 / 5 = 0.400")
        expect(page.locator("input[name=hit4]")).not_to_be_checked()


def test_any_two_get_their_p_and_verdict(chromium, published, server):
    with tab(chromium, server) as page:
        visit(page, server + FIRST + "07-significance.html")
        choose(page, "select[name=a]", "ALS"), choose(page, "select[name=b]", "BPR")
        expect(page.locator(".readout")).to_contain_text(
            "−0.0046 (−0.0077 to −0.0014), p 0.524, no detectable difference"
        )
        assert page.locator("#chart-2 .role-mark [aria-label*='shown: real']").count() == 0
        choose(page, "#chart-2 select[name=k]", "20")
        expect(page.locator(".readout")).to_be_empty()


def test_each_mark_answers_for_itself_to_pointer_finger_and_keys(chromium, published, server):
    with tab(chromium, server, has_touch=True) as page:
        visit(page, server + FIRST + "06-search.html")
        page.locator("#figure-2 svg").scroll_into_view_if_needed()
        dots = page.locator("#figure-2 .mark-symbol.role-mark > path").evaluate_all(
            "all => all.map(dot => { const b = dot.getBoundingClientRect();"
            "return [b.x + b.width / 2, b.y + b.height / 2, dot.ariaLabel] })"
        )
        assert len(dots) > 200
        for x, y, label in dots:
            page.mouse.move(x, y)
            assert re.search(r"trial: ([\w-]+)", label)[1] in page.inner_text(TIP)
        page.mouse.move(0, 0)
        expect(page.locator(TIP)).to_be_hidden()
        page.touchscreen.tap(*dots[0][:2])
        expect(page.locator(TIP)).to_contain_text(re.search(r"trial: ([\w-]+)", dots[0][2])[1])

        page.focus("#figure-4 select[name=only]"), page.keyboard.press("Tab")
        seen = set()
        for _ in range(3):
            page.keyboard.press("ArrowRight")
            seen.add(page.inner_text(TIP))
        assert len(seen) == 3 and all("search" in text and "score" in text for text in seen)
        choose(page, "#figure-4 select[name=only]", "EASE")
        expect(page.locator("#figure-4 .role-axis-label").first).to_have_text(re.compile(r"^(0\.1[78]\d+)+$"))


def test_nothing_is_cut_off_on_a_phone_or_lost_in_print(chromium, published, server):
    with tab(chromium, server, width=360, color_scheme="dark") as page:
        every_hit = "02-harness.html?" + "&".join(f"chart-1.hit{n}=true" for n in range(1, 6))
        for name in every_hit, "08-holdout.html", "09-who-is-served.html", "../lastfm-tags-searches/03-split.html":
            visit(page, server + FIRST + name)
            assert page.locator(".chart svg text").evaluate_all(
                "all => all.every(t => t.getBoundingClientRect().right < 346)"
            ), name
        visit(page, server + FIRST + "07-significance.html")
        assert page.locator("table").evaluate_all(
            "all => all.every(one => one.scrollWidth <= one.parentNode.clientWidth + 1)"
        )
        page.emulate_media(media="print")
        ink = page.locator(".role-title-text text").first.evaluate("text => getComputedStyle(text).fill")
        assert ink == page.evaluate("getComputedStyle(document.body).color") == "rgb(31, 35, 41)"


def test_getting_around(chromium, published, server):
    with tab(chromium, server) as page:
        visit(page, server + FIRST + "11-audit.html")
        page.click(".navbar-nav >> text=Demo")
        expect(page).to_have_url(server + "studies/demo/11-audit.html")
        assert page.request.get(page.get_by_text("the log", exact=True).evaluate("a => a.href")).ok
        expect(page.locator("#quarto-sidebar a.active")).to_have_text("The audit trail")
        page.click(".navbar-nav >> text=Across studies")
        expect(page).to_have_url(server)


def test_the_theme_is_kept_from_page_to_page_of_a_file(chromium, published):
    base = (published / "_site").as_uri() + "/"
    with tab(chromium, base) as page:
        visit(page, base + FIRST + "index.html")
        page.click(TOGGLE), page.click(NEXT)
        expect(page).to_have_url(base + FIRST + "02-harness.html")
        expect(page.locator("body")).to_have_css("background-color", "rgb(22, 24, 28)")


def test_search(chromium, published):
    base = (published / "_site").as_uri() + "/"
    wanted = {
        "Significance": "07-",
        "audit trail": "11-",
        "Jarvelin": "02-",
        "recommender": "10-",
        "BPR": "05-",  # where each is explained
        "ALS": "05-",
        "multvae": "05-",
        "KNN": "05-",
        "NDCG": "02-",
        "finalist": "06-",
    }
    with tab(chromium, base) as page:
        visit(page, base + FIRST + "11-audit.html")
        for query, chapter in (wanted | {"hypergeometric": "04-"}).items():
            page.click("#search"), page.keyboard.press("Control+a"), page.keyboard.type(query)
            expect(page.locator("#found a").first).to_have_attribute("href", re.compile(f"_site/{FIRST}{chapter}"))
        assert "\\" not in page.inner_text("#found")
        page.keyboard.press("ArrowDown")
        expect(page.locator("#found a").first).to_be_focused()
        page.click("#found small >> nth=0")
        expect(page).to_have_url(re.compile(f"_site/{FIRST}04-ranking.html#"))
        page.wait_for_load_state()
        page.wait_for_function(DRAWN)  # charts move the link while they are drawn
        with page.expect_download() as download:
            page.click("text=Executed notebook")
        assert download.value.suggested_filename == "lastfm-2k-searches-04-ranking.ipynb"
        assert json.loads(download.value.path().read_bytes())["cells"] and "04-ranking.html" in page.url


def test_a_reviewer_can_audit_the_site_alone(published, tmp_path):
    site = shutil.copytree(published / "_site", tmp_path / "copy")
    assert "ok    figures" in cli("audit", site / "params" / "lastfm-2k-searches.yml").stdout
    front = (site / "index.html").read_text("utf-8")
    assert (
        "lastfm-tags-searches"
        in json.loads((site / "soundcheck.json").read_bytes())["pages"]["index.html"][0]["recipe"]["studies"]
    )
    rows = re.search(r'"rows": ?"([^"]+)"', front)[1]
    forged = zlib.decompress(base64.b64decode(rows)).replace(b"loses to", b"beats")
    (site / "index.html").write_text(front.replace(rows, base64.b64encode(zlib.compress(forged)).decode()), "utf-8")
    assert "records do not give" in cli("audit", site / "params" / "lastfm-tags-searches.yml", ok=False).stdout
    trials = site / FIRST / "figures/lastfm-2k-searches-06-search-figure-2-trials.csv"
    header, first = trials.read_text("utf-8-sig").splitlines()[:2]
    assert "NDCG@10" in header and (site / first.split(",")[-1]).is_file()


def test_a_site_holds_only_the_log_unless_asked_and_preview_is_never_cached(built_once):
    site = built_once.parents[1] / "_site"
    assert [path.name for path in site.glob("records/**/*.*")] == ["log.jsonl"] and not (site / "params").exists()
    command = [sys.executable, "-m", "soundcheck", "preview", built_once, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as preview:
        try:
            address = next(found[0] for line in preview.stdout if (found := re.search(r"http://127\S+", line)))
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as answer:
                assert answer.headers["Cache-Control"] == "no-store"
        finally:
            preview.terminate()


BANDS = {
    "acdc": "AC/DC",
    "guns n roses": "Guns N' Roses",
    "jay z": "Jay-Z",
    "blink 182": "blink-182",
    "simon and garfunkel": "Simon & Garfunkel",
    "rem": "R.E.M.",
    "!!!": "!!!",
    "the eagles": "Eagles",
    "beatles": "The Beatles",
    "florence and the machine": "Florence + the Machine",
    "metalica": "Metallica",
}


def test_the_command_finds_names_as_people_type_them():
    index = names.Index([*BANDS.values(), "Remo", "ACDC Tribute"])
    for typed, name in BANDS.items():
        assert [index.names[item] for item in index.find(typed)] == [name] or index.near(typed)[0] == name
    assert not names.are_names(["17", "B00ZZ1"]) and names.are_names(["311", "Low"])


@pytest.fixture
def recommender(chromium, published, server):
    """Opens the demo's recommender, with some of its weights file replaced."""
    (path,) = (published / "_site/studies/demo/figures").glob("*-recommender.js")
    data = json.loads(path.read_text()[len("soundcheckWeights(") : -3])
    with tab(chromium, server) as page:

        def start(first_names=(), body=None, **changed):
            given = data | {"names": [*first_names, *data["names"][len(first_names) :]]} | changed
            page.route(
                "**/*-recommender.js",
                lambda route: route.fulfill(body=body or f"soundcheckWeights({json.dumps(given)})"),
            )
            visit(page, server + "studies/demo/10-serving.html")
            page.locator("#recommender").scroll_into_view_if_needed()
            return page, page.locator("#recommender")

        yield start


def test_picking(recommender):
    page, widget = recommender([*BANDS.values(), "Remo", "Twin", "Twin"])
    box, picks, options = widget.get_by_role("combobox"), widget.locator(".picks button"), widget.get_by_role("option")
    expect(widget.locator(".picks")).to_contain_text("An example")
    for typed, name in BANDS.items():
        box.click(), page.keyboard.press("Control+a"), page.keyboard.type(typed)
        expect(options.first).to_have_text(name)
    box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    expect(picks).to_have_count(3)
    page.keyboard.press("Enter")
    expect(picks).to_have_text(["Metallica ×"])
    page.keyboard.type("metallica")
    expect(options).to_have_text(["Metallica is already picked"])
    page.keyboard.press("Control+a"), page.keyboard.type("twin")
    assert len(set(options.all_inner_texts()[:2])) == 2
    options.first.dblclick(position={"x": 30, "y": 15})
    expect(picks).to_have_count(2)
    page.click(NEXT), page.go_back()
    widget.scroll_into_view_if_needed()
    expect(picks).to_have_count(2)

    widget.get_by_role("button", name="Clear").click()
    widget.get_by_label("Diversity").press("End")
    widget.get_by_label("Length").click(), page.keyboard.press("End"), page.keyboard.type("0")
    expect(widget.get_by_role("status")).to_have_text(re.compile("stops at 50.*are popular artists, reranked"))
    page.keyboard.press("Backspace"), page.keyboard.press("Backspace")
    expect(widget.get_by_role("status")).to_contain_text("Diversity changes nothing")


def test_a_shared_address_keeps_its_picks_when_the_catalogue_moves(recommender):
    page, widget = recommender(["a|b & c", "Low"])
    for name in "a|b", "low":
        widget.get_by_role("combobox").click(), page.keyboard.type(name), page.keyboard.press("Enter")
    page.evaluate("""() => {
        const replace = history.replaceState.bind(history);
        window.updates = 0, history.replaceState = (...given) => (updates++, replace(...given));
    }""")
    widget.get_by_label("Diversity").press("End")
    assert page.evaluate("updates") == 1
    shared = page.url
    recommender(["New", "Newer", "a|b & c"]), visit(page, shared), widget.scroll_into_view_if_needed()
    expect(widget.locator(".picks button")).to_have_text(["a|b & c ×"])
    expect(widget.get_by_role("status")).to_contain_text("lacks 1 of the link's")


def test_a_link_is_no_longer_copied_once_the_view_changes_and_dates_are_in_utc(chromium, published, server):
    with tab(chromium, server, timezone_id="America/Los_Angeles", permissions=["clipboard-write"]) as page:
        visit(page, server + "studies/lastfm-tags-searches/03-split.html")
        (first, *_) = tables.periods(Study(published / "params" / "lastfm-tags-searches.yml").records)["from"]
        page.focus("#figure-1 svg"), page.keyboard.press("ArrowRight")
        expect(page.locator(TIP)).to_contain_text(f"{datetime.fromtimestamp(first, UTC):%b %d, %Y}")
        page.click("#chart-2 .permalink")
        expect(page.locator(".copied")).to_have_count(1)
        page.select_option("select[name=unit]", "per cent")
        expect(page.locator(".copied")).to_have_count(0)


def test_a_recommender_with_no_names_or_damaged_weights_says_so(recommender):
    _, widget = recommender(named=False)
    widget.get_by_role("button", name="Add one at random").click()
    expect(widget.locator(".picks button")).to_have_count(1)
    assert "no names" in widget.inner_text() and widget.get_by_role("combobox").count() == 0
    for damage in {"body": "// cut short"}, {"steps": "not base64!"}:
        expect(recommender(**damage)[1]).to_contain_text("missing or damaged")
