"""Finding items by name, whatever the case, accents and punctuation."""

import difflib
import functools
import re
import unicodedata
from collections.abc import Callable

# Letters that Unicode does not decompose, as people type them, and those that lower() leaves unfolded.
PLAIN = {
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "ð": "d",
    "þ": "th",
    "æ": "ae",
    "œ": "oe",
    "ı": "i",
    "ß": "ss",
    "ς": "σ",
    "’": "'",
}
FILLERS = ("the", "and")  # words that people add to a name, or leave out
_TABLE = str.maketrans(PLAIN) | dict.fromkeys(range(0x300, 0x370))


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKD", name).lower().translate(_TABLE).split())


def loose(name: str) -> str:
    """Letters and digits only, so that "acdc" is AC/DC. A name that has none, such as !!!, stays as it is."""
    kept = (char for char in fold(name).replace("&", "and") if unicodedata.category(char)[0] in "LNM")
    return "".join(kept) or fold(name)


def words(name: str) -> str:
    """So that "the eagles" is Eagles, and "florence and the machine" is Florence + the Machine."""
    return " ".join(word for word in re.findall(r"\w+", fold(name)) if word not in FILLERS) or fold(name)


def are_names(names: list[str]) -> bool:
    """As against ids, which are one word with a digit in it."""
    return sum(not re.fullmatch(r"\S*\d\S*", name) for name in names) > len(names) / 10


class Index:
    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.by_key = self._by(loose)

    @functools.cached_property
    def by_words(self) -> dict[str, list[int]]:
        return self._by(words)

    def _by(self, key: Callable[[str], str]) -> dict[str, list[int]]:
        items: dict[str, list[int]] = {}
        for item, name in enumerate(self.names):
            items.setdefault(key(name), []).append(item)
        return items

    def find(self, name: str) -> list[int]:
        """Every item that the name fits. Punctuation counts only where it tells them apart."""
        fits = self.by_key.get(loose(name)) or self.by_words.get(words(name), [])
        return [item for item in fits if fold(self.names[item]) == fold(name)] or fits

    def near(self, name: str, count: int = 3) -> list[str]:
        key = loose(name)
        containing = sorted((other for other in self.by_key if key and key in other), key=len)[:1]
        keys = dict.fromkeys([*containing, *difflib.get_close_matches(key, self.by_key, count, cutoff=0.7)])
        return [self.names[self.by_key[other][0]] for other in keys][:count]
