"""Long tables, which have a row for each value: (sample, feature, value) and perhaps a view."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from mvgraph.io.excerpts import listing
from mvgraph.io.files import check_fits
from mvgraph.io.tables import names
from mvgraph.io.tables.cells import rare_spellings
from mvgraph.io.tables.keys import counts
from mvgraph.io.tables.table import Table

_WIDEST = 30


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
        table.leave_out_columns(set(table.free).difference(roles) if roles else ())
    if not roles:
        return [table]
    table.notes.append(f"a long table of {listing([table.names[j] for j in roles])}")
    if len(roles) == 3:
        return [_pivot(table, roles)]
    views = table.cells(roles[3])
    for rare, usual in rare_spellings(views).items():
        raise ValueError(f"{table.origin} has the views {usual!r} and {rare!r}. Spell them alike.")
    wanted = [view for view in table.options.views or () if view in views] or views.unique()
    return [_pivot(replace(table.rows(views == view), name=view), roles) for view in wanted]


def _find_roles(table: Table) -> list[int]:
    """One column of values, beside columns of names that each recur and together do not."""
    if len(table.free) > (_WIDEST if table.header else 4) or table.options.id_column is not None:
        return []
    free = [j for j in table.free if not _says_nothing(table, j)]
    keys = [j for j in free if j in table.text_columns or names.is_heading(table.names[j])]
    if guessed := len(keys) < 2:
        keys[:0] = _numbered(table, free, keys)
    if len(keys) < 2 or len(keys) == len(free):
        return []
    codes = pd.DataFrame({j: table.cells(j).factorize()[0] for j in keys})
    levels = codes.nunique()
    sample, *rest = sorted(keys, key=lambda j: -_like_samples(table, j))
    sure = not guessed and _like_samples(table, sample) > _like_samples(table, rest[0])
    lone = levels[sample] == 1 and _like_samples(table, sample) > 0 and len(free) <= 4
    if ((levels > 0.7 * len(table)).any() and not lone) or codes.duplicated().mean() > 0.1:
        return []

    def follows(j: int, key: int) -> bool:
        pairs = pd.DataFrame({0: codes[key], 1: codes.get(j, table.numbers[:, j])})
        return len(pairs.drop_duplicates()) == levels[key] < len(table)

    if not (rest := sorted((j for j in rest if not follows(j, sample)), key=lambda j: -levels[j])):
        return []
    feature = rest[0]
    values = [j for j in free if j not in keys]
    values = [j for j in values if not (follows(j, sample) or follows(j, feature))] or values
    # A column that only names the features again is no view.
    views = [j for j in rest[1:] if not (follows(j, feature) and 2 * levels[j] > levels[feature])]
    if sure and len(values) == 1 and [table.names[j].lower() for j in views] in ([], ["view"]):
        return [sample, feature, values[0], *views]

    choices = [[sample, feature, values[-1], view] for view in views[:2]]
    if not views or not codes.duplicated([sample, feature]).any():
        choices += [[sample, feature, value] for value in values[:3]]
    choices += [] if sure else [[feature, sample, *choices[0][2:]]]
    advice = [table.options.advice("long", [table.names[j] for j in roles]) for roles in choices]
    raise ValueError(
        f"{table.origin} seems to have a row for each value. Name its columns of samples, "
        f"features, values and, if it has one, views, as in {' or '.join(advice)}; or pass "
        f"{table.options.advice('long', False)}."
    )


def _numbered(table: Table, free: list[int], keys: list[int]) -> list[int]:
    """The columns of whole numbers that may stand in for the names of samples or features."""
    if keys and (whole := [j for j in free[:-1] if j not in keys and table.is_whole(j)]):
        return whole[:1]
    if len(free) != 3 or len(table) < 12:
        return []
    # Measurements are whole too, but their pairs do not fill a grid.
    whole = [j for j in free if j not in keys and table.is_whole(j)][: 2 - len(keys)]
    grid = math.prod(table.cells(j).nunique() for j in (*keys, *whole))
    return whole if len(table) > 0.7 * grid else []


def _says_nothing(table: Table, j: int) -> bool:
    """Whether a column is mostly blank, or holds row numbers."""
    if j in table.words:
        return table.words[j].sum() + table.count_numbers(j) < len(table) / 10
    return not table.names[j] or table.count_numbers(j) < len(table) / 10 or counts(table, j)


def _like_samples(table: Table, j: int) -> int:
    heading, cells = table.names[j], table.cells(j)[:50].tolist()
    headed = names.SAMPLE_HEADING.fullmatch(heading) or heading.lower() == "sample"
    return (
        bool(headed)
        + names.mostly(names.SAMPLE_NAME, cells)
        - bool(names.FEATURE_HEADING.fullmatch(heading))
        - names.mostly(names.FEATURE_NAME, cells)
    )


def _pivot(table: Table, roles: list[int]) -> Table:
    samples, features = table.cells(roles[0]), table.cells(roles[1])
    if (blank := (samples == "") | (features == "")).any():
        raise ValueError(
            f"{table.origin}, line {table.lines[blank.argmax()]}: the sample or the feature has no "
            "name. Fill it in."
        )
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
    for j in (j for j in carried if table.names[j] in table.options.named):
        if (differs := (first.cells(j)[rows] != table.cells(j)) & (table.cells(j) != "")).any():
            i = differs.argmax()
            raise ValueError(
                f"{table.origin}, line {table.lines[i]}: {samples[i]!r} has a second "
                f"{table.names[j]!r}. Give each sample one, in all its rows."
            )
    return replace(
        first,
        origin=f"{table.origin} ({table.name})" if len(roles) > 3 else table.origin,
        options=replace(table.options, id_column=0, transpose=False),
        header=[*(table.names[j] for j in carried), *header],
        numbers=np.hstack([first.numbers[:, carried], values]),
        typed={k: first.cells(j).to_numpy() for k, j in enumerate(carried)},
        notes=[*table.notes],
        remarks=[*table.remarks],
    )
