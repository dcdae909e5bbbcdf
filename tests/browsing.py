"""Opening the built site in Chromium."""

from contextlib import contextmanager

FIRST = "studies/lastfm-2k-searches/"  # the study that has every chapter
TOGGLE, NEXT = ".quarto-color-scheme-toggle", ".nav-page-next a"
DRAWN = "[...document.querySelectorAll('.chart')].every(chart => chart.getAttribute('role') == 'group')"
MARKS = "[...document.querySelectorAll('.chart')].map(c => c.querySelectorAll('.role-mark > *').length)"


@contextmanager
def tab(chromium, base, width=1280, **options):
    """A page that fails on any complaint in the console and any request outside `base`."""
    context = chromium.new_context(viewport={"width": width, "height": 800}, **options)
    page, problems = context.new_page(), []
    page.on(
        "console", lambda message: message.type in ("error", "warning") and problems.append((page.url, message.text))
    )
    page.on("pageerror", lambda error: problems.append((page.url, error)))
    page.on("request", lambda request: request.url.startswith((base, "data:")) or problems.append(request.url))
    yield page
    context.close()
    assert not problems, problems


def visit(page, address):
    page.goto(address)
    page.wait_for_function(DRAWN)
