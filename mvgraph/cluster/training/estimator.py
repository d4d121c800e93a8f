"""What the estimators that train a network share: their options, and the warm start."""

import hashlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self

import pandas as pd
import torch

from mvgraph._checks import check_choice, check_count, check_number
from mvgraph._devices import pick_device
from mvgraph._memory import check_memory
from mvgraph.cluster import footprint
from mvgraph.cluster.consensus.estimator import GraphConsensus
from mvgraph.cluster.consensus.spaces import ViewSpaces
from mvgraph.cluster.estimator import Estimator
from mvgraph.cluster.training.ranks import Ranks
from mvgraph.cluster.training.starts import ColdStart, NetworkInput, Start, WarmStart
from mvgraph.features.reduction import REDUCED_WIDTH
from mvgraph.features.scaling import Scaling, scale_view
from mvgraph.features.view_scaler import ViewScaler
from mvgraph.graph import MultiViewGraph


class NetworkEstimator(Estimator):
    """An estimator whose clusters come from a trained network.

    Attributes
    ----------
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
    progress: bool | None

    start_: GraphConsensus | None
    history_: pd.DataFrame

    @property
    def network_(self) -> torch.nn.Module:
        """The trained network."""
        return self.predictor_.network

    @property
    def view_weights_(self) -> pd.Series:
        """How much each view counted in the warm start."""
        if self.start_ is None:
            raise AttributeError("Only a warm start weighs the views.")
        return self.start_.view_weights_

    @property
    def _ranks(self) -> Ranks:
        return Ranks.of(self.distributed)

    def _check(self, graph: MultiViewGraph) -> None:
        """Refuse bad options, work that is too large, and ranks that differ."""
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
        self._check_ranks(graph)

    def _consensus(self) -> GraphConsensus:
        return GraphConsensus(
            self.n_clusters,
            scaling=self.scaling,
            device=self.device,
            random_state=self.random_state,
        )

    def _start(
        self, graph: MultiViewGraph, generator: torch.Generator, raw: Mapping[int, ViewScaler]
    ) -> Start:
        """The start that `init` names. The views in `raw` pass only through their own scalers."""
        build = self._warm_start if self.init == "consensus" else self._cold_start
        start = self._ranks.from_first(lambda: build(graph, generator), generator)
        for v, scaler in raw.items():
            x = scale_view(scaler, graph.node_stores[v].x, graph.present[:, v])
            start.bypass(v, scaler, x)
        return start

    def _warm_start(self, graph: MultiViewGraph, generator: torch.Generator) -> Start:
        model = self._consensus()
        found, graphs = model._cluster_and_link(graph, generator)
        model._take(found.attributes())
        own, features = model.predictor_, graphs.neighbors.features
        return WarmStart(
            model.n_clusters_,
            model.k_scores_,
            Scaling(own.scaling.schema, list(own.scaling.scalers)),
            found.scaled,
            NetworkInput(ViewSpaces(list(own.spaces.steps)), [x.shape[1] ** 0.5 for x in features]),
            list(features),
            model,
            graphs,
        )

    def _cold_start(self, graph: MultiViewGraph, generator: torch.Generator) -> Start:
        (n_clusters, *others), k_scores = self._candidates(graph.num_samples), None
        if others:
            found = self._consensus()._cluster(graph, generator)
            n_clusters, k_scores = found.probabilities.shape[1], found.k_scores
        scaling = Scaling.fit(graph, self.scaling)
        scaled = scaling(graph)
        features = [store.x.to(pick_device(self.device)) for store in scaled.node_stores]
        unchanged = NetworkInput(ViewSpaces([[] for _ in features]), [1.0] * len(features))
        return ColdStart(n_clusters, k_scores, scaling, scaled, unchanged, features, model=None)

    @abstractmethod
    def _own_memory(self, graph: MultiViewGraph, widths: list[int]) -> tuple[float, float]:
        """The bytes that this method holds for all samples, and for each pair in a batch."""

    def _check_memory(self, graph: MultiViewGraph, device: torch.device) -> None:
        start, widths = self._consensus()._footprint(graph)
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

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        state["results"]["start"] = self.start_ and self.start_._state()
        return state

    @classmethod
    def _from_state(cls, state: dict[str, Any], device: str | torch.device) -> Self:
        model, start = super()._from_state(state, device), state["results"]["start"]
        model.start_ = start and GraphConsensus._from_state(start, device)
        return model
