"""The column of sample IDs, in a table of values, of labels or of attributes."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvgraph.io import ids
from mvgraph.io.excerpts import listing
from mvgraph.io.ids import Names
from mvgraph.io.tables.cells import is_dotted, is_padded
from mvgraph.io.tables.names import ID_HEADING
from mvgraph.io.tables.table import Table

_UNNAMED = re.compile(r"|Unnamed: 0(\.\d)?|\.\.\.1")


@dataclass(eq=False)
class Key:
    """A column that could name the rows."""

    table: Table
    column: int
    headed: bool = False  # under a heading such as "id"
    text: bool = False  # and so no measurement
    running: bool = False  # 1, 2, 3, …, which any two tables share
    row_numbers: bool = False  # as R and pandas write them, without a heading

    @cached_property
    def names(self) -> Names:
        return ids.names(self.table.cells(self.column), self.table.options.id_pattern)

    @property
    def is_name(self) -> bool:
        """Whether the column is neither a running number nor perhaps a feature."""
        return (self.headed or self.text) and not self.running


def counts(table: Table, j: int) -> bool:
    """Whether a column counts up from 0 or 1."""
    column = table.numbers[:, j]
    return column[0] in (0, 1) and np.array_equal(column, column[0] + np.arange(len(column)))


def find_keys(table: Table) -> list[Key]:
    """The candidates, from the table alone. They go from left to right, after the user's choice."""
    if (choice := table.options.id_column) is False:
        return []
    given = None if choice is None else _position(table, choice)
    keys = [] if given is None else [Key(table, given, headed=True, text=True)]
    free = [j for j in table.free if table.names[j] not in table.options.categories]
    headed = {j for j in free if table.header and ID_HEADING.fullmatch(table.names[j])}
    likely = headed | table.text_columns | _distinct_whole(table, free)
    leading = True  # only running numbers lie before the column
    for j in free:
        if j != given and (leading or j in likely):
            key = _as_key(table, j, headed=j in headed, leading=leading)
            keys += [key] if key else []
            leading = leading and key is not None and key.running
    return keys


def _as_key(table: Table, j: int, *, headed: bool, leading: bool) -> Key | None:
    top = table.cells(j)[:500].tolist()
    distinct, text = len(set(top)) / len(top), j in table.text_columns or any(map(is_padded, top))
    whole = not text and table.is_whole(j)
    if leading and table.header and _UNNAMED.fullmatch(table.names[j]) and (text or whole):
        small = whole and j not in table.words and np.nanmax(table.numbers[:, j]) <= 20 * len(table)
        return Key(table, j, headed=not small, text=text, running=small, row_numbers=small)
    running = whole and (leading or headed) and len(table) >= 5 and counts(table, j)
    # In the first place, IDs that repeat are an error. Elsewhere such a column is something else.
    first = leading and (headed or running or (text and distinct > 0.5))
    unique = distinct > 0.9 and (headed or leading or len(table) > 3)
    numbered = (whole or ((leading or headed) and _in_two_parts(top))) and len(table.free) > 1
    if first or (unique and (text or numbered)):
        return Key(table, j, headed, text, running)
    return None


def _in_two_parts(cells: list[str]) -> bool:
    """Whether cells like 1.10 count within groups, or end in a zero that no fraction would keep."""
    if len(cells) < 5 or not all(map(is_dotted, cells)) or len(set(cells)) < len(cells):
        return False
    groups, members = zip(*(cell.split(".") for cell in cells), strict=True)
    if len(set(map(len, members))) > 1 and any(m.endswith("0") and int(m) for m in members):
        return True
    pairs = set(zip(groups, map(int, members), strict=True))
    counted = sum(member == 1 or (group, member - 1) in pairs for group, member in pairs)
    return len(set(groups)) > 1 and counted == len(cells)


def _position(table: Table, choice: str | int) -> int:
    if isinstance(choice, int) and choice is not True and 0 <= choice < len(table.names):
        return choice
    if isinstance(choice, str) and choice in table.names:
        return table.names.index(choice)
    raise ValueError(
        f"{table.origin} has no column {choice!r}. Give id_column= a position from 0 to "
        f"{len(table.names) - 1}, or one of its names: {listing(table.header or [], 5)}."
    )


def _distinct_whole(table: Table, free: list[int]) -> set[int]:
    """The columns of distinct whole numbers; of a table of counts, which has many, the last."""
    top = table.numbers[:100, free]
    # A few small measurements are distinct, and recur, by chance.
    telling = len(top) >= 30 or table.options.as_text
    found = [free[k] for k in _distinct(top, _whole(top)) if telling or top[:, k].max() >= 100]
    return set(found if len(found) <= 3 else found[-1:])


def _whole(x: np.ndarray) -> np.ndarray:
    """The columns that hold only whole numbers from 0."""
    return np.flatnonzero(((x == np.floor(x)) & (x >= 0)).all(axis=0))


def _distinct(x: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Those of the columns in which no number repeats."""
    rising = np.sort(x[:, columns], axis=0)
    return columns[(rising[1:] > rising[:-1]).all(axis=0)]


def coded_columns(table: Table, features: list[int], *, named: bool) -> list[int]:
    """The columns of distinct whole numbers that are too regular for measurements.

    Among rows that are `named` otherwise, only a lack of repeats in a narrow range counts.
    """
    if (size := len(table)) < 8 or table.turned or table.options.id_column is not None:
        return []
    top = table.numbers[:100, features]
    whole, found = _whole(top), []
    for j in (features[k] for k in _distinct(top, whole)):
        column = table.numbers[:, j]
        low, high = column.min(), column.max()
        if not np.isfinite(high):  # an ID is never unknown
            continue
        # The chance that no two of so many measurements are equal, in any of the columns.
        chance = len(whole) * math.exp(-size * (size - 1) / (2 * (high - low + 1)))
        one_length = len(whole) == 1 and low >= 10_000 and len(f"{low:.0f}") == len(f"{high:.0f}")
        regular = chance < 0.02 or (not named and (one_length or (column[1:] > column[:-1]).all()))
        if regular and table.is_whole(j) and len(np.unique(column)) == size:
            found.append(j)
    return found if len(found) <= min(3, len(features) / 2) else []  # many are ranks


def offered(keys: list[Key]) -> list[Names]:
    """The names by which other files may know the rows. Running numbers are the last resort."""
    if keys and keys[0].table.options.id_column is not None:
        return [keys[0].names]
    named = any(key.is_name for key in keys)
    return [key.names for key in keys if not (named and key.running)]


def pick_key(keys: list[Key], known: Sequence[Names], others: Iterable[Names]) -> Key | None:
    """The key that holds `known` samples, or names of `others`; or else the likeliest."""
    if not keys or keys[0].table.options.id_column is not None:
        return next(iter(keys), None)
    if len(keys) == 1 and keys[0].is_name:
        return keys[0]
    others = list(others)
    for names in known, others:
        ranks = {key: rank for key in keys if (rank := _recurrence(key, names))}
        if ranks:
            return _only([key for key in ranks if ranks[key] == max(ranks.values())])

    table, first = keys[0].table, next((key for key in keys if not key.running), keys[0])
    sure = [key for key in keys if key.is_name or key.running]
    best = max(sure, key=_likelihood, default=None)
    # Whole numbers may be the IDs if they come first, or if a few recur. Else they are a feature.
    leading = first.column == table.free[keys.index(first)]
    suspect = leading or ids.best_share([first.names], [*known, *others]) >= 0.1
    if first in sure or not suspect or any(key.headed for key in sure):
        return best
    consecutive = len(table) >= 5 and np.ptp(table.numbers[:, first.column]) == len(table) - 1
    if leading and (consecutive or table.options.as_text):
        return first
    advice, j = table.options.advice, first.column
    raise ValueError(
        f"Column {table.names[j]!r} of {table.origin} ({table.cells(j)[0]}, …) could be sample IDs "
        f"or a feature. Say which with {advice('id_column', j)} or "
        f"{advice('id_column', best.column if best else False)}."
    )


def _recurrence(key: Key, others: Sequence[Names]) -> tuple[float, ...]:
    """A rank, unless it does not recur. Bare numbers also meet by chance, so names beat them."""
    share = 0 if key.row_numbers else ids.best_share([key.names], others)
    if key.is_name:
        return (round(share, 1), key.headed) if share >= 0.1 else ()
    return (0,) if share >= 0.5 else ()


def _likelihood(key: Key) -> tuple[bool, ...]:
    """The first column's text ranks with a heading such as "id"."""
    fit = (key.headed or key.column == 0) and key.table.cells(key.column).is_unique
    return key.is_name, fit, key.headed, not key.row_numbers


def _only(keys: list[Key]) -> Key:
    """Columns that recur equally may pair the rows differently."""
    table, (first, *rest) = keys[0].table, (key.column for key in keys)
    if rivals := [j for j in rest if not table.cells(j).equals(table.cells(first))]:
        choices = (table.options.advice("id_column", table.names[j] or j) for j in (first, *rivals))
        raise ValueError(
            f"{table.origin} has several columns of names that the other files have too. Say "
            f"which holds the sample IDs, with {' or '.join(choices)}."
        )
    return keys[0]
