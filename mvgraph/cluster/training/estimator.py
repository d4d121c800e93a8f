"""What the estimators that train a network share: their options, and the warm start."""

import copy
import hashlib
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence

import pandas as pd
import torch
from torch import Tensor

from mvgraph._checks import check_choice, check_count, check_number
from mvgraph._memory import check_memory
from mvgraph.cluster import footprint
from mvgraph.cluster.calibration import fit_temperature
from mvgraph.cluster.consensus.estimator import GraphConsensus
from mvgraph.cluster.estimator import Estimator
from mvgraph.cluster.training.ranks import Ranks
from mvgraph.cluster.training.steps import pick_device
from mvgraph.features.dense import REDUCED_WIDTH
from mvgraph.graph import MultiViewGraph
from mvgraph.transforms import ScaleViews


class NetworkEstimator(Estimator):
    """An estimator whose clusters come from a trained network.

    Attributes
    ----------
    network_ : torch.nn.Module
        The trained network.
    start_ : GraphConsensus or None
        The warm start. Score ``start_.labels_`` beside `labels_` to see what training added.
    history_ : pandas.DataFrame
        The loss and its terms in each epoch of each stage.
    """

    init: str
    scaling: str | Mapping[str, str]
    input_noise: float
    n_neighbors: int
    hidden_sizes: Sequence[int]
    latent_size: int
    pretrain_epochs: int | None
    epochs: int | None
    batch_size: int
    learning_rate: float
    device: str | torch.device
    distributed: bool

    @property
    def _ranks(self) -> Ranks:
        return Ranks.of(self.distributed)

    def _start(self, graph: MultiViewGraph, generator: torch.Generator) -> ScaleViews:
        """Check the shared options, run GraphConsensus if it is needed, and fit the scaling."""
        check_choice("init", self.init, ("consensus", "kmeans"))
        for name in "n_neighbors", "latent_size", "batch_size":
            check_count(name, getattr(self, name))
        for name in "pretrain_epochs", "epochs":
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), low=0)
        if not isinstance(self.hidden_sizes, Sequence):
            raise ValueError(f"hidden_sizes must be a list of widths, got {self.hidden_sizes!r}.")
        for size in self.hidden_sizes:
            check_count("Each of hidden_sizes", size)
        check_number("learning_rate", self.learning_rate)
        check_number("input_noise", self.input_noise)
        self._check_memory(graph, pick_device(self.device))

        candidates = self._candidates(graph.num_samples)
        self.n_clusters_ = candidates[0]
        self.k_scores_: pd.Series | None = None
        self.start_: GraphConsensus | None = None

        def consensus() -> GraphConsensus | None:
            if self.init == "kmeans" and len(candidates) == 1:
                return None
            return GraphConsensus(
                self.n_clusters,
                scaling=self.scaling,
                device=self.device,
                random_state=self.random_state,
            )._fit_checked(graph, generator)

        self._check_ranks(graph)
        if start := self._ranks.from_first(consensus, generator):
            self.n_clusters_, self.k_scores_ = start.n_clusters_, start.k_scores_
            if self.init == "consensus":
                self.start_ = start
                return copy.copy(start.scaler_)
        return self._ranks.from_first(lambda: ScaleViews(self.scaling).fit(graph), generator)

    @abstractmethod
    def _own_memory(self, graph: MultiViewGraph, widths: list[int]) -> tuple[float, float]:
        """The bytes that this method holds for all samples, and for each pair in a batch."""

    def _check_memory(self, graph: MultiViewGraph, device: torch.device) -> None:
        start, widths = GraphConsensus(self.n_clusters)._footprint(graph)
        if self.init == "kmeans":
            xs = [store.x for store in graph.node_stores]
            start, widths = (
                0,
                [min(x.shape[1], REDUCED_WIDTH) if x.is_sparse else x.shape[1] for x in xs],
            )
        own, pair = self._own_memory(graph, widths)
        inputs = footprint.FLOAT * graph.num_samples * sum(widths)
        footprint.check_fit(graph, max(start, inputs + own), device)
        batch = min(self.batch_size, graph.num_samples) // self._ranks.size
        network = footprint.autoencoders(widths, [*self.hidden_sizes, self.latent_size], batch)
        check_memory(
            f"Training on batches of {batch:,} samples with {sum(widths):,} features",
            network + pair * batch**2,
            "Lower batch_size or hidden_sizes, or reduce the views with ScaleViews(max_width=...).",
            device,
        )

    def _check_ranks(self, graph: MultiViewGraph) -> None:
        if self._ranks.size > 1:
            digest = hashlib.sha256(graph.present.numpy().tobytes())
            for store in graph.node_stores:
                values = store.x.values() if store.x.is_sparse else store.x
                digest.update(values.detach().contiguous().numpy())
            if len(set(self._ranks.gather(digest.digest()))) > 1:
                raise ValueError(
                    "The ranks were given different data. Give each all the samples, in the same "
                    "order and under the same mask; fit shares out the batches itself."
                )

    def _features(self, graph: MultiViewGraph, raw: Collection[int] = ()) -> list[Tensor]:
        """All scaled views but the `raw` ones in the warm start's metric, if there is one."""
        xs, present = [store.x for store in graph.node_stores], graph.present
        if self.start_ is None:
            return xs
        project = self.start_.spaces_.project
        return [x if v in raw else project(v, x, present[:, v]) for v, x in enumerate(xs)]

    def _inputs(
        self, graph: MultiViewGraph, features: list[Tensor] | None = None, raw: Collection[int] = ()
    ) -> MultiViewGraph:
        """The network's input, from the `_features` of new samples or else of the training ones."""
        if self.start_ is None:
            return graph
        pairs = zip(graph.node_stores, features or self.start_.neighbors_.xs, strict=True)
        return graph.with_features(
            store.x if v in raw else x * x.shape[1] ** 0.5 for v, (store, x) in enumerate(pairs)
        )

    def _perturb(self, xs: list[Tensor], generator: torch.Generator) -> list[Tensor]:
        """Add `input_noise`, which makes a network learn a cluster's shape, not its samples."""
        if self.input_noise == 0:
            return xs
        return [x + self.input_noise * torch.empty_like(x).normal_(generator=generator) for x in xs]

    def _calibrate(self, logits: Tensor) -> Tensor:
        """Probabilities that are on average no more confident than the warm start's.

        A network soon becomes sure of its own pseudo-labels, right or wrong.
        """
        self.temperature_ = 1.0
        if self.start_ is not None:
            confidence = float(self.start_.probabilities_.max(axis=1).mean())
            self.temperature_ = fit_temperature(logits, confidence)
        return (logits / self.temperature_).softmax(dim=1)
