"""LRGR: graph convolutions over transferred edges, with local refinement and global realignment."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor
from torch.optim.lr_scheduler import CosineAnnealingLR

from mvgraph import nn
from mvgraph._checks import check_choice, check_number
from mvgraph._devices import pick_device
from mvgraph._memory import check_memory
from mvgraph._random import Seed, build_seeded, fixed_sample
from mvgraph.cluster.estimator import Clustering
from mvgraph.cluster.footprint import FLOAT, searches
from mvgraph.cluster.kmeans import nearest_centres
from mvgraph.cluster.lrgr.labels import FixedLabels, KMeansLabels, Targets, cluster_means
from mvgraph.cluster.lrgr.passes import Passes, Sampled, WholeGraph
from mvgraph.cluster.lrgr.predictor import LRGRPredictor
from mvgraph.cluster.training.estimator import NetworkEstimator
from mvgraph.cluster.training.starts import Start, WarmStart
from mvgraph.cluster.training.steps import History, adam, batches, noise_generator, with_noise
from mvgraph.graph import MultiViewGraph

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
    """

    predictor_class = LRGRPredictor
    graph_: MultiViewGraph
    neighborhoods_: str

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
        random_state: Seed = None,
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
        return [table.edge_index for table in self.predictor_.tables]

    @property
    def centres_(self) -> Tensor:
        """``[K, d]`` centres of the clusters in the space of `embedding_`."""
        return self.predictor_.centres

    def _cluster(self, graph: MultiViewGraph, generator: torch.Generator) -> Clustering:
        self._check(graph)
        start = self._start(graph, generator, raw={})
        inputs, history = start.network_graph(), History(self.progress, self._ranks)
        xs, mask = [store.x for store in inputs.node_stores], inputs.mask
        edges = _stored_edges(inputs) or start.edges(self.n_neighbors)
        tables = [nn.Neighborhoods.of(edge_index, len(mask)) for edge_index in edges]
        build = partial(
            nn.LRGRNetwork,
            [x.shape[1] for x in xs],
            hidden_sizes=self.hidden_sizes,
            latent_size=self.latent_size,
            shared_mlp=self.shared_mlp,
            adaptive_fusion=self.adaptive_fusion,
        )
        network = build_seeded(build, generator).to(mask.device)
        neighborhoods = self._choose_neighborhoods(tables)
        passes = (WholeGraph if neighborhoods == "full" else Sampled)(network, xs, tables)
        source = self._label_source(start, passes, generator)

        self._pretrain(passes, mask, source, history, generator)
        targets = self._train(passes, mask, source, history, generator)

        fused = passes.embed()
        labels, centres, log_prior = source.clusters(fused, targets)
        spread = max(float(centres[labels].sub_(fused).square_().sum(1).mean()), 1e-6)
        predictor = LRGRPredictor(
            start.scaling,
            mask.device,
            start.input,
            network,
            features=xs,
            tables=tables,
            neighbors=start.neighbors(self.n_neighbors),
            k=self.n_neighbors,
            centres=centres,
            precision=_SHARPNESS / spread,
            log_prior=log_prior,
            temperature=1.0,
        )
        logits = predictor.logits(fused)
        predictor.temperature = start.temperature(logits)
        probabilities = (logits / predictor.temperature).softmax(dim=1)
        details = {"start_": start.model, "history_": history.table()}
        details |= {"graph_": inputs, "neighborhoods_": neighborhoods}
        return Clustering(predictor, start.scaled, probabilities, fused, start.k_scores, details)

    def _check(self, graph: MultiViewGraph) -> None:
        for name in "local_weight", "global_weight", "pretrain_learning_rate":
            check_number(name, getattr(self, name))
        check_number("temperature", self.temperature, low=1e-6)
        check_choice("neighborhoods", self.neighborhoods, ("auto", "full", "sampled"))
        super()._check(graph)
        if self.neighborhoods == "full":
            units = len(graph.views) * 2 * (sum(self.hidden_sizes) + self.latent_size)
            check_memory(
                f"Training on the whole graph of {graph.num_samples:,} samples",
                4 * FLOAT * graph.num_samples * units,
                "Use neighborhoods='sampled'.",
                pick_device(self.device),
            )

    def _own_memory(self, graph: MultiViewGraph, widths: list[int]) -> tuple[float, float]:
        """The searches and the embedding; and three steps of each view's global loss."""
        held = 0 if _stored_edges(graph) else searches(graph, widths)
        return held + FLOAT * graph.num_samples * self.latent_size, 3 * FLOAT * len(widths)

    def _choose_neighborhoods(self, tables: list[nn.Neighborhoods]) -> str:
        if self.neighborhoods != "auto":
            return self.neighborhoods
        width = max(table.sources.shape[1] for table in tables)
        reach = self.batch_size * width ** len(self.hidden_sizes)
        return "sampled" if len(tables[0].sources) > min(2 * reach, _LARGEST_WHOLE) else "full"

    def _label_source(
        self, start: Start, passes: Passes, generator: torch.Generator
    ) -> FixedLabels | KMeansLabels:
        size, device = len(passes.xs[0]), passes.xs[0].device
        anchors = torch.arange(size, device=device)
        if not passes.whole:
            anchors = fixed_sample(size, max(_ANCHORS, 20 * start.n_clusters)).to(device)
        if isinstance(start, WarmStart):
            return FixedLabels(start.n_clusters, anchors, anchors.new_tensor(start.model.labels_))
        return KMeansLabels(start.n_clusters, anchors, self._ranks, generator)

    def _batches(self, mask: Tensor, count: int, generator: torch.Generator) -> list[Tensor]:
        """This rank's rows for `count` steps, drawn ahead so that no step waits for them."""
        samples, drawn = torch.arange(len(mask), device=mask.device), list[Tensor]()
        while len(drawn) < count:
            drawn += batches(samples, self.batch_size, generator, len(mask) // self.batch_size or 1)
        return [self._ranks.share(rows) for rows in drawn[:count]]

    def _pretrain(
        self,
        passes: Passes,
        mask: Tensor,
        source: FixedLabels | KMeansLabels,
        history: History,
        generator: torch.Generator,
    ) -> None:
        """The first stage: reconstruction alone."""
        network = passes.network
        steps = source.pretrain_steps if self.pretrain_epochs is None else self.pretrain_epochs

        def terms(rows: Tensor) -> dict[str, Tensor]:
            batch = [x[rows] for x in passes.xs]
            return {"reconstruction": network.reconstruction(passes(rows)[1], batch, mask[rows])}

        if passes.whole:
            drawn = [self._ranks.share(torch.arange(len(mask), device=mask.device))] * steps
        else:
            drawn = self._batches(mask, steps, generator)
        loss = self._ranks.parallel(terms, network)
        optimizer = adam(network.parameters(), self.pretrain_learning_rate)
        for step in history.epochs("pretraining", steps):
            history.step(optimizer, loss(drawn[step]))

    def _train(
        self,
        passes: Passes,
        mask: Tensor,
        source: FixedLabels | KMeansLabels,
        history: History,
        generator: torch.Generator,
    ) -> Targets:
        """The second stage: all of Eq. 12. Returns its last targets."""
        enough = min(max(3 * len(mask) // self.batch_size, 100), 300)
        steps, network = enough if self.epochs is None else self.epochs, passes.network
        targets = source.targets(passes, None)
        drawn = self._batches(mask, steps, generator)
        noise = noise_generator(generator, mask.device, self._ranks)
        loss = self._ranks.parallel(partial(self._loss, passes, mask, source, noise), network)
        optimizer = adam(network.parameters(), self.learning_rate)
        schedule = CosineAnnealingLR(
            optimizer, steps + 1, source.final_rate_share * self.learning_rate
        )
        weights = {"local": self.local_weight, "global": self.global_weight}
        for step in history.epochs("training", steps):
            history.step(optimizer, loss(targets, drawn[step]), weights)
            schedule.step()
            if (step + 1) % _RELABEL_EVERY == 0:
                targets = source.targets(passes, targets)
        return targets

    def _loss(
        self,
        passes: Passes,
        mask: Tensor,
        source: FixedLabels | KMeansLabels,
        generator: torch.Generator,
        targets: Targets,
        rows: Tensor,
    ) -> dict[str, Tensor]:
        """The loss's terms on the batch `rows`."""
        network = passes.network
        z, h = passes(rows, lambda xs: with_noise(xs, self.input_noise, generator))
        fused, prototypes = network.fuse(h), targets.prototypes
        if targets.of_all is None:
            labels = nearest_centres(fused.detach(), targets.centres)
        else:
            labels = targets.of_all[rows]
            if passes.whole:  # all nodes are at hand, so the prototypes can be fresh
                prototypes = cluster_means(z.detach(), targets.of_all, source.n_clusters)
                z = z[:, rows]
        p = nn.prototype_assignment(z, prototypes, self.temperature) if self.prototypes else z

        q = nn.student_assignment(h.detach(), targets.centres)
        confidence = source.weigh(q[:, torch.arange(len(labels), device=labels.device), labels])
        return {
            "reconstruction": network.reconstruction(h, [x[rows] for x in passes.xs], mask[rows]),
            "local": nn.local_refinement_loss(p, mask[rows], self.temperature),
            "global": nn.global_realignment_loss(h, fused, labels, confidence, self.temperature),
        }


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
