"""LRGR: graph convolutions over transferred edges, with local refinement and global realignment."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch.optim.lr_scheduler import CosineAnnealingLR
from torch_geometric.utils import scatter

from mvgraph import nn
from mvgraph._checks import check_choice, check_number
from mvgraph.cluster.footprint import FLOAT, searches
from mvgraph.cluster.kmeans import kmeans, nearest_centres
from mvgraph.cluster.lrgr.passes import Passes, Sampled, WholeGraph
from mvgraph.cluster.training.estimator import NetworkEstimator
from mvgraph.cluster.training.steps import History, adam, build_seeded, noise_generator
from mvgraph.edges.index import QUICK, spaced_rows
from mvgraph.edges.views import ViewNeighbors
from mvgraph.graph import MultiViewGraph
from mvgraph.transforms import ScaleViews

_RELABEL_EVERY = 10
_LARGEST_WHOLE = 10_000  # samples
_ANCHORS = 2048  # samples, and at least 20 K, that stand for all when centres are renewed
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
        Steps of the two stages. By default the first has 50, or none after a warm start, and the
        second enough to draw each sample three times, from 100 to 300.
    batch_size
        Samples drawn for the losses of each step. On the whole graph, the first stage takes all.
    neighborhoods
        ``"full"`` encodes the whole graph in each step; ``"sampled"`` only the nodes that the
        batch's samples draw on. ``"auto"`` samples where those are under half of the graph, and
        always above 10,000 samples.
    pretrain_learning_rate, learning_rate
        For Adam in the two stages.
    distributed
        Train together with the other ranks of a ``torchrun`` job. Each must be given all the
        data, and takes its share of each batch.
    device, progress, random_state
        ``"auto"`` takes CUDA where there is one. Progress bars show on a terminal, unless
        `progress` says otherwise. Global random state is never changed.

    Attributes
    ----------
    graph_ : MultiViewGraph
        The network's input.
    neighborhoods_ : str
        ``"full"`` or ``"sampled"``, as given or as chosen.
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
        neighborhoods: str = "auto",
        pretrain_learning_rate: float = 3e-3,
        learning_rate: float = 1e-2,
        distributed: bool = False,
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
        self.neighborhoods = neighborhoods
        self.pretrain_learning_rate = pretrain_learning_rate
        self.learning_rate = learning_rate
        self.distributed = distributed
        self.device = device
        self.progress = progress
        self.random_state = random_state

    @classmethod
    def paper(cls, n_clusters: int, **overrides: Any) -> Self:
        """The paper's learning rates and its start from k-means; keywords override them."""
        return cls(n_clusters, **_PAPER | overrides)

    @property
    def edges_(self) -> list[Tensor]:
        """The edges that each view's encoder ran on."""
        return [table.edge_index for table in self.tables_]

    def _prepare(self, graph: MultiViewGraph, generator: torch.Generator) -> ScaleViews:
        for name in "local_weight", "global_weight", "pretrain_learning_rate":
            check_number(name, getattr(self, name))
        check_number("temperature", self.temperature, low=1e-6)
        check_choice("neighborhoods", self.neighborhoods, ("auto", "full", "sampled"))
        return self._start(graph, generator)

    def _own_memory(self, graph: MultiViewGraph, widths: list[int]) -> tuple[float, float]:
        """The searches and the embedding; and three steps of each view's global loss."""
        held = 0 if _stored_edges(graph) else searches(graph, widths)
        return held + FLOAT * graph.num_samples * self.latent_size, 3 * FLOAT * len(widths)

    def _fit(self, graph: MultiViewGraph, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        self.graph_ = graph = self._inputs(graph)
        xs, mask = [store.x for store in graph.node_stores], graph.mask
        self.neighbors_ = ViewNeighbors(xs, mask, self.n_neighbors, scan=QUICK)
        if self.start_ is not None:  # it has searched the same spaces already
            self.neighbors_ = self.start_.neighbors_
        self.tables_ = [
            nn.Neighborhoods.of(edge_index, len(mask))
            for edge_index in _stored_edges(graph) or self.neighbors_.edges(self.n_neighbors)
        ]
        build = partial(
            nn.LRGRNetwork,
            [x.shape[1] for x in xs],
            hidden_sizes=self.hidden_sizes,
            latent_size=self.latent_size,
            shared_mlp=self.shared_mlp,
            adaptive_fusion=self.adaptive_fusion,
        )
        network = self.network_ = build_seeded(build, generator).to(mask.device)
        self.neighborhoods_ = self._choose_neighborhoods(len(mask))
        passes = (WholeGraph if self.neighborhoods_ == "full" else Sampled)(
            network, xs, self.tables_
        )
        history = History(self.progress, self._ranks)
        pretrain_epochs, epochs = self._budget(len(mask))
        self._pretrain(passes, mask, pretrain_epochs, history, generator)
        labels = self._train(passes, mask, epochs, history, generator)

        self.history_, fused = history.table(), passes.embed()
        if self.start_ is not None:
            labels = torch.as_tensor(self.start_.labels_, device=fused.device)
        elif self.neighborhoods_ == "sampled":
            anchors = self._anchors(len(fused), fused.device)
            labels = nearest_centres(fused, self._means(fused[anchors], labels))
        labels, self.centres_ = self._relabel(fused, labels, generator)
        self.spread_ = max(float(self.centres_[labels].sub_(fused).square_().sum(1).mean()), 1e-6)
        self.shares_ = labels.bincount(minlength=self.n_clusters_) / len(labels)
        return self._calibrate(self._logits(fused)), fused

    def _choose_neighborhoods(self, num_samples: int) -> str:
        if self.neighborhoods != "auto":
            return self.neighborhoods
        width = max(table.sources.shape[1] for table in self.tables_)
        reach = self.batch_size * width ** len(self.hidden_sizes)
        return "sampled" if num_samples > min(2 * reach, _LARGEST_WHOLE) else "full"

    def _batches(self, mask: Tensor, count: int, generator: torch.Generator) -> list[Tensor]:
        """This rank's rows for `count` steps, drawn ahead so that no step waits for them."""
        size, drawn = min(self.batch_size, len(mask)), list[Tensor]()
        while len(drawn) < count:
            order = torch.randperm(len(mask), generator=generator).to(mask.device)
            drawn += order.split(size)[: len(mask) // size]
        return [self._ranks.share(rows) for rows in drawn[:count]]

    def _anchors(self, num_samples: int, device: torch.device) -> Tensor:
        """The samples from which centres and prototypes are renewed."""
        if self.neighborhoods_ == "full":
            return torch.arange(num_samples, device=device)
        return spaced_rows(num_samples, max(_ANCHORS, 20 * self.n_clusters_)).to(device)

    def _pretrain(
        self, passes: Passes, mask: Tensor, steps: int, history: History, generator: torch.Generator
    ) -> None:
        """The first stage: reconstruction alone."""
        network = self.network_

        def terms(rows: Tensor) -> dict[str, Tensor]:
            batch = [x[rows] for x in passes.xs]
            return {"reconstruction": network.reconstruction(passes(rows)[1], batch, mask[rows])}

        if self.neighborhoods_ == "full":
            batches = [self._ranks.share(torch.arange(len(mask), device=mask.device))] * steps
        else:
            batches = self._batches(mask, steps, generator)
        loss = self._ranks.parallel(terms, network)
        optimizer = adam(network.parameters(), self.pretrain_learning_rate)
        for step in history.epochs("pretraining", steps):
            history.step(optimizer, loss(batches[step]))

    def _train(
        self, passes: Passes, mask: Tensor, steps: int, history: History, generator: torch.Generator
    ) -> Tensor:
        """The second stage: all of Eq. 12. Returns the anchors' last pseudo-labels."""
        network, anchors = self.network_, self._anchors(len(mask), mask.device)
        given = None if self.start_ is None else torch.as_tensor(self.start_.labels_).to(anchors)

        def renew(labels: Tensor | None) -> _Targets:
            z, fused = passes.summarize(anchors)
            labels, centres = self._relabel(fused, labels, generator)
            whole = self.neighborhoods_ == "full"
            return _Targets(labels, labels if whole else given, centres, self._means(z, labels))

        targets = renew(None if given is None else given[anchors])
        batches = self._batches(mask, steps, generator)
        noise = noise_generator(generator, mask.device, self._ranks)
        loss = self._ranks.parallel(partial(self._loss, passes, mask, noise), network)
        optimizer = adam(network.parameters(), self.learning_rate)
        schedule = CosineAnnealingLR(optimizer, steps + 1, self.learning_rate * (given is None))
        weights = {"local": self.local_weight, "global": self.global_weight}
        for step in history.epochs("training", steps):
            history.step(optimizer, loss(targets, batches[step]), weights)
            schedule.step()
            if (step + 1) % _RELABEL_EVERY == 0:
                targets = renew(targets.of_anchors)
        return targets.of_anchors

    def _loss(
        self,
        passes: Passes,
        mask: Tensor,
        generator: torch.Generator,
        targets: "_Targets",
        rows: Tensor,
    ) -> dict[str, Tensor]:
        """The loss's terms on the batch `rows`."""
        network = self.network_
        z, h = passes(rows, partial(self._perturb, generator=generator))
        fused, prototypes = network.fuse(h), targets.prototypes
        if targets.of_all is None:
            labels = nearest_centres(fused.detach(), targets.centres)
        else:
            labels = targets.of_all[rows]
            if self.neighborhoods_ == "full":  # all nodes are at hand, so these can be fresh
                z, prototypes = z[:, rows], self._means(z.detach(), targets.of_all)
        p = nn.prototype_assignment(z, prototypes, self.temperature) if self.prototypes else z

        q = nn.student_assignment(h.detach(), targets.centres)
        confidence = q[:, torch.arange(len(labels), device=labels.device), labels]
        if self.start_ is not None:  # q shrinks as K grows, and the default weight must suit any K
            confidence = confidence / confidence.mean()
        return {
            "reconstruction": network.reconstruction(h, [x[rows] for x in passes.xs], mask[rows]),
            "local": nn.local_refinement_loss(p, mask[rows], self.temperature),
            "global": nn.global_realignment_loss(h, fused, labels, confidence, self.temperature),
        }

    def _means(self, x: Tensor, labels: Tensor) -> Tensor:
        """Means over one set of pseudo-labels make prototype k the same cluster in every view."""
        return scatter(x, labels, dim=-2, dim_size=self.n_clusters_, reduce="mean")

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
        centres = None if labels is None else self._means(fused, labels)
        if self.start_ is not None and labels is not None and centres is not None:
            return labels, centres
        cluster = partial(kmeans, fused, self.n_clusters_, generator, centres=centres)
        return self._ranks.from_first(cluster, generator)

    def _logits(self, fused: Tensor) -> Tensor:
        """Nearness to the centres. After a warm start sizes count too, as they did in that."""
        logits = -torch.cdist(fused, self.centres_).square() * (_SHARPNESS / self.spread_)
        return logits if self.start_ is None else logits + self.shares_.clamp_min(1e-30).log()

    def _infer(self, graph: MultiViewGraph) -> tuple[Tensor, Tensor]:
        features, count, depth = self._features(graph), graph.num_samples, len(self.hidden_sizes)
        incoming = self.neighbors_.edges(self.n_neighbors, (features, graph.mask))
        stores = zip(
            self.graph_.node_stores, self._inputs(graph, features).node_stores, strict=True
        )
        xs, tables = [], []
        for table, edge_index, (old, new) in zip(self.tables_, incoming, stores, strict=True):
            kept, joined = table.with_new(edge_index, count, depth)
            xs.append(torch.cat([old.x[kept], new.x]))
            tables.append(joined)
        last = torch.arange(-count, 0, device=self.centres_.device)
        fused = Sampled(self.network_, xs, tables).embed(last)
        return (self._logits(fused) / self.temperature_).softmax(dim=1), fused


class _Targets(NamedTuple):
    """What the contrastive losses aim at, until it is renewed."""

    of_anchors: Tensor  #: pseudo-labels
    of_all: Tensor | None  #: None where a sample takes the label of the nearest centre
    centres: Tensor
    prototypes: Tensor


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
