"""`read`: from files or single-cell objects to a graph."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from mvgraph._checks import check_choice, check_count
from mvgraph.graph import MultiViewGraph
from mvgraph.io import join, omics
from mvgraph.io.contents import Contents, Options, Part, listing
from mvgraph.io.files import check_file, check_fits
from mvgraph.io.tables.labels import read_labels
from mvgraph.io.tables.table import read_table
from mvgraph.io.tables.text import SUFFIXES, plain_name
from mvgraph.io.variables.layout import read_variables
from mvgraph.io.variables.masks import pick_mask
from mvgraph.io.variables.mat import load_mat
from mvgraph.io.variables.npz import load_npz

_LOADERS = {".mat": load_mat, ".npz": load_npz, ".npy": load_npz}


def read(
    source: Any,
    *,
    views: Sequence[str] | None = None,
    labels: Any = None,
    unlabelled: str | int | None = None,
    mask: Any = None,
    fold: int | None = None,
    transpose: bool | Collection[str] | None = None,
    id_column: str | int | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    skip_columns: Collection[str] = (),
    na_values: Collection[str] = (),
    zero_rows: str | None = None,
    allow_empty_views: bool = False,
) -> MultiViewGraph:
    """Read multi-view data, recognising its layout by structure.

    Most files need no option. An ambiguous one raises an error that names the option it needs.

    Parameters
    ----------
    source
        A .mat, .npz, .npy, .h5ad or .h5mu file, a CSV or TSV table (gzipped or not), an AnnData
        or a MuData; or a list or dict of these. Files are joined by sample ID. A file that holds
        one view gives it its name, unless the dict does.
    views
        Which variables, modalities, or layers and `obsm` entries are the views.
    labels
        Known classes, for scoring only: the name of a variable, table column or `obs` column; a
        file for :func:`mvgraph.io.read_labels`; a Series or array; or False for none.
    unlabelled
        The class for samples whose ID the labels lack. By default such a sample is an error.
    mask
        Which samples each view has (1 = observed): the name of a variable; a .mat, .npz or .npy
        file; an ``[N, V]`` array; or False to ignore the one in the file.
    fold
        Which of several stored masks to use, counted from 0.
    transpose
        Whether samples are in columns, or the names of the views in which they are.
    id_column
        The tables' column of sample IDs, by name or position; False if there is none.
    header
        Whether the tables have a row of column names.
    decimal
        The tables' decimal mark, ``"."`` or ``","``.
    skip_columns
        Table columns to leave out.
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
    check_choice("header", header, (None, True, False))
    check_choice("decimal", decimal, (None, ".", ","))
    if fold is not None:
        check_count("fold", fold, low=0)
    if _is_path(labels):
        label_origin, labels = str(labels), read_labels(labels)
    else:
        label_origin = f"labels={labels!r}" if isinstance(labels, str) else "labels="
    options = Options(
        views=None if views is None else _names(views),
        labels=_inside(labels),
        mask=False if _is_path(mask) else _inside(mask),
        fold=fold,
        transpose=transpose if isinstance(transpose, bool | None) else _names(transpose),
        id_column=id_column,
        header=header,
        decimal=decimal,
        skip_columns=_names(skip_columns),
        na_values=_names(na_values),
    )
    found = [_read_one(item, name, options) for name, item in _sources(source)]
    parts = [part for contents in found for part in contents.parts]
    _check_names(found, parts, options)

    if isinstance(labels, str | bool | None):
        labels = _merge_labels(found, options)
    labelled = labels.index.astype(str) if _has_ids(labels) else None
    parts = join.orient(parts, options, labelled)
    join.check_ids(parts, labelled, linked=not allow_empty_views)
    _check_graph_fits(parts)
    return MultiViewGraph.from_views(
        {part.name: part.values for part in parts},
        _mask(mask, found, parts, fold),
        _align_labels(labels, parts, label_origin, unlabelled),
        sample_ids={part.name: part.ids for part in parts},
        columns={part.name: part.columns for part in parts},
        zero_rows=zero_rows,
        allow_empty_views=allow_empty_views,
    )


def _names(names: str | Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _is_path(option: Any) -> bool:
    """Whether `labels` or `mask` names a file, and not something inside the source."""
    if isinstance(option, str):
        return plain_name(Path(option)).suffix.lower() in (*SUFFIXES, *_LOADERS)
    return isinstance(option, PathLike)


def _inside(option: Any) -> str | bool | None:
    """What a reader is to look for: a name, anything (None), or nothing (False)."""
    if option is None or option is True:
        return None
    return option if isinstance(option, str) else False


def _sources(source: Any) -> list[tuple[str | None, Any]]:
    if isinstance(source, str | PathLike) or omics.is_annotated(source):
        source = [source]
    if isinstance(source, Mapping):
        named: list[tuple[str | None, Any]] = [(str(name), item) for name, item in source.items()]
    else:
        named = [(None, item) for item in source]
    if not named:
        raise ValueError("There is no file to read. Give a path, or a list or dict of paths.")
    return named


def _read_one(item: Any, name: str | None, options: Options) -> Contents:
    if omics.is_annotated(item):
        origin = f"The {type(item).__name__}" + (f" {name!r}" if name else "")
        return omics.read_annotated(item, name or "X", origin, options)
    if not isinstance(item, str | PathLike):
        raise TypeError(
            f"read takes paths, AnnData and MuData, got {type(item).__name__}. "
            "Give arrays and DataFrames to MultiViewGraph.from_views."
        )
    path = Path(item).expanduser()
    check_file(path)
    suffix, stem = path.suffix.lower(), plain_name(path).stem
    if suffix in _LOADERS:
        return read_variables(_LOADERS[suffix](path), path, name, options)
    if suffix in omics.PACKAGES:
        return omics.read_annotated(omics.load_annotated(path), name or stem, str(path), options)
    if plain_name(path).suffix.lower() not in SUFFIXES:
        raise ValueError(
            f"{path} is of no kind that can be read. Save it as one of "
            f"{listing([*SUFFIXES, *_LOADERS, *omics.PACKAGES])}."
        )
    return read_table(path, name or stem, options)


def _check_names(found: list[Contents], parts: list[Part], options: Options) -> None:
    """Refuse views of one name, and options that name nothing: a typo must not pass in silence."""
    origins: dict[str, str] = {}
    for part in parts:
        if part.name in origins:
            raise ValueError(
                f"{origins[part.name]} and {part.origin} both give a view {part.name!r}. "
                "Rename one, or name the views in a dict."
            )
        origins[part.name] = part.origin
    files = listing(dict.fromkeys(origins.values()), 3)
    skipped = set().union(*(contents.skipped for contents in found))
    if unknown := [name for name in options.skip_columns if name not in skipped]:
        raise ValueError(f"skip_columns names {unknown[0]!r}, which is no table column in {files}.")
    turned = options.transpose if isinstance(options.transpose, list) else []
    if unknown := [name for name in turned if name not in origins]:
        raise ValueError(f"transpose names {unknown[0]!r}, but the views are {listing(origins)}.")
    if options.views is not None and not any(part.oriented for part in parts):
        raise ValueError(
            f"views= does not apply to tables such as {files}. List only those wanted."
        )


def _check_graph_fits(parts: list[Part]) -> None:
    """A graph can dwarf its files: each dense view gets a float32 row for every sample."""
    if dense := [part for part in parts if not sp.issparse(part.values)]:
        samples = max(part.values.shape[0] for part in parts)
        widest = max(dense, key=lambda part: part.values.shape[1])
        check_fits(Path(widest.origin), 4 * samples * sum(part.values.shape[1] for part in dense))


def _has_ids(labels: Any) -> bool:
    """Whether labels are a Series whose index does more than count its rows."""
    return isinstance(labels, pd.Series) and not labels.index.equals(pd.RangeIndex(len(labels)))


def _merge_labels(found: list[Contents], options: Options) -> pd.Series | None:
    """Pool the labels that the sources hold."""
    held = [contents.labels for contents in found if contents.labels is not None]
    files = listing([contents.parts[0].origin for contents in found], 3)
    if not held:
        if options.labels:
            raise ValueError(
                f"labels={options.labels!r} is no variable or column in {files}. "
                "Give one that is, or the path of a table of labels."
            )
        return None
    pooled = pd.concat(held)
    pooled = pooled[~pd.MultiIndex.from_arrays([pooled.index, pooled]).duplicated()]
    if pooled.index.has_duplicates:
        sample = pooled.index[pooled.index.duplicated()].tolist()[0]
        raise ValueError(
            f"Sample {sample!r} has two different labels in {files}. "
            "Correct one, or pass labels=False."
        )
    return pooled.infer_objects()


def _align_labels(labels: Any, parts: list[Part], origin: str, unlabelled: Any) -> Any:
    if labels is None:
        return None
    remedy = "Label all, or leave labels= out: clustering needs none."
    indexes = [part.ids for part in parts if part.ids is not None]
    if indexes and _has_ids(labels):
        # Whole numbers in the index may be positions, which must not pass for some of the IDs.
        fill = unlabelled is not None and labels.index.inferred_type == "string"
        ids, labels = indexes[0].append(indexes[1:]), labels.set_axis(labels.index.astype(str))
        if len(absent := ids[~ids.isin(labels.index)].unique()):
            if fill and len(absent) < ids.nunique():
                return pd.concat([labels, pd.Series(unlabelled, index=absent)])
            raise ValueError(
                f"{origin} has no label for {len(absent):,} of the samples, such as "
                f"{absent[0]!r}. {remedy}"
            )
        return labels
    _check_by_position(origin, parts)
    if len(labels) != (size := parts[0].values.shape[0]):
        raise ValueError(
            f"{origin} has {len(labels):,} labels, but {parts[0].origin} has {size:,} samples. "
            + remedy
        )
    return labels.to_numpy() if isinstance(labels, pd.Series) else labels


def _check_by_position(origin: str, parts: list[Part]) -> None:
    if not join.same_order(parts):
        raise ValueError(
            f"{origin} has no sample IDs, and the views order their samples differently. "
            "Give it the IDs."
        )


def _mask(mask: Any, found: list[Contents], parts: list[Part], fold: int | None) -> Any:
    if _is_path(mask):
        path = Path(mask).expanduser()
        check_file(path)
        if path.suffix.lower() not in _LOADERS:
            raise ValueError(f"{path} cannot be a mask file. Save it as {listing(_LOADERS)}.")
        _check_by_position(str(path), parts)
        shape = parts[0].values.shape[0], len(parts)
        return pick_mask(_LOADERS[path.suffix.lower()](path), path, shape, fold)
    stored = any(contents.mask is not None for contents in found)
    if isinstance(mask, str) and not stored:
        raise ValueError(f"mask={mask!r} is neither a variable of {parts[0].origin} nor a file.")
    if fold is not None and not stored:
        raise ValueError("fold= picks one of the masks in a file. Name that file with mask=.")
    if not stored:
        return None if isinstance(mask, bool) else mask
    _check_by_position("The mask", parts)
    everyone = np.ones((parts[0].values.shape[0], 1), dtype=bool)
    return np.hstack(
        [everyone.repeat(len(c.parts), 1) if c.mask is None else c.mask for c in found]
    )
