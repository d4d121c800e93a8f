"""Labels and attributes: from their own tables or from the sources, aligned with the samples."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from mvgraph.io import ids, join
from mvgraph.io.contents import Contents, Part
from mvgraph.io.excerpts import listing
from mvgraph.io.files import check_file
from mvgraph.io.options import Options
from mvgraph.io.sources import view_name
from mvgraph.io.tables import labels as label_tables
from mvgraph.io.tables.keys import offered
from mvgraph.io.tables.table import Table
from mvgraph.io.tables.views import parse_tables, warn_of_remarks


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
    labels = label_tables.classes(table, [], keyword="column")
    warn_of_remarks([table])
    return labels if table.header else labels.rename(None)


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
        as_text=True,
    )
    name = view_name(path)
    first, *more = parse_tables(path, name, own.of(name, alone=alone))
    if more:
        raise ValueError(f"{path} has several sheets. Save that of the samples' details alone.")
    return first


def named_samples(given: Any, pattern: str | None) -> list[ids.Names]:
    """The lists of names in labels or attributes that may be the samples' IDs."""
    if isinstance(given, Table):
        return offered(label_tables.possible_ids(given))
    return [ids.names(given.index.astype(str), pattern)] if _has_ids(given) else []


def labels_of(
    labels: Any,
    origin: str,
    found: list[Contents],
    parts: list[Part],
    unlabelled: Any,
    options: Options,
) -> Any:
    """A label for each sample: from the `labels` given, or else from the sources' own."""
    if isinstance(labels, str | bool | None):
        held = [contents.labels for contents in found if contents.labels is not None]
        if not held and options.labels:
            raise ValueError(
                f"{origin} is no variable or column in {listing([p.origin for p in parts], 3)}. "
                "Give one that is, or the path of a table of labels."
            )
        if not held:
            return None
        labels = _pooled(held, "labels", parts)
    return _align_labels(labels, parts, origin, unlabelled, options.id_pattern)


def obs_of(
    obs: Any, origin: str, found: list[Contents], parts: list[Part], options: Options
) -> pd.DataFrame | None:
    """The samples' attributes: the DataFrame given, or else the sources' columns that are named."""
    if not isinstance(obs, pd.DataFrame):
        columns = {}
        for name in options.obs:
            if not (held := [one for c in found for one in c.obs if one.name == name]):
                raise ValueError(
                    f"obs={[name]!r} names no column in {listing([p.origin for p in parts], 3)}. "
                    "Give one that is there, or the path of a table."
                )
            columns[name] = _pooled(held, f"values of {name!r}", parts)
        obs = pd.DataFrame(columns)
    return _align_obs(obs, parts, origin, options.id_pattern) if obs.shape[1] else None


def _has_ids(given: Any) -> bool:
    """Whether `given` is a pandas object whose index does more than count its rows."""
    indexed = isinstance(given, pd.Series | pd.DataFrame)
    return indexed and not given.index.equals(pd.RangeIndex(len(given)))


def _pooled(held: list[pd.Series], what: str, parts: list[Part]) -> pd.Series:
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


def _align_labels(
    labels: Any, parts: list[Part], origin: str, unlabelled: Any, pattern: str | None
) -> Any:
    """Labels for every sample, by ID or by position."""
    remedy = "Label all, or leave labels= out: clustering needs none."
    if (everyone := _everyone(parts)) is None or not _has_ids(labels):
        _check_positions(labels, "labels", parts, origin, remedy)
        return labels.to_numpy() if isinstance(labels, pd.Series) else labels
    # Whole numbers in the index may be positions, which must not pass for some of the IDs.
    by_name = labels.index.inferred_type == "string"
    labels = _by_id(labels, everyone, origin, pattern)
    if len(absent := everyone[~everyone.isin(labels.index)]):
        if by_name and len(absent) < len(everyone):
            if unlabelled is not None:
                return pd.concat([labels, pd.Series(unlabelled, index=absent)])
            remedy = "Give them a class with unlabelled='unknown'."
        raise ValueError(
            f"{origin} has no label for {len(absent):,} of the samples, such as {absent[0]!r}. "
            + (_matching_pattern(labels.index, everyone) or remedy)
        )
    return labels


def _align_obs(obs: pd.DataFrame, parts: list[Part], origin: str, pattern: str | None) -> Any:
    """Attributes under the IDs that the graph will have."""
    if (everyone := _everyone(parts)) is None or not _has_ids(obs):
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
    shared = own.isin(everyone).any()
    pattern = None if shared else ids.suggest_pattern(own, everyone, [everyone])
    return pattern and f"The IDs match once cut with id_pattern={pattern!r}."


def _check_positions(given: Any, what: str, parts: list[Part], origin: str, remedy: str) -> None:
    join.check_same_order(origin, parts)
    if len(given) != (size := parts[0].values.shape[0]):
        raise ValueError(
            f"{origin} has {len(given):,} {what}, but {parts[0].origin} has {size:,} samples. "
            + remedy
        )
