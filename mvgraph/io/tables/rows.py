"""The view in a table that has its samples in rows: numbers, and text of few levels."""

from typing import Any

import numpy as np
import pandas as pd

from mvgraph.graph.categories import doubtful_columns
from mvgraph.io.contents import Contents, Part, listing
from mvgraph.io.tables.cells import NO_LEVEL, one_spelling
from mvgraph.io.tables.keys import Keys, counts, pick_key
from mvgraph.io.tables.labels import attribute, label_series
from mvgraph.io.tables.names import ID_HEADING
from mvgraph.io.tables.table import Table


def read_rows(table: Table, keys: Keys, others: list[pd.Index]) -> Contents:
    """Take the view, labels and attributes. `others` are the names that other files have."""
    options, names = table.options, table.names
    key = pick_key(table, keys, others)
    ids = None if key is None else table.cells(key)
    if ids is not None and "" in ids:
        line = table.lines[(ids == "").argmax()]
        raise ValueError(f"{table.origin}, line {line}: the ID is empty. Fill it in.")
    table.notes.append("no IDs" if key is None else f"IDs in column {names[key] or key!r}")

    spare = {*keys.numbering, *(j for j in keys.likely if ID_HEADING.fullmatch(names[j]))}
    if key and not names[0]:
        spare.add(0)
    if not set(names).isdisjoint(fitted := options.fitted_columns):  # a model ignores other text
        spare.update(j for j in table.text_columns if names[j] not in fitted)
    elif not options.allow_empty_views and len(table) > 1:  # one word for all says nothing
        constant = (j for j in table.text_columns if len(set(table.typed[j])) == 1)
        spare.update(j for j in constant if names[j] not in options.categories)
    features = [j for j in table.kept or table.free if j != key and j not in spare]
    table.note_left_out(sorted(set(table.free).difference([key, *features])))

    contents = Contents([])
    if options.labels in names:
        contents.labels = label_series(table, names.index(options.labels), ids)
    contents.obs = [attribute(table, j, ids) for j, n in enumerate(names) if n in options.obs]
    if features:
        columns = pd.Index([names[j] for j in features], dtype=object) if table.header else None
        numbered = key in keys.numbering and not names[key] and counts(table, key)
        values = _values(table, features)
        contents.parts = [Part(table.name, table.origin, values, ids, columns, options, numbered)]
    elif contents.labels is None and not contents.obs:
        raise ValueError(
            f"{table.origin} has no column of numbers. If it holds classes, pass it as labels=; "
            "otherwise name its separator=."
        )
    return contents


def _values(table: Table, features: list[int]) -> np.ndarray | pd.DataFrame:
    """The features as an array or, if some are categories, as a DataFrame."""
    options, names = table.options, table.names
    texts = [j for j in features if names[j] in options.categories or _is_worded(table, j)]
    if not texts:
        return table.values(features)
    numeric = [j for j in features if j not in texts]
    columns = dict(zip(numeric, table.values(numeric).T, strict=True))
    frame = pd.DataFrame({j: columns[j] if j in columns else _levels(table, j) for j in features})
    frame.columns = [names[j] for j in features]

    # A few new samples cannot show which columns are categories; the model picks its own.
    few = options.allow_empty_views and len(table) < 60
    given = [
        names[j] for j in texts if few or names[j] in {*options.categories, *options.fitted_columns}
    ]
    doubts = {c: why for c, why in doubtful_columns(frame).items() if c not in given}
    if len(features) == 1 and not given:
        doubts = {names[features[0]]: "is the only column, and may hold the samples' classes"}
    if doubts:
        raise ValueError(_in_doubt(table, doubts))
    table.notes.append(f"categories: {listing([names[j] for j in texts])}")
    for j in texts:
        position = features.index(j)
        frame.isetitem(position, frame.iloc[:, position].astype("category"))
    return frame


def _is_worded(table: Table, j: int) -> bool:
    """Whether a column is text, and not measurements of which most say "n.d."."""
    if j not in table.text_columns:
        return False
    numbers = np.unique(table.numbers[:, j][~np.isnan(table.numbers[:, j])])
    words = set(table.typed[j][table.words[j]])
    return len(words) > 10 or (len(numbers) <= 4 and bool((numbers == numbers.round()).all()))


def _levels(table: Table, j: int) -> pd.Series:
    """A column's text, with one spelling for each level."""
    cells, start = table.cells(j).tolist(), f"{table.names[j]}="
    unknown = NO_LEVEL.union(table.options.na_values)
    fitted = [c.removeprefix(start) for c in table.options.fitted_columns if c.startswith(start)]
    spelling = one_spelling([cell for cell in cells if cell not in unknown], fitted)
    return pd.Series([spelling.get(cell) for cell in cells], dtype=object)


def _in_doubt(table: Table, doubts: dict[Any, str]) -> str:
    options, columns = table.options, list(doubts)
    reasons: dict[str, list[str]] = {}
    for column, why in doubts.items():
        reasons.setdefault(why, []).append(repr(column))
    facts = "; ".join(f"column {', '.join(names)} {why}" for why, names in reasons.items())
    classes = f"take it as labels={columns[0]!r}, " if len(columns) == 1 else ""
    return (
        f"In {table.origin}, {facts}. Leave such text out with "
        f"{options.advice('skip_columns', [*options.skip_columns, *columns])}, {classes}keep it "
        f"beside the features with obs={[*options.obs, *columns]!r}, or make it features with "
        f"{options.advice('categories', [*options.categories, *columns])}."
    )
