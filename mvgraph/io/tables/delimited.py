"""From delimited text to a `Table`. pandas parses the numbers, and IDs stay as they were typed."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mvgraph.io.files import check_fits, plain_name
from mvgraph.io.options import SEPARATORS, Options
from mvgraph.io.tables.cells import MISSING, Marks, find_marks, is_marked, to_numbers
from mvgraph.io.tables.head import Head, read_head
from mvgraph.io.tables.names import ID_HEADING
from mvgraph.io.tables.table import Table
from mvgraph.io.tables.text import (
    COMMENT,
    Record,
    columns_of,
    extent,
    find_records,
    find_separator,
    read_lines,
    spaced,
    split,
)

_BYTES_PER_CELL = 24  # float64, in the table and in two copies on the way to the graph
_BYTES_PER_TEXT = 70
_BATCH_CELLS = 1_000_000
_BATCH_ROWS = 500  # pandas pays for each column of each batch, so wide batches must not be short


def read_delimited(path: Path, name: str, options: Options, *, as_text: bool = False) -> Table:
    """Parse a text file. With `as_text`, every column is kept as it was typed."""
    lines, encoding = read_lines(path, options)
    spaces = plain_name(path).suffix.lower() not in (".csv", ".tsv", ".tab")
    rest = lines[options.skip_lines :] if options.skip_lines else lines
    try:
        separator = options.separator or find_separator(rest, spaces=spaces)
        table = parse_lines(str(path), name, lines, separator, options, as_text=as_text)
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(
            f"{path} is damaged, or has a quote that is never closed ({str(error).strip()})."
        ) from error
    word = next(word for word, mark in SEPARATORS.items() if mark == separator)
    table.notes[:0] = [f"encoding {encoding}", f"separator {word}"]
    return table


def parse_lines(
    origin: str, name: str, lines: list[str], separator: str, options: Options, *, as_text: bool
) -> Table:
    """Parse lines whose separator is known."""
    gct = _gct_sizes(lines)
    records = find_records(origin, lines, separator, options.skip_lines or (2 if gct else 0))
    head = read_head(origin, records, separator, options)
    geo = any(text.startswith("!series_matrix_table_begin") for _, text in records[: head.start])
    if gct:
        head.start = 1 + gct[3]
    body = _rows(origin, records[head.start :], separator, head.width, options)
    if gct and len(body) != gct[0]:
        raise ValueError(
            f"{origin} has {len(body):,} rows, but its second line says {gct[0]:,}. Download it "
            "again, or remove the first two lines."
        )
    check_fits(origin, (_BYTES_PER_CELL + as_text * _BYTES_PER_TEXT) * len(body) * head.width)

    texts = [text for _, text in body]
    seen = [split(text, separator) for text in spaced(texts, 16)]
    keep = range(head.width) if as_text else _columns_to_keep(head, seen, options)
    measured = (
        [] if as_text else spaced([j for j in range(head.width) if j == 1 or j not in keep], 40)
    )
    marks = find_marks(origin, [[row[j] for j in measured] for row in seen], separator, options)
    numbers, typed = _parse(origin, texts, separator, head.width, keep, marks, options)
    if not (marks.settled or as_text):  # the first numbers with a mark may lie anywhere
        rows, columns = _marked_cells(numbers, typed, keep)
        columns = sorted({*columns, *measured})
        seen = [*seen, *(split(texts[i], separator) for i in rows)]
        found = find_marks(origin, [[row[j] for j in columns] for row in seen], separator, options)
        if found != marks:
            marks = found
            numbers, typed = _parse(origin, texts, separator, head.width, keep, marks, options)

    places = np.array([line for line, _ in body])
    table = Table(name, origin, options, head.names, numbers, typed, places)
    header = f"header in line {head.line}" if head.names else "no header"
    table.notes = [header, f"values from line {places[0]}", f"decimal mark {marks.decimal!r}"]
    if gct or geo:
        table.annotations = 1 + gct[2] if gct else 1
    return table


def _gct_sizes(lines: Sequence[str]) -> list[int] | None:
    """A GCT file's numbers of rows, columns, annotation columns and annotation rows."""
    if len(lines) < 3 or lines[0].strip() not in ("#1.2", "#1.3"):
        return None
    sizes = lines[1].split()
    if len(sizes) not in (2, 4) or not all(size.isdecimal() and len(size) < 12 for size in sizes):
        return None
    return [*map(int, sizes), 1, 0][:4]


def _rows(
    origin: str, records: list[Record], separator: str, width: int, options: Options
) -> list[Record]:
    """Drop comments, and check the widths: pandas would pad a truncated row in silence."""
    if options.closing_rows:
        records = records[: -options.closing_rows]
    # Counting is enough unless a separator may be quoted; R quotes only the ID before it.
    unusual = [
        i
        for i, (_, text) in enumerate(records)
        if text.count(separator) != width - 1
        or text[0] in "#!"
        or separator == " "
        or ('"' in text and text.find(separator, 0, text.rfind('"')) >= 0)
    ]
    comments = set()
    for i in unusual:
        line, text = records[i]
        row = split(text, separator)
        if text.startswith(COMMENT) and (len(row) != width or extent(row) == 1 < width):
            comments.add(line)
        elif not extent(row) <= width <= len(row):
            left = len(records) - i + (options.closing_rows or 0)
            ending = options.advice("closing_rows", left)
            remedy = f"If the table ends above it, pass {ending}" if left <= 5 else "Mend it"
            raise ValueError(
                f"{origin}, line {line}: the other rows have {width:,} cells, but this one "
                f"{len(row):,}. {remedy}; the file may have been cut short."
            )
    rows = [record for record in records if record[0] not in comments] if comments else records
    if not rows:
        raise ValueError(f"{origin} has a header but no rows. Save or download it again.")
    return rows


def _columns_to_keep(head: Head, seen: list[list[str]], options: Options) -> set[int]:
    """The columns whose numbers may be names, so that 007 must stay 007."""
    named = {options.id_column, options.labels, *options.obs, *options.categories}
    named.update(options.long[:2] if isinstance(options.long, list) else ())
    first = [j for j in range(min(2, head.width)) if not any(is_marked(row[j]) for row in seen)]
    return {
        j
        for j, name in enumerate(head.names or map(str, range(head.width)))
        if j in first or name in named or not name or ID_HEADING.fullmatch(name)
    } | {j for j in range(head.width) if j in named and not isinstance(options.id_column, bool)}


def _parse(
    origin: str,
    texts: list[str],
    separator: str,
    width: int,
    keep: set[int] | range,
    marks: Marks,
    options: Options,
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """All cells as numbers, and as typed those of `keep` and of the columns that pandas refuses."""
    numbers = np.empty((len(texts), width))
    wanted, refused = np.array([j for j in range(width) if j not in keep]), set(keep)
    step = max(_BATCH_ROWS, _BATCH_CELLS // width)
    for start in range(0, len(texts) if len(wanted) else 0, step):
        rows = slice(start, start + step)
        frame = pd.read_csv(
            io.BytesIO("\n".join(texts[rows]).encode()),
            sep=separator,
            decimal=marks.decimal,
            header=None,
            usecols=wanted.tolist(),
            na_values=[*MISSING, *options.na_values],
            keep_default_na=False,
            skipinitialspace=True,
            low_memory=False,
        )
        if len(frame) != len(texts[rows]):
            raise ValueError(f"{origin} has a quote that is never closed. Remove it.")
        parsed = np.array([dtype.kind in "biuf" for dtype in frame.dtypes])
        refused.update(wanted[~parsed].tolist())
        frame = frame if parsed.all() else frame.loc[:, parsed]
        numbers[rows, wanted[parsed]] = frame.to_numpy(dtype=np.float64)

    if len(refused) > len(keep):
        check_fits(origin, _BYTES_PER_TEXT * len(texts) * len(refused))
    typed = columns_of(texts, separator, sorted(refused))
    for j, column in typed.items():
        numbers[:, j] = to_numbers(column.tolist(), marks)
        for mark in options.na_values:
            numbers[column == mark, j] = np.nan
    return numbers, typed


def _marked_cells(
    numbers: np.ndarray, typed: dict[int, np.ndarray], keep: set[int] | range
) -> tuple[list[int], list[int]]:
    """Some of the rows and columns that have numbers with a point or a comma."""
    marked = numbers != np.floor(numbers)
    marked &= numbers == numbers
    for j, cells in typed.items():
        marked[:, j] = [*map(is_marked, cells)] if j not in keep or j < 2 else False
    rows = spaced(np.flatnonzero(marked.any(axis=1)).tolist(), 30)
    return list(rows), list(spaced(np.flatnonzero(marked[list(rows)].any(axis=0)).tolist(), 40))
