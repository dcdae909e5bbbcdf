"""The results table of a paper, for `export` and `compare` alike: the best in bold, and real wins as letters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_lowercase

from soundcheck.stats import Claim
from soundcheck.system import grids

WIDEST = 6  # columns of scores that fit across a page
BOLD = "The highest mean is bold."
LETTERS = "Superscripts name the rows that a row beats"


@dataclass(frozen=True)
class Block:
    """One data set's rows."""

    title: str
    scores: Mapping[str, Mapping[str, float]]  # by row, and then by column
    claims: Sequence[Claim]
    tested: str  # the column that the claims are about

    @property
    def columns(self) -> list[str]:
        return list(next(iter(self.scores.values())))

    @property
    def letters(self) -> dict[str, str]:
        few = len(self.scores) <= len(ascii_lowercase)
        return {row: ascii_lowercase[at] if few else str(at + 1) for at, row in enumerate(self.scores)}

    def beaten(self, row: str) -> list[str]:
        decided = [(c.first, c.second) if c.difference > 0 else (c.second, c.first) for c in self.claims if c.real]
        return [other for other in self.scores if (row, other) in decided]

    def cell(self, row: str, column: str, decimals: int) -> tuple[str, bool, str]:
        """Its number, whether that is the best as shown, and its marks."""
        if math.isnan(self.scores[row][column]):  # the row's lists stop before this cutoff
            return "–", False, ""
        best = max(scores[column] for scores in self.scores.values() if not math.isnan(scores[column]))
        number, letters = f"{self.scores[row][column]:.{decimals}f}", self.letters
        marks = [letters[other] for other in self.beaten(row)] if column == self.tested else []
        return number, number == f"{best:.{decimals}f}", ("" if "a" in letters.values() else ",").join(marks)


def latex(blocks: Sequence[Block], decimals: int = 4) -> str:
    """A `tabular` with booktabs' rules. Columns that do not fit continue below."""
    width, parts = min(WIDEST, max(len(block.columns) for block in blocks)), []
    for block in blocks:
        for at in range(0, len(block.columns), width):
            columns = block.columns[at : at + width]
            lines = [" & ".join(["", *map(grids.latex_text, [block.title, *columns])]) + r" \\", r"\midrule"]
            for row, letter in block.letters.items():
                cells = [_latex_cell(*block.cell(row, column, decimals)) for column in columns]
                lines.append(" & ".join([letter, grids.latex_text(row), *cells]) + r" \\")
            parts.append("\n".join(lines))
    body = "\n\\midrule\n".join(parts)
    return f"\\begin{{tabular}}{{rl{'l' * width}}}\n\\toprule\n{body}\n\\bottomrule\n\\end{{tabular}}"


def _latex_cell(number: str, best: bool, marks: str) -> str:
    return (rf"\textbf{{{number}}}" if best else number) + (rf"\textsuperscript{{{marks}}}" if marks else "")


def markdown(blocks: Sequence[Block], decimals: int = 4) -> str:
    tables = []
    for block in blocks:
        rows = [["", grids.markdown_text(block.title), *block.columns]]
        for row, letter in block.letters.items():
            cells = [_markdown_cell(*block.cell(row, column, decimals)) for column in block.columns]
            rows.append([letter, grids.markdown_text(row), *cells])
        rows.insert(1, ["---"] * len(rows[0]))
        tables.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    return "\n\n".join(tables)


def _markdown_cell(number: str, best: bool, marks: str) -> str:
    return (f"**{number}**" if best else number) + (f"<sup>{marks}</sup>" if marks else "")
