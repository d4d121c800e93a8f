"""From delimited text to a `Table`. pandas parses the numbers, and IDs stay as they were typed."""

import csv
import heapq
import io
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mvgraph.io.excerpts import listing, spaced
from mvgraph.io.files import check_fits, plain_name
from mvgraph.io.options import SEPARATORS, Options
from mvgraph.io.tables import cells, text
from mvgraph.io.tables.cells import Marks, Row
from mvgraph.io.tables.head import Head, read_head
from mvgraph.io.tables.names import ID_HEADING
from mvgraph.io.tables.table import Table
from mvgraph.io.tables.text import COMMENT, split

_BYTES_PER_CELL = 24  # float64, in the table and in two copies on the way to the graph
_BYTES_PER_TEXT = 70


def read_delimited(path: Path, name: str, options: Options) -> Table:
    """Parse a text file."""
    lines, encoding = text.read_lines(path, options)
    spaces = plain_name(path).suffix.lower() not in (".csv", ".tsv", ".tab")
    try:
        rest = lines[options.skip_lines :]
        separator = options.separator or text.find_separator(rest, spaces=spaces)
        table = parse_lines(str(path), name, lines, separator, options, None)
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(
            f"{path} is damaged, or has a quote that is never closed ({str(error).strip()})."
        ) from error
    word = next(word for word, mark in SEPARATORS.items() if mark == separator)
    table.notes[:0] = [f"encoding {encoding}", f"separator {word}"]
    if encoding == "cp1252" and not options.encoding:
        table.remarks.append("read as Windows-1252, so name its encoding= if letters look wrong")
    return table


def parse_lines(
    origin: str, name: str, lines: list[str], separator: str, options: Options, marks: Marks | None
) -> Table:
    """Parse lines whose separator is known, and perhaps their `marks`."""
    gct = _gct_sizes(lines)
    places, texts = text.find_rows(origin, lines, separator, options.skip_lines or 2 * bool(gct))
    end = max(1, len(texts) - (options.closing_rows or 0))
    del places[end:], texts[end:]
    widths = text.count_cells(texts, separator)
    trimmed = [places[i] for i in _pad_trimmed(texts, widths, separator)]
    head = read_head(origin, places, texts, separator, options)
    start = 1 + gct[3] if gct else head.start
    above = dict(zip(places[:start], texts, strict=False))
    del places[:start], texts[:start], widths[:start]
    if comments := _comments(origin, places, texts, widths, separator, head.width, options):
        places = [line for i, line in enumerate(places) if i not in comments]
        texts = [row for i, row in enumerate(texts) if i not in comments]
    if not texts:
        raise ValueError(f"{origin} has a header but no rows. Save or download it again.")
    if gct and len(texts) != gct[0]:
        raise ValueError(
            f"{origin} has {len(texts):,} rows, but its second line says {gct[0]:,}. Download it "
            "again, or remove the first two lines."
        )
    seen = [split(row, separator) for row in spaced(texts, 12)]
    typed = _columns_of_names(head, seen, options)
    words = len(typed) + sum(map(cells.is_text, seen[-1]))
    check_fits(origin, len(texts) * (_BYTES_PER_CELL * head.width + _BYTES_PER_TEXT * words))
    names = {0} if options.as_text else typed - {1}
    marks = marks or _find_marks(origin, texts, names, separator, options)
    first = [0, 1] if head.width > 1 and seen[0][0].isdecimal() else [0]  # after row numbers
    typed = typed | {j for j in first if all(cells.is_dotted(row[j]) for row in seen)}
    frame, as_typed = _parse(texts, separator, head.width, typed, marks, options)
    if len(frame) != len(texts):
        raise ValueError(f"{origin} has a quote that is never closed. Remove it.")

    numbers, columns = cells.split_frame(frame, as_typed, marks, options)
    table = Table(name, origin, options, head.names, numbers, columns, np.array(places))
    header = f"header in line {head.line}" if head.names else "no header"
    table.notes = [header, f"values from line {places[0]}", f"decimal mark {marks.decimal!r}"]
    table.leave_out("lines", [n for n in above if head.line and n > head.line])
    if trimmed:
        table.remarks.append(f"lines {listing(trimmed, 3)} end early, so their rest is unknown")
    if gct:
        table.first_sample = 1 + gct[2]
    elif any(row.startswith("!series_matrix_table_begin") for row in above.values()):
        table.first_sample = 1
    return table


def _gct_sizes(lines: Sequence[str]) -> list[int] | None:
    """A GCT file's numbers of rows, columns, annotation columns and annotation rows."""
    if len(lines) < 3 or lines[0].strip() not in ("#1.2", "#1.3"):
        return None
    sizes = lines[1].split()
    if len(sizes) not in (2, 4) or not all(size.isdecimal() and len(size) < 12 for size in sizes):
        return None
    return [*map(int, sizes), 1, 0][:4]


def _pad_trimmed(texts: list[str], widths: list[int], separator: str) -> list[int]:
    """Complete the rows, if their writer left out empty cells at their ends. Tell which."""
    if separator == " " or min(widths) == (width := max(widths)):
        return []
    below = range(widths.index(width) + 1, len(texts))
    rows = [i for i in below if widths[i] > 1 and not texts[i].startswith(COMMENT)]
    short = [i for i in rows if widths[i] < width]
    habit = max(2, len(rows) / 20) < len(short) < len(rows)
    if not habit or any(texts[i].endswith(separator) for i in rows):
        return []
    for i in short:
        texts[i], widths[i] = texts[i] + separator * (width - widths[i]), width
    return short


def _comments(
    origin: str,
    places: list[int],
    texts: list[str],
    widths: list[int],
    separator: str,
    width: int,
    options: Options,
) -> set[int]:
    """Find comments, and check the other rows' widths: pandas would pad a cut one in silence."""
    comments = set()
    for i in (i for i, row in enumerate(texts) if widths[i] != width or row.startswith(COMMENT)):
        filled = text.extent(split(texts[i], separator))
        if texts[i].startswith(COMMENT) and (widths[i] != width or filled == 1 < width):
            comments.add(i)
        elif not filled <= width <= widths[i]:
            left = len(texts) - i + (options.closing_rows or 0)
            ending = options.advice("closing_rows", left)
            remedy = f"If the table ends above it, pass {ending}" if left <= 5 else "Mend it"
            raise ValueError(
                f"{origin}, line {places[i]}: the other rows have {width:,} cells, but this one "
                f"{widths[i]:,}. {remedy}; the file may have been cut short."
            )
    return comments


def _columns_of_names(head: Head, seen: list[Row], options: Options) -> set[int]:
    """The columns whose numbers may be names, so that 007 must stay 007."""
    if options.as_text:
        return set(range(head.width))
    named = {"", *options.named}
    named.update(options.long[:2] if isinstance(options.long, list) else ())
    typed = set()
    for j, name in enumerate(head.names or map(str, range(head.width))):
        is_id = options.id_column in (name, j) and not isinstance(options.id_column, bool)
        leading = j < 2 and not any(cells.is_marked(row[j]) for row in seen)
        odd = cells.is_padded(seen[0][j]) or (len(seen[0][j]) > 15 and seen[0][j].isdecimal())
        if is_id or leading or odd or name in named or ID_HEADING.fullmatch(name):
            typed.add(j)
    return typed


def _find_marks(
    origin: str, texts: Sequence[str], names: set[int], separator: str, options: Options
) -> Marks:
    """Judge by some rows or, since marks may be rare, by those that have the most."""
    if options.decimal:
        return Marks(options.decimal, cells.OTHER_MARK[options.decimal])

    def values(rows: Sequence[str]) -> list[Row]:
        return [[c for j, c in enumerate(split(row, separator)) if j not in names] for row in rows]

    if marks := cells.evident_marks(rows := values(spaced(texts, 6)), separator):
        return marks
    # Searching is far quicker than counting, and a table of counts has nothing to count.
    comma = '"' if separator == "," else ","
    marked = (row for row in texts if "." in row or comma in row)
    rows += values(heapq.nlargest(12, marked, key=lambda row: row.count(".") + row.count(",")))
    if marks := cells.evident_marks(rows, separator):
        return marks
    if separator != "," and any(cells.is_marked(cell) for row in rows for cell in row):
        # Beside 1.234, it is 987 that betrays thousands, and it may be in a single row.
        short = re.compile(r"(?<![\w.,])\d{2,3}(?![\w.,])").findall
        rows += values(heapq.nlargest(12, texts, key=lambda row: len(short(row))))
    return cells.usual_marks(origin, [] if options.as_text else rows, separator, options)


def _parse(
    texts: Sequence[str],
    separator: str,
    width: int,
    names: set[int],
    marks: Marks,
    options: Options,
) -> tuple[pd.DataFrame, dict[int, Row]]:
    """The cells as pandas reads them, but those of the columns of `names` apart, as typed."""
    typed: dict[int, Row] = {j: [] for j in sorted(names)}
    grouped = marks.thousands and _well_grouped("\n".join(texts), separator, marks.thousands)
    body = io.BytesIO()
    for i in range(0, len(texts), 100):  # which spares a copy of the whole text
        body.write("\n".join([*texts[i : i + 100], ""]).encode())
    data = body.getvalue()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # of words among numbers
        frame = pd.read_csv(
            io.BytesIO(data),
            sep=separator,
            decimal=marks.decimal,
            thousands=marks.thousands if grouped else None,
            header=None,
            usecols=range(width),
            converters={j: column.append for j, column in typed.items()},
            na_values=[*cells.NO_LEVEL, *options.na_values],
            keep_default_na=False,
            skipinitialspace=b" " in data,  # it slows the parser by a third
            low_memory=len(data) > 2**23,  # a small table is parsed faster in one piece
        )
    return frame, typed


def _well_grouped(body: str, separator: str, mark: str) -> bool:
    """Whether pandas may drop this mark from all numbers. It would make 15 of 1,5."""
    if mark == separator:
        body = " ".join(body.split('"')[1::2])
    m = re.escape(mark)
    return not re.search(rf"{m}(?<=\d{m})(?:(?!\d{{3}}(?!\d))|(?<=\d{{4}}{m})|(?<=\D0{m}))", body)
