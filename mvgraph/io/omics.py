"""Views from AnnData and MuData, as files or objects. Sparse matrices stay sparse."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import scipy.sparse as sp

from mvgraph.io.contents import Contents, Part
from mvgraph.io.excerpts import listing
from mvgraph.io.files import check_fits, hdf5_size, optional, parsing
from mvgraph.io.options import Options

PACKAGES = {".h5ad": "anndata", ".h5mu": "mudata"}


def is_annotated(data: Any) -> bool:
    """Whether an object is an AnnData or a MuData, told without importing either."""
    return hasattr(data, "obs_names") and hasattr(data, "obsm")


def is_zarr(path: Path) -> bool:
    """Whether a path is a zarr group, of version 2 or 3."""
    return (path / ".zgroup").is_file() or (path / "zarr.json").is_file()


def load_annotated(path: Path) -> Any:
    """Load an .h5ad or .h5mu file, or a zarr folder."""
    suffix = path.suffix.lower()
    if path.is_dir():
        package = optional("mudata" if (path / "mod").is_dir() else "anndata", "omics", path)
        zarr, kind = optional("zarr", "omics", path), "an AnnData or a MuData"
    else:
        package, kind = optional(PACKAGES[suffix], "omics", path), f"an {suffix} file"
    with parsing(path, kind), warnings.catch_warnings():
        # They concern feature names and the packages' own future, neither of which matters here.
        warnings.simplefilter("ignore")
        if path.is_dir():
            check_fits(path, 2 * _zarr_size(zarr.open(str(path), mode="r")))
            return package.read_zarr(path)
        with h5py.File(path) as file:
            if "obs" not in file or ("mod" in file) != (suffix == ".h5mu"):
                raise ValueError(f"it holds {listing(list(file), 5)}")
            check_fits(path, 2 * hdf5_size(file))
        return getattr(package, f"read_{suffix[1:]}")(path)


def _zarr_size(node: Any) -> int:
    if hasattr(node, "shape"):
        return math.prod(node.shape) * node.dtype.itemsize
    return sum(_zarr_size(node[key]) for key in node)


def read_annotated(data: Any, name: str, origin: str, options: Options) -> Contents:
    """Take the modalities of a MuData or the `X` of an AnnData, or layers and `obsm` entries."""
    if not hasattr(data, "mod"):
        holders, parts = [data], _read_single(data, name, origin, options)
    else:
        holders, parts = [data, *data.mod.values()], _read_modalities(data.mod, origin, options)
        if data.axis == 1:
            parts = _stacked(parts, name, origin)

    def column(key: Any) -> list[pd.Series]:
        return [holder.obs[key].dropna() for holder in holders if key in holder.obs.columns]

    labels = [found.astype(object) for found in column(options.labels)]
    obs = [found for key in options.obs for found in column(key)]
    return Contents(parts, pd.concat(labels) if labels else None, obs=obs)


def _slots(data: Any) -> list[str]:
    return ["X", *filter(None, data.layers), *data.obsm]


def _read_single(data: Any, name: str, origin: str, options: Options) -> list[Part]:
    slots, types = _slots(data), data.var.get("feature_types")
    if types is not None and not set(options.views or ()) & set(slots):
        return by_feature_type(_part(data, "X", name, origin), pd.Index(types), options)
    chosen = _chosen(options.views or ["X"], slots, origin)
    if len(chosen) == 1:
        return [_part(data, chosen[0], name, origin)]
    return [_part(data, key, key, f"{origin} ({key})") for key in chosen]


def _read_modalities(modalities: Mapping[str, Any], origin: str, options: Options) -> list[Part]:
    found = {key: (data, "X") for key, data in modalities.items()}
    found |= {f"{key}:{s}": (data, s) for key, data in modalities.items() for s in _slots(data)[1:]}
    chosen = _chosen(options.views or list(modalities), list(found), origin)
    return [_part(*found[key], key, f"{origin} ({key})") for key in chosen]


def _chosen(keys: list[str], known: list[str], origin: str) -> list[str]:
    if absent := [key for key in keys if key not in known]:
        raise ValueError(f"{origin} has no {absent[0]!r}. Choose views= from {listing(known)}.")
    return keys


def _part(data: Any, slot: str, name: str, origin: str) -> Part:
    if slot != "X" and slot not in data.layers:
        values = data.obsm[slot]
        columns = values.columns if isinstance(values, pd.DataFrame) else None
        return Part(name, origin, values, data.obs_names, columns)
    values = data.X if slot == "X" else data.layers[slot]
    if values is None:
        raise ValueError(f"{origin} has no values in {slot!r}. Choose others with views=.")
    if hasattr(values, "to_memory"):  # sparse, and still on disk
        values = values.to_memory()
    return Part(name, origin, values, data.obs_names, data.var_names)


def by_feature_type(whole: Part, types: pd.Index | None, options: Options) -> list[Part]:
    """Split a matrix that holds several assays, as 10x writes them, into a view for each."""
    if types is None or (types.nunique() == 1 and not options.views):
        return [whole]
    assert whole.columns is not None
    types = pd.Index(list(map(str, types)))
    values = sp.csr_array(whole.values) if sp.issparse(whole.values) else np.asarray(whole.values)
    known = types.unique().tolist()
    return [
        Part(key, f"{whole.origin} ({key})", values[:, kept], whole.ids, whole.columns[kept])
        for key in _chosen(options.views or known, known, whole.origin)
        for kept in [np.flatnonzero(types == key)]
    ]


def _stacked(parts: list[Part], name: str, origin: str) -> list[Part]:
    """With ``axis=1``, the modalities are batches of samples: one view of their shared features."""
    first, *rest = parts
    if not rest:
        return parts
    names = [part.columns for part in parts if part.columns is not None and part.columns.is_unique]
    shared = names[0] if len(names) == len(parts) else pd.Index([])
    for columns in names:
        shared = shared[shared.isin(columns)]
    if shared.empty or first.ids is None:
        raise ValueError(
            f"{origin} has axis=1, but its modalities share no distinct features. "
            "Choose one with views=."
        )
    blocks = [
        (sp.csr_array(x) if sp.issparse(x) else np.asarray(x))[:, columns.get_indexer(shared)]
        for x, columns in zip((part.values for part in parts), names, strict=True)
    ]
    sparse = any(map(sp.issparse, blocks))
    values = sp.vstack(list(map(sp.csr_array, blocks))) if sparse else np.vstack(blocks)
    ids = first.ids.append([part.ids for part in rest])
    return [replace(first, name=name, origin=origin, values=values, ids=ids, columns=shared)]
