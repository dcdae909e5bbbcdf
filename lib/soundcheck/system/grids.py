"""Rows, headings first, for a terminal, Markdown, LaTeX, a spreadsheet or a script. Users' text stays text in each.

`sides` has an r for each column of numbers; the others are aligned left.
"""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

Rows = Sequence[Sequence[str]]
_LATEX = {char: "\\" + char for char in "&%$#_{}"} | {
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "−": "$-$"},
}
# pdfLaTeX has Greek letters only in formulas.
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega"
)
_LATEX |= {char: f"$\\{name}$" for char, name in zip("αβγδεζηθικλμνξπρστυφχψω", _GREEK.split(), strict=True)}
_LATEX |= {char.upper(): _LATEX[char].title() for char in "γδθλξπσυφψω"}
# A signed number is none. Text that already looks guarded is, so that no two cells are written alike.
_FORMULA = r"'*(?![-+][0-9]+\.?[0-9]*\Z)[-=+@\t\r]"


def plain(rows: Rows, sides: str = "") -> str:
    """Dropping control characters keeps a name from driving the terminal."""
    return _laid_out([[re.sub(r"[\x00-\x1f\x7f-\x9f]", "", cell) for cell in row] for row in rows], sides, "plain")


def markdown(rows: Rows, sides: str) -> str:
    cells = [
        [markdown_text(cell) if side == "l" else cell for cell, side in zip(row, sides, strict=True)] for row in rows
    ]
    return re.sub(" +", " ", _laid_out(cells, sides, "pipe"))


def latex(rows: Rows, sides: str) -> str:
    """With booktabs' rules."""
    cells = [[latex_text(cell) for cell in rows[0]]]
    for row in rows[1:]:
        cells.append([latex_text(cell) if side == "l" else f"${cell}$" for cell, side in zip(row, sides, strict=True)])
    table = re.sub(" +", " ", _laid_out(cells, sides, "latex_raw"))
    for rule in "toprule", "midrule", "bottomrule":
        table = table.replace("\\hline", f"\\{rule}", 1)
    return table


def as_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    """With a byte order mark, for spreadsheets."""
    out = io.StringIO()
    csv.writer(out).writerows([inert(cell) for cell in row] for row in rows)
    return out.getvalue().encode("utf-8-sig")


def as_script(value: Any) -> str:
    """JSON that can neither end its script element nor open a Quarto shortcode."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def inert(cell: Any) -> Any:
    """With an apostrophe before text that a spreadsheet would run as a formula. `unguarded` takes it off again."""
    return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell


def unguarded(cell: str) -> str:
    return re.sub(f"^'(?={_FORMULA})", "", cell)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_{}\[\]<>|$~^&#]|(?<!\w)@|^[-+]", r"\\\g<0>", " ".join(text.split()))


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(_LATEX.get(char, char) for char in " ".join(text.split())))


def _laid_out(rows: Rows, sides: str, form: str) -> str:
    from tabulate import tabulate

    aligned = ["right" if side == "r" else "left" for side in sides.ljust(len(rows[0]))] if rows[1:] else None
    return tabulate(rows[1:], rows[0], form, disable_numparse=True, colalign=aligned)
