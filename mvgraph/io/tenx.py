"""Count matrices of 10x Genomics: an .h5 file, or a Matrix Market file beside its names."""

import io
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse as sp

from mvgraph.io.contents import Contents, Part
from mvgraph.io.excerpts import listing
from mvgraph.io.files import check_fits, hdf5_size, parsing, plain_name, unpacked
from mvgraph.io.omics import by_feature_type
from mvgraph.io.options import Options


def read_h5(path: Path, name: str, options: Options) -> Contents:
    """Read Cell Ranger's HDF5 file. Before version 3, its one group is named after a genome."""
    with parsing(path, "a 10x file"), h5py.File(path) as file:
        check_fits(path, 3 * hdf5_size(file))
        if len(file) != 1 and "matrix" not in file:
            raise ValueError(f"it holds {listing(list(file), 5)}")
        group = file["matrix" if "matrix" in file else next(iter(file))]

        def texts(key: str) -> pd.Index:
            return pd.Index(np.char.decode(group[key][()].astype(bytes), "utf-8"), dtype=object)

        features = texts("features/name" if "features" in group else "gene_names")
        types = texts("features/feature_type") if "features" in group else None
        barcodes = texts("barcodes")
        arrays = tuple(group[key][()] for key in ("data", "indices", "indptr"))
        values = sp.csr_array(arrays, shape=(len(barcodes), len(features)))
        values.check_format()  # SciPy trusts stored indices
    return Contents(
        by_feature_type(Part(name, str(path), values, barcodes, features), types, options)
    )


def find_matrix(folder: Path) -> Path | None:
    """The one Matrix Market file in a folder."""
    found = [path for path in folder.iterdir() if plain_name(path).suffix == ".mtx"]
    return found[0] if len(found) == 1 else None


def read_mtx(path: Path, name: str, options: Options) -> Contents:
    """Read ``matrix.mtx`` with the ``barcodes.tsv`` and ``features.tsv`` that share its prefix."""
    barcodes, features = _beside(path, "barcodes"), _beside(path, "features", "genes")
    data = unpacked(path, copies=4)
    with parsing(path, "a Matrix Market file"):
        *shape, entries = scipy.io.mminfo(io.BytesIO(data))[:3]
        check_fits(path, 40 * entries)
        if shape not in ([len(features), len(barcodes)], [len(barcodes), len(features)]):
            raise ValueError(f"{shape} for {len(features):,} features, {len(barcodes):,} barcodes")
        values = scipy.io.mmread(io.BytesIO(data + b"\n"), spmatrix=False)
        values = sp.csr_array(values.T if shape[0] == len(features) else values)
    if features.shape[1] == 3 and features[2].str.isdecimal().all():  # peaks, as in a BED file
        features = (features[0] + ":" + features[1] + "-" + features[2]).to_frame(0)
    names = pd.Index(features[min(1, features.shape[1] - 1)], dtype=object)
    types = pd.Index(features[2]) if features.shape[1] > 2 else None
    part = Part(name, str(path), values, pd.Index(barcodes[0], dtype=object), names)
    return Contents(by_feature_type(part, types, options))


def _beside(matrix: Path, *kinds: str) -> pd.DataFrame:
    prefix = plain_name(matrix).stem.removesuffix("matrix")
    wanted = [f"{prefix}{kind}.tsv" for kind in kinds]
    for path in sorted(matrix.parent.iterdir()):
        if plain_name(path).name in wanted:
            data = io.BytesIO(unpacked(path, copies=10))
            with parsing(path, f"a list of {kinds[0]}"):
                return pd.read_csv(data, sep="\t", header=None, dtype=str, na_filter=False)
    raise FileNotFoundError(f"{matrix} needs {wanted[0]} beside it, gzipped or not.")
