"""Tell from a table's first rows where its header, IDs and numbers are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from mvgraph.io.contents import Options, listing
from mvgraph.io.tables.text import (
    Record,
    extent,
    find_separator,
    is_number,
    is_text,
    split,
    usual_width,
)

ID_NAME = re.compile(
    r"(.*[\W_])?id|(?-i:.*[a-z]I[Dd])|index|name|unnamed: 0|"
    r"(sample|patient|subject|participant|specimen|barcode|case|cell|row)"
    r"([\W_]?(id|name|code|barcode|no|nr))?|(sample|patient|subject)[\W_]?number",
    re.I,
)
FEATURE_NAME = re.compile(
    r"(gene|feature|probe|protein|metabolite|transcript)s?([\W_].*|id)?", re.I
)
_FRACTION = re.compile(r"[+−-]?\d*[.,]\d+(e[+-]?\d+)?", re.I)
_GROUPED = re.compile(r"[+−-]?[1-9]\d{0,2}[.,]\d{3}")
_COLUMNS_SEEN = 200  # enough to judge a row by, however wide it is


@dataclass
class Head:
    """How to parse the rest of a table."""

    separator: str
    decimal: str
    start: int  # the first record that holds data
    width: int
    names: list[str] | None
    id_column: int | None
    doubtful_ids: bool


def read_head(path: Path, records: Sequence[Record], options: Options) -> Head:
    """Work out a table's form from its first records."""
    separator = find_separator(path, records)
    rows = [split(text, separator) for _, text in records]
    width = usual_width(rows)
    kept = [i for i, row in enumerate(rows) if len(row) == width or not row[0].startswith("#")]
    kept = kept[_count_titles([rows[i] for i in kept], width) :]
    first = rows[kept[0]]
    body = [rows[i] for i in kept[1:] if len(rows[i]) == width]

    header = options.header
    if header is None:
        header = _is_header(f"{path}, line {records[kept[0]][0]}", first, body)
    if header and len(kept) == 1:
        raise ValueError(f"{path} has a header but no rows. Save or download it again.")
    names = _column_names(path, first, body, width) if header else None
    if not header and len(first) == width:
        body = [first, *body]

    id_column, doubtful = _find_ids(path, names, body, options)
    cells = [c for row in body for j, c in enumerate(row[:_COLUMNS_SEEN]) if j != id_column]
    decimal = options.decimal or _find_decimal(path, separator, cells)
    return Head(separator, decimal, kept[int(header)], width, names, id_column, doubtful)


def _count_titles(rows: list[list[str]], width: int) -> int:
    """Count the rows above the table. They fill fewer cells than it does."""
    filled = max(extent(row) for row in rows if len(row) == width)
    full = next(i for i, row in enumerate(rows) if extent(row) >= filled)
    words = [is_text(cell) for cell in rows[full][1:filled][:_COLUMNS_SEEN]]
    if words and all(words) and not _mostly_words(rows[full + 1 :]):
        return full
    for i, row in enumerate(rows[:full]):
        only_name = (len(row), width, i + 1) == (1, 2, full)  # R's header over one feature
        if extent(row) > 1 or not is_text(row[0]) or only_name:
            return i
    return full


def _mostly_words(rows: list[list[str]]) -> bool:
    return bool(rows) and not any(is_number(c) for row in rows for c in row[1:_COLUMNS_SEEN])


def _is_header(place: str, first: list[str], body: list[list[str]]) -> bool:
    """A header differs in kind from the rows below it."""
    if not body:
        return all(map(is_text, first[1:] or first))
    if len(first) < len(body[0]) and _whole(first):
        return True
    corner, below = first[0], [row[0] for row in body]
    if ID_NAME.fullmatch(corner) or FEATURE_NAME.fullmatch(corner):
        return True
    if not corner and _whole(below):
        return True
    if is_text(corner) and not any(map(is_text, below)) and not any(map(is_number, first)):
        return True

    seen = range(min(len(first), len(body[0]), _COLUMNS_SEEN))
    numeric = [j for j in seen if any(is_number(row[j]) for row in body)]
    cells = [first[j] for j in numeric]
    words = sum(map(is_text, cells))
    if not cells or 2 * words > len(cells) or (len(cells) > 3 and _counts(cells, start=0)):
        return True
    numbered = [re.search(r"\d", cell) is not None for cell in (corner, *below)]
    odd_id = is_text(corner) and not numbered[0] and all(numbered[1:])
    if words or odd_id or _stands_out(cells, [[row[j] for j in numeric] for row in body]):
        raise ValueError(
            f"{place} ({listing(first, 4)}) could be column names or a sample. "
            "Say which with header=True or header=False."
        )
    return False


def _counts(cells: list[str], start: int) -> bool:
    return cells == [str(start + i) for i in range(len(cells))]


def _whole(cells: list[str]) -> bool:
    return not any(map(_FRACTION.fullmatch, cells))


def _stands_out(cells: list[str], body: list[list[str]]) -> bool:
    """Whether a row of numbers looks like names, such as IDs or wavelengths, as no other does."""

    def rising(row: list[str]) -> bool:
        if not all(re.fullmatch(r"\d+([.,]\d+)?", cell) for cell in row):
            return False
        return all(a < b for a, b in pairwise(float(cell.replace(",", ".")) for cell in row))

    if len(set(cells)) < len(cells) or len(cells) < 2 or not all(map(is_number, cells)):
        return False
    if _whole(cells) and not any(map(_whole, body)):
        return True
    return len(cells) >= 8 and rising(cells) and not any(map(rising, body))


def _column_names(path: Path, header: list[str], body: list[list[str]], width: int) -> list[str]:
    if len(header) == width - 1:
        # Either R left out the name of the IDs, or each row ends in a separator.
        return ["", *header] if any(row[-1] for row in body) else [*header, ""]
    if not extent(header) <= width <= len(header):
        raise ValueError(
            f"{path} has {len(header):,} names in its header, but {width:,} cells in its rows. "
            "Give each column one name, and remove any other line above the rows."
        )
    return header[:width]


def _find_ids(
    path: Path, names: list[str] | None, body: list[list[str]], options: Options
) -> tuple[int | None, bool]:
    """Return the column of IDs, and whether it could as well be a feature."""
    choice, width = options.id_column, len(body[0]) if body else 0
    if choice is False or not body:
        return None, False
    if choice is not None:
        if isinstance(choice, int) and choice is not True and 0 <= choice < width:
            return choice, False
        if isinstance(choice, str) and names and choice in names:
            return names.index(choice), False
        raise ValueError(
            f"{path} has no column {choice!r}. Give id_column a position from 0 to {width - 1}, "
            f"or one of its names: {listing(names or [], 5)}."
        )

    taken = {*options.skip_columns, options.labels}
    free = [
        j
        for j in range(width)
        if (not names or names[j] not in taken)
        and ((names and names[j]) or any(row[j] for row in body))
    ]
    if not free:
        return None, False
    cells = [row[free[0]] for row in body if row[free[0]]]
    if 2 * sum(not is_number(cell) for cell in cells) > len(cells) and any(map(is_text, cells)):
        return free[0], False
    if names:
        for j in free:
            if ID_NAME.fullmatch(names[j]) and (j == free[0] or _whole([r[j] for r in body])):
                return j, False
        if not names[free[0]]:
            return free[0], not _whole(cells)
    if any(re.fullmatch(r"0\d+", cell) for cell in cells):
        return free[0], False
    whole = {cell for cell in cells if cell.isdecimal()}
    if len(free) == 1 or len(whole) < 0.9 * len(body) or not _whole(cells):
        return None, False
    numbers = sorted(map(int, whole))
    return free[0], len(numbers) < 5 or numbers[-1] - numbers[0] >= len(body)


def _find_decimal(path: Path, separator: str, cells: list[str]) -> str:
    usual, other = ",." if separator == ";" else ".,"
    fractions = [cell for cell in cells if _FRACTION.fullmatch(cell)]
    unusual = [cell for cell in fractions if other in cell]
    if 2 * len(unusual) <= len(fractions):
        return usual
    if all(map(_GROUPED.fullmatch, unusual)):
        raise ValueError(
            f"{path} holds numbers such as {unusual[0]}, whose {other!r} could mark decimals or "
            f"thousands. Pass decimal={other!r}, or save the file without thousands separators."
        )
    return other
