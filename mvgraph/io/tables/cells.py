"""What a cell holds: a number in any common spelling, a mark for an unknown value, or text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from mvgraph.io.options import Options

MISSING = frozenset(
    {"", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "None"}
)
NO_LEVEL = MISSING - {"None"}  # "None" is a common name for a class, as of untreated samples
_SPACES = " '’\u00a0\u202f"  # these group thousands, and never mark decimals
_NUMBER = re.compile(
    rf"[+−-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|\d{{1,3}}([.,{_SPACES}]\d{{3}})+([.,]\d+)?"
    r"|inf(inity)?)|true|false",
    re.I | re.A,
)
_STARTS = frozenset("0123456789+−-.,iItTfF")
_IN_DOUBT = re.compile(r"[+−-]?[1-9]\d{0,2}[.,]\d{3}")


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark, or a truth value."""
    return _NUMBER.fullmatch(cell) is not None


def is_text(cell: str) -> bool:
    """Whether a cell is neither a number nor a mark for a missing one."""
    return cell not in MISSING and not is_number(cell)


def is_marked(cell: str) -> bool:
    """Whether a cell is a number with a point or a comma."""
    return ("." in cell or "," in cell) and is_number(cell)


def is_padded(cell: str) -> bool:
    """Whether a cell is a whole number with leading zeros, which makes it a name."""
    return len(cell) > 1 and cell[0] == "0" and cell.isdecimal()


def plain_spelling(level: str) -> str:
    """A level without what differs when several people type it: case, width and a final point."""
    return unicodedata.normalize("NFKC", level).lower().rstrip(".")


def one_spelling(cells: Sequence[str], preferred: Sequence[str] = ()) -> dict[str, str]:
    """For each distinct cell, the `preferred` or else the most common spelling of its level."""
    counts = Counter(cells)
    spellings: dict[str, str] = {}
    for level in *preferred, *sorted(counts, key=lambda level: (-counts[level], level)):
        spellings.setdefault(plain_spelling(level), level)
    # Where case is all that tells the levels apart, as in AA, Aa and aa, it is meant.
    return {c: spellings[plain_spelling(c)] if len(spellings) > 1 else c for c in counts}


class Marks(NamedTuple):
    """The decimal mark. Once it is `settled`, the other one may group thousands."""

    decimal: str
    settled: bool


def find_marks(
    origin: str, rows: Sequence[Sequence[str]], separator: str, options: Options
) -> Marks:
    """Tell from some rows whether 1.234 is a fraction or a thousand, or else ask."""
    if options.decimal:
        return Marks(options.decimal, True)
    cells = [cell for row in rows for cell in row if "." in cell or "," in cell]
    telling = (cell for cell in cells if is_number(cell) and not _IN_DOUBT.fullmatch(cell))
    if clear := list(map(_decimal_mark, islice(telling, 25))):
        return Marks(max(".,", key=clear.count), True)
    marked = list(filter(is_number, cells))
    usual = "," if separator == ";" else "."
    if not marked:
        return Marks(usual, False)
    mark = max(".,", key=[cell[-4] for cell in marked].count)
    other = ",."[mark == ","]
    # Small whole numbers beside those with three decimals speak for thousands, above all in the
    # same column: no program writes both 147 and 1.710 unless it groups digits.
    columns = [" ".join(column) for column in zip(*rows, strict=True)]
    whole = [re.findall(r"(?<!\S)-?([1-9]\d*)(?!\S)", column) for column in columns]
    small = any(max(map(len, column), default=0) == 3 for column in whole)
    mixed = [
        c
        for column, own in zip(columns, whole, strict=True)
        if own
        for c in _IN_DOUBT.findall(column)
    ]
    if (mark, separator) == (".", ",") or (mark == usual and not (mixed or small)):
        return Marks(mark, False)
    sure = marked if small and mark == separator else mixed
    if len(sure) >= 5 and any(cell.endswith("0") for cell in sure):
        return Marks(other, True)
    example = next(cell for cell in marked if mark in cell)
    raise ValueError(
        f"{origin} holds numbers such as {example}, whose {mark!r} could mark thousands or "
        f"decimals. If it is {example.replace(mark, '')}, pass {options.advice('decimal', other)}; "
        f"if it is a fraction, {options.advice('decimal', mark)}."
    )


def _decimal_mark(number: str) -> str:
    last = number[max(number.rfind("."), number.rfind(","))]
    return last if number.count(last) == 1 else ",."[last == ","]


def to_numbers(cells: list[str], marks: Marks) -> np.ndarray:
    """Convert cells, with NaN for those that are no number under these marks."""
    point = re.escape(marks.decimal)
    groups = _SPACES + (",."[marks.decimal == ","] if marks.settled else "")
    valid = re.compile(
        rf"[+−-]?(([1-9]\d{{0,2}}([{groups}]\d{{3}})+|\d+)({point}\d*)?|{point}\d+)(e[+-]?\d+)?"
        r"|[+−-]?inf(inity)?|true|false",
        re.I | re.A,
    ).fullmatch
    plain = str.maketrans("−" + marks.decimal, "-.", groups)
    truth = {"true": "1", "false": "0"}
    numbers = np.full(len(cells), np.nan)
    # Few words start like a number, so a column of names costs little.
    for i in [i for i, cell in enumerate(cells) if cell[:1] in _STARTS and valid(cell)]:
        numbers[i] = float(truth.get(cells[i].lower()) or cells[i].translate(plain))
    return numbers
