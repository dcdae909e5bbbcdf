"""A file's columns as a person needs to see them, and the questions that stand in the way of reading it."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from soundcheck.data import columns, table
from soundcheck.data.layout import Layout
from soundcheck.data.settings import FILE
from soundcheck.system import grids
from soundcheck.system.errors import UserError

SHOWN = 40  # columns


@dataclass(frozen=True)
class Question:
    doubt: str
    answers: Mapping[str, str] = field(default_factory=dict)  # flags, and what they would mean
    blocks_inspect: bool = True  # otherwise `inspect` gives its reading, and says that `init` will ask

    def __str__(self) -> str:
        width = max(map(len, self.answers), default=0)
        answers = [f"  {flags:<{width}}  # {meaning}" for flags, meaning in self.answers.items()]
        return "\n".join([self.doubt + (" Add one of:" if answers else ""), *answers])


@dataclass
class Sheet:
    layout: Layout
    roles: dict[str, int]
    notes: dict[int, str] = field(default_factory=dict)  # said of a column in place of its role

    @cached_property
    def cells(self) -> list[tuple[str, ...]]:
        return list(zip(*self.layout.sample, strict=True))

    @property
    def unused(self) -> list[int]:
        taken = {*self.roles.values(), *self.notes}
        return [n for n, cells in enumerate(self.cells) if n not in taken and any(cells)]

    def heading(self, column: int) -> str:
        return self.layout.header[column] if self.layout.header else ""

    def reference(self, column: int) -> str | int:
        """How a setting names the column: by its heading if that is unmistakable, or else by its number."""
        if self.layout.pooled and column == self.layout.width - 1:
            return FILE
        heading = self.heading(column)
        usable = heading and not heading.isdecimal() and (self.layout.header or []).count(heading) == 1
        return heading if usable else column + 1

    def label(self, column: int) -> str:
        reference = self.reference(column)
        return f"column {reference}" if isinstance(reference, int) else reference

    def flag(self, name: str, column: int, values: Sequence[str] = ()) -> str:
        argument = str(self.reference(column)) + (f"={','.join(values)}" if values else "")
        return f"--{name} {shlex.quote(argument)}"

    def several(self, name: str, *wanted: int) -> str:
        return f"--{name} {shlex.quote(','.join(str(self.reference(column)) for column in wanted))}"

    def position(self, choice: str | int, role: str) -> int:
        return columns.position(self.layout, role, choice)

    def distinct(self, column: int) -> list[str]:
        return [cell for cell in dict.fromkeys(self.cells[column]) if cell]

    def numbers(self, column: int) -> set[float]:
        """The column's values, or none if any is not a number."""
        try:
            return {float(columns.as_kept(cell).replace(",", ".")) for cell in self.distinct(column)}
        except ValueError:
            return set()

    def whole(self, encoding: str, *wanted: int) -> list[tuple[np.ndarray, pa.Array]]:
        """Some columns from every row, and not only the first: each row's code, and the distinct values."""
        rows = table.read(self.layout, {str(column): column for column in wanted}, encoding, skip_invalid=True)
        return [rows.ids(str(column)) for column in wanted]

    def of_the_row(self, column: int) -> bool:
        return not self.describes(column, "user") and not self.describes(column, "item")

    def once_each(self, column: int) -> bool:
        return len(set(self.cells[column])) == len(self.cells[column])

    def describes(self, column: int, role: str) -> bool:
        """Whether the column is seen to hold one value for each user, or each item, as a country or a genre does."""
        keys = self.cells[self.roles[role]]
        return len(set(zip(keys, self.cells[column], strict=True))) == len(set(keys)) < len(keys)

    def table(self) -> str:
        rows = [["Column", "First values", "Role"]]
        for n in range(len(self.cells)):
            roles = " and ".join(role.split()[0] for role, column in self.roles.items() if column == n)
            values = ", ".join(cell if len(cell) <= 22 else f"{cell[:21]}…" for cell in self.distinct(n)[:3])
            if n < SHOWN or roles:
                rows.append([f"{n + 1} {self.heading(n)}".strip(), values, self.notes.get(n, roles or "not used")])
        more = len(self.cells) + 1 - len(rows)
        return grids.plain(rows) + (f"\nand {more:,} more columns, not used" if more else "")

    def ask(self, questions: Sequence[Question]) -> None:
        if questions:
            opening = f"{self.layout.name} needs a word from you before it is read."
            raise UserError("\n\n".join([opening, self.table(), *map(str, questions)]))
