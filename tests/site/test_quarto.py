"""The report is a Quarto project: Quarto's own commands build it, and its options mean what its manual says."""

import os
import re
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from browsing import tab, visit
from kit import ROOT, add_chapter, cli, copied, only_chapters, page_text, wait_until

from soundcheck.site import quarto, starter

NOTES = """---
title: My notes
---

See [the protocol](protocol.txt), [the harness](02-harness.ipynb#six-metrics-from-one-list) and [us](/about.qmd).

## Counted

```{python}
#| column: margin
from soundcheck.chapter import open_study
open_study(globals()).say("There are {} {users}.", 150)
```

```{python}
#| error: true
#| code-line-numbers: true
1 / 0
```

```{python}
print("Printed:", open_study(globals()).title)
```
"""


def by_hand(*arguments):
    """The command, and an environment with Quarto and Soundcheck on the path."""
    program, environment = quarto.program()
    path = os.pathsep.join([str(Path(sys.executable).parent), environment["PATH"]])
    return {"args": [program, *arguments], "env": environment | {"PATH": path}}


@pytest.fixture(scope="module")
def report(closed_once, tmp_path_factory):
    root = copied(closed_once, tmp_path_factory.mktemp("quarto") / "report").parents[1]
    only_chapters(root, "findings", "harness", "serving")
    (root / "chapters/20-notes.qmd").write_text(NOTES), (root / "chapters/protocol.txt").write_text("As agreed.")
    (root / "about.qmd").write_text("# About us")
    options = yaml.safe_load((ROOT / "_quarto.yml").read_text())
    options["format"]["html"] |= {"theme": ["darkly", "studies/_quarto/light.scss"], "toc": True}
    options["website"] |= {"navbar": {"right": ["about.qmd"], "background": "#402020"}}
    options["website"] |= {"sidebar": {"style": "docked", "contents": ["about.qmd"]}}
    (root / "_quarto.yml").write_text(yaml.safe_dump(options))
    subprocess.run(**by_hand("render"), cwd=root, check=True, capture_output=True)
    return root


@pytest.mark.xdist_group("quarto")
def test_a_bare_render_follows_the_authors_options(chromium, report):
    site = report / "_site"
    with tab(chromium, site.as_uri()) as page:
        visit(page, (site / "studies/study/20-notes.html").as_uri())
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(34, 34, 34)"  # Darkly's
        assert "docked" in page.get_attribute("body", "class") and "Counted" in page.inner_text("#TOC")
        assert page.locator("#quarto-sidebar a.sidebar-link").all_inner_texts()[-2:] == ["My notes", "About us"]
        assert page.locator(".navbar").evaluate("bar => getComputedStyle(bar).backgroundColor") == "rgb(64, 32, 32)"
        assert "About us" in page.inner_text(".navbar") and "There are 150 listeners." in page.inner_text("main")
        assert page.locator(".column-margin").count() and page.locator(".number-lines").count()
        assert "ZeroDivisionError" in page.inner_text("main") and "Printed: {{< meta title >}}" in page.inner_text(
            "main"
        )
        for link, shown in ("the protocol", "As agreed."), ("the harness", "Six metrics"), ("us", "About us"):
            page.locator("main").get_by_role("link", name=link, exact=True).click()
            page.wait_for_load_state()
            assert shown in page.inner_text("body") and "20-notes" not in page.url
            page.go_back()
    assert "ok    figures" in cli("audit", report / "params/study.yml").stdout
    assert "About us" in (site / "search-index.js").read_text()


@pytest.mark.xdist_group("quarto")
def test_our_command_takes_over_and_then_renders_only_what_is_stale(report):
    (report / "_site/CNAME").write_text("mine")
    cli("render", report)
    rendered = report / ".soundcheck/site/rendered/studies/study"
    before = (rendered / "02-harness.html").stat().st_mtime_ns
    (report / "chapters/protocol.txt").write_text("As amended.")
    assert "Chapters" not in cli("render", report).stderr
    assert (report / "_site/chapters/protocol.txt").read_text() == "As amended."
    (report / "chapters/20-notes.qmd").write_text(NOTES.replace("[the protocol](protocol.txt)", "nothing"))
    cli("render", report)
    assert "See nothing" in page_text(report / "_site/studies/study/20-notes.html")
    assert (rendered / "02-harness.html").stat().st_mtime_ns == before
    for page in (report / "_site").rglob("*.html"):
        needed = re.findall(r'<(?:script|link|img)[^>]* (?:src|href)="(?!data:|\$)([^"]+)"', page.read_text())
        assert [name for name in needed if not (page.parent / name).exists()] == []
    assert not (report / "_site/chapters/protocol.txt").exists() and (report / "_site/CNAME").read_text() == "mine"
    assert "ok    figures" in cli("audit", report / "params/study.yml").stdout


@pytest.mark.slow
def test_quarto_previews_a_report_that_was_never_built(closed):
    root = closed.parents[1]
    only_chapters(root, "findings"), starter.copy_missing(root, "_quarto.yml")
    command = by_hand("preview", "--no-browser")
    with subprocess.Popen(**command, cwd=root, stderr=subprocess.PIPE, text=True, start_new_session=True) as server:
        try:
            address = next(
                found[0] for line in server.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+/", line))
            )
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"Why it can be believed" in direct.open(address).read()

            def indexed():
                with suppress(urllib.error.HTTPError):
                    return b"Why it can be believed" in direct.open(address + "search-index.js").read()

            wait_until(indexed, 60)  # Quarto finds the new pages only once it serves, and then renders again
        finally:
            os.killpg(server.pid, 9)


@pytest.mark.slow
def test_a_missing_file_stops_the_build_and_an_authors_folder_called_studies_is_left_alone(closed):
    root = closed.parents[1]
    (root / "studies").mkdir(), (root / "studies/plans.txt").write_text("mine")
    add_chapter(root, "01-mine.ipynb", "# Mine\n\n![A plot](plot.png)")
    assert "plot.png, which is not in" in cli("render", root, ok=False).stderr and not (root / "_site").exists()
    assert (root / "studies/plans.txt").read_text() == "mine" and "plans" not in (
        root / "studies/.gitignore"
    ).read_text()


def test_upgrade_keeps_the_options_that_an_author_had_added(tmp_path):
    old = {"project": {"pre-render": "exit 1"}, "csl": "a.csl", "format": {"html": {"theme": "none", "toc": True}}}
    (tmp_path / "chapters").mkdir(), (tmp_path / "_quarto.yml").write_text(yaml.safe_dump(old))
    aside, _ = starter.upgrade(tmp_path)
    new = starter.quarto_options(tmp_path)
    assert new["csl"] == "a.csl" and new["format"]["html"]["toc"] and "dark" in new["format"]["html"]["theme"]
    assert yaml.safe_load((aside / "_quarto.yml").read_text()) == old
