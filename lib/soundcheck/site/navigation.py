"""What surrounds a page: the links to other studies and chapters, and the index for searching them."""

import html as markup
import re
from urllib.parse import quote

from soundcheck.site.contents import Page, folder_of
from soundcheck.site.outputs import FROM_TOP, as_script
from soundcheck.site.starter import STARTER


def placed(html: str, page: Page, pages: list[Page]) -> str:
    """Fill the template's gaps. They are comments, which no escaped text can imitate."""
    up = "../" * page.path.count("/")

    def link(to: Page, text: str, current: str | None = None) -> str:
        marked = f' aria-current="{current}"' if current else ""
        return f'<a href="{up}{quote(to.path)}"{marked}>{markup.escape(text)}</a>'

    # The pages about all studies close every study's list of chapters, and show the first study's as their own.
    chapters = [other for other in pages if other.study is None or other.study is (page.study or pages[0].study)]
    same_chapter = {id(other.study): other for other in pages if other.study and other.notebook == page.notebook}
    scripts = ["minisearch", "search", *(["vega", "marks", "charts"] if 'class="chart"' in html else [])]
    if 'id="recommender"' in html:
        scripts.append("recommender")
    place = chapters.index(page)
    before, after = chapters[max(place - 1, 0) : place], chapters[place + 1 : place + 2]
    gaps = {
        "head": f'<title>{markup.escape(page.title)}</title><link rel="stylesheet" href="{up}assets/site.css">'
        f'<script src="{up}assets/site.js"></script>'
        + "".join(f'<script defer src="{up}assets/{name}.js"></script>' for name in scripts),
        "home": link(pages[0], "Soundcheck"),
        "studies": "".join(
            link(
                same_chapter.get(id(front.study), front),
                front.study.title if front.study else front.label,
                "true" if front.study is page.study else None,
            )
            for front in _bar(page, pages)
        ),
        "chapters": "".join(f"<li>{link(one, one.label, 'page' if one is page else None)}</li>" for one in chapters),
        "turn": f"<span>{''.join(link(other, f'← {other.label}') for other in before)}</span>"
        + "".join(link(other, f"{other.label} →") for other in after),
    }
    if top := pages[0].study:
        html = html.replace(f'<a href="{FROM_TOP}{quote(folder_of(top.params))}', f'<a href="{FROM_TOP}')
    html = html.replace(f'<a href="{FROM_TOP}', f'<a href="{up}')
    html = _without_dead_links(html, page, pages)
    return re.sub(r"<!--soundcheck:(\w+)-->", lambda gap: gaps[gap[1]], html)


def _without_dead_links(html: str, page: Page, pages: list[Page]) -> str:
    """The stock chapters link to each other, and an author may remove any. Such a link becomes plain text."""
    paths = {other.path for other in pages}
    for name in (f"{path.stem}.html" for path in STARTER.glob("chapters/*.ipynb")):
        if page.folder + name not in paths:
            html = re.sub(rf'(?s)<a href="{re.escape(name)}(?:#[^"]*)?">(.*?)</a>', r"\1", html)
    return html


def _bar(page: Page, pages: list[Page]) -> list[Page]:
    """Each study's first page, and those about them all. One that was repeated is there only while it is being read."""
    repeated = {other.study.params.repeats for other in pages if other.study}
    fronts: list[Page] = []
    for other in pages:
        study = other.study
        listed = study and any(front.study is study for front in fronts)
        aside = study and study is not page.study and study.params.name in repeated
        if not listed and not aside:
            fronts.append(other)
    return sorted(fronts, key=lambda front: bool(front.study and front.study.history.split.generated))


def search_index(pages: list[Page], html: dict[str, str]) -> str:
    """One entry per section, as a classic script: Quarto's own index cannot be fetched from file://."""
    entries = []
    for page in pages:
        body = html[page.path].partition("<main")[2].partition(">")[2].partition("</main>")[0]
        body = re.sub(
            r'(?s)<(script|details|noscript|annotation)\b.*?</\1>|<span class="sources">.*?</span>', " ", body
        )
        sections = re.findall(r'(?s)<h[12](?:[^>]*? id="([^"]*)")?[^>]*>(.*?)</h[12]>(.*?)(?=<h[12]|\Z)', body)
        for at, (anchor, heading, prose) in enumerate(sections):
            link = quote(page.path) + (f"#{anchor}" if anchor else "")
            entries.append(
                {
                    "link": link,
                    "folder": quote(page.folder),
                    "where": page.title,
                    "chapter": "" if at else page.label,
                    "heading": _text(heading),
                    "text": _text(prose),
                }
            )
    return f"soundcheckIndex({as_script(entries)});\n"


def _text(html: str) -> str:
    inline = re.sub(r"</?(strong|em|a|span|code)\b[^>]*>", "", html)
    return " ".join(markup.unescape(re.sub(r"<[^>]*>", " ", inline)).split())
