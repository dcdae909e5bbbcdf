"""Filling in sentences so that users' text stays text, in Markdown and in HTML alike."""

import re
import string
from collections.abc import Iterable
from typing import Any

_ESCAPES = {ord(mark): f"&#{ord(mark)};" for mark in string.punctuation} | dict.fromkeys(range(32), " ")


class Markup(str):
    """Text that is already safe, and is not escaped again."""


def escape(text: object) -> Markup:
    return text if isinstance(text, Markup) else Markup(str(text).translate(_ESCAPES))


class _Escaping(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, str):
            return escape(value)
        if isinstance(value, list):
            return listed(value)
        return format(value, format_spec).replace("-", "−")


def fill(template: str, /, *values: Any, **named: Any) -> Markup:
    """`str.format`, but text values are escaped and a list becomes "a, b and c". Only the template is Markdown."""
    return Markup(_Escaping().format(template, *values, **named))


def listed(items: Iterable[object], last: str = "and") -> Markup:
    *rest, final = [escape(item) for item in items] or [Markup()]
    return Markup(f"{', '.join(rest)} {last} {final}" if rest else final)


def joined(*sentences: str) -> Markup:
    """Sentences that `fill` made or that are typed in the chapter; empty ones drop out."""
    return Markup(" ".join(filter(None, sentences)))


def counted(count: int, noun: str) -> Markup:
    return fill("{:,} {}", count, noun if count == 1 else f"{noun}s")


def cited(citation: str | None) -> Markup:
    """A reference to put after a model's name, from a BibTeX entry or its key; nothing if there is none."""
    key = re.search(r"(?:@\w+\s*\{\s*)?(\w[\w:.+-]*)", citation or "")
    return Markup(f" [@{key[1]}]" if key else "")
