"""scanpy's usual route to clusters, without and with Harmony's batch correction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import mvgraph as mvg
from experiments.peers.values import filled_views

_COMPONENTS = 50
_RESOLUTIONS = (1e-3, 1e3)
_SEARCH_STEPS = 20


@dataclass
class Leiden:
    """PCA, neighbours and Leiden on the concatenated views, with column means for missing values.

    The resolution is bisected to give `n_clusters`. If none does, the nearest number is kept.
    """

    n_clusters: int
    random_state: int

    def fit_predict(self, graph: mvg.MultiViewGraph) -> np.ndarray:
        import scanpy

        cells = scanpy.AnnData(self.embed(graph))
        scanpy.pp.neighbors(cells, use="X", random_state=self.random_state)
        (low, high), tried = _RESOLUTIONS, []
        for _ in range(_SEARCH_STEPS):
            resolution = (low * high) ** 0.5
            labels = self._partition(cells, resolution)
            excess = len(np.unique(labels)) - self.n_clusters
            if excess == 0:
                return labels
            tried.append((abs(excess), labels))
            low, high = (low, resolution) if excess > 0 else (resolution, high)
        return min(tried, key=lambda attempt: attempt[0])[1]

    def embed(self, graph: mvg.MultiViewGraph) -> np.ndarray:
        """The leading principal components, in which neighbours are sought."""
        import scanpy

        x = np.hstack(filled_views(graph))
        return scanpy.pp.pca(x, min(_COMPONENTS, min(x.shape) - 1), random_state=self.random_state)

    def _partition(self, cells: Any, resolution: float) -> np.ndarray:
        import scanpy

        scanpy.tl.leiden(
            cells, resolution, flavor="igraph", n_iterations=2, random_state=self.random_state
        )
        return cells.obs["leiden"].to_numpy(dtype=int)


class Harmony(Leiden):
    """`Leiden` after harmonypy has removed ``obs["batch"]``. Without batches, it is `Leiden`."""

    def embed(self, graph: mvg.MultiViewGraph) -> np.ndarray:
        """The leading principal components, with the batches aligned."""
        from harmonypy import run_harmony

        components = super().embed(graph)
        if "batch" not in graph.obs:
            return components
        fit = run_harmony(
            components, graph.obs, "batch", verbose=False, random_state=self.random_state
        )
        return np.asarray(fit.Z_corr)
