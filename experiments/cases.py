"""The benchmark cases: a data set, shuffled and masked in the same way for every method."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import mvgraph as mvg

_CLASS_COLUMN = "class"


@dataclass(frozen=True)
class Case:
    """A data set under one protocol. Without a protocol, it keeps the gaps that it came with.

    `dataset` is a name of `mvg.datasets` or a file for `mvg.read`. With `data`, a labelled graph,
    it is only a name for the tables. If some samples have no known class, the graph has no `y`,
    and its classes are in ``obs["class"]``. All samples are clustered, and the known ones scored.
    """

    dataset: str
    protocol: str | None = None
    rate: float = 0.0
    unequal: bool = False
    data: mvg.MultiViewGraph | None = field(default=None, compare=False, repr=False)

    @classmethod
    def parse(cls, text: str) -> "Case":
        """Read ``name``, ``name:protocol:rate`` or ``name:protocol:rate:unequal``."""
        match text.split(":"):
            case [dataset]:
                return cls(dataset)
            case [dataset, protocol, rate, *rest] if rest in ([], ["unequal"]):
                return cls(dataset, protocol, float(rate), bool(rest))
        raise ValueError(f"A case is name[:protocol:rate[:unequal]], got {text!r}.")

    def __str__(self) -> str:
        masking = f":{self.protocol}:{self.rate:g}" if self.protocol else ""
        return self.dataset + masking + (":unequal" if self.unequal else "")

    def load(self) -> mvg.MultiViewGraph:
        """The data before any shuffle or mask; `FileNotFoundError` if it is not at hand."""
        graph = self.data
        if graph is None and self.dataset in mvg.datasets.NAMES:
            graph = _load(self.dataset)
        if graph is None and not Path(self.dataset).exists():
            raise FileNotFoundError(f"{self.dataset!r} is neither a known data set nor a file.")
        graph = mvg.read(self.dataset) if graph is None else graph
        if graph.y is None and _CLASS_COLUMN not in graph.obs:
            raise ValueError(f"{self.dataset!r} has no labels to score against.")
        return graph

    def graph(self, seed: int) -> mvg.MultiViewGraph:
        """The data for one mask. Rows are shuffled, since most files are sorted by class.

        The classes are taken out of `obs`, so that `without_labels` leaves none for a method.
        """
        graph, rng = self.load(), np.random.default_rng(seed)
        rows = rng.permutation(graph.num_samples)
        if self.unequal:
            rows = _unequal_classes(rows, self.classes(graph)[rows], rng)
        graph = graph.select(rows)
        graph.obs = graph.obs.drop(columns=_CLASS_COLUMN, errors="ignore")
        if self.protocol is None:
            return graph
        return mvg.transforms.DropViews(self.rate, protocol=self.protocol, random_state=seed)(graph)

    def classes(self, graph: mvg.MultiViewGraph) -> np.ndarray:
        """The class codes of a graph from `load` or `graph`, with -1 where a class is unknown."""
        if graph.y is not None:
            return np.asarray(graph.y)
        return pd.factorize(self.load().obs[_CLASS_COLUMN].loc[graph.sample_ids], sort=True)[0]


def grid(
    datasets: Iterable[str] | Mapping[str, mvg.MultiViewGraph],
    protocols: Iterable[str],
    rates: Iterable[float],
) -> list[Case]:
    """Every data set under every protocol and rate. A dict gives graphs of your own by name."""
    graphs = datasets if isinstance(datasets, Mapping) else {}
    return [
        Case(name, protocol, rate, data=graphs.get(name))
        for name, protocol, rate in product(datasets, protocols, rates)
    ]


def _unequal_classes(rows: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keep all of one class down to a tenth of another, geometrically, in a random class order."""
    classes = rng.permutation(np.unique(y[y >= 0]))
    shares = np.geomspace(1, 0.1, len(classes))
    kept = [
        rows[y == c][: round(share * (y == c).sum())]
        for c, share in zip(classes, shares, strict=True)
    ]
    return rng.permutation(np.concatenate(kept))


_load = cache(mvg.datasets.load)
_COMPLETE_SETS = (
    "scene15",
    "cub",
    "uci",
    "handwritten",
    "landuse21",
    "msrc",
    "leaves100",
    "bbcsport",
)

GROUPS = {
    "panel": [
        Case("scene15", "entries", 0.5),
        *(Case(name, "samples", 0.5) for name in _COMPLETE_SETS),
        Case("three_sources"),
        Case("breast_tcga"),
        Case("bmmc_cite", "samples", 0.5),
    ],
    "unequal": [
        Case(name, "samples", 0.5, unequal=True)
        for name in ("handwritten", "uci", "cub", "scene15", "bbcsport")
    ],
    "more": [Case("webkb"), Case("yaleb10"), Case("protein_fold", "samples", 0.5)],
    "cohorts": [Case(name) for name in ("breast_tcga", "cll", "miniacc", "pbmc_mosaic")],
    "rates": [Case("scene15", "entries", rate) for rate in (0.1, 0.2, 0.3, 0.4, 0.5)],
    "fashion": [Case("multi_fashion", protocol, 0.5) for protocol in ("entries", "samples")],
}
