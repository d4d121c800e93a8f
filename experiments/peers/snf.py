"""Similarity network fusion, from snfpy."""

from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.cluster import spectral_clustering
from sklearn.utils import check_array

import mvgraph as mvg
from experiments.peers.values import filled_views


@dataclass
class SNF:
    """Spectral clustering of snfpy's fused network, with its default settings.

    snfpy needs every sample in every view, so missing values get their column's mean.
    """

    n_clusters: int
    random_state: int

    def fit_predict(self, graph: mvg.MultiViewGraph) -> np.ndarray:
        from snf import compute

        with patch.object(compute, "check_array", _check_array):
            networks = [compute.make_affinity(x, normalize=False) for x in filled_views(graph)]
            fused = compute.snf(networks) if len(networks) > 1 else networks[0]
        return spectral_clustering(
            fused, n_clusters=self.n_clusters, random_state=self.random_state
        )


def _check_array(array: Any, *, force_all_finite: bool, copy: bool = False) -> np.ndarray:
    """scikit-learn's check under the keyword that snfpy 0.2 uses, which has since been renamed."""
    return check_array(array, ensure_all_finite=force_all_finite, copy=copy)
