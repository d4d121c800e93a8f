"""Tell from a table's first rows where its titles and its header end, and its values begin."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from mvgraph.io.contents import listing
from mvgraph.io.options import Options
from mvgraph.io.tables.cells import MISSING, is_marked, is_number, is_padded, is_text
from mvgraph.io.tables.names import has_digit, is_heading
from mvgraph.io.tables.text import COMMENT, Record, extent, spaced, split, usual_width

_ROWS_SEEN = 30
_COLUMNS_SEEN = 30  # enough to judge a row by, however wide it is
Row = list[str]


@dataclass
class Head:
    """The top of a table."""

    width: int
    names: list[str] | None
    line: int | None  # of the names
    start: int  # the first record that holds values


def read_head(origin: str, records: list[Record], separator: str, options: Options) -> Head:
    """Find the header among comments, titles, and further rows that describe the columns."""
    comments = len(list(takewhile(lambda record: record[1].startswith(COMMENT), records)))
    comments %= len(records)  # if every line starts so, that is how the IDs do
    later = spaced(records[comments:], 12)
    later = [record for record in later if not record[1].startswith(COMMENT)] or later
    rows = [split(text, separator) for _, text in later]
    width = usual_width(rows)
    body = [row for row in rows[len(rows) > 1 :] if len(row) == width]

    def head_from(start: int) -> Head:
        top = records[start : start + _ROWS_SEEN]
        head = _Top(origin, top, separator, width, body, options).head()
        head.start += start
        return head

    head, start = head_from(comments), comments
    # Without a header below them, comments as wide as the table are its header or its first rows.
    while not head.names and start and len(split(records[start - 1][1], separator)) == width > 1:
        start -= 1
        head = head_from(start)
    if head.start == len(records):
        raise ValueError(f"{origin} has a header but no rows. Save or download it again.")
    return head


class _Top:
    """A table's first rows, to be compared with some of the `body` below them."""

    def __init__(
        self,
        origin: str,
        records: Sequence[Record],
        separator: str,
        width: int,
        body: list[Row],
        options: Options,
    ) -> None:
        self.origin, self.width, self.body, self.options = origin, width, body, options
        self.lines = [line for line, _ in records]
        self.rows = [split(text, separator) for _, text in records]
        self.numeric = [
            j
            for j in spaced(range(width), _COLUMNS_SEEN)
            if _mostly_numbers([row[j] for row in body])
        ]

    def head(self) -> Head:
        first = self._count_titles()
        header = self.options.header
        worded = self._rows_of_words() if header is not False else []
        if worded:
            first = worded[0] if header else self._names_among(worded)
        elif not (self._is_header(first) if header is None else header):
            return Head(self.width, None, None, first)
        start = first + 1
        while start < len(self.rows) - 1 and self._describes_columns(self.rows[start]):
            start += 1
        return Head(self.width, self._names(first), self.lines[first], start)

    def _aligned(self, row: Row) -> Row | None:
        """A row as wide as the table, if it can be its header."""
        if len(row) == self.width - 1:
            # Either R left out the name of the IDs, or each row ends in a separator.
            return ["", *row] if any(below[-1] for below in self.body) else [*row, ""]
        return row[: self.width] if extent(row) <= self.width <= len(row) else None

    def _over_numbers(self, row: Row) -> Row:
        aligned = self._aligned(row)
        return [aligned[j] for j in self.numeric] if aligned else []

    def _rows_of_words(self) -> list[int]:
        """The rows above the values that have words where those have numbers."""
        found: list[int] = []
        for i, row in enumerate(self.rows):
            cells = self._over_numbers(row)
            if 2 * sum(map(is_text, cells)) > len(cells):
                found.append(i)
            elif found or 2 * sum(map(is_number, cells)) >= len(cells) > 0:
                break
        # A first row of "n.d." is no header.
        return [i for i in found if len(set(self._over_numbers(self.rows[i]))) > 1] or (
            found if len(self.numeric) == 1 else []
        )

    def _names_among(self, worded: list[int]) -> int:
        """Names differ from one another, as units and groups need not."""

        def rank(i: int) -> tuple[int, bool, int]:
            row = self.rows[i]
            return (
                len(set(self._over_numbers(row)) - {""}),
                len(row) >= self.width,
                sum(map(bool, row[1:])),
            )

        first, *rivals = [i for i in worded if rank(i) == max(map(rank, worded))]
        for i in rivals:
            if self.rows[i][0] and self._describes_columns(self.rows[i]):
                raise ValueError(
                    f"{self.origin} could have its column names in line {self.lines[first]} or "
                    f"{self.lines[i]}. Pass {self.options.advice('header', True)} for the first, "
                    f"or {self.options.advice('skip_lines', self.lines[i] - 1)} for the second."
                )
        return first

    def _describes_columns(self, row: Row) -> bool:
        """Whether a row under the header holds units or groups, and is no sample."""
        cells = self._over_numbers(row)
        words = sum(map(is_text, cells))
        enough = words > 1 or (words == 1 and not row[0])
        return enough and not any(map(is_number, cells)) and not has_digit(row[0])

    def _count_titles(self) -> int:
        """A title fills one cell, or in a table without numbers, fewer than a header must."""
        filled = max(map(extent, self.body), default=1)
        for i, (row, below) in enumerate(pairwise(self.rows)):
            if len(row) == self.width - 1 and not self.numeric and not self._heads_text(below):
                return i
            if extent(row) >= (min(2, filled) if self.numeric else filled) or is_number(row[0]):
                return i
        return len(self.rows) - 1

    def _heads_text(self, row: Row) -> bool:
        """A class recurs and an ID mostly holds a digit; the names of their columns do neither."""
        if len(row) != self.width:
            return True
        if self.width > 1 and (not row[0] or is_heading(row[0])):
            return True
        others = [other for other in self.rows if other is not row and len(other) == self.width]
        recurs = any(other[-1] == row[-1] for other in others)
        return not (recurs or is_number(row[-1]) or (self.width > 1 and has_digit(row[0])))

    def _is_header(self, i: int) -> bool:
        """Judge a first row that has no words where the others have numbers."""
        first, body = self.rows[i], [r for r in self.rows[i + 1 : i + 21] if len(r) == self.width]
        if not body:
            return all(map(is_text, first[1:] or first))
        if not self.numeric:
            return self._heads_text(first)
        corner, below = first[0], [row[0] for row in body]
        if len(first) != self.width and _whole(first):
            return True
        if is_heading(corner) or (not corner and _whole(below) and any(below)):
            return True
        cells = self._over_numbers(first)
        if any(map(is_padded, cells[1:])) and not any(is_padded(c) for r in body for c in r[1:9]):
            return True
        if len(first) > 3 and first[-3:] == [str(len(first) + j) for j in (-3, -2, -1)]:
            return first[0] == "0" or self._ask(i)  # pandas numbers columns from 0
        odd_id = is_text(corner) and not has_digit(corner) and all(map(has_digit, below))
        under = [[row[j] for j in self.numeric] for row in body]
        doubtful = odd_id or any(map(is_text, cells)) or _stands_out(cells, under)
        return doubtful and self._ask(i)

    def _ask(self, i: int) -> bool:
        yes, no = (self.options.advice("header", value) for value in (True, False))
        raise ValueError(
            f"{self.origin}, line {self.lines[i]} ({listing(self.rows[i], 4)}) could be column "
            f"names or a sample. Say which with {yes} or {no}."
        )

    def _names(self, i: int) -> Row:
        if (names := self._aligned(self.rows[i])) is None:
            raise ValueError(
                f"{self.origin} has {len(self.rows[i]):,} names in its header, but {self.width:,} "
                f"cells in its rows. Give each column one name; if line {self.lines[i]} is a "
                f"title, pass {self.options.advice('skip_lines', self.lines[i])}."
            )
        return names


def _mostly_numbers(cells: Row) -> bool:
    known = [cell for cell in cells if cell not in MISSING]
    return 3 * sum(map(is_number, known)) > len(known)


def _whole(cells: Row) -> bool:
    return not any(map(is_marked, cells))


def _stands_out(cells: Row, body: list[Row]) -> bool:
    """Whether a row of numbers looks like names, such as IDs or wavelengths, as no other does."""

    def rising(row: Row) -> bool:
        if not all(re.fullmatch(r"\d+([.,]\d+)?", cell) for cell in row):
            return False
        return all(a < b for a, b in pairwise(float(cell.replace(",", ".")) for cell in row))

    def digits(row: Row) -> set[int]:
        return set(map(len, row))

    if len(set(cells)) < len(cells) or len(cells) < 2 or not all(map(is_number, cells)):
        return False
    if _whole(cells) and not any(map(_whole, body)):
        return True
    if len(cells) < 6:
        return False
    alike = sum(digits(row) == digits(cells) and _whole(row) for row in body)
    one_length = len(digits(cells)) == 1 and alike <= len(body) / 5
    return (_whole(cells) and one_length) or (rising(cells) and not any(map(rising, body)))
