"""Benchmark data sets by name, with downloads pinned to their SHA-256."""

import gzip
import hashlib
import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import pandas as pd
import pooch

from mvgraph._checks import check_choice
from mvgraph.graph import MultiViewGraph
from mvgraph.io import read
from mvgraph.io.files import parsing

_BASE_URL = "https://raw.githubusercontent.com"
_DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


class _File(NamedTuple):
    name: str  # its path within MVGRAPH_DATA
    sha256: str
    commit: str  # owner/repository/commit on GitHub
    folder: str = ""  # within that repository
    name_there: str = ""  # if it differs from ours


class _Export(NamedTuple):
    source: str
    shapes: dict[str, tuple[int, int]]  # each view's observed samples and columns


_ZHANG = "ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d"
_COMPLETER = "XLearning-SCU/2021-CVPR-Completer/ad37110046234341dab63b0ed0c862680a69e27a"
_HDTGON = "HdTgon/Multi-view-datasets/9613644a5bd99a15e2ad0d2f354de774ce13a025"
_NEURIPS = "openproblems-bio/neurips2021_multimodal_viash/75281c039ab98b459edbf52058a18597e710ed4d"
_STARTER = "openproblems_bmmc_cite_starter"

_MAT_FILES = {
    "scene15": _File(
        "Scene-15.mat",
        "ec33b5e1f53eea04ccacc8b7bdfc6091ed490b04214eb41fd83c05a0a173221f",
        _COMPLETER,
        "data",
    ),
    "cub": _File(
        "cub_googlenet_doc2vec_c10.mat",
        "3ab7dc9917c520e6931fa3338cb9c6e8b2f6a4050ca8a25c97360e87d7bbfc3a",
        "XLearning-SCU/2023-IJCAI-ProImp/7f993ecc3e3ca29aa2d7d6a6c3bea0bac0e932c1",
        "data",
    ),
    "uci": _File(
        "UCI.mat", "cc3d2baf0740b8f61c39dc8629f4ecfffb62a47a67092fbf0c4e5b3d6d5fdc93", _ZHANG
    ),
    "coil20": _File(
        "COIL20.mat",
        "4a944386dff38621a1dbb732178175b0d252c9d138c80dcd61639e83f80cd836",
        "Code706/DATASETS-Multi-view/6eff822b87f34aa18f1e51e294f07b4ff121aab2",
    ),
    "handwritten": _File(
        "Handwritten.mat",
        "6092a69891afa22785bffd5a4348f52d49a764aa5d40751ec2c4dc0f6ed48a44",
        _ZHANG,
    ),
    "landuse21": _File(
        "LandUse-21.mat",
        "6441fc42e84a83729e5a6436f4c1544dcc3fe115558458495b165677a732b67f",
        _COMPLETER,
        "data",
    ),
    "msrc": _File(
        "MSRC_v1.mat",
        "b224957807d3fa04dfcd2a7dc92829ecc5c470e3ceabcd240898618fa39646dc",
        "liunian-Jay/ICMVC/47ef76d402b718e27541ddf89c9047cd59711495",
        "data",
    ),
    "leaves100": _File(
        "100Leaves.mat", "4af6d9f6588a720df763580d273dc08014476ac5f64570b0bada8b63b9952f45", _ZHANG
    ),
    "bbcsport": _File(
        "BBCSport.mat", "98dbf2c405c132cc7e6558fd5da904626e7069915c510392e71baeaf4925d708", _ZHANG
    ),
    "three_sources": _File(
        "3sourceIncomplete.mat",
        "e42ffb53207b3feaf1e965d08d6441668781077f2157a709e1c8bf0fdf11c07d",
        "guanyuezhen/HCP-IMSC/3515ea6514d2dcea7baf51c838032118719abf3a",
        "Exp/Incomplete",
    ),
    "webkb": _File(
        "WebKB203.mat",
        "02dc4c7c6c8705f3d2e5134062a8801c0362815206cf2635c60e8c69e12db08e",
        _HDTGON,
        name_there="WebKB.mat",
    ),
    "yaleb10": _File(
        "EYaleB10.mat",
        "7bb6404f7660da088ecb59146fc8bda00279a84d97cc87beb2620b29b20a545a",
        _HDTGON,
        name_there="EYaleB10_mtv.mat",
    ),
    "protein_fold": _File(
        "ProteinFold.mat",
        "07522212f7fab626684ab07b030b47902a5ae75d1b4215ec947e919dcfe05dcf",
        _ZHANG,
    ),
    "cora": _File(
        "Cora.mat", "6c7ad492ef75f94035eec3bb374cd12c1f56e26db6b7ebcbf873e5863686336f", _ZHANG
    ),
    "acm": _File(
        "ACM.mat", "026829f1ca80cae76c0298b2cd135dc851b9dfcf927a9550f0db543b9ecfbd89", _ZHANG
    ),
}
# Names for a file's first views. Any further views are left out.
_VIEW_NAMES = {
    "cora": ("citations", "words"),
    "acm": ("words", "graph_1", "graph_2", "graph_3", "graph_4"),
}
_BMMC = {
    view: _File(
        f"bmmc_cite/{_STARTER}.output_{part}.h5ad",
        sha256,
        _NEURIPS,
        f"resources_test/common/{_STARTER}",
    )
    for view, part, sha256 in [
        ("rna", "rna", "e111b6ad48f7236b9291dab56d0aa2ebcc1a5f8d1d402fa232d9bfe3d1af6f61"),
        ("protein", "mod2", "ad4df05778c27c930bdb9764452af0fa381cbd9b3fb8de669420148f20fb1fed"),
    ]
}
_PBMC = _File(
    "pbmc_mosaic.h5mu",
    "ba7e65819b77dca7cae0473043893a471920e25a07ee08bc91b3eb9fcc2e1cdd",
    "labomics/midas/5f0f57973bd6bea6f9ed034fffb4d9b3aa703777",
    "src/scmidas/data",
    name_there="quickstart_pbmc_mosaic.h5mu",
)
# Users export these files themselves, so each view's shape is checked and not its bytes.
_EXPORTS = {
    "breast_tcga": _Export(
        "mixOmics' breast.TCGA", {"mrna": (220, 200), "mirna": (220, 184), "protein": (150, 142)}
    ),
    "cll": _Export(
        "BloodCancerMultiOmics2017's CLL patients", {"drugs": (184, 320), "mutations": (184, 89)}
    ),
    "miniacc": _Export(
        "MultiAssayExperiment's miniACC",
        {"rna": (79, 198), "cnv": (90, 198), "rppa": (46, 33), "mut": (90, 97), "mirna": (80, 471)},
    ),
    "asap": _Export("3,000 cells of scMoMaT's ASAP-PBMC", {"protein": (3000, 216)}),
}
_CLASS_COLUMNS = {"cll": "IGHV", "miniacc": "subtype"}
# Of the decompressed files, since Debian compresses them anew.
_FASHION = {
    "images-idx3": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "labels-idx1": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
}

#: The names that `load` takes.
NAMES = ("digits", *_MAT_FILES, "bmmc_cite", "pbmc_mosaic", *_EXPORTS, "multi_fashion")


def load(name: str, *, download: bool = True) -> MultiViewGraph:
    """Load a labelled data set as a graph without edges.

    If the environment variable ``MVGRAPH_DATA`` names a folder, files are read from there, and
    nothing is written or downloaded. Otherwise they are downloaded once into the user's cache.
    Most are sorted by class.

    The classes are in ``graph.y``. In ``"cll"`` and ``"miniacc"`` some patients have no known
    class, so ``y`` is None, and the classes are in ``graph.obs["class"]``, with NaN for those.

    Parameters
    ----------
    name
        One of `NAMES`. ``"digits"`` needs no file; ``"breast_tcga"``, ``"cll"``, ``"miniacc"``,
        ``"asap"`` and ``"multi_fashion"`` load from local files only.
    download
        If false, a file that is not at hand raises `FileNotFoundError`.

    Examples
    --------
    >>> graph = load("digits")
    >>> graph.num_samples, graph.views
    (1797, ['profiles', 'gradients', 'fourier'])
    """
    check_choice("name", name, NAMES)
    if name == "digits":
        return _digits()
    if name == "multi_fashion":
        return _multi_fashion()
    if name == "breast_tcga":
        return _breast_tcga()
    if name in _CLASS_COLUMNS:
        return _patients(name)
    if name == "asap":
        return _asap()
    if name == "pbmc_mosaic":
        return _cells(_fetch(_PBMC, download), labels="celltype")
    if name == "bmmc_cite":
        paths = {view: _fetch(file, download) for view, file in _BMMC.items()}
        return read(paths, labels="cell_type")
    graph = read(_fetch(_MAT_FILES[name], download))
    if name in _VIEW_NAMES:
        return graph.with_views(dict(zip(_VIEW_NAMES[name], graph.node_stores, strict=False)))
    return graph


def _data_folder() -> Path | None:
    folder = os.environ.get("MVGRAPH_DATA")
    return Path(folder).expanduser() if folder else None


def _verified(path: Path, sha256: str) -> bytes:
    """A local file's content, decompressed if it is gzipped."""
    with parsing(path, "the pinned file"):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if hashlib.sha256(data).hexdigest() != sha256:
        raise ValueError(f"{path} is not the pinned file, of SHA-256 {sha256}. Replace it.")
    return data


def _fetch(file: _File, download: bool) -> Path:
    """The path of a verified file, from the user's folder or else the cache."""
    folder = _data_folder()
    path = (folder or Path(pooch.os_cache("mvgraph"))) / file.name
    if (folder or not download) and path.is_file():
        _verified(path, file.sha256)
        return path
    parts = file.commit, file.folder, file.name_there or path.name
    url = f"{_BASE_URL}/{quote('/'.join(filter(None, parts)))}"
    if folder:
        raise FileNotFoundError(
            f"There is no {path}. Save {url} under that name, "
            "or unset MVGRAPH_DATA to have it downloaded."
        )
    if not download:
        raise FileNotFoundError(f"There is no {path}. Pass download=True, or set MVGRAPH_DATA.")
    try:
        return Path(pooch.retrieve(url, file.sha256, fname=path.name, path=path.parent))
    except ValueError as error:
        raise ValueError(
            f"The download of {file.name} from {url} has the wrong SHA-256, and was discarded. "
            "Try again, or set MVGRAPH_DATA to a folder with a good copy."
        ) from error
    except OSError as error:
        raise FileNotFoundError(
            f"Could not download {url} to {path.parent} ({type(error).__name__}). "
            f"Try again, or set MVGRAPH_DATA to a folder that holds {file.name}."
        ) from error


def _exported(name: str, files: dict[str, str]) -> dict[str, Path]:
    """The paths of a data set's files in the user's folder, under the same keys."""
    root = _data_folder()
    if root is None or not all((root / file).is_file() for file in files.values()):
        raise FileNotFoundError(
            f"{name} has no download. Export {_EXPORTS[name].source} as "
            f"{', '.join(files.values())} in the folder that MVGRAPH_DATA names."
        )
    return {key: root / file for key, file in files.items()}


def _exported_tables(name: str, sample_table: str) -> tuple[dict[str, Path], Path]:
    """The path of each view's table, and that of the table which describes the samples."""
    tables = *_EXPORTS[name].shapes, sample_table
    paths = _exported(name, {table: f"{name}/{table}.csv" for table in tables})
    sample_path = paths.pop(sample_table)
    return paths, sample_path


def _check_shapes(name: str, graph: MultiViewGraph, paths: dict[str, Path]) -> None:
    for view, expected in _EXPORTS[name].shapes.items():
        if (found := (int(graph[view].observed.sum()), graph[view].x.shape[1])) != expected:
            raise ValueError(
                f"{paths[view]} has shape {found}, but should have {expected}. "
                f"Export {_EXPORTS[name].source} again, with a row for each sample."
            )


def _breast_tcga() -> MultiViewGraph:
    paths, labels = _exported_tables("breast_tcga", "labels")
    graph = read(paths, labels=labels)
    _check_shapes("breast_tcga", graph, paths)
    return graph


def _patients(name: str) -> MultiViewGraph:
    """A cohort with its clinical table as `obs`, in which some patients have no class."""
    paths, clinical_path = _exported_tables(name, "clinical")
    graph, column = read(paths, labels=False), _CLASS_COLUMNS[name]
    _check_shapes(name, graph, paths)
    with parsing(clinical_path, "a table"):
        clinical = pd.read_csv(clinical_path, index_col=0)
    if column not in clinical:
        raise ValueError(f"{clinical_path} has no column {column!r}. Export the classes in it.")
    graph.obs = clinical.rename(columns={column: "class"})
    return graph


def _asap() -> MultiViewGraph:
    paths = _exported("asap", {"protein": "asap.h5ad"})
    graph = _cells(paths, labels="cell_type")
    _check_shapes("asap", graph, paths)
    return graph


def _cells(source: Path | dict[str, Path], labels: str) -> MultiViewGraph:
    """Single cells with only their batch in `obs`, so that no other column gives the class away."""
    graph, by_batch = read(source, labels=labels), read(source, labels="batch")
    batches = pd.Categorical.from_codes(np.asarray(by_batch.y), by_batch.class_names)
    graph.obs = pd.DataFrame({"batch": batches}, index=by_batch.sample_ids)
    return graph


def _digits() -> MultiViewGraph:
    """Describe scikit-learn's 8 × 8 digits by where the ink lies, its edges, and its spectrum."""
    from sklearn.datasets import load_digits  # slow to import, and needed only here

    digits = load_digits()
    images, size = digits.images / 16, len(digits.images)
    profiles = np.hstack([images.mean(axis=1), images.mean(axis=2)])

    # The gradient's strength in 8 directions, summed over each quarter of the image.
    down, right = np.gradient(images, axis=(1, 2))
    direction = np.round(np.arctan2(down, right) / (np.pi / 4)) % 8
    strength = np.hypot(down, right)[..., None] * (direction[..., None] == np.arange(8))
    gradients = strength.reshape(size, 2, 4, 2, 4, 8).sum(axis=(2, 4)).reshape(size, -1)

    # Magnitudes ignore position. Above two cycles an image, they are mostly noise.
    spectrum = np.abs(np.fft.rfft2(images))
    fourier = np.hstack([spectrum[:, :3, 0], spectrum[:, [0, 1, 2, -2, -1], 1:3].reshape(size, -1)])
    views = {"profiles": profiles, "gradients": gradients, "fourier": fourier}
    return MultiViewGraph.from_views(views, y=digits.target)


def _multi_fashion() -> MultiViewGraph:
    """Deal 3,000 images of each Fashion-MNIST class into three views, using none twice."""
    images, labels = (_fashion_bytes(part, sha256) for part, sha256 in _FASHION.items())
    images, labels = images[16:].reshape(-1, 28 * 28), labels[8:]  # after the idx headers
    # Unlike a Generator, RandomState is promised to give the same draws in every NumPy version.
    random = np.random.RandomState(0)
    dealt = [random.permutation(np.flatnonzero(labels == c))[:3000] for c in range(10)]
    rows = np.concatenate(dealt).reshape(-1, 3)
    views = [images[column] / np.float32(255) for column in rows.T]
    return MultiViewGraph.from_views(views, y=labels[rows[:, 0]].astype(np.int64))


def _fashion_bytes(part: str, sha256: str) -> np.ndarray:
    folder, name = _data_folder(), f"train-{part}-ubyte.gz"
    for place in *((folder / "fashion-mnist", folder) if folder else ()), _DEBIAN_FASHION:
        if (place / name).is_file():
            return np.frombuffer(_verified(place / name, sha256), dtype=np.uint8)
    raise FileNotFoundError(
        f"multi_fashion needs Fashion-MNIST's {name}. Install the Debian package "
        "dataset-fashion-mnist, or put the file in the folder that MVGRAPH_DATA names."
    )
