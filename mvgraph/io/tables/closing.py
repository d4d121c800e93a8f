"""Rows at a table's end that sum it up or comment on it. They are told by their values."""

import re
import warnings

import numpy as np

from mvgraph.io.contents import listing
from mvgraph.io.tables.names import form, has_digit
from mvgraph.io.tables.table import Table
from mvgraph.io.tables.text import spaced

_MOST = 8
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median|sd)\W?", re.I)


def without_closing_rows(table: Table) -> Table:
    """Drop footnotes, and rows of sums, means, deviations and the like."""
    if table.options.closing_rows is not None or len(table) < 4:
        return table
    first = table.free[0] if table.free else 0
    if table.names[first] == "" and first + 1 in table.text_columns and table.is_whole(first):
        first += 1  # R's row numbers
    named = first in table.words or (first in table.typed and table.typed[first][-1] == "")
    names = table.typed[first] if named else None
    most = min(_MOST, len(table) - 3)
    if names is not None:  # a row that is numbered like the first ones is one of them
        usual = {form(name) for name in names[: min(20, len(table) // 2)] if has_digit(name)}
        most = next((k for k in range(most) if form(names[-1 - k]) in usual), most)
    if most == 0:
        return table

    columns = [j for j in table.free if j not in table.text_columns and j >= first + named]
    values = table.numbers[:, list(spaced(columns, 24))]
    stands_out = names is not None and all(map(has_digit, names[:3])) and not has_digit(names[-1])
    end = len(table)
    while names is not None and end > len(table) - most and _is_footnote(table, first, end - 1):
        end -= 1
    for count in range(most - (len(table) - end), 0, -1):
        if _sum_up(values[: end - count], values[end - count : end], stands_out):
            end -= count
            break
    if names is not None and _SUMMARY.fullmatch(names[end - 1]):
        drop, keep = (table.options.advice("closing_rows", n) for n in (len(table) - end + 1, 0))
        raise ValueError(
            f"{table.origin}, line {table.lines[end - 1]}: {names[end - 1]!r} is named like a "
            f"summary, but is none of the rows above. Leave it out with {drop}, or pass {keep}."
        )
    if end == len(table):
        return table
    table.notes.append(f"closing rows left out: line {listing(table.lines[end:])}")
    return table.rows(slice(end))


def _is_footnote(table: Table, first: int, i: int) -> bool:
    """Whether a row holds only a phrase, in a column that has none above."""
    others = any(flags[i] for j, flags in table.words.items() if j != first)
    phrase = " " in table.typed[first][i] and not any(" " in n for n in table.typed[first][:3])
    return phrase and not others and bool(np.isnan(table.numbers[i]).all())


def _sum_up(body: np.ndarray, rows: np.ndarray, stands_out: bool) -> bool:
    """Whether each of the `rows` is a statistic of the `body`, and not by chance."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # of empty columns
        known = (body == body).sum(axis=0)
        total = np.nansum(body, axis=0)
        mean = total / known
        spread = np.sqrt(np.nansum((body - mean) ** 2, axis=0) / (known - 1))
        spread[spread < 1e-9 * abs(mean)] = 0
        telling = [total, mean, spread, spread * np.sqrt(1 - 1 / known)]
        slack = _rounding(rows) + 1e-3 * spread

        def equal(statistics: list[np.ndarray]) -> np.ndarray:
            """For each row, the most columns in which it equals one of the statistics."""
            close = abs(rows - np.array(statistics)[:, None]) <= slack
            return (close & (spread > 0)).sum(axis=2).max(axis=0)

        filled = ((rows == rows) & (spread > 0)).sum(axis=1)
        sharp = ((rows == rows) & (slack < spread / 10)).sum(axis=1)
        # In sparse data, a row of zeros rounds to the means, and equals the medians.
        sure = (equal(telling) >= 0.8 * filled) & (sharp >= (2 if stands_out else 3))
        sure |= stands_out & (equal([total]) == filled) & (filled > 0) & np.nan_to_num(rows).any(1)
        if not sure.any():
            return False
        quantiles = np.nanquantile(body, [0, 0.25, 0.5, 0.75, 1], axis=0)
        others = [*quantiles, known, spread**2, spread / np.sqrt(known)]
        return bool((equal([*telling, *others]) >= np.maximum(0.8 * filled, 1)).all())


def _rounding(rows: np.ndarray) -> np.ndarray:
    """For each row, half a unit of the last decimal that it shows."""
    exact = [np.isclose(rows, rows.round(d), 1e-12, 0, equal_nan=True).all(1) for d in range(7)]
    return 0.5 * 10.0 ** -(7 - np.sum(exact, axis=0))[:, None]
