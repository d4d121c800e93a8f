"""Masks among a file's variables: which samples each view has."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mvgraph._arrays import to_dense
from mvgraph.io.variables.values import as_vector, inventory, is_numeric, is_whole


def as_masks(value: Any, shape: tuple[int, int]) -> list[np.ndarray]:
    """The ``[N, V]`` masks that a variable holds: none, one, or one for each fold."""
    if isinstance(value, list):
        if (mask := _from_indices(value, shape)) is not None:
            return [mask]
        folds = [as_masks(item, shape) for item in value]
        return [mask for masks in folds for mask in masks] if all(folds) else []
    if not is_numeric(value):
        return []
    if value.ndim == 3:
        return as_masks(
            list(value if value.shape[1:] == shape else np.moveaxis(value, 2, 0)), shape
        )
    if value.shape not in (shape, shape[::-1]) or not np.isin(to_dense(value), (0, 1)).all():
        return []
    return [to_dense(value if value.shape == shape else value.T).astype(bool)]


def as_indices(value: Any, count: int) -> list[np.ndarray] | None:
    """A cell with each view's sample numbers, counted from 1 as in MATLAB, as rows from 0."""
    if not isinstance(value, list) or len(value) != count:
        return None
    rows = []
    for vector in map(as_vector, value):
        if vector is None or not is_whole(vector) or vector.min() < 1:
            return None
        if len(np.unique(vector)) < len(vector):
            return None
        rows.append(vector.astype(np.int64) - 1)
    return rows


def _from_indices(cell: list[Any], shape: tuple[int, int]) -> np.ndarray | None:
    rows = as_indices(cell, shape[1])
    if rows is None or max(index.max() for index in rows) >= shape[0]:
        return None
    mask = np.zeros(shape, dtype=bool)
    for v, index in enumerate(rows):
        mask[index, v] = True
    return mask


def pick_mask(
    variables: Mapping[str, Any], path: Path, shape: tuple[int, int], fold: int | None
) -> np.ndarray:
    """The one mask, or the given fold, among variables that the user named as masks."""
    found = [masks for value in variables.values() if (masks := as_masks(value, shape))]
    if len(found) != 1:
        raise ValueError(
            f"{path} needs one variable of 0/1 masks for {shape[0]:,} samples and {shape[1]} "
            f"views, but has {len(found)} in {inventory(variables)}. "
            "Give mask= another."
        )
    masks = found[0]
    if len(masks) > 1 if fold is None else fold >= len(masks):
        raise ValueError(
            f"{path} holds {len(masks)} masks. Choose one with fold=, from 0 to {len(masks) - 1}."
        )
    return masks[fold or 0]


def find_mask(variables: Mapping[str, Any], path: Path, views: Sequence[Any]) -> np.ndarray | None:
    """Take a variable for the mask only if the data bear it out: the rows it hides are blank."""
    shape = views[0].shape[0], len(views)
    found = {name: as_masks(value, shape) for name, value in variables.items()}
    found = {name: masks for name, masks in found.items() if masks}
    if not found or len(views) == 1:
        return None
    nan = np.column_stack([(x != x).sum(axis=1) == x.shape[1] for x in views])
    blank = nan | np.column_stack([(x != 0).sum(axis=1) == 0 for x in views])
    single = [masks[0] for masks in found.values() if len(masks) == 1]
    for mask in (*single, *(~mask for mask in single)):
        if not mask.all() and blank[~mask].all():
            return mask
    # Classes in one-hot form have the shape of a mask if there are as many as there are views.
    doubtful = [
        name
        for name, masks in found.items()
        if not all(mask.all() or (mask.sum(axis=1) == 1).all() for mask in masks)
    ]
    if doubtful and not nan.any():
        raise ValueError(
            f"In {path}, {doubtful[0]!r} looks like a mask, but hides rows that hold data. "
            f"Apply it (1 = observed) with mask={doubtful[0]!r}, or ignore it with mask=False."
        )
    return None
