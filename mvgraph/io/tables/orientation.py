"""Which side of each table holds the samples.

An option, the format, or names that recur in other files settle it. Failing those, a table has its
samples in rows, unless some sign speaks against that, and then it asks.
"""

import re
from collections.abc import Iterator, Sequence

from mvgraph.io.ids import Names, best_share
from mvgraph.io.tables import names
from mvgraph.io.tables.sides import Sides

_SHORT_SAMPLE_NAME = re.compile(r"^(s|id|cell|case|rep)[\W_]?\d+$", re.I)
_SYMBOL = re.compile(r"^[A-Z][A-Za-z]{1,6}-?\d{0,3}([A-Za-z]{1,3}\d?)?$")  # TP53, Cd8a, HLA-B

Verdict = tuple[bool, str] | None  # whether the samples are in columns, and why


def orient(tables: Sequence[Sides], samples: list[Names]) -> Iterator[tuple[Sides, bool]]:
    """Tell for each table whether it has its samples in columns, the surest one first.

    The caller adds each table's samples to `samples`, where they settle the next ones.
    """
    pending, in_rows = list(tables), list[Sides]()

    def verdicts() -> Iterator[tuple[Sides, Verdict]]:
        yield from ((sides, _settled(sides, samples)) for sides in pending)
        yield from ((sides, _by_accessions(sides)) for sides in pending)
        yield from ((sides, _judged(sides, pending, in_rows)) for sides in pending)
        raise ValueError(_in_doubt(pending[0], pending))

    while pending:
        sides, (turned, why) = next((s, verdict) for s, verdict in verdicts() if verdict)
        pending.remove(sides)
        in_rows += [] if turned else [sides]
        sides.table.notes.append(f"samples in {'columns' if turned else 'rows'} ({why})")
        yield sides, turned


def _settled(sides: Sides, samples: list[Names]) -> Verdict:
    table = sides.table
    if (choice := table.options.transposes(table.name)) is not None:
        return choice, "as given"
    fitted = [frozenset(table.options.fitted)] if table.options.fitted else []
    for known, what in (fitted, "features"), (samples, "samples"):
        if known and table.first_sample is None:
            down, across = best_share(sides.rows, known), best_share([sides.columns], known)
            if max(down, across) >= 0.1 and min(down, across) < min(0.5, max(down, across) / 2):
                return (across > down) == (what == "samples"), f"by the names of known {what}"
    if table.first_sample is not None or names.FORMAT_HEADING.fullmatch(sides.heading):
        return True, "as the format has them"
    return None


def _by_accessions(sides: Sides) -> Verdict:
    """Very few columns beside accessions of features may be one sample's measures."""
    if names.mostly(names.SAMPLE_ACCESSION, sides.row_names):
        return None
    if names.mostly(names.SAMPLE_ACCESSION, sides.column_names):
        return _turned(sides, "they have accessions")
    if names.mostly(names.FEATURE_ACCESSION, sides.row_names) and len(sides.block) > 4:
        return _turned(sides, "the rows have accessions of features")
    return None


def _judged(sides: Sides, pending: Sequence[Sides], in_rows: Sequence[Sides]) -> Verdict:
    """Go by names that recur in other tables, or by words that the values bear out."""
    for other in in_rows:
        if not other.only_numbered and best_share(sides.rows, [other.columns]) >= 0.5:
            raise ValueError(_describes_features(sides, other))
    signs, (down, across) = _signs(sides, pending), sides.recurrence(pending)
    if across and not down and sides.row_names and not sides.upright:
        # Tables share their samples, but so do batches their features.
        crosswise = any(best_share([sides.columns], other.rows) >= 0.3 for other in pending)
        if crosswise or sides.word_signs or ((signs or sides.serial) and not sides.serial_rows):
            return True, "the columns' names recur in another table"
    if not signs:
        return False, "as nothing speaks against it"
    if sides.word_signs and sides.serial and not sides.upright and sides.levels.rows_differ:
        return _turned(sides, f"{signs[0]}, and the values agree")
    return None


def _signs(sides: Sides, tables: Sequence[Sides]) -> list[str]:
    """All that speaks for samples in columns."""
    size, named, numbered = len(sides.table), bool(sides.row_names), sides.serial_rows
    if sides.upright or not (named or (sides.serial and not sides.only_numbered)):
        return sides.word_signs
    down, across = sides.recurrence(tables)
    listed = numbered and sides.heading.lower() in ("id", "sample")
    # Programs number features from 0, and people their samples from 1.
    coded = all(name.endswith(str(j)) for j, name in enumerate(sides.header))
    symbols = names.mostly(_SYMBOL, sides.row_names) and any(map(names.has_digit, sides.row_names))
    tall = named and size >= max(1000 if numbered else 100, 10 * len(sides.block))
    signs = {
        "the columns may be named like samples": (
            named and not numbered and names.mostly(_SHORT_SAMPLE_NAME, sides.column_names)
        ),
        "another table has the same names on both sides": (
            down and across and not listed and (sides.serial or not numbered)
        ),
        "the rows differ in level as features do": (
            (size >= 100 or not numbered or (sides.serial and not down))
            and sides.levels.rows_differ
        ),
        "the rows far outnumber the columns, which are all alike": (
            tall
            and not (listed or (coded and numbered) or sides.only_numbered)
            and sides.levels.columns_alike
        ),
        "the rows may be named like genes, and the columns are numbered": (
            symbols and sides.serial and not (numbered or coded or down or sides.only_numbered)
        ),
    }
    return sides.word_signs + [sign for sign, holds in signs.items() if holds]


def _turned(sides: Sides, why: str) -> Verdict:
    """Turn a table that no format and no other file vouches for, and say so."""
    undo = sides.table.options.advice("transpose", False)
    sides.table.remarks.append(f"took the columns for the samples, as {why} (else pass {undo})")
    return True, why


def _in_doubt(sides: Sides, tables: Sequence[Sides]) -> str:
    yes, no = (sides.table.options.advice("transpose", value) for value in (True, False))
    shown = f" (…, {', '.join(sides.header[-2:])})" if sides.header else ""
    merge = " If each file is one sample, merge the files into one table."
    return (
        f"{sides.table.origin} may have its samples in columns{shown}: {_signs(sides, tables)[0]}."
        f"{merge if len(sides.block) <= 4 and sides.recurrence(tables)[0] else ''} For samples in "
        f"columns pass {yes}, and for samples in rows {no}."
    )


def _describes_features(sides: Sides, other: Sides) -> str:
    sheets = len(other.table.options.names) > 1
    leave = f"pass views={[other.table.name]!r}" if sheets else "leave it out"
    return (
        f"{sides.table.origin} has a row for each feature of {other.table.origin}. If it only "
        f"describes them, {leave}; if its columns are further samples, pass "
        f"{sides.table.options.advice('transpose', True)}."
    )
