"""Long tables, which have a row for each value: (sample, feature, value) and perhaps a view."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from mvgraph.io.contents import listing
from mvgraph.io.files import check_fits
from mvgraph.io.tables import names
from mvgraph.io.tables.cells import one_spelling
from mvgraph.io.tables.keys import numbers_rows
from mvgraph.io.tables.table import Table

_WIDEST = 12


def widened(table: Table) -> list[Table]:
    """A table of samples × features for each view of a long table; any other table as it is."""
    choice = table.options.long
    if isinstance(choice, list):
        if absent := [name for name in choice if name not in table.names]:
            raise ValueError(
                f"long= names {absent[0]!r}, but {table.origin} has {listing(table.names)}."
            )
        roles = [table.names.index(name) for name in choice]
    else:
        roles = [] if choice is False else _find_roles(table)
    if not roles:
        return [table]
    table.notes.append(f"a long table of {listing([table.names[j] for j in roles])}")
    if len(roles) == 3:
        return [_pivot(table, roles)]
    views = table.cells(roles[3])
    views = views.map(one_spelling(views.tolist()))
    return [
        _pivot(
            replace(table.rows(views == view), name=view, origin=f"{table.origin} ({view})"), roles
        )
        for view in views.unique()
    ]


def _find_roles(table: Table) -> list[int]:
    """One column of values, beside columns of names that each recur and together do not."""
    if table.header is None or len(table.free) > _WIDEST or table.options.id_column is not None:
        return []
    free = [j for j in table.free if not numbers_rows(table, j) and not _mostly_blank(table, j)]
    keys = [j for j in free if j in table.text_columns or names.is_heading(table.names[j])]
    values = [j for j in free if j not in keys]
    if len(keys) < 2 or not values:
        return []
    codes = pd.DataFrame({j: table.cells(j).factorize()[0] for j in keys})
    levels = codes.nunique()
    if (levels > 0.7 * len(table)).any() or codes.duplicated().mean() > 0.1:
        return []

    def follows(j: int, key: int) -> bool:
        return bool((codes.groupby(key)[j].nunique() == 1).all())

    sample, *rest = sorted(keys, key=lambda j: -_like_samples(table, j))
    sure = _like_samples(table, sample) > _like_samples(table, rest[0])
    rest = sorted((j for j in rest if not follows(j, sample)), key=lambda j: -levels[j])
    if not rest:
        return []
    # A column that only names the features again is no view.
    views = [j for j in rest[1:] if not (follows(j, rest[0]) and 2 * levels[j] > levels[rest[0]])]
    roles = [sample, rest[0], values[-1], *views[:1]]
    if not sure or len(values) > 1 or len(views) > 1:
        advice = table.options.advice
        raise ValueError(
            f"{table.origin} seems to have a row for each value. Name its columns of samples, "
            "features, values and, if it has one, views, as in "
            f"{advice('long', [table.names[j] for j in roles])}; or pass {advice('long', False)}."
        )
    return roles


def _mostly_blank(table: Table, j: int) -> bool:
    return bool((np.isnan(table.numbers[:, j]) & ~table.words.get(j, np.False_)).mean() > 0.9)


def _like_samples(table: Table, j: int) -> int:
    heading, cells = table.names[j], table.cells(j)[:50].tolist()
    of_samples = names.SAMPLE_HEADING.search(heading) or re.match("(?i)sample|id$", heading)
    of_features = names.FEATURE_HEADING.search(heading) or re.match("(?i)variable", heading)
    return (
        bool(of_samples)
        + names.mostly(names.SAMPLE_NAME, cells)
        - bool(of_features)
        - names.mostly(names.FEATURE_NAME, cells)
    )


def _pivot(table: Table, roles: list[int]) -> Table:
    samples, features = table.cells(roles[0]), table.cells(roles[1])
    (rows, ids), (columns, header) = samples.factorize(), features.factorize()
    if (again := pd.Index(rows * len(header) + columns).duplicated()).any():
        i = again.argmax()
        raise ValueError(
            f"{table.origin}, line {table.lines[i]}: {samples[i]!r} has a second value for "
            f"{features[i]!r}. Keep one."
        )
    check_fits(table.origin, 24 * len(ids) * len(header))
    values = np.full((len(ids), len(header)), np.nan)
    values[rows, columns] = table.values([roles[2]])[:, 0]
    # The columns that an option names, such as the labels, come from each sample's first row.
    first = table.rows(np.unique(rows, return_index=True)[1])
    carried = [roles[0], *(j for j, name in enumerate(table.names) if name and j not in table.free)]
    return replace(
        first,
        options=replace(table.options, id_column=0, transpose=False),
        header=[*(table.names[j] for j in carried), *header],
        numbers=np.hstack([first.numbers[:, carried], values]),
        typed={k: first.cells(j).to_numpy() for k, j in enumerate(carried)},
    )
