"""Known classes and other attributes of the samples, from a table's columns."""

import re
import warnings

import numpy as np
import pandas as pd

from mvgraph.io.contents import listing
from mvgraph.io.tables.cells import NO_LEVEL, is_padded, plain_spelling
from mvgraph.io.tables.keys import find_keys, numbers_rows, recurrence
from mvgraph.io.tables.names import ID_HEADING
from mvgraph.io.tables.table import Table


def possible_ids(table: Table) -> list[int]:
    """The columns that could hold the IDs of labels or attributes, the likeliest first."""
    if table.options.id_column is not None:
        return find_keys(table).likely
    if len(table.free) == 1 and table.options.labels is None:
        return []
    named = [j for j in table.free if table.header and ID_HEADING.fullmatch(table.names[j])]
    distinct = [j for j in table.free if table.cells(j).is_unique and _may_be_names(table, j)]
    ranked = [*(j for j in named if j in distinct), *named, *distinct, *table.free[:1]]
    return sorted(
        dict.fromkeys(ranked), key=lambda j: not table.names[j] and numbers_rows(table, j)
    )


def _may_be_names(table: Table, j: int) -> bool:
    return j in table.words or table.is_whole(j)


def sample_ids(table: Table, samples: list[pd.Index]) -> int | None:
    """The column whose cells are the `samples` of the data, or else the likeliest."""
    columns = possible_ids(table)
    if not columns:
        return None
    shares = {j: recurrence(table, j, samples) for j in columns}
    # Row numbers meet numeric IDs by chance, so they count only if nothing else does.
    shares = {j: s if table.names[j] else min(s, 1e-9) for j, s in shares.items()}
    key = max(shares, key=lambda j: (round(shares[j], 1), shares[j] > 0, shares[j] > 1e-9))
    if (ids := table.cells(key)).has_duplicates:
        raise ValueError(
            f"{table.origin} repeats the sample ID {ids[ids.duplicated()][0]!r}. Give each sample "
            "one row, or name another column with id_column=."
        )
    table.notes.append(f"IDs in column {table.names[key] or key!r}")
    return key


def classes(table: Table, samples: list[pd.Index]) -> pd.Series:
    """The column that `options.labels` names, or else the only one whose cells recur."""
    key, choice = sample_ids(table, samples), table.options.labels
    rest = [j for j in table.free if j != key and (key is None or not numbers_rows(table, j))]
    if len(rest) > 1:
        rest = [
            j
            for j in rest
            if table.cells(j).has_duplicates and not ID_HEADING.fullmatch(table.names[j])
        ]
    if choice not in table.names if choice else len(rest) != 1:
        shown = table.header or [cells[0] for cells in table.typed.values()]
        raise ValueError(
            f"{table.origin} has the columns {listing([name for name in shown if name], 40)}. "
            "Pick the classes with label_column=."
        )
    column = table.names.index(choice) if isinstance(choice, str) else rest[0]
    labels = label_series(table, column, None if key is None else table.cells(key).rename(None))
    if labels.empty:
        raise ValueError(f"{table.origin} holds no labels. Give each row an ID and a class.")
    table.notes.append(f"classes in column {table.names[column]!r}")
    return labels.rename(table.names[column] if table.header else None)


def attributes(table: Table, samples: list[pd.Index]) -> pd.DataFrame:
    """All columns but the IDs."""
    key = sample_ids(table, samples)
    ids = None if key is None else table.cells(key)
    columns = [attribute(table, j, ids) for j in table.free if j != key and table.names[j]]
    if not columns:
        raise ValueError(f"{table.origin} holds no attributes. Give each row an ID and a value.")
    return pd.concat(columns, axis=1)


def attribute(table: Table, j: int, ids: pd.Index | None) -> pd.Series:
    """A column as numbers if it holds nothing else, and else as text."""
    cells = table.cells(j)
    if j in table.words or any(map(is_padded, cells[:200])):
        unknown = cells.isin([*NO_LEVEL, *table.options.na_values])
        return pd.Series(np.where(unknown, None, cells), ids, object, table.names[j])
    numbers = pd.Series(table.numbers[:, j], ids, name=table.names[j])
    exact = table.is_whole(j) and bool((numbers.abs() < 2**53).all())
    return numbers.astype("int64") if exact else numbers


def label_series(table: Table, j: int, ids: pd.Index | None) -> pd.Series:
    """Drop the unlabelled cells, and read classes as numbers if all are plain whole numbers."""
    labels = pd.Series(table.cells(j).to_numpy(), index=ids, dtype=object)
    labels = labels[~labels.isin([*NO_LEVEL, *table.options.na_values])]
    spellings: dict[str, str] = {}
    for label in labels.unique():
        first = spellings.setdefault(plain_spelling(label), label)
        if first != label:
            warnings.warn(
                f"{table.origin} has {first!r} and {label!r} as two classes.", stacklevel=4
            )
            break
    whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in labels.unique())
    return labels.astype("int64") if whole else labels
