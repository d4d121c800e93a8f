"""The column that names a table's rows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mvgraph.io import ids
from mvgraph.io.contents import listing
from mvgraph.io.tables.cells import is_padded
from mvgraph.io.tables.names import ID_HEADING
from mvgraph.io.tables.table import Table

_UNNAMED = re.compile(r"|Unnamed: 0(\.\d)?|\.\.\.1")


@dataclass
class Keys:
    """The columns that could name the rows."""

    likely: list[int] = field(default_factory=list)  # text, or numbers under a heading like "id"
    possible: list[int] = field(default_factory=list)  # whole numbers that could be a feature
    numbering: list[int] = field(default_factory=list)  # what R and pandas put before the rows

    def all(self) -> list[int]:
        """The likeliest first."""
        return [*self.likely, *self.possible, *self.numbering[::-1]]


def numbers_rows(table: Table, j: int) -> bool:
    """Whether a column numbers the rows: it has no heading, or it is the first and counts."""
    if table.header and _UNNAMED.fullmatch(table.names[j]):
        return j not in table.words and table.is_whole(j)
    return j == 0 and len(table) >= 5 and counts(table, j) and not _named_id(table, j)


def counts(table: Table, j: int) -> bool:
    """Whether a column counts up from 0 or 1."""
    column = table.numbers[:, j]
    return column[0] in (0, 1) and bool((np.diff(column) == 1).all())


def find_keys(table: Table) -> Keys:
    """List the candidates, from the table alone."""
    choice = table.options.id_column
    if choice is not None:
        return Keys([] if choice is False else [_position(table, choice)])
    free = [j for j in table.free if table.names[j] not in table.options.categories]
    keys = Keys(numbering=[j for j in free[:2] if numbers_rows(table, j)])
    free = [j for j in free if j not in keys.numbering]
    if not free:
        return keys
    first = free[0]
    keys.likely = [
        j
        for j in free
        if j != first and (_named_id(table, j) or j in table.text_columns) and _distinct(table, j)
    ]
    padded = first in table.typed and any(map(is_padded, table.typed[first][:200]))
    if first in table.text_columns or _named_id(table, first) or padded:
        # Text that mostly repeats is a category, if anything else can be the IDs.
        others = keys.numbering or any(_named_id(table, j) for j in keys.likely)
        if _named_id(table, first) or not others or _distinct(table, first, share=0.5):
            keys.likely.insert(0, first)
            return keys
    keys.likely = [j for j in keys.likely if _named_id(table, j) or len(table) > 3]
    if len(free) > 1 and not any(_named_id(table, j) for j in keys.likely):
        keys.possible = _whole_and_distinct(table, free)
    return keys


def _position(table: Table, choice: str | int) -> int:
    if isinstance(choice, int) and choice is not True and 0 <= choice < len(table.names):
        return choice
    if isinstance(choice, str) and choice in table.names:
        return table.names.index(choice)
    raise ValueError(
        f"{table.origin} has no column {choice!r}. Give id_column= a position from 0 to "
        f"{len(table.names) - 1}, or one of its names: {listing(table.header or [], 5)}."
    )


def _named_id(table: Table, j: int) -> bool:
    named = table.header is not None and ID_HEADING.fullmatch(table.names[j]) is not None
    return named and (j == table.free[0] or j in table.words or table.is_whole(j))


def _distinct(table: Table, j: int, share: float = 0.9) -> bool:
    return len(set(table.cells(j)[:2000])) > share * min(len(table), 2000)


def _whole_and_distinct(table: Table, free: list[int]) -> list[int]:
    """The first column if it is so, and others if few are: in a table of counts, many are."""
    top = np.sort(table.numbers[:200, free], axis=0)
    levels = 1 + (np.diff(top, axis=0) > 0).sum(axis=0)
    flags = ~((top != np.floor(top)) & (top == top) | (top < 0)).any(axis=0)
    flags &= (levels >= 0.9 * len(top)) & (top == top).any(axis=0)
    found = [j for j, flag in zip(free, flags, strict=True) if flag]
    if len(found) > max(1, min(3, len(free) / 2)):
        found = [j for j in found if j == free[0]]
    if free[0] in table.words and table.is_whole(free[0]):  # 17, 18, 18b
        found = sorted({free[0], *found}) if _distinct(table, free[0]) else found
    return [j for j in found if table.is_whole(j) and _distinct(table, j)]


def _is_count(table: Table, j: int) -> bool:
    """Whether a column of numbers is like the whole numbers that follow it."""
    after = [k for k in table.free if k > j][:20]
    if j in table.words or 2 * sum(table.is_whole(k) for k in after) <= len(after):
        return False
    return bool(np.nanmin(table.numbers[:, j]) <= np.nanmax(table.numbers[:, after]))


def recurrence(table: Table, j: int, others: Iterable[pd.Index]) -> float:
    """How far a column's cells recur among the names that other files have."""
    own = ids.cut(table.cells(j), table.options.id_pattern)
    best = 0.0
    for other in others:
        share = ids.share(own, other)
        if 0 < share < 0.5 and own.name and own.name == other.name and not _is_count(table, j):
            share = 0.5  # one heading in two tables makes up for a small overlap
        best = max(best, share)
        if best == 1:
            break
    return best


def pick_key(table: Table, keys: Keys, others: list[pd.Index]) -> int | None:
    """The column of sample IDs: the one whose cells recur in the other files, or else the first."""
    first = next((j for j in table.free if j not in keys.numbering), None)
    named = [j for j in keys.likely if _named_id(table, j) and table.cells(j).is_unique]
    if len(keys.likely) > 1 or keys.possible:
        shares = {j: recurrence(table, j, others) for j in keys.likely}
        if any(shares.values()):
            return max(shares, key=lambda j: (round(shares[j], 1), j in named))
    for j in keys.possible:
        # Far from the first column, small numbers recur by chance.
        rivals = others if j == first else [o for o in others if o.name == table.names[j]]
        if recurrence(table, j, rivals) >= 0.5:
            return j
    if keys.likely and first not in keys.possible:
        return named[0] if named and _named_id(table, keys.likely[0]) else keys.likely[0]

    fallback = next(iter(keys.likely or keys.numbering[::-1]), None)
    if first is None or first not in keys.possible or (keys.numbering and _is_count(table, first)):
        return fallback
    if len(table) >= 5 and np.ptp(table.numbers[:, first]) == len(table) - 1:
        return first
    if fallback in keys.numbering and np.nanmax(table.numbers[:, fallback]) > 20 * len(table):
        return fallback  # too large for row numbers
    advice = table.options.advice
    raise ValueError(
        f"Column {table.names[first]!r} of {table.origin} ({table.cells(first)[0]}, …) could be "
        f"sample IDs or a feature. Say which with {advice('id_column', first)} or "
        f"{advice('id_column', False if fallback is None else fallback)}."
    )
