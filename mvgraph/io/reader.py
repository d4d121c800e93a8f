"""`read`: from files or single-cell objects to a graph."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from mvgraph.graph import MultiViewGraph
from mvgraph.io import annotations, ids, join, sources
from mvgraph.io.contents import Contents, Part
from mvgraph.io.excerpts import listing
from mvgraph.io.files import check_file, check_fits
from mvgraph.io.options import Options, as_names
from mvgraph.io.tables import labels as label_tables
from mvgraph.io.tables.rows import read_rows
from mvgraph.io.tables.table import Table
from mvgraph.io.tables.views import find_samples, warn_of_remarks
from mvgraph.io.typos import check_options
from mvgraph.io.variables.masks import pick_mask

type PerTable[Value] = Value | Mapping[str, Value] | None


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
        Columns to leave out, by name or with wildcards.
    keep_columns
        The only columns of values to take, by name or with wildcards: ``"LFQ *"``.
    categories
        Columns to take as categories, with their levels as typed.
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

    Warns
    -----
    UserWarning
        Once, of all that was left out of the tables, merged or turned without an option.
    """
    arguments = dict(locals())  # taken first, while they are the only local names
    return read_with_notes(**arguments)[0]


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
    details = [given for given in (labels, obs) if isinstance(given, Table)]
    known = [
        names for given in (labels, obs) for names in annotations.named_samples(given, pattern)
    ]
    ready = [part.ids for one in loaded if isinstance(one, Contents) for part in one.parts]
    samples = [ids.names(own, pattern) for own in ready if own is not None and (tables or details)]
    upright = dict(find_samples(tables, known + samples))
    samples += [key.names for _, key, _ in upright.values() if key and details]

    origins = {"labels": f"labels={labels!r}" if isinstance(labels, str) else "labels="}
    if isinstance(labels, Table):
        origins["labels"], labels = labels.origin, label_tables.classes(labels, samples)
    if isinstance(obs, Table):
        origins["obs"], obs = obs.origin, label_tables.attributes(obs, samples)
    found = [read_rows(*upright[one], labels) if isinstance(one, Table) else one for one in loaded]
    parts = [_with_cut_ids(part, pattern) for contents in found for part in contents.parts]
    check_options(options, found, {table: upright[table][0] for table in tables}, details)
    join.check_ids(parts, linked=not options.allow_empty_views)
    _check_graph_fits(parts)
    if mask is None and len(parts) == len(tables) == len(found):
        parts, blank = join.without_blank_samples(parts)
        tables[0].leave_out("empty samples", blank)
    warn_of_remarks([*tables, *details])

    graph = MultiViewGraph.from_views(
        {part.name: part.values for part in parts},
        _mask(mask, found, parts, options.fold),
        annotations.labels_of(labels, origins["labels"], found, parts, unlabelled, options),
        sample_ids={part.name: part.ids for part in parts},
        columns={part.name: part.columns for part in parts},
        obs=annotations.obs_of(obs, origins.get("obs", "obs="), found, parts, options),
        zero_rows=zero_rows,
        allow_empty_views=options.allow_empty_views,
    )
    return graph, {table.origin: table.notes + table.remarks for table in (*tables, *details)}


def _inside(option: Any) -> str | bool | None:
    """What a reader is to look for: a name, anything (None), or nothing (False)."""
    if option is None or option is True:
        return None
    return option if isinstance(option, str) and not sources.is_path(option) else False


def _with_cut_ids(part: Part, pattern: str | None) -> Part:
    if part.ids is None:
        return part
    return replace(part, ids=ids.cut_apart(part.ids, pattern, part.origin))


def _check_graph_fits(parts: list[Part]) -> None:
    """A graph can dwarf its files: each dense view gets a float32 row for every sample."""
    if dense := [part for part in parts if not sp.issparse(part.values)]:
        samples = max(part.values.shape[0] for part in parts)
        widest = max(dense, key=lambda part: part.values.shape[1])
        check_fits(widest.origin, 4 * samples * sum(part.values.shape[1] for part in dense))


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
