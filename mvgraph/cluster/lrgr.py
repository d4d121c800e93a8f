"""LRGR: graph convolutions over transferred edges, with local refinement and global realignment."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from mvgraph import edges, nn
from mvgraph._checks import check_number
from mvgraph.cluster._kmeans import kmeans
from mvgraph.cluster._network import NetworkEstimator
from mvgraph.cluster._training import History, adam, build_seeded, pick_device
from mvgraph.graph import MultiViewGraph
from mvgraph.nn import Propagation
from mvgraph.transforms import ScaleViews

_RELABEL_EVERY = 10
_PAPER = {
    "init": "kmeans",
    "scaling": "standard",
    "max_width": None,
    "hidden_sizes": (128, 128),
    "pretrain_epochs": 100,
    "epochs": 100,
    "pretrain_learning_rate": 5e-4,
    "learning_rate": 1e-4,
}


class LRGR(NetworkEstimator):
    """Cluster by local refinement and global realignment."""

    def __init__(
        self,
        n_clusters: int | str | Sequence[int] = "auto",
        *,
        init: str = "consensus",
        local_weight: float = 0.01,
        global_weight: float = 1.0,
        temperature: float = 0.5,
        prototypes: bool = True,
        shared_mlp: bool = True,
        adaptive_fusion: bool = True,
        scaling: str | Mapping[str, str] = "auto",
        max_width: int | None = 128,
        n_neighbors: int = 10,
        hidden_sizes: Sequence[int] = (64, 64),
        latent_size: int = 64,
        pretrain_epochs: int | None = None,
        epochs: int | None = None,
        batch_size: int = 256,
        pretrain_learning_rate: float = 3e-3,
        learning_rate: float = 3e-3,
        device: str | torch.device = "auto",
        progress: bool | None = None,
        random_state: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.local_weight = local_weight
        self.global_weight = global_weight
        self.temperature = temperature
        self.prototypes = prototypes
        self.shared_mlp = shared_mlp
        self.adaptive_fusion = adaptive_fusion
        self.scaling = scaling
        self.max_width = max_width
        self.n_neighbors = n_neighbors
        self.hidden_sizes = hidden_sizes
        self.latent_size = latent_size
        self.pretrain_epochs = pretrain_epochs
        self.epochs = epochs
        self.batch_size = batch_size
        self.pretrain_learning_rate = pretrain_learning_rate
        self.learning_rate = learning_rate
        self.device = device
        self.progress = progress
        self.random_state = random_state

    @classmethod
    def paper(cls, n_clusters: int, **overrides: Any) -> Self:
        """The paper's learning rates and its start from k-means; keywords override them."""
        return cls(n_clusters, **_PAPER | overrides)

    def _prepare(self, graph: MultiViewGraph, generator: torch.Generator) -> ScaleViews:
        for name in "local_weight", "global_weight", "pretrain_learning_rate":
            check_number(name, getattr(self, name))
        check_number("temperature", self.temperature, low=1e-6)
        self._start(graph, generator)
        return ScaleViews(self.scaling, max_width=self.max_width)

    def _fit(self, graph: MultiViewGraph, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        self.graph_ = graph = graph.to(pick_device(self.device))
        self.edges_ = _stored_edges(graph) or edges.view_edges(graph, self.n_neighbors)
        xs, mask = [store.x for store in graph.node_stores], graph.mask
        network = self.network_ = build_seeded(
            lambda: self._build([x.shape[1] for x in xs]), generator
        ).to(mask.device)
        inputs = _smooth(xs, self.edges_)
        history = History(self.progress)

        optimizer = adam(network.parameters(), self.pretrain_learning_rate)
        for _ in history.epochs(
            "pretraining", 20 if self.pretrain_epochs is None else self.pretrain_epochs
        ):
            loss = network.reconstruction(network(*inputs)[1], xs, mask)
            history.step(optimizer, loss, {"reconstruction": loss})

        optimizer = adam(network.parameters(), self.learning_rate)
        labels = None
        for epoch in history.epochs("training", 50 if self.epochs is None else self.epochs):
            z, h = network(*inputs)
            if labels is None or epoch % _RELABEL_EVERY == 0:
                with torch.no_grad():
                    labels, centres = self._relabel(network.fuse(h), labels, generator)
            rows = torch.randperm(len(mask), generator=generator)[: self.batch_size].to(mask.device)
            terms = {
                "reconstruction": network.reconstruction(h, xs, mask),
                "local": self._local_loss(z, mask, labels, rows),
                "global": self._global_loss(h[:, rows], labels[rows], centres),
            }
            loss = (
                terms["reconstruction"]
                + self.local_weight * terms["local"]
                + self.global_weight * terms["global"]
            )
            history.step(optimizer, loss, terms)

        self.history_ = history.table()
        with torch.no_grad():
            fused = network.fuse(network(*inputs)[1])
        self.centres_ = self._relabel(fused, labels, generator)[1]
        return nn.student_assignment(fused, self.centres_), fused

    def _build(self, widths: list[int]) -> nn.LRGRNetwork:
        return nn.LRGRNetwork(
            widths,
            hidden_sizes=self.hidden_sizes,
            latent_size=self.latent_size,
            shared_mlp=self.shared_mlp,
            adaptive_fusion=self.adaptive_fusion,
        )

    def _relabel(
        self, fused: Tensor, labels: Tensor | None, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """k-means on H, which goes on from the last pseudo-labels if there are any."""
        if labels is None:
            return kmeans(fused, self.n_clusters_, generator)
        centres = scatter(fused, labels, dim_size=self.n_clusters_, reduce="mean")
        return kmeans(fused, self.n_clusters_, generator, centres=centres)

    def _local_loss(self, z: Tensor, mask: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
        p = z[:, rows]
        if self.prototypes:
            # Means over one set of pseudo-labels make prototype k the same cluster in every view.
            prototypes = scatter(
                z.detach(), labels, dim=1, dim_size=self.n_clusters_, reduce="mean"
            )
            p = nn.prototype_assignment(p, prototypes, self.temperature)
        return nn.local_refinement_loss(p, mask[rows], self.temperature)

    def _global_loss(self, h: Tensor, labels: Tensor, centres: Tensor) -> Tensor:
        q = nn.student_assignment(h.detach(), centres)
        confidence = q[:, torch.arange(len(labels), device=labels.device), labels]
        return nn.global_realignment_loss(
            h, self.network_.fuse(h), labels, confidence, self.temperature
        )

    def _infer(self, graph: MultiViewGraph) -> tuple[Tensor, Tensor]:
        known = self.graph_
        graph = graph.to(self.centres_.device)
        shift = torch.tensor([[0], [known.num_samples]], device=self.centres_.device)
        incoming = edges.view_edges(known, self.n_neighbors, queries=graph)
        xs = [
            torch.cat([old.x, new.x])
            for old, new in zip(known.node_stores, graph.node_stores, strict=True)
        ]
        joined = [
            torch.cat([old, new + shift], dim=1)
            for old, new in zip(self.edges_, incoming, strict=True)
        ]
        _, h = self.network_(*_smooth(xs, joined))
        fused = self.network_.fuse(h[:, known.num_samples :])
        return nn.student_assignment(fused, self.centres_), fused


def _smooth(xs: list[Tensor], view_edges: list[Tensor]) -> tuple[list[Tensor], list[Propagation]]:
    """The network's input: ÂX and Â for each view."""
    propagations = [Propagation.gcn(edge_index, len(xs[0])) for edge_index in view_edges]
    return [propagate(x) for propagate, x in zip(propagations, xs, strict=True)], propagations


def _stored_edges(graph: MultiViewGraph) -> list[Tensor]:
    """Each view's kNN edges, if the graph has any."""
    stored = {
        key[0]: store.edge_index
        for key, store in graph.edge_items()
        if key == (key[0], "knn", key[0])
    }
    if not stored:
        return []
    for view, key in zip(graph.views, graph.node_types, strict=True):
        observed = graph[view].observed
        if key not in stored or not observed[stored[key][0]].all():
            raise ValueError(
                f"View {view!r} needs kNN edges from observed samples only. Run ViewKNN on the graph."
            )
        if not (observed | stored[key][1].bincount(minlength=len(observed)).bool()).all():
            raise ValueError(
                f"Samples that lack view {view!r} have no edges in it. Run ViewKNN with transfer=True."
            )
    return [stored[key] for key in graph.node_types]
