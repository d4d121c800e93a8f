"""A table's cells under its header, before it is known which side holds the samples."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mvgraph.graph.inputs import overflows
from mvgraph.io.excerpts import listing
from mvgraph.io.options import Options
from mvgraph.io.tables.cells import MISSING, NO_LEVEL, OTHER_MARK, as_text, is_marked


def matches(name: str, patterns: Collection[str]) -> bool:
    """Whether a column has one of these names, which may hold wildcards."""
    return name in patterns or any(fnmatchcase(name, p) for p in patterns if "*" in p or "?" in p)


@dataclass(eq=False)
class Table:
    """Every cell as a number, and as it was typed in those columns that may be no values."""

    name: str
    origin: str  # the file or sheet, as errors name it
    options: Options
    header: list[str] | None
    numbers: np.ndarray  # [rows, columns] float64, NaN where a cell is no number
    typed: dict[int, np.ndarray]
    lines: np.ndarray  # each row's place in the file; once `turned`, each column's
    first_sample: int | None = None  # the column at which the samples start, if the format says
    turned: bool = False
    notes: list[str] = field(default_factory=list)  # the guesses made, for `mvgraph inspect`
    remarks: list[str] = field(default_factory=list)  # those to warn of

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
        return {j for j, flags in self.words.items() if flags.sum() > self.count_numbers(j)}

    @cached_property
    def free(self) -> list[int]:
        """The columns that hold or name anything, and that no option takes out of the view."""
        taken, skipped = {*self.options.obs, self.options.labels}, self.options.skip_columns
        return [
            j
            for j, name in enumerate(self.names)
            if name not in taken
            and not (skipped and matches(name, skipped))
            and (name or j in self.words or self.count_numbers(j))
        ]

    @cached_property
    def kept(self) -> list[int]:
        """The free columns that `keep_columns` names; none if it does not concern this table."""
        patterns = self.options.keep_columns
        return [j for j in self.free if matches(self.names[j], patterns)] if patterns else []

    def count_numbers(self, j: int) -> int:
        return int((~np.isnan(self.numbers[:, j])).sum())

    def cells(self, j: int) -> pd.Index:
        """A column as text, under its name."""
        if j not in self.typed:
            self.typed[j] = np.array([*map(as_text, self.numbers[:, j].tolist())], dtype=object)
        name = self.names[j] if self.header else None
        return pd.Index(self.typed[j], dtype=object, name=name, copy=False)

    def levels(self, j: int) -> list[str | None]:
        """A column as text, with None where it is unknown."""
        unknown = NO_LEVEL.union(self.options.na_values)
        return [None if cell in unknown else cell for cell in self.cells(j).tolist()]

    def is_whole(self, j: int) -> bool:
        """Whether a column holds whole numbers, and hardly anything else."""
        column = self.numbers[:, j]
        known = column[~np.isnan(column)]
        return 2 * len(known) > len(column) and bool((known == known.round()).all())

    def rows(self, index: slice | np.ndarray) -> "Table":
        """A table of some of the rows, which shares the notes and remarks."""
        typed = {j: cells[index] for j, cells in self.typed.items()}
        return replace(self, numbers=self.numbers[index], typed=typed, lines=self.lines[index])

    def leave_out(self, what: str, items: Sequence[Any]) -> None:
        """Remark on lines or columns that no option took out, and that are in no view."""
        if len(items):
            what = what.removesuffix("s") if len(items) == 1 else what
            self.remarks.append(f"left out {what} {listing(items, 6)}")

    def leave_out_columns(self, columns: Collection[int]) -> None:
        """Row numbers without a name are no loss."""
        lost = [j for j in sorted(columns) if self.names[j] or j in self.words]
        self.leave_out("columns", [repr(self.names[j] or j) for j in lost])

    def _place(self, i: int, j: int) -> str:
        line, column = (j, self.typed[0][i]) if self.turned else (i, self.names[j])
        return f"{self.origin}, line {self.lines[line]}, column {column!r}"

    def values(self, columns: list[int]) -> np.ndarray:
        """These columns as numbers. An error names the cells that are none."""
        if not self.turned and (blank := [j for j in columns if not self.names[j]]):
            ids = f"; if it holds the IDs, pass {self.options.advice('id_column', blank[0])}"
            raise ValueError(f"{self.origin} has no name for column {blank[0] + 1}. Name it{ids}.")
        if spoilt := [j for j in columns if j in self.words]:
            raise ValueError(self._not_numbers(spoilt))
        in_one_run = columns and columns == list(range(columns[0], columns[-1] + 1))
        values = self.numbers[:, slice(columns[0], columns[-1] + 1) if in_one_run else columns]
        if overflows(values):
            i, k = np.argwhere(abs(values) > np.finfo(np.float32).max)[0].tolist()
            raise ValueError(
                f"{self._place(i, columns[k])}: {values[i, k]} is not finite in float32. Leave the "
                "cell empty if it is unknown."
            )
        return values

    def _not_numbers(self, spoilt: list[int]) -> str:
        options, j = self.options, spoilt[0]
        i, names = int(self.words[j].argmax()), [self.names[k] for k in spoilt]
        strays = list(dict.fromkeys(c for k in spoilt for c in self.typed[k][self.words[k]]))
        stray, remedies = strays[0], []
        if is_marked(stray):
            mark = "," if "," in stray else "."
            if not options.decimal and len(stray.rpartition(mark)[2]) == 3:
                grouped = options.advice("decimal", OTHER_MARK[mark])
                remedies.append(f"if it is {stray.replace(mark, '')}, pass {grouped}")
            remedies.append("save all numbers with one decimal mark, and name it with decimal=")
        elif len(strays) <= 10:
            remedies.append(f"read such cells as unknown with {options.add('na_values', strays)}")
        if len(spoilt) <= 10:
            if all(len(set(self.typed[k])) <= min(10, len(self) / 2) for k in spoilt):
                remedies.append(f"take them as levels with {options.add('categories', names)}")
            what = "feature" if self.turned else "column"
            remedies.append(f"drop the {what} with {options.add('skip_columns', names)}")
        remedy = ", or ".join(remedies) or "empty such cells"
        remedy = remedy[0].upper() + remedy[1:]
        return f"{self._place(i, j)}: {stray[:40]!r} is not a number. {remedy}."
