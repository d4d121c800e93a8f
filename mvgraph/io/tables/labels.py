"""Known classes from a table, by sample ID."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from mvgraph.io.contents import listing
from mvgraph.io.files import check_file, check_fits
from mvgraph.io.tables.head import ID_NAME
from mvgraph.io.tables.text import (
    MISSING,
    check_width,
    extent,
    find_separator,
    is_number,
    open_records,
    split,
    usual_width,
)

_UNLABELLED = MISSING - {"None"}  # "None" is a common name for a class, as of untreated samples


def read_labels(path: str | PathLike[str], column: str | None = None) -> pd.Series:
    """Read known classes from a CSV or TSV table of sample IDs and classes.

    Parameters
    ----------
    path
        The table. It may cover only some samples; those with an empty or ``NA`` class are left
        out. A table of one column gives its classes by position, under an integer index.
    column
        The column of classes, if there are several besides the IDs.

    Returns
    -------
    pandas.Series
        Classes, as text or whole numbers, indexed by the IDs as typed.
    """
    path = Path(path).expanduser()
    check_file(path)
    check_fits(path, 50 * path.stat().st_size)
    with open_records(path) as (stream, _):
        records = list(stream)
        separator = find_separator(path, records[:200])
        # Tuples of text, unlike lists, set off no full garbage collections.
        rows = [tuple(split(text, separator)) for _, text in records]
    width = usual_width(rows)
    filled = max(extent(row) for row in rows if len(row) == width)
    start = next(i for i, row in enumerate(rows) if extent(row) >= filled)
    for (line, _), row in zip(records[start:], rows[start:], strict=True):
        check_width(path, line, row, filled)

    body = [row[:filled] for row in rows[start:]]
    names: Sequence[str] = ()
    if (column in body[0]) if column and filled > 2 else _has_header(body):
        names = body.pop(0)
    elif start and len(rows[start - 1]) == filled - 1:  # R gives the IDs no name
        names = ["", *rows[start - 1]]
    if column not in names if column else filled > 2:
        raise ValueError(
            f"{path} has the columns {listing([n for n in names or body[0] if n])}. Keep only IDs "
            "and classes, or pick the classes with mvgraph.io.read_labels(path, column=...)."
        )
    others = [j for j in range(filled) if not names or names[j] != column]
    named = [j for j in others if names and ID_NAME.fullmatch(names[j])]
    id_position = (named or others or [0])[0]
    ids = pd.Index([row[id_position] for row in body]) if filled > 1 else None
    if ids is not None and ids.has_duplicates:
        raise ValueError(
            f"{path} repeats the sample ID {ids[ids.duplicated()][0]!r}. Each sample needs one row."
        )
    position = names.index(column) if column else filled - 1 - id_position
    labels = label_series(path, [row[position] for row in body], ids)
    if labels.empty:
        raise ValueError(f"{path} holds no labels. Give each row an ID and a class.")
    return labels.rename(names[position] if names else None)


def _has_header(rows: list[tuple[str, ...]]) -> bool:
    """A class recurs and an ID mostly holds a digit; the names of their columns do neither."""
    first = rows[0]
    if len(first) > 1 and (not first[0] or ID_NAME.fullmatch(first[0])):
        return True
    return not (
        any(row[-1] == first[-1] for row in rows[1:])
        or is_number(first[-1])
        or (len(first) > 1 and re.search(r"\d", first[0]))
    )


def label_series(path: Path, cells: Sequence[str], ids: pd.Index | None) -> pd.Series:
    """Drop the unlabelled cells, and read classes as numbers if all are plain whole numbers."""
    labels = pd.Series(cells, index=ids, dtype=object)
    labels = labels[~labels.isin(_UNLABELLED)]
    spellings: dict[str, str] = {}
    for label in labels.unique():
        first = spellings.setdefault(
            unicodedata.normalize("NFKC", label).lower().rstrip("."), label
        )
        if first != label:
            warnings.warn(f"{path} has {first!r} and {label!r} as two classes.", stacklevel=3)
            break
    whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in labels.unique())
    return labels.astype("int64") if whole else labels
