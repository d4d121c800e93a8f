"""Which reader a path or an object goes to."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from mvgraph.io import omics, tenx
from mvgraph.io.contents import Contents
from mvgraph.io.files import check_file, plain_name
from mvgraph.io.options import Options
from mvgraph.io.tables.stored import PARQUET, WORKBOOKS
from mvgraph.io.tables.table import Table
from mvgraph.io.tables.views import load_tables
from mvgraph.io.variables.layout import read_variables
from mvgraph.io.variables.mat import load_mat
from mvgraph.io.variables.npz import load_npz

LOADERS = {".mat": load_mat, ".npz": load_npz, ".npy": load_npz}
_TEXT = (".csv", ".tsv", ".tab", ".txt", ".gct", ".dat", ".data")
_SUFFIXES = {*_TEXT, *WORKBOOKS, *PARQUET, *LOADERS, *omics.PACKAGES, ".h5", ".mtx", ".zarr"}


def view_name(path: Path) -> str:
    """A file's name without the suffixes that tell its format."""
    plain = plain_name(path.absolute())
    return plain.stem if plain.suffix.lower() in _SUFFIXES else plain.name


def is_path(option: Any) -> bool:
    """Whether `labels`, `obs` or `mask` names a file, and not something inside the source."""
    if not isinstance(option, str):
        return isinstance(option, PathLike)
    path = Path(option)
    return plain_name(path).suffix.lower() in _SUFFIXES or (len(option) < 250 and path.is_file())


def named_sources(source: Any) -> list[tuple[str | None, Any]]:
    """Each path or object, with the name that a dict gives it."""
    if isinstance(source, str | PathLike) or omics.is_annotated(source):
        source = [source]
    if isinstance(source, Mapping):
        named: list[tuple[str | None, Any]] = [(str(name), item) for name, item in source.items()]
    else:
        named = [(None, item) for item in source]
    if not named:
        raise ValueError("There is no file to read. Give a path, or a list or dict of paths.")
    for _, item in named:
        if not (isinstance(item, str | PathLike) or omics.is_annotated(item)):
            raise TypeError(
                f"read takes paths, AnnData and MuData, got {type(item).__name__}. "
                "Give arrays and DataFrames to MultiViewGraph.from_views."
            )
    return named


def load(item: Any, name: str | None, options: Options, *, alone: bool) -> list[Contents | Table]:
    """Read a source. Its tables stay tables, since the other sources help to make sense of them."""
    if omics.is_annotated(item):
        origin = f"The {type(item).__name__}" + (f" {name!r}" if name else "")
        return [omics.read_annotated(item, name or "X", origin, options)]
    path = Path(item).expanduser()
    name = name or view_name(path)
    options = options.of(name, alone=alone)
    if path.is_dir() and not omics.is_zarr(path):
        path = tenx.find_matrix(path) or path
    if not omics.is_zarr(path):
        check_file(path)
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in omics.PACKAGES:
        return [omics.read_annotated(omics.load_annotated(path), name, str(path), options)]
    if suffix in LOADERS:
        return [read_variables(LOADERS[suffix](path), path, name, options)]
    if suffix == ".h5":
        return [tenx.read_h5(path, name, options)]
    if plain_name(path).suffix == ".mtx":
        return [tenx.read_mtx(path, name, options)]
    return [*load_tables(path, name, options)]
