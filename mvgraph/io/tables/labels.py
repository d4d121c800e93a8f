"""Known classes and other attributes of the samples, from a table's columns."""

import re

import pandas as pd

from mvgraph.io.excerpts import listing
from mvgraph.io.ids import Names, refuse_repeated
from mvgraph.io.tables.cells import is_padded, rare_spellings
from mvgraph.io.tables.keys import Key, find_keys, pick_key
from mvgraph.io.tables.names import ID_HEADING
from mvgraph.io.tables.table import Table


def possible_ids(table: Table) -> list[Key]:
    """The candidates for the IDs. A table of one column has none."""
    alone = len(table.free) == 1 and not table.options.labels and table.options.id_column is None
    return [] if alone else find_keys(table)


def _split(table: Table, samples: list[Names]) -> tuple[pd.Index | None, list[int]]:
    """The IDs that fit the `samples`, and the other columns but for row numbers."""
    keys = possible_ids(table)
    if (key := pick_key(keys, samples, [])) is None:
        return None, table.free
    refuse_repeated(table.cells(key.column), table.origin)
    table.notes.append(f"IDs in column {table.names[key.column] or key.column!r}")
    spare = {key.column, *(other.column for other in keys if other.row_numbers)}
    return table.cells(key.column), [j for j in table.free if j not in spare]


def classes(table: Table, samples: list[Names], keyword: str = "label_column") -> pd.Series:
    """The column that `options.labels` names, or else the only one whose cells recur."""
    (ids, rest), choice = _split(table, samples), table.options.labels
    if len(rest) > 1:
        unnamed = [j for j in rest if not ID_HEADING.fullmatch(table.names[j])]
        rest = [j for j in unnamed if table.cells(j).has_duplicates]
    found = [j for j, name in enumerate(table.names) if name == choice] if choice else rest
    if len(found) != 1:
        shown = table.header or [table.cells(j)[0] for j in table.free]
        raise ValueError(
            f"{table.origin} has the columns {listing([name for name in shown if name], 40)}. "
            f"Pick the classes with {keyword}=."
        )
    labels = label_series(table, found[0], None if ids is None else ids.rename(None))
    if labels.empty:
        raise ValueError(f"{table.origin} holds no labels. Give each row an ID and a class.")
    table.notes.append(f"classes in column {table.names[found[0]]!r}")
    return labels.rename(table.names[found[0]])


def attributes(table: Table, samples: list[Names]) -> pd.DataFrame:
    """All columns but the IDs."""
    ids, rest = _split(table, samples)
    if not (columns := [attribute(table, j, ids) for j in rest if table.names[j]]):
        raise ValueError(f"{table.origin} holds no attributes. Give each row an ID and a value.")
    return pd.concat(columns, axis=1)


def attribute(table: Table, j: int, ids: pd.Index | None) -> pd.Series:
    """A column as numbers if it holds nothing else, and else as text."""
    if j in table.words or any(map(is_padded, table.cells(j)[:200])):
        return pd.Series(table.levels(j), ids, object, table.names[j])
    numbers = pd.Series(table.numbers[:, j], ids, name=table.names[j])
    exact = table.is_whole(j) and bool((numbers.abs() < 2**53).all())
    return numbers.astype("int64") if exact else numbers


def label_series(table: Table, j: int, ids: pd.Index | None) -> pd.Series:
    """Drop the unlabelled cells, and read classes as numbers if all are plain whole numbers."""
    labels = pd.Series(table.levels(j), index=ids, dtype=object).dropna()
    for rare, usual in list(rare_spellings(labels).items())[:3]:
        table.remarks.append(f"took {usual!r} and {rare!r} as two classes")
    whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in labels.unique())
    return labels.astype("int64") if whole else labels
