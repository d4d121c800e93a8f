"""Delimited text as records and cells, before anything is known of their meaning."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
MISSING = frozenset(
    {"", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "None"}
)
_NUMBER = re.compile(r"[+−-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf(inity)?)|true|false", re.I)


#: A row's line number and text. A quoted cell can make it span several lines.
Record = tuple[int, str]


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark, or a truth value."""
    return _NUMBER.fullmatch(cell) is not None


def is_text(cell: str) -> bool:
    """Whether a cell is neither a number nor a mark for a missing one."""
    return cell not in MISSING and not is_number(cell)


def plain_name(path: Path) -> Path:
    """The file's name without ``.gz``."""
    return Path(path.stem if path.suffix.lower() == ".gz" else path.name)


@contextmanager
def open_records(path: Path) -> Iterator[tuple[Iterator[Record], Callable[[], float]]]:
    """Stream a UTF-8 file's filled rows, with a function that gives the share of it read so far."""
    try:
        with path.open("rb") as raw:
            data = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
            with io.TextIOWrapper(data, encoding="utf-8-sig") as lines:
                yield _records(path, lines), lambda: raw.tell() / path.stat().st_size
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (EOFError, gzip.BadGzipFile, zlib.error, csv.Error) as error:
        raise ValueError(
            f"{path} is damaged, or is not a table ({error}). Save or download it again."
        ) from error


def _records(path: Path, lines: Iterator[str]) -> Iterator[Record]:
    is_empty = re.compile(r'[\s,;|"]*+').fullmatch
    numbered = enumerate(lines, start=1)
    for number, line in numbered:
        if '"' in line and line.count('"') % 2:
            pieces = [line]
            for _, piece in numbered:
                pieces.append(piece)
                if piece.count('"') % 2:
                    break
            else:
                raise ValueError(f"{path}, line {number}: a quote is never closed. Remove it.")
            line = "".join(pieces)
        if "\0" in line:  # the parser would end the cell there
            raise ValueError(f"{path} is damaged, or is not UTF-8 text. Save it as 'CSV UTF-8'.")
        if not is_empty(line):
            yield number, line


def split(text: str, separator: str) -> list[str]:
    """The cells of a record, without quotes and surrounding spaces."""
    if '"' in text or separator == " ":
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    else:
        cells = text.split(separator)
    return list(map(str.strip, cells))


def find_separator(path: Path, records: Sequence[Record]) -> str:
    """Of the separators that split most rows, take the one that frees the most numbers."""
    if not records:
        raise ValueError(f"{path} has no rows. Save or download it again.")
    starts = [text[:2000].partition("\n")[0] for _, text in records[-20:]]
    numbers = {}
    for separator in "\t;,| " if plain_name(path).suffix.lower() == ".txt" else "\t;,|":
        rows = [split(start, separator) for start in starts]
        if 2 * sum(len(row) > 1 for row in rows) >= len(rows):
            numbers[separator] = sum(is_number(cell) for row in rows for cell in row)
    return max(numbers, key=numbers.__getitem__, default="\t")


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The number of cells that most of the later rows have: titles and a header come first."""
    counts = Counter(map(len, rows[len(rows) // 2 :]))
    return max(counts, key=lambda width: (counts[width], width))


def check_width(path: Path, line: int, row: Sequence[str], width: int) -> None:
    """Refuse a row that is too short, or that fills too many cells."""
    if len(row) != width and not extent(row) <= width <= len(row):
        raise ValueError(
            f"{path}, line {line}: the other rows have {width:,} cells, but this one {len(row):,}. "
            "Mend or remove it; the file may have been cut short."
        )


def extent(row: Sequence[str]) -> int:
    """The number of cells up to the last one that is filled."""
    count = len(row)
    while count and not row[count - 1]:
        count -= 1
    return count
