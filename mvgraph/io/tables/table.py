"""A table's cells under its header, before it is known which side holds the samples."""

from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
import pandas as pd

from mvgraph.io.contents import listing
from mvgraph.io.options import Options
from mvgraph.io.tables.cells import MISSING, is_number

_FLOAT32_MAX = float(np.finfo(np.float32).max)


@dataclass(eq=False)
class Table:
    """Every cell as a number, and as it was typed in those columns that may be no values."""

    name: str
    origin: str  # the file or sheet, as errors name it
    options: Options
    header: list[str] | None
    numbers: np.ndarray  # [rows, columns] float64, NaN where a cell is no number
    typed: dict[int, np.ndarray]
    lines: np.ndarray  # each row's place in the file
    annotations: int | None = None  # the columns before the samples, if the format says so
    notes: list[str] = field(default_factory=list)  # the guesses made so far

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def names(self) -> list[str]:
        """The header, or else each column's position."""
        return self.header or [str(j) for j in range(self.numbers.shape[1])]

    @cached_property
    def words(self) -> dict[int, np.ndarray]:
        """For each column that has any, the cells that are neither numbers nor unknown."""
        unknown = MISSING.union(self.options.na_values)
        found = {
            j: np.isnan(self.numbers[:, j]) & ~np.fromiter(map(unknown.__contains__, cells), bool)
            for j, cells in self.typed.items()
        }
        return {j: flags for j, flags in found.items() if flags.any()}

    @cached_property
    def text_columns(self) -> set[int]:
        """The columns that hold more words than numbers."""
        counts = {j: (~np.isnan(self.numbers[:, j])).sum() for j in self.words}
        return {j for j, flags in self.words.items() if flags.sum() > counts[j]}

    @cached_property
    def free(self) -> list[int]:
        """The columns that hold or name anything, and that no option takes out of the view."""
        taken = {*self.options.skip_columns, *self.options.obs, self.options.labels}
        return [
            j
            for j, name in enumerate(self.names)
            if name not in taken
            and (name or j in self.words or not np.isnan(self.numbers[:, j]).all())
        ]

    @cached_property
    def kept(self) -> list[int]:
        """The free columns that `keep_columns` names; none if it does not concern this table."""
        patterns = self.options.keep_columns
        return [
            j
            for j in (self.free if patterns else ())
            if any(self.names[j] == p or fnmatchcase(self.names[j], p) for p in patterns)
        ]

    def cells(self, j: int) -> pd.Index:
        """A column as text, under its name."""
        if j not in self.typed:
            texts = [
                "" if x != x else repr(x).removesuffix(".0") for x in self.numbers[:, j].tolist()
            ]
            self.typed[j] = np.array(texts, dtype=object)
        return pd.Index(self.typed[j], dtype=object, name=self.names[j] if self.header else None)

    def is_whole(self, j: int) -> bool:
        """Whether a column holds whole numbers, and hardly anything else."""
        column = self.numbers[:, j]
        known = column[~np.isnan(column)]
        return 2 * len(known) > len(column) and bool((known == known.round()).all())

    def rows(self, index: slice | np.ndarray) -> "Table":
        """A table of some of the rows."""
        typed = {j: cells[index] for j, cells in self.typed.items()}
        numbers, lines = self.numbers[index], self.lines[index]
        return replace(self, numbers=numbers, typed=typed, lines=lines, notes=[*self.notes])

    def note_left_out(self, columns: list[int]) -> None:
        if columns:
            names = [self.names[j] or "an unnamed one" for j in columns]
            self.notes.append(f"columns left out: {listing(names, 6)}")

    def values(self, columns: list[int]) -> np.ndarray:
        """These columns as numbers. An error names the cells that are none."""
        if blank := [j for j in columns if not self.names[j]]:
            ids = f"; if it holds the IDs, pass {self.options.advice('id_column', blank[0])}"
            raise ValueError(f"{self.origin} has no name for column {blank[0] + 1}. Name it{ids}.")
        if spoilt := [j for j in columns if j in self.words]:
            raise ValueError(self._not_numbers(spoilt))
        in_one_run = columns and columns == list(range(columns[0], columns[-1] + 1))
        values = self.numbers[:, slice(columns[0], columns[-1] + 1) if in_one_run else columns]
        if (
            values.size
            and max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)) > _FLOAT32_MAX
        ):
            i, k = np.argwhere(abs(values) > _FLOAT32_MAX)[0]
            raise ValueError(
                f"{self.origin}, line {self.lines[i]}, column {self.names[columns[k]]!r}: "
                f"{values[i, k]} is not finite in float32. Leave the cell empty if it is unknown."
            )
        return values

    def _not_numbers(self, spoilt: list[int]) -> str:
        advice, j = self.options.advice, spoilt[0]
        i = self.words[j].argmax()
        strays = list(dict.fromkeys(c for k in spoilt for c in self.typed[k][self.words[k]]))
        remedies = []
        if is_number(strays[0]):
            remedies.append("save all numbers with one decimal mark, and name it with decimal=")
        elif len(strays) <= 10:
            unknown = [*self.options.na_values, *strays]
            remedies.append(f"read such cells as unknown with {advice('na_values', unknown)}")
        if (len(spoilt) <= 10 and not remedies) or len(spoilt) == 1:
            skipped = [*self.options.skip_columns, *(self.names[k] for k in spoilt)]
            remedies.append(f"leave the column out with {advice('skip_columns', skipped)}")
        remedy = ", or ".join(remedies) or "empty such cells"
        return (
            f"{self.origin}, line {self.lines[i]}, column {self.names[j]!r}: "
            f"{self.typed[j][i][:40]!r} is not a number. {remedy[0].upper()}{remedy[1:]}."
        )
