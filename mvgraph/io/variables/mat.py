"""The variables of a MAT file, in the same form for version 5 and for version 7.3 (HDF5)."""

import math
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
import scipy.sparse as sp

from mvgraph.io.files import check_fits, hdf5_size, parsing

_COMPRESSED = 15  # the type of a data element that holds another, deflated


def load_mat(path: Path) -> dict[str, Any]:
    """Load arrays as MATLAB shapes them, cells as lists, and a struct's fields as ``s.field``."""
    with parsing(path, "a MAT file"):
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                check_fits(path, 2 * hdf5_size(file))
                variables = {k: _from_hdf5(file[k]) for k in file if not k.startswith("#")}
        else:
            shapes = [shape for _, shape, kind in scipy.io.whosmat(path) if kind != "sparse"]
            check_fits(path, max(2 * _unpacked_size(path), 8 * sum(map(math.prod, shapes))))
            loaded = scipy.io.loadmat(path, spmatrix=False)
            variables = {k: _from_v5(v) for k, v in loaded.items() if not k.startswith("__")}
    return dict(_flatten(variables))


def _unpacked_size(path: Path) -> int:
    """The bytes of a file's variables once decompressed. A cell's shape does not tell them."""
    size = path.stat().st_size
    with path.open("rb") as file:
        header = file.read(128)
        order: Any = {b"IM": "little", b"MI": "big"}.get(header[126:])  # version 4 has neither
        while order and 0 not in header[:4] and (tag := file.read(8)):
            start, length = file.tell(), int.from_bytes(tag[4:], order)
            if int.from_bytes(tag[:4], order) == _COMPRESSED:
                inner = zlib.decompressobj().decompress(file.read(min(length, 4096)), 8)
                size += int.from_bytes(inner[4:], order) - length
            file.seek(start + length)
    return size


def _from_v5(value: Any) -> Any:
    if sp.issparse(value):
        return _checked_sparse(value)
    if not isinstance(value, np.ndarray):
        return None
    if value.dtype.names:
        fields = {name: [_from_v5(v) for v in value[name].ravel("F")] for name in value.dtype.names}
        return {name: cell[0] if len(cell) == 1 else cell for name, cell in fields.items()}
    if value.dtype == object:
        return [_from_v5(item) for item in value.ravel("F")]
    return np.char.rstrip(value) if value.dtype.kind == "U" else np.asarray(value)


def _from_hdf5(node: Any) -> Any:
    """MATLAB stores by column, so HDF5 shows each array transposed."""
    if isinstance(node, h5py.Group):
        if "MATLAB_sparse" not in node.attrs:
            return {name: _from_hdf5(child) for name, child in node.items()}
        starts = node["jc"][()].astype(np.int64)
        shape = int(node.attrs["MATLAB_sparse"]), len(starts) - 1
        if "data" not in node:
            return sp.csc_array(shape)
        arrays = node["data"][()], node["ir"][()].astype(np.int64), starts
        return _checked_sparse(sp.csc_array(arrays, shape=shape))
    if node.attrs.get("MATLAB_empty") or "MATLAB_object_decode" in node.attrs:
        return None
    value = np.asarray(node[()])
    if h5py.check_ref_dtype(node.dtype):
        return [_from_hdf5(node.file[reference]) for reference in value.ravel()]
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        rows = np.atleast_2d(value.T).astype("<u2")
        return np.array([row.tobytes().decode("utf-16-le").rstrip() for row in rows])
    return value.T


def _checked_sparse(matrix: Any) -> sp.csc_array:
    """SciPy trusts stored indices, and would read out of bounds on damaged ones."""
    matrix = sp.csc_array(matrix)
    matrix.check_format()
    return matrix


def _flatten(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
