"""Put the rows of views, masks, labels and attributes in one order of samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mvgraph._arrays import to_numpy
from mvgraph.graph.inputs import View


def sample_index(ids: Any) -> pd.Index:
    """The index of every table that has a row for each sample."""
    return pd.Index(ids, name="sample", tupleize_cols=False, copy=True)


def align(views: Sequence[View]) -> tuple[pd.Index, list[np.ndarray]]:
    """Join views by ID where all have IDs, and else by position.

    Returns the samples' IDs, in order of first appearance, and for each view its rows' samples.
    """
    indexes = [(view.name, view.ids) for view in views if view.ids is not None]
    for name, index in indexes:
        if index.has_duplicates:
            raise ValueError(
                f"View {name!r} repeats the sample ID {index[index.duplicated()].tolist()[0]!r}. "
                "Each sample needs one row."
            )
    # A default index only counts rows: joining on it would pair unrelated samples.
    counted = all(isinstance(i, pd.RangeIndex) and (i.start, i.step) == (0, 1) for _, i in indexes)
    if len(indexes) == len(views) and not counted:
        ids = indexes[0][1]
        if all(index.dtype == ids.dtype and index.equals(ids) for _, index in indexes):
            return ids, [np.arange(len(ids))] * len(views)
        ids = ids.append([index for _, index in indexes[1:]]).unique()
        return ids, [ids.get_indexer(index) for _, index in indexes]

    size = views[0].values.shape[0]
    for view in views:
        if view.values.shape[0] != size:
            raise ValueError(
                f"View {view.name!r} has {view.values.shape[0]:,} rows, but {views[0].name!r} has "
                f"{size:,}. Give DataFrames indexed by sample ID to align samples by ID."
            )
    if any(not index.equals(indexes[0][1]) for _, index in indexes):
        bare = next(view.name for view in views if view.ids is None)
        raise ValueError(
            f"View {bare!r} has no sample IDs, and the other views order theirs differently. "
            "Give every view as a DataFrame to align samples by ID."
        )
    return indexes[0][1] if indexes else pd.RangeIndex(size), [np.arange(size)] * len(views)


def by_id(what: str, table: Any, ids: pd.Index) -> Any:
    """Order a pandas object's rows like `ids`, unless its index only counts rows."""
    if table.index.equals(pd.RangeIndex(len(ids))) and not ids.isin(table.index).all():
        return table
    absent = ids[~ids.isin(table.index)]
    if len(absent):
        raise ValueError(f"{what} has no row for sample {absent.tolist()[0]!r}.")
    if table.index.has_duplicates:
        repeated = table.index[table.index.duplicated()].tolist()[0]
        raise ValueError(f"{what} repeats the sample ID {repeated!r}.")
    return table.loc[ids]


def parse_mask(mask: Any, ids: pd.Index, names: list[str]) -> np.ndarray:
    """Return the mask as booleans of shape [N, V]."""
    if isinstance(mask, pd.DataFrame):
        mask = by_id("mask", mask, ids).rename(columns=str)
        if set(mask.columns) == set(names):
            mask = mask[names]
        elif set(mask.columns) & set(names):
            raise ValueError(
                f"mask has the columns {list(mask.columns)}, but the views are {names}."
            )
    mask = to_numpy(mask)
    if mask.shape != (len(ids), len(names)):
        raise ValueError(
            f"mask has shape {mask.shape}, but there are {len(ids):,} samples "
            f"and {len(names)} views."
        )
    if not np.isin(mask, (0, 1)).all():
        raise ValueError("mask must hold 1 or True where a view is observed, and else 0 or False.")
    return mask.astype(bool)


def parse_labels(y: Any, ids: pd.Index) -> tuple[Tensor, np.ndarray]:
    """Return integer codes and the sorted class names that they index."""
    labels = to_numpy(by_id("y", y, ids) if isinstance(y, pd.Series | pd.DataFrame) else y)
    if labels.shape not in ((len(ids),), (len(ids), 1), (1, len(ids))):
        raise ValueError(f"y has shape {labels.shape}, but there are {len(ids):,} samples.")
    codes, classes = pd.factorize(labels.ravel(), sort=True)
    if (codes < 0).any():
        raise ValueError(
            f"Sample {ids[codes < 0].tolist()[0]!r} has no label. Label every sample or none; "
            "clustering needs none."
        )
    return torch.from_numpy(codes.astype(np.int64)), classes


def parse_obs(obs: Any, ids: pd.Index) -> pd.DataFrame:
    """Return a copy of `obs` with a row for each sample, all NaN for one that it lacks."""
    table, index = pd.DataFrame(obs), sample_index(ids.to_numpy())
    if table.shape[1] == 0:
        return pd.DataFrame(index=index)
    if table.index.equals(ids):
        return table.copy().set_axis(index)
    if table.index.name is None and table.index.equals(pd.RangeIndex(len(table))):
        if isinstance(obs, pd.DataFrame | pd.Series) and ids.isin(table.index).all():
            raise ValueError(
                "obs has a default index, which could count its rows or hold the sample IDs. Give "
                "obs.set_axis(graph.sample_ids) for the first, or obs.rename_axis('sample')."
            )
        if len(table) != len(ids):
            raise ValueError(
                f"obs has {len(table):,} rows and no sample IDs, but there are {len(ids):,} "
                "samples. Give a DataFrame indexed by sample ID."
            )
        return table.copy().set_axis(index)
    table = table[table.index.isin(ids)]
    if len(table) == 0:
        raise ValueError(f"obs has a row for none of the samples, such as {ids[0]!r}.")
    if table.index.has_duplicates:
        repeated = table.index[table.index.duplicated()].tolist()[0]
        raise ValueError(f"obs repeats the sample ID {repeated!r}.")
    return table.reindex(ids).set_axis(index)
