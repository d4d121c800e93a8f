"""Find views, labels and IDs among the variables of a MAT or NumPy file, whatever their names."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from mvgraph._arrays import to_dense
from mvgraph.io.contents import Contents, Part
from mvgraph.io.excerpts import listing
from mvgraph.io.options import Options
from mvgraph.io.variables.forms import as_matrices
from mvgraph.io.variables.masks import as_indices, as_masks, find_mask, pick_mask
from mvgraph.io.variables.values import (
    as_vector,
    inventory,
    is_matrix,
    is_numeric,
    is_whole,
    look_up,
)


def read_variables(
    variables: Mapping[str, Any], path: Path, name: str | None, options: Options
) -> Contents:
    """Make sense of a file's variables. If they hold one view, it takes `name`."""
    variables = as_matrices(variables, path, options)
    named = options.labels, options.mask
    chosen = options.views or _find_views({k: v for k, v in variables.items() if k not in named})
    if not chosen:
        raise ValueError(
            f"Cannot tell which variables of {path} are the views: {inventory(variables)}. "
            "Name them with views=[...]."
        )
    rest = {key: value for key, value in variables.items() if key not in chosen}
    views = _gather(variables, chosen, rest, path)
    if len(views) == 1:
        views = {name or path.stem: next(iter(views.values()))}

    spread = _spread(views, rest)
    views = spread[0] if spread else _samples_in_rows(views, variables, rest, path, options)
    size = next(iter(views.values())).shape[0]
    mask: np.ndarray | None = None
    if isinstance(options.mask, str):
        variable = {options.mask: look_up(variables, options.mask, path, "mask")}
        mask = pick_mask(variable, path, (size, len(views)), options.fold)
    elif options.mask is None and not spread:
        mask = find_mask(rest, path, list(views.values()))
    if spread:
        mask = spread[1] if mask is None else mask & spread[1]

    ids = _find_ids({k: v for k, v in rest.items() if k not in named}, size)
    labels = _find_labels(rest, path, size, options)
    parts = [Part(key, str(path), values, ids) for key, values in views.items()]
    return Contents(parts, None if labels is None else pd.Series(labels, index=ids), mask)


def _is_view_cell(value: Any) -> bool:
    if not isinstance(value, list) or not all(is_numeric(x) and x.ndim == 2 for x in value):
        return False
    return any(map(is_matrix, value))


def _find_views(variables: Mapping[str, Any]) -> list[str]:
    """The one cell of matrices, or else the loose matrices; nothing if that is in doubt."""
    cells = {key: value for key, value in variables.items() if _is_view_cell(value)}
    loose = {key: value for key, value in variables.items() if is_matrix(value)}
    if not cells:
        # Without any matrix, the views of a single sample are rows.
        rows = {k: x for k, x in variables.items() if is_numeric(x) and x.shape[:-1] == (1,)}
        return _find_loose_views(variables, loose or {k: x for k, x in rows.items() if x.size > 1})
    for key, cell in cells.items():
        sides = _common_sides(cell) or set(cell[0].shape)
        shapes = [(side, len(cell)) for side in sides]
        # A square matrix is a graph of the samples, and one shaped like a view is a copy of it.
        known = {(side, side) for side in sides} | {x.shape for x in cell}
        rivals = [value for other, value in cells.items() if other != key]
        rivals += [x for x in loose.values() if sides & set(x.shape) and x.shape not in known]
        if all(_is_flags(value, shapes) for value in rivals):
            return [key]
    return []


def _find_loose_views(variables: Mapping[str, Any], loose: Mapping[str, Any]) -> list[str]:
    vectors = {k: v for k, value in variables.items() if (v := as_vector(value)) is not None}
    sides = _common_sides(list(loose.values()))
    numbered = _numbered(list(loose), [k for k, v in vectors.items() if len(v) in sides])
    others = [key for key in loose if _one_hot(loose[key]) is None]
    shapes = [(side, len(numbered) or len(others) - 1) for side in sides]
    flags = [key for key in loose if _is_flags(loose[key], shapes)]
    chosen = numbered or [key for key in loose if key not in flags]
    left = [k for k in loose if k not in chosen and k not in flags]
    left += [k for k, v in vectors.items() if k not in chosen and len(v) in sides and _measured(v)]
    square = [key for key in chosen if key in loose and len(set(loose[key].shape)) == 1]
    return [] if left or (square and not numbered) else chosen


def _is_flags(value: Any, shapes: list[tuple[int, int]]) -> bool:
    """Whether a variable holds masks of one of these shapes, or classes in one-hot form."""
    return any(as_masks(value, shape) for shape in shapes) or _one_hot(value) is not None


def _measured(vector: np.ndarray) -> bool:
    return vector.dtype.kind == "f" and not is_whole(vector[~np.isnan(vector)])


def _common_sides(matrices: list[Any]) -> set[int]:
    return set.intersection(*(set(x.shape) for x in matrices)) if matrices else set()


def _numbered(matrices: list[str], vectors: list[str]) -> list[str]:
    """The one family such as X1, X2, …, X10, in that order. A member may be a single feature."""
    families: dict[str, list[tuple[int, str]]] = {}
    for key in *matrices, *vectors:
        if match := re.fullmatch(r"(\D*)(\d+)", key):
            families.setdefault(match[1], []).append((int(match[2]), key))
    found = [f for f in families.values() if len(f) > 1 and f[0][1] in matrices]
    return [key for _, key in sorted(found[0])] if len(found) == 1 else []


def _gather(
    variables: Mapping[str, Any], chosen: Any, rest: Mapping[str, Any], path: Path
) -> dict[str, Any]:
    """Name each matrix of the chosen variables."""
    views: dict[str, Any] = {}
    for key in chosen:
        value = look_up(variables, key, path, "views")
        items = value if isinstance(value, list) else [value]
        if not items or not all(is_numeric(x) and x.ndim in (1, 2) for x in items):
            raise ValueError(
                f"{key!r} in {path} is no matrix of numbers, nor a cell of them. "
                f"Choose views= from {inventory(variables)}."
            )
        if not isinstance(value, list):
            names = [key]
        elif len(chosen) > 1:
            names = [f"{key}_{v}" for v in range(len(items))]
        else:
            texts = _distinct_texts(rest, len(items))
            names = (
                texts[0].tolist() if len(texts) == 1 else [f"view_{v}" for v in range(len(items))]
            )
        views |= {n: x if x.ndim == 2 else x[:, None] for n, x in zip(names, items, strict=True)}
    return views


def _distinct_texts(variables: Mapping[str, Any], count: int) -> list[np.ndarray]:
    vectors = (v for v in map(as_vector, variables.values()) if v is not None)
    return [v for v in vectors if v.dtype.kind == "U" and len(v) == len(set(v)) == count]


def _find_ids(variables: Mapping[str, Any], size: int) -> pd.Index | None:
    texts = _distinct_texts(variables, size)
    return pd.Index(texts[0].tolist()) if len(texts) == 1 else None


def _spread(
    views: dict[str, Any], rest: Mapping[str, Any]
) -> tuple[dict[str, Any], np.ndarray] | None:
    """Where views hold only their observed samples, and a cell says which, give each all rows."""
    for value in rest.values():
        rows = as_indices(value, len(views))
        if rows is None or any(
            len(r) not in x.shape for r, x in zip(rows, views.values(), strict=True)
        ):
            continue
        size = len(np.unique(np.concatenate(rows)))
        if size <= max(index.max() for index in rows) or all(len(index) == size for index in rows):
            continue
        pairs = list(zip(rows, views.values(), strict=True))
        in_columns = all(x.shape[1] == len(index) for index, x in pairs)
        mask, full = as_masks(value, (size, len(views)))[0], []
        for index, x in pairs:
            x = x.T if in_columns or x.shape[0] != len(index) else x
            source = np.zeros(size, dtype=np.int64)  # a missing sample's row is never read
            source[index] = np.arange(len(index))
            full.append((sp.csr_array(x) if sp.issparse(x) else x)[source])
        return dict(zip(views, full, strict=True)), mask
    return None


def _samples_in_rows(
    views: dict[str, Any],
    variables: Mapping[str, Any],
    rest: Mapping[str, Any],
    path: Path,
    options: Options,
) -> dict[str, Any]:
    """N is the side that all views share; if they share both, the labels' length decides."""
    shapes = listing([f"{key} ({x.shape[0]} × {x.shape[1]})" for key, x in views.items()], 6)
    if options.transpose is not None:
        views = {key: x.T if options.transposes(key) else x for key, x in views.items()}
        if len({x.shape[0] for x in views.values()}) > 1:
            raise ValueError(
                f"With transpose={options.transpose}, the views of {path} differ in their number "
                f"of samples: {shapes}. Change transpose=, or pick others with views=[...]."
            )
        return views

    sides = _common_sides(list(views.values()))
    if not sides:
        raise ValueError(
            f"The matrices of {path} share no number of samples: {shapes}. "
            f"Pick the views with views=[...] from {inventory(variables)}."
        )
    if isinstance(options.labels, str) and options.labels in rest:
        rest = {options.labels: rest[options.labels]}
    every = {side for x in views.values() for side in x.shape}
    labelled = {side for side in every if _label_candidates(rest, side)}
    by_rows = path.suffix.lower() != ".mat"  # NumPy has a convention, and MATLAB none
    if len(sides & labelled) == 1:
        sides &= labelled
    elif by_rows:
        sides = {x.shape[0] for x in views.values()}
    elif labelled - sides:  # as of a training and a test set, which share their features
        sides = set()
    if len(sides) == 1:
        (size,) = sides
        turned = {x.shape[0] != size for x in views.values() if x.shape != (size, size)}
        if not turned and by_rows:
            turned = {False}
        # A square view lies as the others do.
        if len(turned) == 1:
            return {key: x.T if True in turned else x for key, x in views.items()}
        if turned and all(x.shape != (size, size) for x in views.values()):
            return {key: x if x.shape[0] == size else x.T for key, x in views.items()}
    raise ValueError(
        f"Cannot tell whether the samples of {path} are rows or columns: {shapes}, from "
        f"{inventory(variables)}. Pass transpose=False for rows or transpose=True for columns, "
        "or pick other variables with views=[...]."
    )


def _one_hot(value: Any) -> np.ndarray | None:
    """The classes that a tall or wide matrix of flags stands for, one for each sample."""
    if not is_matrix(value) or (value != 0).sum() != max(value.shape):
        return None
    tall = value if value.shape[0] > value.shape[1] else value.T
    if tall.max() != 1 or not (tall.sum(axis=1) == 1).all():
        return None
    return to_dense(tall.argmax(axis=1)).ravel()


def _as_labels(value: Any, size: int) -> np.ndarray | None:
    vector = as_vector(value)
    vector = _one_hot(value) if vector is None else vector
    if vector is None or len(vector) != size:
        return None
    return vector.astype(np.int64) if is_whole(vector) else vector


def _label_candidates(variables: Mapping[str, Any], size: int) -> dict[str, np.ndarray]:
    """Vectors of N texts or whole numbers that recur. Those that group alike count once."""
    found: dict[bytes, tuple[str, np.ndarray]] = {}
    for key, value in variables.items():
        vector = _as_labels(value, size)
        if vector is not None and vector.dtype.kind != "f":
            codes, classes = pd.factorize(vector)
            if 1 < len(classes) < size:
                found.setdefault(codes.tobytes(), (key, vector))
    return dict(found.values())


def _find_labels(
    variables: Mapping[str, Any], path: Path, size: int, options: Options
) -> np.ndarray | None:
    if options.labels is False:
        return None
    if isinstance(options.labels, str):
        labels = _as_labels(look_up(variables, options.labels, path, "labels"), size)
        if labels is None:
            raise ValueError(
                f"{options.labels!r} in {path} does not hold one label for each of {size:,} "
                f"samples. Choose labels= from {inventory(variables)}."
            )
        return labels
    found = _label_candidates({k: v for k, v in variables.items() if k != options.mask}, size)
    if len(found) > 1:
        raise ValueError(
            f"{path} has several variables that could be the classes: {listing(found)}. "
            "Name one with labels=, or pass labels=False."
        )
    return next(iter(found.values()), None)
