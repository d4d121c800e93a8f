"""Rows at a table's end that sum it up or comment on it. They are told by their values."""

import warnings

import numpy as np

from mvgraph.io.excerpts import spaced
from mvgraph.io.tables.keys import find_keys
from mvgraph.io.tables.names import LIMIT_NAME, SUMMARY_NAME, form, has_digit
from mvgraph.io.tables.table import Table

_MOST = 8
_SUMMARY = ("total", "totals", "grand total", "sum", "mean", "average", "median", "sd")


def without_closing_rows(table: Table) -> Table:
    """Drop footnotes, and rows of sums, means, deviations and the like."""
    if table.options.closing_rows is not None or len(table) < 4:
        return table
    found = find_keys(table)
    keys = [key for key in found if key.is_name or (key.headed and key.running)]
    naming = next((key.column for key in keys if key.is_name), keys[0].column if keys else -1)
    end, most, apart = len(table), min(_MOST, len(table) - 3), False
    if keys:  # a row that is numbered like the first ones is one of them
        names = table.cells(naming).to_numpy()
        usual = {form(name) for name in names[: min(20, len(table) // 2)] if has_digit(name)}
        if not (most := next((k for k in range(most) if form(names[-1 - k]) in usual), most)):
            return table
        numbered = np.mean([*map(has_digit, spaced(names[:-most], 20))]) > 0.8
        apart = not names[-1] or (bool(numbered) and not has_digit(names[-1]))
        while end > len(table) - most and _is_footnote(table, naming, end - 1):
            end -= 1

    outside = {*table.text_columns, *(key.column for key in found if key.is_name or key.running)}
    values = table.numbers[:end, spaced([j for j in table.free if j not in outside], 24)]
    count = count_summaries(values, most - (len(table) - end), apart=apart)
    end -= count
    for i in range(len(table) - most, end) if keys else ():
        # Max is also a name and a gene, so most words count only below numbered rows.
        plain = all(name.lower().strip(":.") in _SUMMARY for name in names[i:end])
        if plain or LIMIT_NAME.fullmatch(names[i]) or (apart and SUMMARY_NAME.fullmatch(names[i])):
            raise _in_doubt(table, i, f"{names[i]!r} is named like a summary")
    if count and not apart:  # a sample that was filled in has the others' means too
        raise _in_doubt(table, end, "this row's values sum up those above")
    table.leave_out("closing lines", table.lines[end:].tolist())
    return table.rows(slice(end)) if end < len(table) else table


def _in_doubt(table: Table, i: int, why: str) -> ValueError:
    drop, keep = (table.options.advice("closing_rows", n) for n in (len(table) - i, 0))
    place = f"{table.origin}, line {table.lines[i]}"
    return ValueError(f"{place}: {why}. If it is a summary, pass {drop}; if not, {keep}.")


def _is_footnote(table: Table, naming: int, i: int) -> bool:
    """Whether a row holds only a phrase, in a column that has none above, or is HTSeq's tally."""
    names = table.typed[naming]
    others = any(flags[i] for j, flags in table.words.items() if j != naming)
    phrase = " " in names[i] and not any(" " in name for name in names[:3])
    tally = names[i].startswith("__") and not names[0].startswith("__")
    return tally or (phrase and not others and bool(np.isnan(table.numbers[i]).all()))


def count_summaries(values: np.ndarray, most: int, *, apart: bool) -> int:
    """How many last rows are statistics of the rest. Names that stand `apart` lower the bar."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # of empty columns
        found = (n for n in range(most, 0, -1) if _sum_up(values[:-n], values[-n:], apart))
        return next(found, 0)


def _sum_up(body: np.ndarray, rows: np.ndarray, apart: bool) -> bool:
    """Whether each of the `rows` is a statistic of the `body`, and not by chance."""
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
    # In sparse data, a row of zeros rounds to the means, and equals the medians.
    sharp = ((rows != 0) & (rows == rows) & (slack < spread / 10)).sum(axis=1)
    if apart:
        telling.append(np.nanmedian(body, axis=0))
    sure = (equal(telling) >= 0.8 * filled) & (sharp >= (2 if apart else 3))
    sure |= apart & (equal([total]) == filled) & (filled > 0) & np.nan_to_num(rows).any(axis=1)
    if not sure.any():
        return False
    quantiles = np.nanquantile(body, [0, 0.25, 0.5, 0.75, 1], axis=0)
    others = [*quantiles, known, spread**2, spread / np.sqrt(known), 100 * spread / mean]
    return bool((equal([*telling, *others]) >= np.maximum(0.8 * filled, 1)).all())


def _rounding(rows: np.ndarray) -> np.ndarray:
    """For each row, half a unit of the last decimal that it shows."""
    exact = [(~(abs(rows - rows.round(d)) > 1e-12 * abs(rows))).all(axis=1) for d in range(7)]
    return 0.5 * 10.0 ** -(7 - np.sum(exact, axis=0))[:, None]
