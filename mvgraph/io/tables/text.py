"""Delimited text as lines, rows and cells, before anything is known of their meaning."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress, count, islice
from pathlib import Path

import charset_normalizer

from mvgraph.io.files import unpacked
from mvgraph.io.options import SEPARATORS, Options
from mvgraph.io.tables.cells import Row, is_number

# A table has too few words to tell one Windows code page from another, so the rest need naming.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
COMMENT = ("#", "!", "^", '"#')
_is_empty = re.compile(r'[\s,;|"]*+').fullmatch


def read_lines(path: Path, options: Options) -> tuple[list[str], str]:
    """A text file's lines, and the encoding that they were read in."""
    allowed, mess = ([options.encoding], 99) if options.encoding else (_ENCODINGS, 1)
    fitting = charset_normalizer.from_bytes(unpacked(path, 5), cp_isolation=allowed, threshold=mess)
    found = min(fitting, key=lambda match: match.encoding != "utf_8", default=None)
    if found is None or "\0" in (text := str(found)):
        russian, wide = (options.advice("encoding", name) for name in ("cp1251", "utf-16-le"))
        raise ValueError(
            f"{path} is damaged, or is no kind of file that can be read. Save it as 'CSV UTF-8', "
            f"or name its encoding, as in {russian} or {wide}."
        )
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.split("\n"), found.encoding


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
        first, *rest = cells = [split(row, separator) for row in rows]
        if (width := usual_width(cells)) > 1:
            headed = len(first) in (width, max(width - 1, 2))  # R's header is one cell short
            numbers = sum(is_number(cell) for row in cells for cell in row[:20])
            scores[separator] = headed + sum(len(row) == width for row in rest), numbers
    return max(scores, key=scores.__getitem__, default="\t")


def find_rows(
    origin: str, lines: list[str], separator: str, skip: int
) -> tuple[list[int], list[str]]:
    """The line numbers and texts of the filled rows after the first `skip` lines."""
    texts = _join_quoted(origin, [""] * len(lines[:skip]) + lines[skip:], separator)
    filled = [text[:1].isalnum() or not _is_empty(text) for text in texts]
    if not any(filled):
        raise ValueError(f"{origin} has no rows. Save or download it again.")
    return list(compress(count(1), filled)), [text.strip(" ") for text in compress(texts, filled)]


def _join_quoted(origin: str, lines: list[str], separator: str) -> list[str]:
    """Move the further lines of a quoted cell to its first. A quote in an unquoted one is text."""
    for i, text in enumerate(lines):
        if '"' in text and text.count('"') % 2 and not text.startswith(COMMENT):
            following = (lines[k] for k in range(i, len(lines)))
            reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                next(reader)
            except csv.Error:
                message = f"{origin}, line {i + 1}: a quote is never closed. Remove it."
                raise ValueError(message) from None
            span = slice(i, i + reader.line_num)
            lines[span] = ["\n".join(lines[span]), *[""] * (reader.line_num - 1)]
    return lines


def split(text: str, separator: str) -> Row:
    """A row's cells, without quotes and spaces."""
    return list(map(str.strip, _unquoted(text, separator)))


def _unquoted(text: str, separator: str) -> Row:
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True))


def count_cells(texts: Sequence[str], separator: str) -> list[int]:
    """Each row's number of cells. Only the unusual ones are split to tell."""
    usual = len(_unquoted(texts[len(texts) // 2], separator))
    return [
        usual
        if text.count(separator) == usual - 1 and not (separator == " " and "  " in text)
        else len(_unquoted(text, separator))
        for text in texts
    ]


def usual_width(rows: Sequence[Row]) -> int:
    """The number of cells that most of the later rows have: titles and a header come first."""
    counts = Counter(map(len, rows[len(rows) // 2 :]))
    return max(counts, key=lambda width: (counts[width], width))


def extent(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return end
