"""SI³: a multi-view variational mixture that imputes only the well-supported missing views."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor

from mvgraph import edges
from mvgraph._checks import check_choice, check_memory, check_number, per_view
from mvgraph._inputs import to_numpy
from mvgraph.cluster._kmeans import kmeans
from mvgraph.cluster._network import NetworkEstimator
from mvgraph.cluster._training import History, adam, batches, build_seeded, pick_device
from mvgraph.graph import MultiViewGraph
from mvgraph.nn import SI3Network
from mvgraph.nn.si3 import ViewEncoders
from mvgraph.transforms import ScaleViews

O: dict = {}
_PRETRAIN_RATE = 1e-3
_COMPLETE_PER_CLUSTER = 10  # fewer complete samples than this are too few to start the mixture

_PAPER = {
    "init": "kmeans",
    "coherence_weight": 20.0,
    "scaling": "standard",
    "max_width": None,
    "hidden_sizes": (500, 500, 2000),
    "latent_size": 10,
    "pretrain_epochs": 200,
    "epochs": 300,
    "learning_rate": 5e-4,
    "mixture_learning_rate": 0.05,
}


class SI3(NetworkEstimator):
    """Cluster by informativeness-based selective imputation."""

    def __init__(
        self,
        n_clusters: int | str | Sequence[int] = "auto",
        *,
        init: str = "consensus",
        selection_ratio: float = 0.5,
        selection_threshold: float | None = None,
        coherence_weight: float = 5.0,
        likelihood: str | Sequence[str] | Mapping[str, str] = "gaussian",
        scaling: str | Mapping[str, str] = "auto",
        max_width: int | None = 128,
        n_neighbors: int = 10,
        hidden_sizes: Sequence[int] = (256,),
        latent_size: int = 16,
        pretrain_epochs: int | None = None,
        epochs: int | None = None,
        batch_size: int = 256,
        learning_rate: float = 2e-3,
        mixture_learning_rate: float = 0.01,
        device: str | torch.device = "auto",
        progress: bool | None = None,
        random_state: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.selection_ratio = selection_ratio
        self.selection_threshold = selection_threshold
        self.coherence_weight = coherence_weight
        self.likelihood = likelihood
        self.scaling = scaling
        self.max_width = max_width
        self.n_neighbors = n_neighbors
        self.hidden_sizes = hidden_sizes
        self.latent_size = latent_size
        self.pretrain_epochs = pretrain_epochs
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.mixture_learning_rate = mixture_learning_rate
        self.device = device
        self.progress = progress
        self.random_state = random_state

    @classmethod
    def paper(cls, n_clusters: int, **overrides: Any) -> Self:
        """The settings behind the paper's figures for Scene-15; keywords override them."""
        return cls(n_clusters, **_PAPER | overrides)

    def _likelihoods(self) -> list[str]:
        return per_view("likelihood", self.likelihood, self.schema_.views)

    def _prepare(self, graph: MultiViewGraph, generator: torch.Generator) -> ScaleViews:
        check_number("selection_ratio", self.selection_ratio, 0, 1)
        if self.selection_threshold is not None:
            check_number("selection_threshold", self.selection_threshold)
        check_number("coherence_weight", self.coherence_weight)
        check_number("mixture_learning_rate", self.mixture_learning_rate)
        methods = dict(
            zip(graph.views, per_view("scaling", self.scaling, graph.views), strict=True)
        )
        widths = dict.fromkeys(graph.views, self.max_width)
        for view, likelihood in zip(graph.views, self._likelihoods(), strict=True):
            check_choice("likelihood", likelihood, ("gaussian", "bernoulli"))
            if likelihood == "bernoulli":  # it models the values themselves
                x = graph[view].x
                _check_probabilities(view, x)
                methods[view], widths[view] = "none", x.shape[1]
        self._start(graph, generator)
        return ScaleViews(methods, max_width=widths)

    def _fit(self, graph: MultiViewGraph, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        graph = graph.to(pick_device(self.device))
        xs, mask = [store.x for store in graph.node_stores], graph.mask
        build = partial(
            SI3Network,
            [x.shape[1] for x in xs],
            n_clusters=self.n_clusters_,
            hidden_sizes=self.hidden_sizes,
            latent_size=self.latent_size,
            likelihoods=self._likelihoods(),
            n_neighbors=self.n_neighbors,
        )
        network = self.network_ = build_seeded(build, generator).to(mask.device)
        history = History(self.progress)

        self._pretrain(xs, mask, history, generator)
        network.pretrained.load_state_dict(network.encoders.state_dict())
        self.codes_ = _codes(network.pretrained, graph)
        self._start_mixture(graph, generator)

        correlation = edges.view_correlation(self.codes_)
        scores = edges.informativeness(self.codes_, correlation)
        self.threshold_ = self._threshold(scores)
        self.view_correlation_, self.informativeness_ = to_numpy(correlation), to_numpy(scores)
        self.selected_ = to_numpy(scores > self.threshold_)

        self._train(xs, mask, scores, history, generator)
        self.history_ = history.table()
        with torch.no_grad():
            self.experts_ = network.encoders(xs, mask)
            z, _ = network.fuse(*self.experts_, mask, scores > self.threshold_)
            return self._calibrate(network.prior.log_joint(z)), z

    def _threshold(self, scores: Tensor) -> float:
        if self.selection_threshold is not None:
            return self.selection_threshold
        return edges.selection_threshold(scores, self.selection_ratio)

    def _epochs(self, given: int | None, steps: int, rows: int) -> int:
        """The epochs asked for, or else as many as make about `steps` batches, and at least two."""
        return (
            max(2, math.ceil(steps / math.ceil(rows / self.batch_size))) if given is None else given
        )

    def _pretrain(
        self, xs: list[Tensor], mask: Tensor, history: History, generator: torch.Generator
    ) -> None:
        """Train each view's autoencoder alone, on its observed rows (Eq. 6)."""
        network = self.network_
        for v, (x, name) in enumerate(zip(xs, self.schema_.views, strict=True)):
            parameters = [*network.encoders[v].parameters(), *network.decoders[v].parameters()]
            optimizer, observed = adam(parameters, _PRETRAIN_RATE), mask[:, v].nonzero().ravel()
            epochs = self._epochs(self.pretrain_epochs, O.get("pre", 50), len(observed))
            for _ in history.epochs(f"pretraining {name}", epochs):
                for rows in batches(observed, self.batch_size, generator):
                    batch = x[rows]
                    loss = torch.nn.functional.mse_loss(network.autoencode(v, batch), batch)
                    history.step(optimizer, loss, {"reconstruction": loss})

    @torch.no_grad()
    def _start_mixture(self, graph: MultiViewGraph, generator: torch.Generator) -> None:
        """Put the mixture's means on the clusters of the view-averaged codes."""
        mask, codes = graph.mask, [store.x for store in self.codes_.node_stores]
        complete = mask.all(dim=1)
        if self.start_ is not None:
            K = self.n_clusters_
            centres = torch.linalg.qr(
                torch.randn(max(K, self.latent_size), min(K, self.latent_size), generator=generator)
            ).Q
            centres = torch.nn.functional.normalize(
                centres.T if K < self.latent_size else centres, dim=1
            ) * O.get("rad", 4.0)
        else:
            if complete.sum() >= _COMPLETE_PER_CLUSTER * self.n_clusters_:
                codes = [code[complete] for code in codes]
            else:
                # The views' codes are not aligned yet: a mean of those that happen to be observed would
                # cluster by missing pattern.
                transferred = edges.transfer_edges([store.x for store in graph.node_stores], mask)
                codes = edges.complete_views(codes, mask, transferred)
            _, centres = kmeans(torch.stack(codes).mean(dim=0), self.n_clusters_, generator)
        self.network_.prior.mean.copy_(centres)

    def _train(
        self,
        xs: list[Tensor],
        mask: Tensor,
        scores: Tensor,
        history: History,
        generator: torch.Generator,
    ) -> None:
        """Maximise Eq. 22: lines 4 to 17 of Algorithm 1."""
        network, samples = self.network_, torch.arange(len(mask), device=mask.device)
        groups = [
            {"params": [*network.encoders.parameters(), *network.decoders.parameters()]},
            {"params": network.prior.parameters(), "lr": self.mixture_learning_rate},
        ]
        optimizer = adam(groups, self.learning_rate)
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, step_size=10, gamma=0.9)
        for _ in history.epochs("training", self._epochs(self.epochs, 300, len(mask))):
            for rows in batches(samples, self.batch_size, generator):
                selected = scores[rows] > self._threshold(scores[rows])
                noise = torch.randn(2, len(rows), self.latent_size, generator=generator)
                terms = network([x[rows] for x in xs], mask[rows], selected, noise.to(mask.device))
                loss = (
                    terms["reconstruction"]
                    + terms["kl"]
                    + self.coherence_weight * terms["coherence"]
                )
                history.step(optimizer, loss, terms, max_norm=10)
                network.prior.renormalize()
            schedule.step()

    def _infer(self, graph: MultiViewGraph) -> tuple[Tensor, Tensor]:
        network, known = self.network_, self.codes_.mask
        graph = graph.to(known.device)
        queries = _codes(network.pretrained, graph)
        scores = edges.informativeness(self.codes_, self.view_correlation_, queries=queries)
        experts = network.encoders([store.x for store in graph.node_stores], graph.mask)
        mean, var = (torch.cat(pair) for pair in zip(self.experts_, experts, strict=True))
        z = network.fuse(
            mean,
            var,
            mask=torch.cat([known, graph.mask]),
            selected=torch.cat([torch.zeros_like(known), scores > self.threshold_]),
            sources=torch.cat([known, torch.zeros_like(graph.mask)]),
        )[0][len(known) :]
        return (network.prior.log_joint(z) / self.temperature_).softmax(dim=1), z


def _codes(encoders: ViewEncoders, graph: MultiViewGraph) -> MultiViewGraph:
    """The graph with each view's features replaced by its encoder's means."""
    mean, _ = encoders([store.x for store in graph.node_stores], graph.mask)
    return graph.with_features(mean.unbind(dim=1))


def _check_probabilities(view: str, x: Tensor) -> None:
    if x.is_sparse:
        remedy = "Give it the Gaussian likelihood, under which it is reduced."
        check_memory(f"Making the Bernoulli view {view!r} dense", 12 * x.numel(), remedy)
    values = x.values() if x.is_sparse else x
    if ((values < 0) | (values > 1)).any():
        raise ValueError(
            f"View {view!r} has the Bernoulli likelihood, so its values must run from 0 to 1."
        )
