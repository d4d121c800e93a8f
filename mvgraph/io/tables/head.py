"""Tell from a table's first rows where its titles and its header end, and its values begin."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from mvgraph.io.excerpts import listing, spaced
from mvgraph.io.options import Options
from mvgraph.io.tables.cells import MISSING, Row, is_marked, is_number, is_padded, is_text
from mvgraph.io.tables.names import has_digit, is_heading
from mvgraph.io.tables.text import COMMENT, extent, split, usual_width

_SEEN = 30  # rows from the top, and columns from all over


class Head(NamedTuple):
    """The top of a table."""

    width: int
    names: Row | None
    line: int | None  # of the names
    start: int  # the first row that holds values


def read_head(
    origin: str, lines: list[int], texts: list[str], separator: str, options: Options
) -> Head:
    """Find the header among comments, titles, and further rows that describe the columns."""
    # If all rows look like comments, that is how the IDs start.
    plain = [text for text in texts if not text.startswith(COMMENT)] or texts
    body = [split(text, separator) for text in spaced(plain, 12)]
    start = texts.index(plain[0])
    while True:
        top = {lines[i]: split(texts[i], separator) for i in range(start, len(texts))[:_SEEN]}
        head = _Top(origin, top, body, options).head()
        # Without a header below them, comments as wide as the table are its header or first rows.
        above = split(texts[start - 1], separator) if start else []
        if head.names or len(above) != head.width or head.width == 1:
            return head._replace(start=start + head.start)
        start -= 1


class _Top:
    """A table's first rows by their line, to be compared with some of the `body` below them."""

    def __init__(self, origin: str, top: dict[int, Row], body: list[Row], options: Options) -> None:
        self.origin, self.options, self.width = origin, options, usual_width(body)
        self.lines, self.rows = list(top), list(top.values())
        self.body = [row for row in body[1:] or body if len(row) == self.width]
        extents = sorted(map(extent, self.body)) or [self.width]
        self.filled = extents[len(extents) * 3 // 4]  # and no stray cell beside the table
        columns = {j: [row[j] for row in self.body] for j in spaced(range(self.filled), _SEEN)}
        self.numeric = [j for j, cells in columns.items() if _mostly_numbers(cells)]

    def head(self) -> Head:
        first, header = self._count_titles(), self.options.header
        if header is not False and (worded := self._rows_of_words()):
            first = worded[0] if header else self._names_among(worded)
        elif not (self._is_header(first) if header is None else header):
            return Head(self.width, None, None, first)
        if (names := self._aligned(self.rows[first])) is None:
            raise ValueError(
                f"{self.origin} has {len(self.rows[first]):,} names in its header, but "
                f"{self.width:,} cells in its rows. Give each column one name; if the first is a "
                f"title, pass {self.options.advice('skip_lines', self.lines[first])}."
            )
        start = first + 1
        while start < len(self.rows) - 1 and self._describes_columns(self.rows[start]):
            start += 1
        if start > first + 1 and len(set(names)) < len(names):  # each sample has several measures
            pairs = zip(names, self._aligned(self.rows[first + 1]) or names, strict=True)
            names = [f"{a} {b}" if a and names.count(a) > 1 else a for a, b in pairs]
        # Under several header rows, pandas gives the first column's name a row of its own.
        for i, row in enumerate(self.rows[start : start + 3], start):
            if i > 1 and self.numeric and extent(row) == 1 and is_heading(row[0]):
                names[0], start = row[0], i + 1
        return Head(self.width, names, self.lines[first], start)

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
        """The rows above the values that have different words where those have numbers."""
        found: list[int] = []
        for i, cells in enumerate(map(self._over_numbers, self.rows)):
            if 2 * sum(map(is_text, cells)) > len(cells):
                found += [i] if len(set(cells)) > 1 or len(cells) == 1 else []
            elif found or 2 * sum(map(is_number, cells)) >= len(cells) > 0:
                break
        return found

    def _names_among(self, worded: list[int]) -> int:
        """Names differ from one another, as units and groups need not."""

        def rank(row: Row) -> tuple[int, bool, int]:
            names = set(self._over_numbers(row)) - {""}
            return len(names), len(row) >= self.width, sum(map(bool, row[1:]))

        ranks = {i: rank(self.rows[i]) for i in worded}
        first, *rivals = [i for i in worded if ranks[i] == max(ranks.values())]
        for i in (i for i in rivals if self.rows[i][0] and self._describes_columns(self.rows[i])):
            raise ValueError(
                f"{self.origin} could have its column names in line {self.lines[first]} or "
                f"{self.lines[i]}. Pass {self.options.advice('header', True)} for the first, "
                f"or {self.options.advice('skip_lines', self.lines[i] - 1)} for the second."
            )
        return first

    def _describes_columns(self, row: Row) -> bool:
        """Whether a row under the header holds units or groups, and is no sample."""
        cells = self._over_numbers(row)
        if has_digit(row[0]) or row[0] in self.options.named or any(map(is_number, cells)):
            return False
        # One word throughout may be a sample's "n.d.".
        words = set(filter(is_text, cells)).difference(self.options.na_values)
        return len(words) > 1 or (len(words) == 1 and (not row[0] or is_heading(row[0])))

    def _count_titles(self) -> int:
        """A title fills one cell, or in a table without numbers, fewer than a header must."""
        needed = min(2, self.filled) if self.numeric else self.filled
        for i, (row, below) in enumerate(pairwise(self.rows)):
            from_r = len(row) == self.width - 1 and not (self.numeric or self._heads_text(below))
            if from_r or extent(row) >= needed or is_number(row[0]):
                return i
        return len(self.rows) - 1

    def _heads_text(self, row: Row) -> bool:
        """A class recurs and an ID mostly holds a digit; the names of their columns do neither."""
        if len(row) != self.width or (self.width > 1 and (not row[0] or is_heading(row[0]))):
            return True
        recurs = [other[-1] for other in self.rows if len(other) == self.width].count(row[-1]) > 1
        return not (recurs or is_number(row[-1]) or (self.width > 1 and has_digit(row[0])))

    def _is_header(self, i: int) -> bool:
        """Judge a first row that has no words where the others have numbers, or else ask."""
        first, body = self.rows[i], [row for row in self.rows[i + 1 :] if len(row) == self.width]
        if not body:
            return all(map(is_text, first[1:] or first))
        if not self.numeric:
            return self._heads_text(first)
        corner, below, cells = first[0], [row[0] for row in body], self._over_numbers(first)
        above_ids = is_heading(corner) or (not corner and any(below) and _whole(below))
        from_pandas = len(first) > 3 and first == [str(j) for j in range(len(first))]
        if above_ids or from_pandas or (len(first) != self.width and _whole(first)):
            return True
        odd_id = is_text(corner) and not has_digit(corner) and all(map(has_digit, below))
        under = [self._over_numbers(row) for row in body]
        if odd_id or any(map(is_text, cells)) or _stands_out(cells, under):
            yes, no = (self.options.advice("header", value) for value in (True, False))
            raise ValueError(
                f"{self.origin}, line {self.lines[i]} ({listing(first, 4)}) could be column names "
                f"or a sample. Say which with {yes} or {no}."
            )
        return False


def _mostly_numbers(cells: Row) -> bool:
    return 3 * sum(map(is_number, cells)) > sum(cell not in MISSING for cell in cells)


def _whole(cells: Row) -> bool:
    return not any(map(is_marked, cells))


def _stands_out(cells: Row, body: Sequence[Row]) -> bool:
    """Whether a row of numbers looks like names, such as IDs or wavelengths, as few others do."""

    def traits(row: Row) -> tuple[bool, ...]:
        many, rising = len(row) >= 6, row == sorted(row, key=lambda cell: (len(cell), cell))
        codes = many and _whole(row) and set(map(len, row)) == {len(cells[0])}
        return _whole(row), any(map(is_padded, row)), codes, many and rising

    if len(set(cells)) < max(2, len(cells)) or not all(map(is_number, cells)):
        return False
    shares = [sum(flags) / len(body) for flags in zip(*map(traits, body), strict=True)]
    return any(own and share <= 0.1 for own, share in zip(traits(cells), shares, strict=True))
