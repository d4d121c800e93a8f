"""What kind of thing a variable of a MAT or NumPy file is, told by its structure."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from mvgraph._arrays import to_dense
from mvgraph.io.excerpts import listing


def is_numeric(value: Any) -> bool:
    """Whether a value is a dense or sparse array of real numbers, and not empty."""
    array = sp.issparse(value) or isinstance(value, np.ndarray)
    return array and value.dtype.kind in "biuf" and 0 not in value.shape


def is_matrix(value: Any) -> bool:
    """Whether a value is numeric, with several rows and several columns."""
    return is_numeric(value) and value.ndim == 2 and min(value.shape) > 1


def as_vector(value: Any) -> np.ndarray | None:
    """A row, a column, a cell of texts, or a cell that repeats one vector, as a 1-D array."""
    if isinstance(value, list):
        items = [as_vector(item) for item in value]
        vectors = [item for item in items if item is not None]
        if not vectors or len(vectors) < len(items):
            return None
        if all(len(vector) == 1 for vector in vectors):
            return np.concatenate(vectors)
        return vectors[0] if all(np.array_equal(v, vectors[0]) for v in vectors) else None
    text = isinstance(value, np.ndarray) and value.dtype.kind in "US"
    if not (text or is_numeric(value)) or sum(side != 1 for side in value.shape) > 1:
        return None
    return value.ravel().astype(str) if text else to_dense(value).ravel()


def is_whole(vector: np.ndarray) -> bool:
    """Whether an array holds whole numbers only."""
    return vector.dtype.kind in "biuf" and bool((vector == np.round(vector.astype(float))).all())


def inventory(variables: Mapping[str, Any]) -> str:
    """List the variables with their shapes, for an error message."""

    def shape(value: Any) -> str:
        if isinstance(value, list):
            return f"cell of {len(value):,}"
        return " × ".join(map(str, getattr(value, "shape", ()))) or "no array"

    return listing([f"{name} ({shape(value)})" for name, value in variables.items()])


def look_up(variables: Mapping[str, Any], name: str, path: Path, option: str) -> Any:
    """The variable that an option names."""
    if name not in variables:
        raise ValueError(
            f"{path} has no variable {name!r}. Choose {option}= from {inventory(variables)}."
        )
    return variables[name]
