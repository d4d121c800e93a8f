"""Trials of the readers, each beside the call that only parses its format."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd
import scipy.io

import mvgraph as mvg
from experiments.speed.inputs import Data, Input
from experiments.speed.task import Task, Trial, Workspace


def _ids(data: Data) -> pd.Index:
    return pd.Index([f"s{i}" for i in range(len(data.y))], name="sample")


def _write_tables(suffix: str, data: Data, folder: Path) -> None:
    ids = _ids(data)
    for (name, x), seen in zip(data.views.items(), data.mask.T, strict=True):
        table = pd.DataFrame(x[seen].astype(float).round(4), ids[seen]).add_prefix(f"{name}_")
        table.to_csv(folder / f"{name}{suffix}")


def _write_mat(data: Data, folder: Path) -> None:
    cell = np.empty(len(data.views), dtype=object)
    for v, x in enumerate(data.views.values()):
        cell[v] = x
    scipy.io.savemat(folder / "data.mat", {"X": cell, "Y": data.y})


def _write_mat73(data: Data, folder: Path) -> None:
    with h5py.File(folder / "data.mat", "w", userblock_size=512) as file:
        for v, x in enumerate(data.views.values(), start=1):
            file[f"X{v}"] = x.T
        file["Y"] = data.y[None]


def _load_hdf5(path: Path) -> list[np.ndarray]:
    with h5py.File(path) as file:
        return [array[()] for array in file.values()]


def _modalities(data: Data) -> dict[str, Any]:
    import anndata  # optional

    ids = _ids(data)
    return {
        name: anndata.AnnData(x[seen], obs=pd.DataFrame(index=ids[seen]))
        for (name, x), seen in zip(data.views.items(), data.mask.T, strict=True)
    }


def _write_h5ad(data: Data, folder: Path) -> None:
    for name, modality in _modalities(data).items():
        modality.write_h5ad(folder / f"{name}.h5ad")


def _write_h5mu(data: Data, folder: Path) -> None:
    import_module("mudata").MuData(_modalities(data)).write(folder / "data.h5mu")


class _Format(NamedTuple):
    write: Callable[[Data, Path], Any]
    baseline: str
    parse: Callable[[Path], Any]
    package: str | None = None  #: an optional one, to be imported before the timing


_READ_CSV = partial(pd.read_csv, index_col=0)
FORMATS = {
    "CSV": _Format(partial(_write_tables, ".csv"), "pandas.read_csv", _READ_CSV),
    "CSV.gz": _Format(partial(_write_tables, ".csv.gz"), "pandas.read_csv, gzip", _READ_CSV),
    "MAT": _Format(_write_mat, "scipy.io.loadmat", scipy.io.loadmat),
    "MAT 7.3": _Format(_write_mat73, "h5py", _load_hdf5),
    "NPZ": _Format(
        lambda data, folder: np.savez(folder / "data.npz", **data.views, y=data.y),
        "numpy.load",
        lambda path: dict(np.load(path)),
    ),
    "h5ad": _Format(
        _write_h5ad,
        "anndata.read_h5ad",
        lambda path: import_module("anndata").read_h5ad(path),
        "anndata",
    ),
    "h5mu": _Format(
        _write_h5mu,
        "mudata.read_h5mu",
        lambda path: import_module("mudata").read_h5mu(path),
        "mudata",
    ),
}


def written(kind: str, workspace: Workspace) -> list[Path]:
    """The input as files of one of `FORMATS`."""

    def write(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        FORMATS[kind].write(workspace.data(), folder)

    return sorted(workspace.file(kind, write).iterdir())


def read_tasks(kind: str, source: Input) -> list[Task]:
    """`mvgraph.read`, which also checks, joins and builds the graph, and the bare parser."""
    ours = Task(f"read {kind}", source, partial(_read, kind, parse_only=False))
    parser = partial(_read, kind, parse_only=True)
    return [ours, Task(FORMATS[kind].baseline, source, parser, versus=ours)]


def _read(kind: str, workspace: Workspace, *, parse_only: bool) -> Trial:
    paths, chosen = written(kind, workspace), FORMATS[kind]
    if chosen.package:
        import_module(chosen.package)
    return Trial(lambda: list(map(chosen.parse, paths)) if parse_only else mvg.read(paths))
