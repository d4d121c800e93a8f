"""GIMVC (Bai et al.): graph-guided, imputation-free clustering."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn

import mvgraph as mvg
from experiments.hosts.inputs import read_views
from experiments.hosts.layers import perceptron, seeded_generator


def view_loss(
    x: Tensor, decoded: Tensor, codes: Tensor, edge_index: Tensor, graph_weight: float
) -> Tensor:
    """``(Σ_i ‖x_i − decoded_i‖² + λ Σ_(i→j) ‖h_i − h_j‖²) / n`` over a view's n samples."""
    sources, targets = (codes.index_select(0, ends) for ends in edge_index)
    error = nn.functional.mse_loss(decoded, x, reduction="sum")
    roughness = nn.functional.mse_loss(sources, targets, reduction="sum")
    return (error + graph_weight * roughness) / len(x)


@dataclass
class GIMVC:
    """Learn a free code for each sample that decodes to its views and is smooth on their graphs.

    Imputed rows count as observed ones, in the reconstruction and in the kNN graphs. A fit leaves
    `embedding_`, and the loss of each step in `losses_`.

    Parameters
    ----------
    graph_weight
        λ in `view_loss`. The authors choose it for each data set, from 0.01 to 100.
    k
        Euclidean neighbours of a sample in each view.
    latent_size, widths
        The size of a code, and the hidden layers of each view's decoder.
    steps, learning_rate
        Of full-batch Adam.
    scaling
        A method of `ScaleViews`.
    """

    n_clusters: int
    _: KW_ONLY
    graph_weight: float = 1.0
    k: int = 5
    latent_size: int = 50
    widths: Sequence[int] = (512, 1024)
    steps: int = 1000
    learning_rate: float = 1e-3
    scaling: str = "standard"
    random_state: int | None = None

    def fit_predict(self, graph: mvg.MultiViewGraph) -> np.ndarray:
        """Train the codes and decoders together, and cluster the codes by k-means."""
        generator = seeded_generator(self.random_state)
        views, present = read_views(graph, self.scaling)
        rows = [column.nonzero().ravel() for column in present.T]
        xs = [x[index] for x, index in zip(views, rows, strict=True)]
        edges = [mvg.edges.knn_edges(x, self.k, metric="euclidean") for x in xs]

        codes = nn.Parameter(torch.randn(len(present), self.latent_size, generator=generator) / 100)
        decoders = nn.ModuleList(
            perceptron([self.latent_size, *self.widths, x.shape[1]], lambda _: nn.Tanh(), generator)
            for x in xs
        )
        optimizer = torch.optim.Adam(
            [codes, *decoders.parameters()], self.learning_rate, fused=True
        )
        self.losses_: list[float] = []
        for _ in range(self.steps):
            loss = torch.zeros(())
            for x, index, edge_index, decoder in zip(xs, rows, edges, decoders, strict=True):
                own = codes.index_select(0, index)
                loss = loss + view_loss(x, decoder(own), own, edge_index, self.graph_weight)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            self.losses_.append(loss.item())

        self.embedding_ = codes.detach().numpy()
        kmeans = KMeans(self.n_clusters, n_init=10, random_state=self.random_state)
        return kmeans.fit_predict(self.embedding_)
