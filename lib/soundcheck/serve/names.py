"""Finding items by name, whatever the case and accents."""

import difflib
import unicodedata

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
_TABLE = str.maketrans(PLAIN) | dict.fromkeys(range(0x300, 0x370))


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKD", name).lower().translate(_TABLE).split())


class Index:
    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.by_key: dict[str, list[int]] = {}
        for item, name in enumerate(names):
            self.by_key.setdefault(fold(name), []).append(item)

    def find(self, name: str) -> list[int]:
        """Every item that the name fits."""
        return self.by_key.get(fold(name), [])

    def near(self, name: str, count: int = 3) -> list[str]:
        key = fold(name)
        containing = sorted((other for other in self.by_key if key and key in other), key=len)[:1]
        keys = dict.fromkeys([*containing, *difflib.get_close_matches(key, self.by_key, count, cutoff=0.7)])
        return [self.names[self.by_key[other][0]] for other in keys][:count]
