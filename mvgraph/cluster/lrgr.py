"""LRGR: graph convolutions over transferred edges, with local refinement and global realignment."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor
from torch.optim.lr_scheduler import CosineAnnealingLR
from torch_geometric.utils import scatter

from mvgraph import edges, nn
from mvgraph._checks import check_number
from mvgraph.cluster._kmeans import kmeans
from mvgraph.cluster._network import NetworkEstimator
from mvgraph.cluster._training import History, adam, build_seeded
from mvgraph.graph import MultiViewGraph
from mvgraph.nn import Propagation
from mvgraph.transforms import ScaleViews

_RELABEL_EVERY = 10
_SHARPNESS = 4.0  # as if a cluster's spread lay in eight dimensions
_PAPER: dict[str, Any] = {
    "init": "kmeans",
    "global_weight": 1.0,
    "temperature": 0.5,
    "scaling": "standard",
    "input_noise": 0.0,
    "n_neighbors": 10,
    "hidden_sizes": (128, 128),
    "pretrain_epochs": 200,
    "epochs": 100,
    "pretrain_learning_rate": 5e-4,
    "learning_rate": 1e-4,
}


class LRGR(NetworkEstimator):
    """Cluster with GCN encoders on transferred edges, by local refinement and global realignment.

    It runs on the graph's kNN edges if there are any, and else builds them. The defaults are
    compact and start from `GraphConsensus`; `LRGR.paper` has the paper's start and learning rates.
    The equations are reconstructed from the paper's prose: see ``docs/lrgr.md``.

    Parameters
    ----------
    n_clusters
        K; or ``"auto"`` or a sequence of candidates, for `GraphConsensus` to choose from.
    init
        ``"consensus"`` takes the metric and pseudo-labels of `GraphConsensus`. ``"kmeans"`` is the
        paper's way: k-means on the fused representation, renewed as training goes.
    local_weight, global_weight
        Weights of local refinement and global realignment (the paper's α and β); 0 is off.
    temperature
        Of both contrastive losses.
    prototypes, shared_mlp, adaptive_fusion
        The parts that the paper ablates. Without prototypes, local refinement compares the nodes
        themselves; without adaptive fusion, the views are averaged.
    scaling
        A method of `ScaleViews`, or a dict with one for each view.
    input_noise
        Standard deviation of the noise on the encoders' input in the second stage.
    n_neighbors
        For the edges that it builds, which include those of new samples.
    hidden_sizes, latent_size
        Widths of the graph convolutions; decoders mirror them.
    pretrain_epochs, epochs
        Steps of the two stages, each over the whole graph. By default the first has 50, or none
        after a warm start, and the second enough to draw each sample three times, from 100 to 300.
    batch_size
        Samples drawn for the losses of each step in the second stage.
    pretrain_learning_rate, learning_rate
        For Adam in the two stages.
    device, progress, random_state
        ``"auto"`` takes CUDA where there is one. Progress bars show on a terminal, unless
        `progress` says otherwise. Global random state is never changed.

    Attributes
    ----------
    edges_ : list of Tensor
        The edges that each view's encoder ran on.
    centres_ : Tensor
        ``[K, d]`` centres of the clusters in the space of `embedding_`.
    """

    def __init__(
        self,
        n_clusters: int | str | Sequence[int] = "auto",
        *,
        init: str = "consensus",
        local_weight: float = 0.01,
        global_weight: float = 10.0,
        temperature: float = 0.1,
        prototypes: bool = True,
        shared_mlp: bool = True,
        adaptive_fusion: bool = True,
        scaling: str | Mapping[str, str] = "auto",
        input_noise: float = 0.3,
        n_neighbors: int = 5,
        hidden_sizes: Sequence[int] = (128,),
        latent_size: int = 64,
        pretrain_epochs: int | None = None,
        epochs: int | None = None,
        batch_size: int = 256,
        pretrain_learning_rate: float = 3e-3,
        learning_rate: float = 1e-2,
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
        self.input_noise = input_noise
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
        return self._start(graph, generator)

    def _fit(self, graph: MultiViewGraph, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        self.graph_ = graph = self._inputs(graph)
        self.edges_ = _stored_edges(graph) or edges.view_edges(graph, self.n_neighbors)
        xs, mask = [store.x for store in graph.node_stores], graph.mask
        build = partial(
            nn.LRGRNetwork,
            [x.shape[1] for x in xs],
            hidden_sizes=self.hidden_sizes,
            latent_size=self.latent_size,
            shared_mlp=self.shared_mlp,
            adaptive_fusion=self.adaptive_fusion,
        )
        network = self.network_ = build_seeded(build, generator).to(mask.device)
        smoothed, propagations = _smooth(xs, self.edges_)
        history, warm = History(self.progress), self.start_ is not None
        pretrain_epochs, epochs = self._budget(len(mask))

        optimizer = adam(network.parameters(), self.pretrain_learning_rate)
        for _ in history.epochs("pretraining", pretrain_epochs):
            _, h = network(smoothed, propagations)
            history.step(optimizer, {"reconstruction": network.reconstruction(h, xs, mask)})

        @torch.no_grad()
        def embed() -> Tensor:
            return network.fuse(network(smoothed, propagations)[1])

        optimizer = adam(network.parameters(), self.learning_rate)
        schedule = CosineAnnealingLR(optimizer, epochs + 1, 0 if warm else self.learning_rate)
        weights = {"local": self.local_weight, "global": self.global_weight}
        labels, centres = self._relabel(embed(), None, generator)
        for epoch in history.epochs("training", epochs):
            rows = torch.randperm(len(mask), generator=generator)[: self.batch_size].to(mask.device)
            z, h = network(self._perturb(smoothed, generator), propagations, rows)
            terms = {
                "reconstruction": network.reconstruction(h, [x[rows] for x in xs], mask[rows]),
                "local": self._local_loss(z, mask, labels, rows),
                "global": self._global_loss(h, labels[rows], centres),
            }
            history.step(optimizer, terms, weights)
            schedule.step()
            if (epoch + 1) % _RELABEL_EVERY == 0:
                labels, centres = self._relabel(embed(), labels, generator)

        self.history_, fused = history.table(), embed()
        labels, self.centres_ = self._relabel(fused, labels, generator)
        self.spread_ = max(float((fused - self.centres_[labels]).square().sum(dim=1).mean()), 1e-6)
        self.shares_ = labels.bincount(minlength=self.n_clusters_) / len(labels)
        return self._calibrate(self._logits(fused)), fused

    def _budget(self, num_samples: int) -> tuple[int, int]:
        first = 50 if self.start_ is None else 0
        second = min(max(3 * num_samples // self.batch_size, 100), 300)
        return (
            first if self.pretrain_epochs is None else self.pretrain_epochs,
            second if self.epochs is None else self.epochs,
        )

    def _relabel(
        self, fused: Tensor, labels: Tensor | None, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Pseudo-labels and their centres: the warm start's, or k-means from the last ones."""
        if self.start_ is not None:
            labels = torch.as_tensor(self.start_.labels_, device=fused.device)
        if labels is None:
            return kmeans(fused, self.n_clusters_, generator)
        centres = scatter(fused, labels, dim_size=self.n_clusters_, reduce="mean")
        if self.start_ is not None:
            return labels, centres
        return kmeans(fused, self.n_clusters_, generator, centres=centres)

    def _logits(self, fused: Tensor) -> Tensor:
        """Nearness to the centres. After a warm start sizes count too, as they did in that."""
        logits = -torch.cdist(fused, self.centres_).square() * (_SHARPNESS / self.spread_)
        return logits if self.start_ is None else logits + self.shares_.clamp_min(1e-30).log()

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
        if self.start_ is not None:  # q shrinks as K grows, and the default weight must suit any K
            confidence = confidence / confidence.mean()
        return nn.global_realignment_loss(
            h, self.network_.fuse(h), labels, confidence, self.temperature
        )

    def _infer(self, graph: MultiViewGraph) -> tuple[Tensor, Tensor]:
        known = self.graph_
        graph = self._inputs(graph)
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
        rows = known.num_samples + torch.arange(graph.num_samples, device=shift.device)
        fused = self.network_.fuse(self.network_(*_smooth(xs, joined), rows)[1])
        return (self._logits(fused) / self.temperature_).softmax(dim=1), fused


def _smooth(xs: list[Tensor], view_edges: list[Tensor]) -> tuple[list[Tensor], list[Propagation]]:
    """The network's input: ÂX and Â for each view."""
    propagations = [Propagation.gcn(edge_index, len(xs[0])) for edge_index in view_edges]
    return [propagate(x) for propagate, x in zip(propagations, xs, strict=True)], propagations


def _stored_edges(graph: MultiViewGraph) -> list[Tensor]:
    """Each view's kNN edges, if the graph has any."""
    stored = {
        key[0]: store.edge_index
        for key, store in graph.edge_items()
        if key == (key[0], "knn", key[0]) and "edge_index" in store
    }
    if not stored:
        return []
    for view, key in zip(graph.views, graph.node_types, strict=True):
        observed = graph[view].observed
        if key not in stored or not observed[stored[key][0]].all():
            raise ValueError(
                f"View {view!r} needs kNN edges from observed samples only. Run ViewKNN."
            )
        if not (observed | stored[key][1].bincount(minlength=len(observed)).bool()).all():
            raise ValueError(
                f"Samples that lack view {view!r} have no edges in it. Use ViewKNN(transfer=True)."
            )
    return [stored[key] for key in graph.node_types]
