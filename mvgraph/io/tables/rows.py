"""The view in a table that has its samples in rows: numbers, and text of few levels."""

from typing import Any

import numpy as np
import pandas as pd

from mvgraph.graph.categories import MOST_LEVELS, doubtful_columns, is_class_name
from mvgraph.io.contents import Contents, Part
from mvgraph.io.excerpts import listing, spaced
from mvgraph.io.ids import cut
from mvgraph.io.tables.cells import is_marked, rare_spellings
from mvgraph.io.tables.keys import Key, coded_columns, counts
from mvgraph.io.tables.labels import attribute, label_series
from mvgraph.io.tables.names import BATCH_HEADING, CODE_HEADING, LIMIT_NAME, SUMMARY_NAME, has_digit
from mvgraph.io.tables.table import Table, matches


def read_rows(table: Table, key: Key | None, keys: list[Key], classes: Any) -> Contents:
    """Take the view, labels and attributes. Neither `keys` nor `classes` may become features."""
    options, names = table.options, table.names
    ids = None if key is None else table.cells(key.column)
    if ids is not None and "" in ids:
        place = "its header" if table.turned else f"line {table.lines[(ids == '').argmax()]}"
        raise ValueError(f"{table.origin}, {place}: the ID is empty. Fill it in.")
    features = _features(table, key, keys, classes)
    if ids is not None:
        _remark_on_summaries(table, ids)
        _remark_on_classes(table, ids, features, classes)

    contents = Contents([])
    if options.labels in names:
        contents.labels = label_series(table, names.index(options.labels), ids)
    contents.obs = [attribute(table, j, ids) for j, n in enumerate(names) if n in options.obs]
    if features:
        columns = pd.Index([names[j] for j in features], dtype=object) if table.header else None
        numbered = key is not None and key.running and not key.headed and counts(table, key.column)
        first = 0 if options.id_column is None else None  # unless the user has chosen another
        codes = [k.column for k in keys if k.headed or k.column == first]
        codes += coded_columns(table, features, named=key is not None and not key.running)
        values = _values(table, features, codes)
        part = Part(table.name, table.origin, values, ids, columns, options, numbered, table.turned)
        contents.parts = [part]
    elif contents.labels is None and not contents.obs and not _all_skipped(table):
        raise ValueError(
            f"{table.origin} has no column of numbers. If it holds classes, pass it as labels=; "
            "otherwise name its separator=."
        )
    return contents


def _all_skipped(table: Table) -> bool:
    return len(table.free) <= 1 and any(matches(n, table.options.skip_columns) for n in table.names)


def _remark_on_summaries(table: Table, ids: pd.Index) -> None:
    """Totals at the top, or under each group, stand out among numbered samples."""
    if table.options.closing_rows != 0 and np.mean([*map(has_digit, spaced(ids, 20))]) > 0.7:
        worded = [name for name in ids.tolist() if not name[-1].isdecimal()]
        if found := [repr(n) for n in worded if SUMMARY_NAME.fullmatch(n) or LIMIT_NAME.match(n)]:
            table.remarks.append(
                f"kept {listing(found, 6)} among the samples, so delete any summary"
            )


def _remark_on_classes(table: Table, ids: pd.Index, features: list[int], classes: Any) -> None:
    """The labels may be here again, under another name or as codes. Those lie at the edges."""
    if not isinstance(classes, pd.Series) or not classes.index.is_unique:
        return
    known = classes.reindex(cut(ids, table.options.id_pattern)).factorize()[0]
    if not 1 < (levels := known.max() + 1) <= (known >= 0).sum() / 5:
        return
    for j in sorted({*features[:3], *features[-3:], *table.text_columns.intersection(features)}):
        cells = table.cells(j)[known >= 0]
        if cells.nunique() == levels == len(set(zip(cells, known[known >= 0], strict=True))):
            skip = table.options.add("skip_columns", [table.names[j]])
            table.remarks.append(f"column {table.names[j]!r} gives the labels away, so pass {skip}")


def _features(table: Table, key: Key | None, keys: list[Key], classes: Any) -> list[int]:
    """The columns that are left without the IDs, further names, the labels and idle text."""
    options, names = table.options, table.names
    naming = 0 if table.turned else key and key.column
    columns = [j for j in table.kept or table.free if j != naming]
    spare = {k.column for k in keys if k.headed and k.text}
    spare.update(k.column for k in keys if k.running and (k.headed or k.column < (naming or 0)))
    if isinstance(classes, pd.Series):
        levels = set(map(str, classes.unique()))
        same = (j for j in columns if names[j] == classes.name)
        spare.update(j for j in same if levels & set(table.cells(j)))
    if options.fitted and any(names[j] in options.fitted for j in columns):
        spare.update(j for j in table.text_columns if names[j] not in options.fitted)
    elif not options.allow_empty_views and len(table) > 1:  # one word for all says nothing
        constant = (j for j in table.text_columns - {naming} if len(set(table.typed[j])) == 1)
        spare.update(j for j in constant if names[j] not in options.categories)
    table.leave_out_columns(spare.intersection(columns))
    return [j for j in columns if j not in spare]


def _values(table: Table, features: list[int], codes: list[int]) -> np.ndarray | pd.DataFrame:
    """The features as an array or, if some are categories, as a DataFrame."""
    options, names, fitted = table.options, table.names, table.options.fitted
    given = {j for j in features if names[j] in options.categories or fitted.get(names[j])}
    worded = {j for j in table.words if not table.count_numbers(j) and names[j] not in fitted}
    worded -= {j for j in worded if is_marked(table.typed[j][0])}  # with the other decimal mark
    texts = given | worded.intersection(features)
    numeric = [j for j in features if j not in texts]
    values = table.values(numeric)
    doubts = {}
    if not options.allow_empty_views:
        doubts = {names[j]: why for j in numeric if (why := _doubt(table, j, codes))}
    if not texts and not doubts:
        return values

    columns = dict(zip(numeric, values.T, strict=True))
    for j in texts:
        cells = _levels(table, j)
        # New samples may be too few to show which columns are categories; a model picks its own.
        sure = j in given or (options.allow_empty_views and len(set(cells)) <= MOST_LEVELS)
        columns[j] = pd.Categorical(cells) if sure else np.array(cells, dtype=object)
    frame = pd.DataFrame({j: columns[j] for j in features})
    frame.columns = [names[j] for j in features]
    if doubts := doubts | {str(name): why for name, why in doubtful_columns(frame).items()}:
        raise ValueError(_in_doubt(table, doubts))
    table.notes.append(f"categories: {listing([names[j] for j in sorted(texts)])}")
    return frame


def _doubt(table: Table, j: int, codes: list[int]) -> str | None:
    """Why a column of numbers may be no feature."""
    if (name := table.names[j]) in table.options.keep_columns:
        return None
    if j in codes:
        return "may hold IDs"
    if name[-1:].isdecimal():  # none of the headings below does, and most features' names do
        return None
    if is_class_name(name) and table.is_whole(j):
        few = len(set(table.cells(j))) <= min(MOST_LEVELS, len(table) / 2)
        return "holds numbers that may be the samples' classes" if few else None
    batch = BATCH_HEADING.fullmatch(name)
    if (batch or CODE_HEADING.fullmatch(name)) and table.is_whole(j) and not _is_tally(table, j):
        return "holds numbers that may be the samples' batches" if batch else "may hold IDs"
    return None


def _is_tally(table: Table, j: int) -> bool:
    """Whether a column has zeros in a table full of them, as counts of the word "run" have."""
    return bool((table.numbers[:, j] == 0).any() and (spaced(table.numbers, 20) == 0).mean() > 0.5)


def _levels(table: Table, j: int) -> list[str | None]:
    """A column's text, with one spelling for each level unless the user named the column."""
    name, cells = table.names[j], table.levels(j)
    fitted = table.options.fitted.get(name, [])
    rare = rare_spellings(filter(None, cells), fitted)
    if not rare or (name in table.options.categories and not fitted):
        return cells
    pairs = listing([f"{cell!r} and {usual!r}" for cell, usual in rare.items()], 3)
    merged = [cell and rare.get(cell, cell) for cell in cells]
    # In AA, Aa and aa, or where nothing else tells the levels apart, case is meant.
    if not fitted and (len(set(rare.values())) < len(rare) or len(set(merged) - {None}) == 1):
        table.remarks.append(f"kept {pairs} apart in column {name!r}")
        return cells
    undo = "" if fitted else f" (else pass {table.options.add('categories', [name])})"
    table.remarks.append(f"merged {pairs} in column {name!r}{undo}")
    return merged


def _in_doubt(table: Table, doubts: dict[str, str]) -> str:
    options, columns = table.options, list(doubts)
    reasons: dict[str, list[str]] = {}
    for column, why in doubts.items():
        reasons.setdefault(why, []).append(repr(column))
    facts = "; ".join(f"column {', '.join(names)} {why}" for why, names in reasons.items())
    distinct = [c for c in columns if table.cells(table.names.index(c)).is_unique]
    if distinct and not table.turned and len(table) > 3:
        other = f"if it holds the sample IDs, pass {options.advice('id_column', distinct[0])}"
    else:
        other = f"if it holds the classes, pass labels={max(columns, key=is_class_name)!r}"
    if table.turned or any(table.names.index(column) in table.words for column in columns):
        keep = options.add("categories", columns)
    else:
        keep = options.advice("keep_columns", [*(options.keep_columns or ["*"]), *columns])
    return (
        f"In {table.origin}, {facts}. Leave such a column out with "
        f"{options.add('skip_columns', columns)}; {other}; keep it beside the features with "
        f"obs={[*options.obs, *columns]!r}; or make it features with {keep}."
    )
