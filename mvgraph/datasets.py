"""Benchmark data sets by name, with downloads pinned to their SHA-256."""

import gzip
import hashlib
import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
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


_ZHANG = "ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d"
_COMPLETER = "XLearning-SCU/2021-CVPR-Completer/ad37110046234341dab63b0ed0c862680a69e27a"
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
# Users export these tables themselves, so their sizes are checked and not their bytes.
_TCGA = {"mrna": (220, 200), "mirna": (220, 184), "protein": (150, 142)}
# Of the decompressed files, since Debian compresses them anew.
_FASHION = {
    "images-idx3": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "labels-idx1": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
}

#: The names that `load` takes.
NAMES = ("digits", *_MAT_FILES, "breast_tcga", "bmmc_cite", "multi_fashion")


def load(name: str, *, download: bool = True) -> MultiViewGraph:
    """Load a labelled data set as a graph without edges.

    If the environment variable ``MVGRAPH_DATA`` names a folder, files are read from there, and
    nothing is written or downloaded. Otherwise they are downloaded once into the user's cache.
    Most are sorted by class.

    Parameters
    ----------
    name
        One of `NAMES`. ``"digits"`` needs no file; ``"breast_tcga"`` and ``"multi_fashion"`` load
        from local files only.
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
    if name == "bmmc_cite":
        paths = {view: _fetch(file, download) for view, file in _BMMC.items()}
        return read(paths, labels="cell_type")
    return read(_fetch(_MAT_FILES[name], download))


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
    url = f"{_BASE_URL}/{quote('/'.join(filter(None, (file.commit, file.folder, path.name))))}"
    if folder:
        raise FileNotFoundError(
            f"There is no {path}. Save {url} there, or unset MVGRAPH_DATA to have it downloaded."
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


def _breast_tcga() -> MultiViewGraph:
    root = _data_folder()
    paths = {name: Path("breast_tcga", f"{name}.csv") for name in (*_TCGA, "labels")}
    if root is None or not all((root / path).is_file() for path in paths.values()):
        raise FileNotFoundError(
            "breast_tcga has no download. Export mixOmics' breast.TCGA as "
            f"{', '.join(map(str, paths.values()))} in the folder that MVGRAPH_DATA names."
        )
    graph = read({view: root / paths[view] for view in _TCGA}, labels=root / paths["labels"])
    for view, expected in _TCGA.items():
        if (found := (int(graph[view].observed.sum()), graph[view].x.shape[1])) != expected:
            raise ValueError(
                f"{root / paths[view]} has shape {found}, but should have {expected}. "
                "Export the training and the test samples together."
            )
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
