"""The inputs: each is a small, named recipe that makes the same arrays every time."""

import gzip
import os
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import PCA

import mvgraph as mvg
from experiments.cases import Case

_LATENT_SIZE = 16
_VIEW_NOISE, _FEATURE_NOISE = 0.7, 0.5  # beside a spread of 1 within and between clusters
_INFORMATIVE_SHARE = 0.05  # the share of a sparse row's entries that tell of its cluster
_CHUNK_CELLS = 2**22  # so that making an input takes little more memory than it holds


class Data(NamedTuple):
    """Views as plain arrays, with their mask and the classes to score against."""

    views: dict[str, Any]
    mask: np.ndarray
    y: np.ndarray

    @property
    def n_clusters(self) -> int:
        return len(np.unique(self.y))

    def graph(self) -> mvg.MultiViewGraph:
        """The graph, without the classes."""
        return mvg.MultiViewGraph.from_views(self.views, self.mask)

    def rows(self, rows: Any) -> "Data":
        views = {name: x[rows] for name, x in self.views.items()}
        return Data(views, self.mask[rows], self.y[rows])


class Input(Protocol):
    """A recipe whose `str` is its name."""

    def make(self) -> Data: ...


@dataclass(frozen=True)
class Planted:
    """Overlapping clusters in a latent space, which each view sees through its own noise.

    Half of the samples are incomplete. The clusters do not depend on `samples`. With a `density`,
    the first view holds sparse counts.
    """

    samples: int
    widths: tuple[int, ...] = (64, 64, 64)
    clusters: int = 10
    density: float | None = None

    def __str__(self) -> str:
        widths = [f"{width:,}" for width in self.widths]
        if self.density:
            widths[0] += f" at {self.density:.0%}"
        runs = [(len(list(run)), width) for width, run in groupby(widths)]
        shape = " + ".join(f"{n} of {width}" if n > 1 else width for n, width in runs)
        return f"planted {self.samples:,} × ({shape}), K={self.clusters}"

    def make(self) -> Data:
        # The clusters have a generator of their own, so that they are the same at any size.
        structure, rng = np.random.default_rng(0), np.random.default_rng(1)
        centres = _normal(structure, self.clusters, _LATENT_SIZE)
        y = rng.permutation(self.samples) % self.clusters
        latent = centres[y] + _normal(rng, self.samples, _LATENT_SIZE)
        views = [
            _counts(y, width, self.density, structure, rng)
            if self.density and v == 0
            else _measurements(latent, width, structure, rng)
            for v, width in enumerate(self.widths)
        ]
        return _half_incomplete(views, y)


def _normal(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    return rng.standard_normal((rows, columns), dtype=np.float32)


def _chunks(rows: int, width: int) -> list[slice]:
    step = max(1, _CHUNK_CELLS // width)
    return [slice(start, start + step) for start in range(0, rows, step)]


def _measurements(
    latent: np.ndarray, width: int, structure: np.random.Generator, rng: np.random.Generator
) -> np.ndarray:
    loadings = _normal(structure, _LATENT_SIZE, width) / _LATENT_SIZE**0.5
    x = np.empty((len(latent), width), dtype=np.float32)
    for rows in _chunks(*x.shape):
        seen = latent[rows] + _VIEW_NOISE * _normal(rng, *latent[rows].shape)
        x[rows] = seen @ loadings + _FEATURE_NOISE * _normal(rng, len(seen), width)
    return x


def _counts(
    y: np.ndarray,
    width: int,
    density: float,
    structure: np.random.Generator,
    rng: np.random.Generator,
) -> sp.csr_array:
    """One entry in each block of 1 / `density` columns, so that rows come sorted and distinct."""
    block = round(1 / density)
    blocks = width // block
    favourites = structure.integers(block, size=(y.max() + 1, blocks), dtype=np.int32)
    columns = np.empty((len(y), blocks), dtype=np.int32)
    values = np.empty((len(y), blocks), dtype=np.float32)
    for rows in _chunks(len(y), blocks):
        shape = columns[rows].shape
        informative = rng.random(shape, dtype=np.float32) < _INFORMATIVE_SHARE
        chosen = np.where(informative, favourites[y[rows]], rng.integers(block, size=shape))
        columns[rows], values[rows] = chosen + block * np.arange(blocks), rng.geometric(0.6, shape)
    starts = np.arange(0, columns.size + 1, blocks, dtype=np.int32)
    return sp.csr_array((values.ravel(), columns.ravel(), starts), shape=(len(y), width))


def _half_incomplete(views: list[Any], y: np.ndarray) -> Data:
    graph = mvg.MultiViewGraph.from_views([np.ones((len(y), 1))] * len(views))
    if len(views) > 1:
        graph = mvg.transforms.DropViews(0.5, random_state=0)(graph)
    return Data(dict(zip(graph.views, views, strict=True)), graph.mask.numpy(), y)


@dataclass(frozen=True)
class Benchmark:
    """A case of the accuracy panel, under its first mask."""

    case: Case

    def __str__(self) -> str:
        return str(self.case)

    def make(self) -> Data:
        graph = self.case.graph(0)
        return Data(graph.to_views(), graph.mask.numpy(), np.asarray(graph.y))


@dataclass(frozen=True)
class FashionPixels:
    """Multi-Fashion on all images: each is the first view of a sample, beside two of its class."""

    samples: int = 70_000

    def __str__(self) -> str:
        return f"Fashion-MNIST {self.samples:,} × (3 of 784)"

    def make(self) -> Data:
        images, y = (part[: self.samples] for part in _fashion())
        rng = np.random.default_rng(0)
        by_class = y.argsort()
        views: list[np.ndarray] = []
        for _ in range(3):
            rows = np.empty(len(y), dtype=np.int64)
            rows[by_class] = np.lexsort([rng.random(len(y)), y]) if views else by_class
            views.append(images[rows].reshape(len(y), -1) / np.float32(255))
        return _half_incomplete(views, y)


@dataclass(frozen=True)
class FashionComponents:
    """Fashion-MNIST cut into horizontal bands, each a view on its 64 principal components.

    Beyond the 70,000 images come their mirror images, up to 140,000 in all.
    """

    samples: int
    bands: int = 1

    def __str__(self) -> str:
        shape = f"{self.bands} of 64" if self.bands > 1 else "64"
        return f"Fashion-MNIST components {self.samples:,} × ({shape})"

    def make(self) -> Data:
        images, y = _fashion()
        if self.samples > 2 * len(y):
            raise ValueError(f"There are {2 * len(y):,} images at most, not {self.samples:,}.")
        images = np.concatenate([images, images[:, :, ::-1]])[: self.samples]
        pca = PCA(64, svd_solver="covariance_eigh")
        views = [
            np.ascontiguousarray(pca.fit_transform(band.reshape(len(band), -1) / np.float32(255)))
            for band in np.array_split(images, self.bands, axis=1)
        ]
        return _half_incomplete(views, np.tile(y, 2)[: self.samples])


def _fashion() -> tuple[np.ndarray, np.ndarray]:
    """The ``[70000, 28, 28]`` training and test images, and their classes."""
    data = Path(os.environ.get("MVGRAPH_DATA", ".")).expanduser()
    places = data / "fashion-mnist", data, Path("/usr/share/datasets/fashion-mnist")
    folder = next((p for p in places if (p / "t10k-images-idx3-ubyte.gz").is_file()), None)
    if folder is None:
        raise FileNotFoundError(
            "Fashion-MNIST's four files are missing. Install the Debian package "
            "dataset-fashion-mnist, or put them in the folder that MVGRAPH_DATA names."
        )

    def read(part: str, header: int) -> np.ndarray:
        files = [folder / f"{split}-{part}-ubyte.gz" for split in ("train", "t10k")]
        content = b"".join(gzip.decompress(file.read_bytes())[header:] for file in files)
        return np.frombuffer(content, dtype=np.uint8)

    return read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8).astype(np.int64)
