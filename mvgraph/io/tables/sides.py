"""The names along both sides of a table's block of numbers, and what they suggest."""

import re
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mvgraph.io import ids
from mvgraph.io.excerpts import spaced
from mvgraph.io.tables import names
from mvgraph.io.tables.keys import find_keys, offered
from mvgraph.io.tables.table import Table

_SHORT_ROW_NAME = re.compile(r"^((s|id|cell)[\W_]?\d+|p[\W_]?\d{1,4})$", re.I)  # P12345: a protein
_DEFAULT_NAME = re.compile(r"(|[vxfgq]|pc|col|dim|var|item)[\W_]?\d+", re.I)


class Levels(NamedTuple):
    """Features differ in level, and samples mostly do not."""

    rows_differ: bool = False
    columns_alike: bool = False


class Sides:
    """A table, before it is known which side holds the samples."""

    def __init__(self, table: Table) -> None:
        self.table, self.keys = table, find_keys(table)
        running = {key.column for key in self.keys if key.running}
        naming = [key.column for key in self.keys if key.is_name]
        if table.options.id_column is None:  # the names of features may repeat, or be numbers
            first = [j for j in table.free[:3] if j not in running][:1]
            numbered = [j for j in first if names.is_heading(table.names[j]) and table.is_whole(j)]
            naming = sorted(naming + numbered) or [j for j in table.free if j in table.text_columns]
        self.naming = next(iter(naming), None)  # the column that names the rows
        outside = {*table.text_columns, *running, self.naming}
        self.block = [j for j in table.kept or table.free if j not in outside]

        self.header = [table.names[j] for j in self.block] if table.header else []
        self.heading = table.names[naming[0]] if table.header and naming else ""
        self.row_names = list(spaced(table.cells(naming[0]), 24)) if naming else []
        self.column_names = spaced(self.header, 24)
        self.serial, self.serial_rows = map(names.are_serial, (self.column_names, self.row_names))

    @cached_property
    def rows(self) -> list[ids.Names]:
        found = offered(self.keys)
        if self.naming is not None and all(key.column != self.naming for key in self.keys):
            found.append(ids.names(self.table.cells(self.naming), self.table.options.id_pattern))
        return found

    @cached_property
    def columns(self) -> ids.Names:
        return ids.names(self.header, self.table.options.id_pattern)

    def recurrence(self, tables: Sequence["Sides"]) -> tuple[bool, bool]:
        """Whether the names of the rows, and those of the columns, are in another table too."""
        theirs = [n for other in tables if other is not self for n in (*other.rows, other.columns)]
        down = bool(theirs) and ids.best_share(self.rows, theirs) >= 0.3
        return down, not self.only_numbered and ids.best_share([self.columns], theirs) >= 0.3

    @cached_property
    def only_numbered(self) -> bool:
        """Whether the columns have no names, or such as V1, V2, …, which any tables may share."""
        from_one = not self.header or re.search(r"(?<!\d)0*[01]$", self.header[0]) is not None
        return from_one and all(map(_DEFAULT_NAME.fullmatch, self.column_names))

    @cached_property
    def upright(self) -> bool:
        """Whether the rows are named like samples, or the columns like features."""
        return (
            names.SAMPLE_HEADING.fullmatch(self.heading) is not None
            or names.mostly(names.SAMPLE_NAME, self.row_names)
            or names.mostly(_SHORT_ROW_NAME, self.row_names)
            or names.mostly(names.FEATURE_NAME, self.column_names)
        )

    @cached_property
    def word_signs(self) -> list[str]:
        """The words that speak for samples in columns."""
        signs = {
            f"{self.heading!r} heads features": names.FEATURE_HEADING.fullmatch(self.heading),
            "the rows look like features": names.mostly(names.FEATURE_NAME, self.row_names),
            "the columns look like samples": names.mostly(names.SAMPLE_NAME, self.column_names),
        }
        return [sign for sign, holds in signs.items() if holds]

    @cached_property
    def levels(self) -> Levels:
        """Compare the means of rows and of columns, without annotations at the block's ends."""
        numbers, edge = self.table.numbers, min(2, len(self.block) // 5)
        block = [j for j in self.block if names.has_digit(self.table.names[j])]
        if 2 * len(block) <= len(self.block):
            block = self.block[edge : len(self.block) - edge]
        if min(len(numbers), len(block)) < 4:
            return Levels()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of empty rows
            centred = _centred(spaced(numbers, 20)[:, self.block])
            if centred != _centred(numbers[:, spaced(block, 20)].T):
                return Levels(centred, centred)
            x = np.arcsinh(spaced(numbers, 200)[:, block])
            down, across = np.nanmean(x, axis=1), np.nanmean(x, axis=0)
            noise = np.nanvar(x - down[:, None] - across)
            rows = np.nanvar(down) - noise / len(block)
            columns = np.nanvar(across) - noise / len(x)
        by_chance = noise * max(0.25, 4 / len(block))
        return Levels(bool(rows > max(2 * columns, by_chance)), bool(columns < noise / 20))


def _centred(rows: np.ndarray) -> bool:
    return bool(np.nanmedian(abs(np.nanmean(rows, axis=1)) / np.nanstd(rows, axis=1)) < 0.002)
