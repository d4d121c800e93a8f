"""What a cell holds: a number in any common spelling, a mark for an unknown value, or text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mvgraph.io.excerpts import spaced
from mvgraph.io.options import Options

MISSING = frozenset(
    {"", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "None"}
    | {"[Not Available]", "[Not Applicable]"}  # in the clinical tables of TCGA and cBioPortal
)
NO_LEVEL = MISSING - {"None"}  # "None" is a common name for a class, as of untreated samples
OTHER_MARK = {".": ",", ",": "."}
_SPACES = " '’\u00a0\u202f"  # these group thousands, and never mark decimals
_STARTS = frozenset("0123456789+−-.,iItTfF")
Row = list[str]


class Marks(NamedTuple):
    """The decimal mark, and the one that groups thousands if there is any."""

    decimal: str
    thousands: str = ""


def _grammar(marks: Marks) -> re.Pattern[str]:
    point, groups = re.escape(marks.decimal), marks.thousands + _SPACES
    return re.compile(
        rf"[+−-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+)(?:{point}\d*)?|{point}\d+)"
        r"(?:e[+-]?\d+)?|[+−-]?inf(?:inity)?|true|false",
        re.I | re.A,
    )


_with_point = _grammar(Marks(".", ",")).fullmatch
_with_comma = _grammar(Marks(",", ".")).fullmatch


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark, or a truth value."""
    return cell[:1] in _STARTS and bool(_with_point(cell) or _with_comma(cell))


def is_text(cell: str) -> bool:
    """Whether a cell is neither a number nor a mark for a missing one."""
    return cell not in MISSING and not is_number(cell)


def is_marked(cell: str) -> bool:
    """Whether a cell is a number with a point or a comma."""
    return ("." in cell or "," in cell) and is_number(cell)


def is_padded(cell: str) -> bool:
    """Whether a cell is a whole number with leading zeros, which makes it a name."""
    return len(cell) > 1 and cell[0] == "0" and cell.isdecimal()


def is_dotted(cell: str) -> bool:
    """Whether a cell is two whole numbers around a point, as the name 1.10 is."""
    group, _, member = cell.partition(".")
    return group.isdecimal() and member.isdecimal() and len(member) <= 4


def as_text(value: Any, decimal: str = ".") -> str:
    """A value as a cell of a text file would have it."""
    if isinstance(value, float):
        return "" if value != value else str(value).removesuffix(".0").replace(".", decimal)
    return str(value).strip()


def split_frame(
    frame: pd.DataFrame, typed: dict[int, Row], marks: Marks, options: Options
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """All cells as numbers, and as text the `typed` columns and those that hold more than numbers.

    It alters `frame`, whose own cells in the `typed` columns are not looked at.
    """
    texts = list(map(str.strip, chain(*typed.values())))
    if rest := [j for j, t in enumerate(frame.dtypes) if t.kind not in "biuf" and j not in typed]:
        stored = frame.take(rest, axis=1).to_numpy(dtype=object, na_value="").ravel("F").tolist()
        texts += [x.strip() if isinstance(x, str) else as_text(x, marks.decimal) for x in stored]
    others = [*typed, *rest]
    converted = to_numbers(texts, marks).reshape(-1, len(frame))
    frame.isetitem(sorted(others), converted[np.argsort(others)].T)  # it wants them in order
    numbers = np.require(frame.to_numpy(dtype=np.float64), requirements="W")
    for unknown in to_numbers(list(options.na_values), marks):
        numbers[numbers == unknown] = np.nan
    columns = np.array(texts, dtype=object).reshape(-1, len(frame))
    return numbers, dict(zip(others, columns, strict=True))


def to_numbers(cells: Sequence[str], marks: Marks) -> np.ndarray:
    """Convert cells, with NaN for those that are no number under these marks."""
    valid = _grammar(marks).fullmatch
    plain = str.maketrans("−" + marks.decimal, "-.", marks.thousands + _SPACES)
    truth = {"true": "1", "false": "0"}
    numbers = np.full(len(cells), np.nan)
    # Few words start like a number, so a column of names costs little.
    for i in [i for i, cell in enumerate(cells) if cell[:1] in _STARTS and valid(cell)]:
        numbers[i] = float(truth.get(cells[i].lower()) or cells[i].translate(plain))
    return numbers


def evident_marks(rows: Sequence[Row], separator: str) -> Marks | None:
    """The marks, if some number has only one reading, as 0.5 and 1,234.5 have but 1.234 has not."""
    marked = [cell for row in rows for cell in row if "." in cell or "," in cell]
    marked = list(filter(is_number, spaced(marked, 100)))
    points = [cell for cell in marked if not _with_comma(cell)]
    commas = [cell for cell in marked if not _with_point(cell)]
    if not (points or commas):
        return None
    decimal, telling = (".", points) if len(points) >= len(commas) else (",", commas)
    other = OTHER_MARK[decimal]
    # A column of fractions may have been pasted in with the other mark, unless that needs quotes.
    grouped = any(other in cell for cell in (marked if other == separator else telling))
    return Marks(decimal, other if grouped else "")


def usual_marks(origin: str, rows: Sequence[Row], separator: str, options: Options) -> Marks:
    """For numbers that all look like 1.234: the separator's usual decimal mark, or else ask."""
    usual = "," if separator == ";" else "."
    columns = [column for column in zip(*rows, strict=False) if any(map(is_marked, column))]
    marked = [cell for column in columns for cell in column if is_marked(cell)]
    if not marked:
        return Marks(usual)
    example = next((cell for cell in marked if usual not in cell), marked[0])
    mark, other = example[-4], OTHER_MARK[example[-4]]
    # Programs write 147 beside 1.710 when they group digits. A 0 or 1 may be a fraction's floor.
    whole = {cell for column in columns for cell in column if cell.isdecimal()} - {"0", "1"}
    longest = max((len(cell) for row in rows for cell in row if cell.isdecimal()), default=0)
    if mark == usual and (separator == "," or not (whole or longest == 3)):
        return Marks(usual)
    if mark == separator and longest == 3:
        return Marks(other, mark)
    raise ValueError(
        f"{origin} holds numbers such as {example}, whose {mark!r} could mark thousands or "
        f"decimals. If it is {example.replace(mark, '')}, pass {options.advice('decimal', other)}; "
        f"if it is a fraction, {options.advice('decimal', mark)}."
    )


def rare_spellings(cells: Iterable[str], preferred: Sequence[str] = ()) -> dict[str, str]:
    """Each cell that differs from a commoner or `preferred` one in case, width or a final point."""
    counts, usual, rare = Counter(cells), dict[str, str](), {}
    for cell in *preferred, *sorted(counts, key=lambda cell: (-counts[cell], cell)):
        first = usual.setdefault(unicodedata.normalize("NFKC", cell).lower().rstrip("."), cell)
        if first != cell and cell not in preferred:
            rare[cell] = first
    return rare
