"""The author's files that a page needs: what `_quarto.yml` names, and the pictures and styles that the page links."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from soundcheck.system import files
from soundcheck.system.errors import UserError

LINKED = re.compile(r'(<(?:img|script|source|video|audio|embed)\b[^>]*?\bsrc|<link\b[^>]*?\bhref)="([^"]+)"')


def named(options: Any, root: Path) -> Iterator[str]:
    """The report's files among Quarto's options, such as a style sheet or a header."""
    if isinstance(options, dict | list):
        for value in options.values() if isinstance(options, dict) else options:
            yield from named(value, root)
    elif isinstance(options, str) and re.fullmatch(r"[^\n]{1,200}\.\w+", options) and (root / options).is_file():
        if not (root / options).resolve().is_relative_to(root):
            raise UserError(f"_quarto.yml names {options}, which is outside the report. Move it into {root}.")
        yield options


def gathered(page: str, root: Path, folder: Path, chapter: str) -> tuple[str, list[str]]:
    """The page with each linked file copied into its `folder`, and those files. They are looked for beside the chapter,
    and then at the report's root."""
    used = []

    def copied(link: re.Match[str]) -> str:
        address = urlsplit(html.unescape(link[2]))
        name = unquote(address.path)
        if address.scheme or address.netloc or not name or (name.startswith("figures/") and (folder / name).is_file()):
            return link[0]
        places = (root / "chapters" / name.lstrip("/"), root / name.lstrip("/"))
        source = next((place for place in places if place.is_file()), None)
        if source is None:
            raise UserError(f"{chapter} links to {name}, which is not in {root / 'chapters'} or {root}.")
        used.append(str(source.relative_to(root)))
        target = f"files/{files.sha256(source)[:8]}-{source.name}"
        files.write(folder / target, source.read_bytes())
        return f'{link[1]}="{quote(target)}"'

    parts = re.split(r'(?s)(<script type="application/json".*?</script>)', page)
    return "".join(part if at % 2 else LINKED.sub(copied, part) for at, part in enumerate(parts)), used
