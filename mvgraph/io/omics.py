"""Views from AnnData and MuData, as files or objects. Sparse matrices stay sparse."""

import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py
import pandas as pd

from mvgraph.io.contents import Contents, Options, Part, listing
from mvgraph.io.files import check_fits, hdf5_size, parsing

PACKAGES = {".h5ad": "anndata", ".h5mu": "mudata"}


def is_annotated(data: Any) -> bool:
    """Whether an object is an AnnData or a MuData, told without importing either."""
    return hasattr(data, "obs_names") and hasattr(data, "obsm")


def load_annotated(path: Path) -> Any:
    """Load an .h5ad or .h5mu file."""
    suffix = path.suffix.lower()
    try:
        package = import_module(PACKAGES[suffix])
    except ImportError as error:
        raise ImportError(
            f"Reading {path} needs {PACKAGES[suffix]}: pip install 'mvgraph[omics]'."
        ) from error
    with parsing(path, f"an {suffix} file"), warnings.catch_warnings():
        with h5py.File(path) as file:
            if "obs" not in file or ("mod" in file) != (suffix == ".h5mu"):
                raise ValueError(f"it holds {listing(list(file), 5)}")
            check_fits(path, 2 * hdf5_size(file))
        # They concern feature names and the packages' own future, neither of which matters here.
        warnings.simplefilter("ignore")
        return getattr(package, f"read_{suffix[1:]}")(path)


def read_annotated(data: Any, name: str, origin: str, options: Options) -> Contents:
    """Take the modalities of a MuData, or the `X`, layers or `obsm` entries of an AnnData."""
    if hasattr(data, "mod"):
        holders = list(data.mod.values())
        found = {key: (holder, "X") for key, holder in data.mod.items()}
        chosen = options.views or list(found)
    else:
        holders = [data]
        found = {key: (data, key) for key in ("X", *data.layers, *data.obsm)}
        chosen = options.views or ["X"]
    parts = []
    for key in chosen:
        if key not in found:
            raise ValueError(f"{origin} has no {key!r}. Choose views= from {listing(found)}.")
        holder, slot = found[key]
        values, columns = _matrix(holder, slot)
        if values is None:
            raise ValueError(f"{origin} has no values in {key!r}. Choose others with views=.")
        alone = len(chosen) == 1 and holder is data
        place = origin if alone else f"{origin} ({key})"
        parts.append(Part(name if alone else key, place, values, holder.obs_names, columns))

    labels = [h.obs[options.labels] for h in (data, *holders) if options.labels in h.obs.columns]
    return Contents(
        parts, pd.concat([c.dropna().astype(object) for c in labels]) if labels else None
    )


def _matrix(data: Any, slot: str) -> tuple[Any, pd.Index | None]:
    if slot != "X" and slot not in data.layers:
        values = data.obsm[slot]
        return values, values.columns if isinstance(values, pd.DataFrame) else None
    values = data.X if slot == "X" else data.layers[slot]
    if hasattr(values, "to_memory"):  # sparse, and still on disk
        values = values.to_memory()
    return values, data.var_names
