"""What GraphConsensus learns of the views before it looks for clusters."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mvgraph.cluster.consensus.gaps import Groups, find_groups
from mvgraph.cluster.consensus.graphs import CLOSE_NEIGHBORS, Geometry, ViewGraphs
from mvgraph.cluster.consensus.links import Links
from mvgraph.cluster.consensus.proposals import join_pieces
from mvgraph.cluster.consensus.spaces import (
    ViewSpaces,
    cluster_metric,
    noise_shrinkage,
    shared_metric,
)
from mvgraph.cluster.consensus.weights import LEAST_WEIGHT, earned_weights, relative, view_agreement
from mvgraph.edges import complete_views
from mvgraph.features.view_scaler import ViewScaler

_OWN_SHARE = 0.1  # weight of a view's own edges in its metric: all that a lone view has
_FARTHEST = 3.0  # times the distance from the centre that a tenth of the rows exceed
_BLUR = 0.5  # of a column's step, at which two values make one hump


@dataclass
class Views:
    """Scaled views of some samples, on the device."""

    samples: Tensor  #: their rows in the graph
    xs: list[Tensor]
    mask: Tensor
    present: Tensor
    scalers: list[ViewScaler]

    def take(self, rows: Tensor | slice) -> "Views":
        xs, mask, present = [x[rows] for x in self.xs], self.mask[rows], self.present[rows]
        return Views(self.samples[rows], xs, mask, present, self.scalers)


class Survey:
    """The views before any metric is learned: their neighbours, their weights and their gaps."""

    def __init__(self, views: Views, n_clusters: int, generator: torch.Generator) -> None:
        self.views, self.n_clusters, mask = views, n_clusters, views.mask
        self.shrinkages = [
            noise_shrinkage(x[seen], scaler.axes is not None)
            for x, seen, scaler in zip(views.xs, mask.T, views.scalers, strict=True)
        ]
        self.spaces = ViewSpaces([[] for _ in views.xs]).then(views.xs, mask, self.shrinkages)
        self.xs = self.spaces(views.xs, views.present)
        graphs = ViewGraphs(self.xs, mask, [1.0] * len(self.xs), CLOSE_NEIGHBORS, n_clusters)
        self.links = list(map(Links.of_table, graphs.tables, graphs.neighbors.rows))
        plain = [self._plain(v, generator) for v in range(len(self.xs))]
        self.weights = self._weights(plain, graphs.tables, generator)

        weighted = ViewGraphs(self.xs, mask, self.weights.tolist(), CLOSE_NEIGHBORS, n_clusters)
        counted = (self.weights > LEAST_WEIGHT).nonzero().ravel().tolist()
        self.transferred = weighted.transferred
        completed = complete_views(plain, mask, self.transferred)
        alike = [completed[v] * self.weights[v] for v in counted]
        #: The views that count, completed, in units in which columns are alike and not views.
        self.completed = [x * x.shape[1] ** 0.5 for x in alike]
        self.groups = self._groups(alike, mask[:, counted], generator)
        widths = [x.shape[1] for x in alike]
        if not self.groups.simple and max(widths) > 4 * min(widths):
            # The noise of narrow views can hide the gaps of a wide one.
            other = self._groups(self.completed, mask[:, counted], generator)
            self.groups = other if other.simple else self.groups

    def _weights(
        self, plain: list[Tensor], tables: list[Tensor], generator: torch.Generator
    ) -> Tensor:
        mask, scalers = self.views.mask, self.views.scalers
        agreement = view_agreement(plain, mask, tables)
        strengths = agreement.new_tensor([scaler.strength for scaler in scalers])
        for v in (earned_weights(agreement, strengths) < 1).nonzero().ravel().tolist():
            seen, steps = mask[:, v], scalers[v].steps
            # A gap is structure too, unless it is one that any category has.
            if steps is None or (steps > 0).mean() < 0.5:
                alone = find_groups([plain[v][seen]], mask[seen][:, [v]], 2, generator)
                strengths[v] = torch.inf if alone.count > 1 else strengths[v]
        return relative(earned_weights(agreement, strengths))

    def _groups(self, xs: list[Tensor], mask: Tensor, generator: torch.Generator) -> Groups:
        """A sample without any view that counts goes to the largest group."""
        rows = mask.any(dim=1)
        found = find_groups([x[rows] for x in xs], mask[rows], self.n_clusters, generator)
        labels = found.labels.bincount().argmax().repeat(len(mask))
        return Groups(labels.masked_scatter(rows, found.labels), found.count, found.simple)

    def joined_groups(self, n_clusters: int) -> Tensor:
        """``[N]`` labels from joining the closest groups until so many are left."""
        return join_pieces(self.groups.labels, torch.cat(self.completed, 1), n_clusters, "ward")

    def _plain(self, v: int, generator: torch.Generator) -> Tensor:
        """View v with a total variance of 1, no row far out, and no gap from one flag alone."""
        x, seen, scaler = self.views.xs[v], self.views.mask[:, v], self.views.scalers[v]
        x = x[seen]
        if scaler.steps is not None:
            blur = torch.as_tensor(scaler.steps).double() * _BLUR
            axes = torch.eye(len(blur)) if scaler.axes is None else torch.as_tensor(scaler.axes)
            noise = torch.linalg.qr(blur[:, None] * axes.double(), mode="r").R.float()
            draws = torch.randn(len(x), len(noise), generator=generator, dtype=torch.float32)
            x = x + (draws @ noise).to(x)
        x = (x - x.mean(dim=0)) @ self.shrinkages[v]
        lengths = x.norm(dim=1, keepdim=True).clamp_min(1e-12)
        limit = _FARTHEST * lengths.quantile(0.9)
        x = x * (limit / lengths).clamp_max(1)
        x = x - x.mean(dim=0)
        result = x.new_zeros(len(seen), x.shape[1])
        result[seen] = x / x.square().sum(dim=1).mean().sqrt().clamp_min(1e-12)
        return result

    def geometry(self, k: int, n_clusters: int, *, learn: bool) -> Geometry:
        """If `learn`, each view's metric comes from the others' neighbours, then the joint ones."""
        if not learn:
            graphs = ViewGraphs(self.xs, self.views.mask, self.weights.tolist(), k, n_clusters)
            return Geometry(self.spaces, graphs, self.views.present, n_clusters)

        def learned(pairs: list[Links], transferred: list[Tensor] | None) -> Geometry:
            matrices = [
                shared_metric(x[seen], links.within(self.groups.labels).among(seen))
                for x, seen, links in zip(self.xs, self.views.mask.T, pairs, strict=True)
            ]
            return self._step(matrices, k, n_clusters, transferred)

        def taught(v: int) -> Links:
            weights = self.weights.tolist()
            weights[v] *= _OWN_SHARE
            return Links.total(list(map(Links.times, self.links, weights)))

        count = len(self.xs)
        first = learned([taught(v) for v in range(count)], self.transferred)
        return learned([first.joint] * count, None) if count > 1 else first

    def fit_metric(self, beliefs: Tensor, k: int, power: float) -> Geometry:
        """Each view whitened within the clusters of the ``[N, K]`` `beliefs`."""
        views = zip(self.xs, self.views.mask.T, strict=True)
        matrices = [cluster_metric(x[seen], beliefs[seen], power) for x, seen in views]
        return self._step(matrices, k, beliefs.shape[1])

    def _step(
        self,
        matrices: list[Tensor],
        k: int,
        n_clusters: int,
        transferred: list[Tensor] | None = None,
    ) -> Geometry:
        """The geometry after one more map of each view. Known `transferred` edges save a search."""
        spaces = self.spaces.then(self.xs, self.views.mask, matrices)
        xs = spaces.last()(self.xs, self.views.present)
        graphs = ViewGraphs(xs, self.views.mask, self.weights.tolist(), k, n_clusters)
        if transferred is not None:
            graphs.transferred = transferred
        return Geometry(spaces, graphs, self.views.present, n_clusters)
