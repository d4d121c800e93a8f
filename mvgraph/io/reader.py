"""`read`: from files or single-cell objects to a graph."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import scipy.sparse as sp

from mvgraph.graph import MultiViewGraph
from mvgraph.io import annotations, ids, join, sources
from mvgraph.io.contents import Contents, Part, listing
from mvgraph.io.files import check_file, check_fits
from mvgraph.io.options import Options, as_names
from mvgraph.io.tables import labels as label_tables
from mvgraph.io.tables.table import Table
from mvgraph.io.tables.views import read_views
from mvgraph.io.variables.masks import pick_mask

Value = TypeVar("Value")
PerTable: TypeAlias = Value | Mapping[str, Value] | None


def read(
    source: Any,
    *,
    views: Sequence[str] | None = None,
    labels: Any = None,
    label_column: str | None = None,
    unlabelled: str | int | None = None,
    obs: Any = None,
    id_pattern: str | None = None,
    mask: Any = None,
    fold: int | None = None,
    transpose: PerTable[bool | Collection[str]] = None,
    id_column: PerTable[str | int] = None,
    header: PerTable[bool] = None,
    separator: PerTable[str] = None,
    decimal: PerTable[str] = None,
    encoding: PerTable[str] = None,
    skip_lines: PerTable[int] = None,
    closing_rows: PerTable[int] = None,
    skip_columns: PerTable[Collection[str]] = (),
    keep_columns: PerTable[Collection[str]] = (),
    categories: PerTable[Collection[str]] = (),
    long: PerTable[Sequence[str] | bool] = None,
    na_values: PerTable[Collection[str]] = (),
    zero_rows: str | None = None,
    allow_empty_views: bool = False,
) -> MultiViewGraph:
    """Read multi-view data, recognising its layout by structure.

    Most files need no option. An ambiguous one raises an error that names the option it needs.
    The options from `transpose` to `na_values` hold for all tables, or as a dict for those that it
    names: ``header={"rna": False}``. A table of labels or attributes goes by its file's name.

    Parameters
    ----------
    source
        A table (text, Excel or Parquet); a .mat, .npz or .npy file; a 10x .h5 file or folder; an
        AnnData or a MuData, as an object, a file or zarr; or a list or dict of these. Files are
        joined by sample ID. A file that holds one view gives it its name, unless the dict does.
    views
        Which variables, sheets, feature types, modalities, layers or `obsm` entries are the views.
    labels
        Known classes, for scoring only: the name of a variable, table column or `obs` column; the
        path of a table; a Series or array; or False for none.
    label_column
        The column of classes in the table that `labels` names.
    unlabelled
        The class for samples whose ID the labels lack. By default such a sample is an error.
    obs
        Attributes that are no features: the path of a table, a DataFrame, or the names of table
        columns or `obs` columns in the source.
    id_pattern
        A regular expression. Each ID is cut to what it matches, or to its first group.
    mask
        Which samples each view has (1 = observed): the name of a variable; a .mat, .npz or .npy
        file; an ``[N, V]`` array; or False to ignore the one in the file.
    fold
        Which of several stored masks to use, counted from 0.
    transpose
        Whether samples are in columns, or the names of the views in which they are.
    id_column
        The column that names the rows, by name or position; False if there is none.
    header
        Whether there is a row of column names.
    separator
        ``"tab"``, ``"comma"``, ``"semicolon"``, ``"bar"`` or ``"space"``, or that character.
    decimal
        The decimal mark, ``"."`` or ``","``. The other one may group thousands.
    encoding
        The encoding of text that is not in Unicode or Windows-1252.
    skip_lines
        The number of lines above the table.
    closing_rows
        The number of rows at its end that are no part of it.
    skip_columns
        Columns to leave out.
    keep_columns
        The only columns of values to take, by name or with wildcards: ``"LFQ *"``.
    categories
        Columns to take as categories.
    long
        A long table's columns of samples, features, values and perhaps views; or False.
    na_values
        Cells that stand for an unknown value, besides empty ones, ``NA``, ``NaN`` and the like.
    zero_rows
        Whether all-zero rows are ``"observed"`` or ``"missing"``; see `MultiViewGraph.from_views`.
    allow_empty_views
        Read new samples for a fitted model: a view may have no sample, and files may share none.

    Raises
    ------
    FileNotFoundError, ValueError, MemoryError
        With the file, the place in it, and the remedy.
    """
    return read_with_notes(**locals())[0]


def read_with_notes(
    source: Any,
    *,
    labels: Any = None,
    label_column: str | None = None,
    unlabelled: str | int | None = None,
    obs: Any = None,
    mask: Any = None,
    zero_rows: str | None = None,
    **keywords: Any,
) -> tuple[MultiViewGraph, dict[str, list[str]]]:
    """Do what `read` does, and tell for each table what was guessed."""
    if label_column is not None and not sources.is_path(labels):
        raise ValueError("label_column= needs a table: give its path as labels=.")
    own_obs = obs is None or isinstance(obs, pd.DataFrame) or sources.is_path(obs)
    options = Options.checked(
        labels=_inside(labels), mask=_inside(mask), obs=() if own_obs else as_names(obs), **keywords
    )
    pattern = options.id_pattern
    if sources.is_path(labels):
        labels = annotations.load_table(labels, options, label_column, alone=False)
    if sources.is_path(obs):
        obs = annotations.load_table(obs, options, None, alone=False)

    named = sources.named_sources(source)
    loaded = [
        one
        for name, item in named
        for one in sources.load(item, name, options, alone=len(named) == 1)
    ]
    tables = [one for one in loaded if isinstance(one, Table)]
    known = [
        names for given in (labels, obs) for names in annotations.named_samples(given, pattern)
    ]
    known += _sample_ids([one for one in loaded if isinstance(one, Contents)], pattern)
    from_tables = read_views(tables, known)
    found = [from_tables[one] if isinstance(one, Table) else one for one in loaded]
    parts = [_with_cut_ids(part, pattern) for contents in found for part in contents.parts]
    details = [given for given in (labels, obs) if isinstance(given, Table)]
    _check_options(options, found, tables, details)
    join.check_ids(parts, linked=not options.allow_empty_views)
    _check_graph_fits(parts)

    graph = MultiViewGraph.from_views(
        {part.name: part.values for part in parts},
        _mask(mask, found, parts, options.fold),
        _labels(labels, found, parts, unlabelled, options),
        sample_ids={part.name: part.ids for part in parts},
        columns={part.name: part.columns for part in parts},
        obs=_obs(obs, found, parts, options),
        zero_rows=zero_rows,
        allow_empty_views=options.allow_empty_views,
    )
    return graph, {table.origin: table.notes for table in (*tables, *details)}


def _inside(option: Any) -> str | bool | None:
    """What a reader is to look for: a name, anything (None), or nothing (False)."""
    if option is None or option is True:
        return None
    return option if isinstance(option, str) and not sources.is_path(option) else False


def _sample_ids(found: list[Contents], pattern: str | None) -> list[pd.Index]:
    return [ids.cut(p.ids, pattern) for one in found for p in one.parts if p.ids is not None]


def _with_cut_ids(part: Part, pattern: str | None) -> Part:
    if part.ids is None:
        return part
    return replace(part, ids=ids.cut_apart(part.ids, pattern, part.origin))


def _check_options(
    options: Options, found: list[Contents], tables: list[Table], details: list[Table]
) -> None:
    """Refuse views of one name, and options that name nothing: a typo must not pass in silence."""
    parts = [part for contents in found for part in contents.parts]
    origins: dict[str, str] = {}
    for part in parts:
        if part.name in origins:
            raise ValueError(
                f"{origins[part.name]} and {part.origin} both give a view {part.name!r}. "
                "Rename one, or name the views in a dict."
            )
        origins[part.name] = part.origin
    if not parts:
        raise ValueError(f"No column of {tables[0].origin} is left as a feature. Keep one.")
    files = listing(dict.fromkeys(origins.values()), 3)

    for option in "skip_columns", "categories":
        wanted = {
            name
            for asker in (options, *(t.options for t in tables))
            for name in getattr(asker, option)
        }
        if wanted and (unknown := wanted.difference(*(table.names for table in tables))):
            raise ValueError(f"{option}={[min(unknown)]!r} names no table column in {files}.")
    asked = [table for table in tables if table.options.keep_columns]
    if (asked or options.keep_columns) and not any(table.kept for table in asked):
        raise ValueError(f"keep_columns= matches no table column in {files}.")
    turned = options.transpose if isinstance(options.transpose, list) else []
    if unknown_views := [name for name in turned if name not in origins]:
        raise ValueError(f"transpose={unknown_views!r} names none of the views {listing(origins)}.")
    scopes = {*origins, *(n for t in (*tables, *details) for n in (t.name, *t.options.names))}
    if unknown_tables := [name for name in options.by_table if name not in scopes]:
        raise ValueError(
            f"An option is given for {unknown_tables[0]!r}, but there are only "
            f"{listing(sorted(scopes))}."
        )
    if len(found) == len(tables) and (
        unused := set(options.views or ()) - {t.name for t in tables}
    ):
        raise ValueError(
            f"views={sorted(unused)!r} names no sheet in {files}. List only the files wanted."
        )
    pattern = options.id_pattern
    if pattern and not any(any(ids.matches(p.ids, pattern)) for p in parts if p.ids is not None):
        raise ValueError(f"id_pattern={pattern!r} matches no sample ID in {files}.")


def _check_graph_fits(parts: list[Part]) -> None:
    """A graph can dwarf its files: each dense view gets a float32 row for every sample."""
    if dense := [part for part in parts if not sp.issparse(part.values)]:
        samples = max(part.values.shape[0] for part in parts)
        widest = max(dense, key=lambda part: part.values.shape[1])
        check_fits(widest.origin, 4 * samples * sum(part.values.shape[1] for part in dense))


def _labels(
    labels: Any, found: list[Contents], parts: list[Part], unlabelled: Any, options: Options
) -> Any:
    origin = f"labels={labels!r}" if isinstance(labels, str) else "labels="
    if isinstance(labels, Table):
        samples = [part.ids for part in parts if part.ids is not None]
        origin, labels = labels.origin, label_tables.classes(labels, samples)
    elif isinstance(labels, str | bool | None):
        held = [contents.labels for contents in found if contents.labels is not None]
        if not held and options.labels:
            raise ValueError(
                f"{origin} is no variable or column in {listing([p.origin for p in parts], 3)}. "
                "Give one that is, or the path of a table of labels."
            )
        if not held:
            return None
        labels = annotations.pooled(held, "labels", parts)
    return annotations.align_labels(labels, parts, origin, unlabelled, options.id_pattern)


def _obs(obs: Any, found: list[Contents], parts: list[Part], options: Options) -> Any:
    if obs is None:
        return None
    origin = "obs="
    if isinstance(obs, Table):
        samples = [part.ids for part in parts if part.ids is not None]
        origin, obs = obs.origin, label_tables.attributes(obs, samples)
    elif not isinstance(obs, pd.DataFrame):
        columns = {}
        for name in options.obs:
            if not (held := [one for c in found for one in c.obs if one.name == name]):
                raise ValueError(
                    f"obs={[name]!r} names no column in {listing([p.origin for p in parts], 3)}. "
                    "Give one that is there, or the path of a table."
                )
            columns[name] = annotations.pooled(held, f"values of {name!r}", parts)
        obs = pd.DataFrame(columns)
    return annotations.align_obs(obs, parts, origin, options.id_pattern) if obs.shape[1] else None


def _mask(mask: Any, found: list[Contents], parts: list[Part], fold: int | None) -> Any:
    if sources.is_path(mask):
        path = Path(mask).expanduser()
        check_file(path)
        if path.suffix.lower() not in sources.LOADERS:
            raise ValueError(
                f"{path} cannot be a mask file. Save it as {listing(sources.LOADERS)}."
            )
        join.check_same_order(str(path), parts)
        shape = parts[0].values.shape[0], len(parts)
        return pick_mask(sources.LOADERS[path.suffix.lower()](path), path, shape, fold)
    stored = any(contents.mask is not None for contents in found)
    if isinstance(mask, str) and not stored:
        raise ValueError(f"mask={mask!r} is neither a variable of {parts[0].origin} nor a file.")
    if fold is not None and not stored:
        raise ValueError("fold= picks one of the masks in a file. Name that file with mask=.")
    if not stored:
        return None if isinstance(mask, bool) else mask
    join.check_same_order("The mask", parts)
    everyone = np.ones((parts[0].values.shape[0], 1), dtype=bool)
    return np.hstack(
        [everyone.repeat(len(c.parts), 1) if c.mask is None else c.mask for c in found]
    )
