"""Views that a file stores in another form than a matrix: as images, or as sparse triplets."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from string import digits
from typing import Any

import numpy as np
import scipy.sparse as sp

from mvgraph.io.excerpts import listing
from mvgraph.io.files import check_fits
from mvgraph.io.options import Options
from mvgraph.io.variables.values import as_vector, is_matrix, is_numeric, is_whole


def as_matrices(variables: Mapping[str, Any], path: Path, options: Options) -> dict[str, Any]:
    """Turn the images and triplets among the variables, and within their cells, into matrices."""
    lengths = {len(v) for v in map(as_vector, variables.values()) if v is not None and len(v) > 1}
    # Beside a cell of views, other arrays are extras, unless they are asked for.
    cells = [k for k, v in variables.items() if isinstance(v, list) and any(map(_is_array, v))]
    chosen = options.views or cells or _loose_views(variables, path)
    keys = [k for k in chosen if k in variables and k != options.mask]
    arrays = [x for key in keys for x in _items(variables[key]) if _is_array(x)]
    matrices = [x for x in arrays if x.ndim == 2]
    images = [x for x in arrays if x.ndim > 2 and not _is_masks(x, len(matrices))]

    made = {}
    if images:
        sides = [*(set(x.shape) for x in matrices), *({x.shape[0], x.shape[-1]} for x in images)]
        shared = set.intersection(*sides)
        for x in images:
            made[id(x)] = _flattened(x, shared & lengths or shared, path, options)
    elif options.transpose is None and (size := _triplet_samples(matrices, lengths)):
        made = {id(x): _from_triplets(x, size, path) for x in matrices}

    def replaced(value: Any) -> Any:
        return list(map(replaced, value)) if isinstance(value, list) else made.get(id(value), value)

    return {key: replaced(value) for key, value in variables.items()}


def _loose_views(variables: Mapping[str, Any], path: Path) -> list[str]:
    """Beside matrices, an array of more axes is an extra, unless it is numbered like them."""
    matrices = [key for key, value in variables.items() if is_matrix(value)]
    stems = {key.rstrip(digits) for key in matrices}
    extras = [
        key
        for key, value in variables.items()
        if matrices and _is_array(value) and value.ndim > 2 and key.rstrip(digits) not in stems
    ]
    if lost := [key for key in extras if not _is_masks(variables[key], len(matrices))]:
        warnings.warn(f"{path}: left out {listing(lost)}. Name images in views=.", stacklevel=6)
    return [key for key in variables if key not in extras]


def _items(value: Any) -> Iterator[Any]:
    yield from value if isinstance(value, list) else [value]


def _is_array(x: Any) -> bool:
    return is_matrix(x) or (is_numeric(x) and x.ndim > 2 and as_vector(x) is None)


def _is_masks(x: np.ndarray, views: int) -> bool:
    return x.ndim == 3 and views in x.shape and bool(np.isin(x, (0, 1)).all())


def _flattened(x: np.ndarray, sizes: set[int], path: Path, options: Options) -> np.ndarray:
    """Make one axis of all but that of the samples, which NumPy puts first and MATLAB last."""
    first, last = x.shape[0] in sizes, x.shape[-1] in sizes
    if isinstance(options.transpose, bool):
        last = options.transpose
    elif first == last:
        last = path.suffix.lower() == ".mat" and x.shape[1] != x.shape[2]
        # Images are mostly square, which must bear the habit out.
        if last != (x.shape[0] == x.shape[1] != x.shape[-1]):
            raise ValueError(
                f"Cannot tell which axis of {' × '.join(map(str, x.shape))} in {path} counts the "
                "samples. Pass transpose=False for the first, or transpose=True for the last."
            )
        if not last and x.ndim == 3 and len(x) < 10 < x.shape[1] != x.shape[2]:
            raise ValueError(
                f"{path} could hold {len(x)} views or {len(x)} images. Save each view as its own "
                "array, or pass transpose=False for images."
            )
    return x.reshape(-1, x.shape[-1]) if last else x.reshape(len(x), -1)


def _triplet_samples(matrices: list[Any], lengths: set[int]) -> int | None:
    """The number of samples, if all matrices list (row, column, value) and are no views."""
    if not matrices or not all(map(_is_triplets, matrices)):
        return None
    counts = {len(x) for x in matrices}
    if counts & lengths or (len(counts) == 1 and not lengths):
        return None
    largest = [max(int(x[:, axis].max()) + _from_zero(x) for x in matrices) for axis in (0, 1)]
    if not lengths:
        return largest[0]
    return next((size for size in largest if size in lengths), None)


def _is_triplets(x: Any) -> bool:
    if sp.issparse(x) or x.shape[1] != 3 or len(x) <= 3:
        return False
    places = x[:, :2]
    if not (is_whole(places) and places.min() >= 0 and places.max() < 2**31):
        return False
    codes = places.astype(np.int64) @ [2**31, 1]
    return len(np.unique(codes)) == len(x)


def _from_zero(x: np.ndarray) -> bool:
    return bool(x[:, :2].min() == 0)


def _from_triplets(x: np.ndarray, size: int, path: Path) -> sp.csr_array:
    rows, columns = x[:, :2].astype(np.int64).T - (not _from_zero(x))
    if rows.max() >= size or (columns.max() + 1 == size != rows.max() + 1):
        rows, columns = columns, rows
    shape = max(size, rows.max() + 1), columns.max() + 1
    check_fits(path, 16 * sum(shape))
    return sp.csr_array((x[:, 2], (rows, columns)), shape=shape)
