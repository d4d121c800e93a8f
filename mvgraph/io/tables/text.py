"""Delimited text as lines, records and cells, before anything is known of their meaning."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, cast

import charset_normalizer
import numpy as np

from mvgraph.io.files import parsing, unpacked
from mvgraph.io.options import SEPARATORS, Options
from mvgraph.io.tables.cells import is_number

# A table has too few words to tell one Windows code page from another, so the rest need naming.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
COMMENT = ("#", "!", '"#')
_is_empty = re.compile(r'[\s,;|"]*+').fullmatch

#: A row's line number and text. A quoted cell can make it span several lines.
Record = tuple[int, str]
Items = TypeVar("Items", bound=Sequence[Any] | np.ndarray)


def read_lines(path: Path, options: Options) -> tuple[list[str], str]:
    """A text file's lines, and the encoding that they were read in."""
    data = unpacked(path, copies=3)
    allowed = [options.encoding] if options.encoding else _ENCODINGS
    found = charset_normalizer.from_bytes(
        data[:1000] if data.isascii() else data,  # which spares a copy of a large file
        cp_isolation=allowed,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    # The library ranks by how natural the text looks, which says little of a table's names.
    best = min(found, key=lambda match: match.encoding == "cp1252", default=None)
    with parsing(path, "text"):
        text = io.TextIOWrapper(io.BytesIO(data), best.encoding) if best else ()
        lines = [line.removesuffix("\n") for line in text]
    foreign = best and best.encoding == "cp1252" and best.chaos > 0.5 and not options.encoding
    if best is None or foreign or any("\0" in line for line in lines):
        raise ValueError(
            f"{path} is damaged, or is no kind of file that can be read. Save it as 'CSV UTF-8', "
            f"or name its encoding, as in {options.advice('encoding', 'cp1251')}."
        )
    return [line.removeprefix("\ufeff") for line in lines[:1]] + lines[1:], best.encoding


def spaced(items: Items, count: int) -> Items:
    """At most `count` items, from all over."""
    return cast(Items, items[:: max(1, -(-len(items) // count))])


def find_separator(lines: Sequence[str], *, spaces: bool) -> str:
    """Of the separators that split most rows alike, take the one that frees the most numbers."""
    filled = (line for line in lines if not (line.startswith(COMMENT) or _is_empty(line)))
    rows = list(islice(filled, 40)) or [line for line in lines[:40] if line]
    rows = [*rows[:1], *rows[1:][-8:]]
    scores = {}
    for separator in SEPARATORS.values():
        if (separator == " " and not spaces) or 2 * sum(separator in r for r in rows) < len(rows):
            continue
        if separator == "\t":  # other separators may occur within a cell, but a tab does not
            return separator
        cells = [split(row, separator) for row in rows]
        if (width := usual_width(cells)) > 1:
            # R's header is one cell short.
            alike = sum(len(row) == width for row in cells) + (len(cells[0]) == width - 1 > 1)
            numbers = sum(is_number(cell) for row in cells for cell in row[:20])
            scores[separator] = alike, numbers
    return max(scores, key=scores.__getitem__, default="\t")


def find_records(origin: str, lines: list[str], separator: str, skip: int) -> list[Record]:
    """The filled rows after the first `skip` lines. A quote inside an unquoted cell is text."""
    if separator == " ":
        lines = [line.strip(" ") for line in lines]
    numbered = islice(enumerate(lines, start=1), skip, None)
    records = [
        _completed(origin, record, numbered, separator) if '"' in line else record
        for record in numbered
        if (line := record[1])[:1].isalnum() or not _is_empty(line)
    ]
    if not records:
        raise ValueError(f"{origin} has no rows. Save or download it again.")
    return records


def _completed(origin: str, record: Record, following: Iterator[Record], separator: str) -> Record:
    """Add to a line those that an open quote takes in."""
    number, line = record
    if line.count('"') % 2 == 0 or line.startswith(("#", "!")):
        return record
    pieces = [line]
    unclosed = ValueError(f"{origin}, line {number}: a quote is never closed. Remove it.")

    def feed() -> Iterator[str]:
        yield line
        for _, piece in following:
            pieces.append(piece)
            yield piece
        raise unclosed

    next(csv.reader(feed(), delimiter=separator, skipinitialspace=True))
    if len(pieces) > 1 and not re.match(rf'([^"]|"")*+"\s*($|{re.escape(separator)})', pieces[-1]):
        raise unclosed
    return number, "\n".join(pieces)


def split(text: str, separator: str, most: int = -1) -> list[str]:
    """A record's cells without quotes and spaces. After the first `most`, the rest may be one."""
    if separator == " ":
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    elif '"' not in text:
        cells = text.split(separator, most)
    else:
        end = text.find(separator, text.rfind('"')) if most >= 0 else -1
        quoted = text if end < 0 else text[:end]
        cells = next(csv.reader([quoted], delimiter=separator, skipinitialspace=True))
        cells += [] if end < 0 else text[end + 1 :].split(separator, most)
    return list(map(str.strip, cells))


def columns_of(texts: Sequence[str], separator: str, columns: list[int]) -> dict[int, np.ndarray]:
    """The cells of some columns, in ascending order, from all records."""
    if columns == [0] and separator != " ":  # the usual case, at a third of the cost
        cells = [
            split(text, separator, 1)[0] if '"' in text else text.partition(separator)[0].strip()
            for text in texts
        ]
    else:
        rows = (split(text, separator, columns[-1] + 1) for text in texts) if columns else ()
        cells = [row[j] for row in rows for j in columns]
    flat = np.array(cells, dtype=object)
    return {j: flat[k :: len(columns)] for k, j in enumerate(columns)}


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The number of cells that most of the later rows have: titles and a header come first."""
    counts = Counter(map(len, rows[len(rows) // 2 :]))
    return max(counts, key=lambda width: (counts[width], width))


def extent(row: Sequence[str]) -> int:
    """The number of cells up to the last one that is filled."""
    count = len(row)
    while count and not row[count - 1]:
        count -= 1
    return count
