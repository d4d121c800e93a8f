"""MOFA+, a factor model that leaves missing values out of its likelihood."""

import io
from contextlib import redirect_stdout
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans

import mvgraph as mvg
from experiments.peers.values import dense_views, holds_flags, normalize, varying_columns


@dataclass
class MOFA:
    """k-means on mofapy2's factors.

    A view of 0/1 flags keeps them, under a Bernoulli likelihood: as z-scores, rare flags would give
    single samples a factor and a cluster of their own. mofapy2 seeds NumPy's global generator.
    """

    n_clusters: int
    random_state: int
    factors: int = 10  # mofapy2's default

    def fit_predict(self, graph: mvg.MultiViewGraph) -> np.ndarray:
        from mofapy2.run.entry_point import entry_point

        views = dense_views(graph)
        likelihoods = ["bernoulli" if holds_flags(x) else "gaussian" for x in views]
        views = [varying_columns(x) if holds_flags(x) else normalize(x) for x in views]
        with redirect_stdout(io.StringIO()):  # it prints even when told to be quiet
            mofa = entry_point()
            mofa.set_data_matrix([[x] for x in views], likelihoods=likelihoods)
            mofa.set_model_options(factors=self.factors)
            mofa.set_train_options(seed=self.random_state, quiet=True)
            mofa.build()
            mofa.run()
        kmeans = KMeans(self.n_clusters, n_init=10, random_state=self.random_state)
        return kmeans.fit_predict(mofa.model.nodes["Z"].getExpectation())
