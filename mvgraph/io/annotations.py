"""Labels and attributes: from their own tables or from the sources, aligned with the samples."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from mvgraph.io import ids, join
from mvgraph.io.contents import Part, listing
from mvgraph.io.files import check_file
from mvgraph.io.options import Options
from mvgraph.io.sources import view_name
from mvgraph.io.tables import labels as label_tables
from mvgraph.io.tables.table import Table
from mvgraph.io.tables.views import parse_tables


def read_labels(
    path: str | PathLike[str], column: str | None = None, *, id_column: str | int | None = None
) -> pd.Series:
    """Read known classes from a table of sample IDs and classes.

    Parameters
    ----------
    path
        The table. It may cover only some samples; those with an empty or ``NA`` class are left
        out. A table of one column gives its classes by position, under an integer index.
    column
        The column of classes, if there are several besides the IDs.
    id_column
        The column of IDs, by name or position, if it is not the first one of distinct names.

    Returns
    -------
    pandas.Series
        Classes, as text or whole numbers, indexed by the IDs as typed.
    """
    table = load_table(path, Options(id_column=id_column), column, alone=True)
    try:
        return label_tables.classes(table, [])
    except ValueError as error:
        raise ValueError(str(error).replace("label_column=", "column=")) from None


def load_table(source: Any, options: Options, column: str | None, *, alone: bool) -> Table:
    """Parse a table of labels or attributes, under the options that name it."""
    path = Path(source).expanduser()
    check_file(path)
    own = Options(
        labels=column,
        id_column=options.id_column if alone else None,
        id_pattern=options.id_pattern,
        na_values=options.na_values,
        by_table=options.by_table,
    )
    name = view_name(path)
    first, *more = parse_tables(path, name, own.of(name, alone=alone), as_text=True)
    if more:
        raise ValueError(f"{path} has several sheets. Save that of the samples' details alone.")
    return first


def named_samples(given: Any, pattern: str | None) -> list[pd.Index]:
    """The lists of names in labels or attributes that may be the samples' IDs."""
    if isinstance(given, Table):
        found = [given.cells(j) for j in label_tables.possible_ids(given)]
    else:
        found = [given.index.astype(str)] if has_ids(given) else []
    return [ids.cut(names, pattern) for names in found]


def has_ids(given: Any) -> bool:
    """Whether `given` is a pandas object whose index does more than count its rows."""
    indexed = isinstance(given, pd.Series | pd.DataFrame)
    return indexed and not given.index.equals(pd.RangeIndex(len(given)))


def pooled(held: list[pd.Series], what: str, parts: list[Part]) -> pd.Series:
    """Merge what several sources say of the samples, unless they disagree."""
    merged = pd.concat(held)
    merged = merged[~pd.MultiIndex.from_arrays([merged.index, merged]).duplicated()]
    if merged.index.has_duplicates:
        sample = merged.index[merged.index.duplicated()].tolist()[0]
        raise ValueError(
            f"Sample {sample!r} has two different {what} in "
            f"{listing([part.origin for part in parts], 3)}. Correct one, or leave them out."
        )
    return merged.infer_objects()


def align_labels(
    labels: Any, parts: list[Part], origin: str, unlabelled: Any, pattern: str | None
) -> Any:
    """Labels for every sample, by ID or by position."""
    remedy = "Label all, or leave labels= out: clustering needs none."
    if (everyone := _everyone(parts)) is None or not has_ids(labels):
        _check_positions(labels, "labels", parts, origin, remedy)
        return labels.to_numpy() if isinstance(labels, pd.Series) else labels
    # Whole numbers in the index may be positions, which must not pass for some of the IDs.
    fill = unlabelled is not None and labels.index.inferred_type == "string"
    labels = _by_id(labels, everyone, origin, pattern)
    if len(absent := everyone[~everyone.isin(labels.index)]):
        if fill and len(absent) < len(everyone):
            return pd.concat([labels, pd.Series(unlabelled, index=absent)])
        raise ValueError(
            f"{origin} has no label for {len(absent):,} of the samples, such as {absent[0]!r}. "
            + (_matching_pattern(labels.index, everyone) or remedy)
        )
    return labels


def align_obs(obs: pd.DataFrame, parts: list[Part], origin: str, pattern: str | None) -> Any:
    """Attributes under the IDs that the graph will have."""
    if (everyone := _everyone(parts)) is None or not has_ids(obs):
        _check_positions(obs, "rows", parts, origin, "Give both the sample IDs.")
        return obs.set_axis(pd.RangeIndex(len(obs)) if everyone is None else everyone)
    obs = _by_id(obs, everyone, origin, pattern)
    if not everyone.isin(obs.index).any():
        raise ValueError(
            f"{origin} has none of the samples: it has {obs.index[0]!r}, and the data "
            f"{everyone[0]!r}. {_matching_pattern(obs.index, everyone) or 'Spell the IDs alike.'}"
        )
    return obs


def _everyone(parts: list[Part]) -> pd.Index | None:
    indexes = [part.ids for part in parts if part.ids is not None]
    return indexes[0].append(indexes[1:]).unique() if indexes else None


def _by_id(given: Any, everyone: pd.Index, origin: str, pattern: str | None) -> Any:
    """Index by the cut IDs. Rows of other samples may merge, since nothing reads them."""
    given = given.set_axis(given.index.astype(str))
    if pattern and (used := ids.cut(given.index, pattern).isin(everyone)).any():
        given = given[used]
        return given.set_axis(ids.cut_apart(given.index, pattern, origin))
    return given


def _matching_pattern(own: pd.Index, everyone: pd.Index) -> str | None:
    pattern = None if ids.share(own, everyone) else ids.suggest_pattern(own, everyone, [everyone])
    return pattern and f"The IDs match once cut with id_pattern={pattern!r}."


def _check_positions(given: Any, what: str, parts: list[Part], origin: str, remedy: str) -> None:
    join.check_same_order(origin, parts)
    if len(given) != (size := parts[0].values.shape[0]):
        raise ValueError(
            f"{origin} has {len(given):,} {what}, but {parts[0].origin} has {size:,} samples. "
            + remedy
        )
