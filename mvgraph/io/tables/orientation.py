"""Which side of each table holds the samples.

Names that are known to be samples, or a model's features, settle it. Failing that, signs are added
up: positive ones speak for samples in columns, and negative ones for samples in rows. A table is
turned only on strong evidence, and any lesser evidence for that makes it ask.
"""

import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from mvgraph.io import ids
from mvgraph.io.tables import names
from mvgraph.io.tables.keys import Keys, counts
from mvgraph.io.tables.table import Table
from mvgraph.io.tables.text import spaced

_STRONG = 3
_NAMES_SEEN = 24
_SERIAL = 0.85
_SHORT_SAMPLE_NAME = {  # P1 is a patient in a row, but as often a protein in a column
    "rows": re.compile(r"^((s|id)[\W_]?\d+|p[\W_]?\d{1,4})$", re.I),
    "columns": re.compile(r"^(s|id)[\W_]?\d+$", re.I),
}


class Sides:
    """The names along both sides of a table's block of numbers."""

    def __init__(self, table: Table, keys: Keys) -> None:
        self.table, self.keys = table, keys
        pattern, others = (
            table.options.id_pattern,
            {*table.text_columns, *keys.all()[:1], *keys.numbering},
        )
        self.block = [j for j in table.kept or table.free if j not in others]
        header = pd.Index([table.names[j] for j in self.block if table.header], dtype=object)
        candidates = [table.cells(j) for j in [*keys.likely, *keys.possible] or keys.all()[:1]]
        self.columns = ids.cut(header, pattern)
        self.rows = [ids.cut(cells, pattern) for cells in candidates]
        seen = spaced(header, _NAMES_SEEN).tolist()
        self.column_names = [name for name in seen if not names.ANNOTATION.fullmatch(name)]
        self.row_names = spaced(candidates[0], _NAMES_SEEN).tolist() if candidates else []
        self.heading = table.names[keys.all()[0]] if candidates else ""

    @cached_property
    def words(self) -> dict[str, float]:
        """The signs that known words and spellings give, each with its weight."""
        return dict(self._words()) if self.table.header else {}

    def _words(self) -> Iterator[tuple[str, float]]:
        table, heading, pattern = self.table, self.heading, self.table.options.id_pattern
        if names.FEATURE_HEADING.search(heading):
            yield f"the heading {heading!r} is one of features", 2
            numbers = any(names.ANNOTATION.fullmatch(n) for n in table.names[:8] if n != heading)
            if numbers or len(table.text_columns) > 1:
                yield "further columns describe the features", 1
        if names.SAMPLE_HEADING.search(heading):
            yield f"the heading {heading!r} is one of samples", -2
        elif re.fullmatch(r"(?i)sample.?(id|name)", heading):
            yield f"the heading is {heading!r}", -1

        for side, seen, sign in ("rows", self.row_names, -1), ("columns", self.column_names, 1):
            if names.mostly(names.SAMPLE_NAME, seen):
                yield f"the {side} are named like samples", 2 * sign
            elif names.mostly(_SHORT_SAMPLE_NAME[side], seen):
                yield f"the {side} may be named like samples", sign
            if names.mostly(names.FEATURE_NAME, seen):
                yield f"the {side} are named like features", -2 * sign
            if pattern and 2 * sum(map(bool, ids.matches(pd.Index(seen), pattern))) > len(seen):
                yield f"the {side} match the pattern", 2 * sign

    @cached_property
    def habits(self) -> dict[str, float]:
        """The signs that hold for most tables, but that the values can put in doubt."""
        return dict(self._habits()) if self.table.header else {}

    def _habits(self) -> Iterator[tuple[str, float]]:
        table, rows, columns = self.table, self.row_names, self.column_names
        if self.heading.lower() in ("sample", "id"):  # which may also head the row of samples
            yield f"the heading is {self.heading!r}", -0.5
        if rows and counts(table, self.keys.all()[0]):
            yield "the rows are numbered", -0.5
        if self.has_default_names():
            yield "the columns are only numbered", -1
        if min(len(rows), len(columns)) >= 3 and 2 * len(set(rows)) > len(rows):
            across, down = names.seriality(columns), names.seriality(rows)
            if max(across, down) >= _SERIAL and abs(across - down) >= 0.25:
                side = "columns" if across > down else "rows"
                yield f"only the {side} are named in a series", np.sign(across - down)
            if len(table) >= max(1000, 10 * len(self.block)) and down < _SERIAL:
                yield "the rows far outnumber the columns", 1

    def has_default_names(self) -> bool:
        """Whether the columns are named as in V1, V2, …, from the first number on."""
        first = self.column_names[0] if self.column_names else ""
        numbered = all(map(names.DEFAULT_NAME.fullmatch, self.column_names))
        return numbered and re.search(r"(?<!\d)0*[01]$", first) is not None

    def rows_differ_in_level(self) -> bool:
        """Whether the rows differ far more than the columns, or were centred, as features are."""
        if min(len(self.table), len(self.block)) < 4 or not self.table.header:
            return False
        unnamed = not (self.keys.likely or self.keys.possible)
        if unnamed and self.has_default_names():
            return False
        tall = len(self.table) >= max(100, len(self.block)) and not unnamed
        if not (tall or names.seriality(self.column_names) >= 0.7):
            return False
        x = spaced(self.table.numbers, 200)[:, self.block]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of empty rows
            if _centred(x) != _centred(self.table.numbers[:, spaced(self.block, 20)].T):
                return _centred(x)
            edge = min(2, len(self.block) // 5)  # where annotations lie
            x = np.arcsinh(x[:, edge : x.shape[1] - edge])
            down, across = np.nanmean(x, axis=1), np.nanmean(x, axis=0)
            noise = np.nanvar(x - down[:, None] - across)
            between = np.nanvar(down) - noise / (x.shape[1] - 1)
            by_chance = noise * max(0.25, 4 / x.shape[1])
            return bool(between > max(2 * (np.nanvar(across) - noise / len(x)), by_chance))


def _centred(rows: np.ndarray) -> bool:
    return bool(np.nanmedian(abs(np.nanmean(rows, axis=1)) / np.nanstd(rows, axis=1)) < 0.002)


def orient(tables: Sequence[Sides], samples: list[pd.Index]) -> Iterator[tuple[Sides, bool]]:
    """Tell for each table whether it has its samples in columns, the surest one first.

    The caller adds each table's samples to `samples`, where they settle the next ones.
    """

    def sureness(sides: Sides) -> tuple[bool, float]:
        signs = sides.words | sides.habits
        return _settled(sides, samples) is not None, abs(sum(signs.values()))

    pending = sorted(tables, key=sureness, reverse=True)
    while pending:
        sides = pending.pop(0)
        turned, why = _settled(sides, samples) or _weighed(sides, pending)
        sides.table.notes.append(f"samples in {'columns' if turned else 'rows'} ({why})")
        yield sides, turned


def _best_share(own: Sequence[pd.Index], others: Sequence[pd.Index]) -> float:
    best = 0.0
    for share in (ids.share(a, b) for b in others for a in own):
        if (best := max(best, share)) >= 0.5:
            break
    return best


def _settled(sides: Sides, samples: list[pd.Index]) -> tuple[bool, str] | None:
    table = sides.table
    if (choice := table.options.transposes(table.name)) is not None:
        return choice, "as given"
    if table.annotations is not None:
        return True, "as the format has them"
    features = [pd.Index(list(table.options.fitted_columns), dtype=object)]
    for known, what, flip in (
        (features, "the model's features", True),
        (samples, "known IDs", False),
    ):
        down, across = (
            _best_share(sides.rows, spaced(known, 6)),
            _best_share([sides.columns], spaced(known, 6)),
        )
        if max(down, across) >= 0.1 and min(down, across) < min(0.5, max(down, across) / 2):
            return (across > down) != flip, f"by {what}"
    return None


def _weighed(sides: Sides, others: Sequence[Sides]) -> tuple[bool, str]:
    firm = sides.words | _recurrence(sides, others)
    signs = firm | sides.habits
    by_names = sum(signs.values())
    if sum(firm.values()) > -1 and by_names < _STRONG and sides.rows_differ_in_level():
        signs["the rows differ in level as features do"] = max(1, 1 - by_names)
    total = sum(signs.values())
    reasons = [why for why, weight in signs.items() if (weight > 0) == (total > 0)]
    if 0 < total < _STRONG:
        yes, no = (sides.table.options.advice("transpose", value) for value in (True, False))
        raise ValueError(
            f"{sides.table.origin} may have its samples in columns "
            f"({', '.join(sides.column_names[:2])}, …): {reasons[0]}. If so, pass {yes}; "
            f"if they are in rows, pass {no}."
        )
    return total > 0, ", ".join(reasons) or "as nothing speaks against it"


def _recurrence(sides: Sides, others: Sequence[Sides]) -> dict[str, float]:
    """Tables share their samples, and only sometimes their features."""
    theirs = [names for other in others for names in (*other.rows, other.columns)]
    down = _best_share(sides.rows, theirs)
    # Tables whose rows are named alike may be batches of samples with the same features.
    unlike = [other for other in others if not _stems(sides) & _stems(other) or down]
    theirs = [*(r for other in others for r in other.rows), *(other.columns for other in unlike)]
    across = 0 if sides.has_default_names() else _best_share([sides.columns], theirs)
    if across > down and down < 0.5 and sides.rows:
        return {"the columns' names recur in another table": 3.5 if down < 0.1 else 2}
    if down > across and across < 0.5:
        return {"the rows' names recur in another table": -1}
    return {}


def _stems(sides: Sides) -> set[str]:
    return {names.stem(ids.loosely(name)) for name in sides.row_names}
