"""What GraphConsensus learns of the views before it looks for clusters."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mvgraph.cluster.consensus.gaps import Groups, find_groups, residuals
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
from mvgraph.edges.lists import first_edges
from mvgraph.features.view_scaler import ViewScaler

_OWN_SHARE = 0.1  # weight of a view's own edges in its metric: all that a lone view has
_FARTHEST = 3.0  # times the distance from the centre that a tenth of the rows exceed
_RELATED = 0.1  # the least agreement of views that are related
_CLEARLY_LESS = 0.8
_NARROW = 10  # columns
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

    def __init__(
        self,
        views: Views,
        n_clusters: int,
        generator: torch.Generator,
        weights: Tensor | None = None,
    ) -> None:
        """The views earn their `weights`, unless those are given."""
        self.views, self.n_clusters, mask = views, n_clusters, views.mask
        self.shrinkages = [
            noise_shrinkage(x[seen], scaler.axes is not None)
            for x, seen, scaler in zip(views.xs, mask.T, views.scalers, strict=True)
        ]
        self.spaces = ViewSpaces([[] for _ in views.xs]).then(views.xs, mask, self.shrinkages)
        self.xs = self.spaces(views.xs, views.present)
        graphs = ViewGraphs(self.xs, mask, [1.0] * len(self.xs), CLOSE_NEIGHBORS, n_clusters)
        self.links = list(map(Links.of_table, graphs.tables, graphs.neighbors.rows))

        tamed = [self._tamed(v, generator) for v in range(len(self.xs))]
        agreement = view_agreement(tamed, mask, graphs.tables)
        strengths = agreement.new_tensor([scaler.strength for scaler in views.scalers])
        weak = (earned_weights(agreement, strengths) < 1).nonzero().ravel().tolist()
        # Beside other views, the gaps of a narrow one are lost among the noise of all columns.
        narrow = [v for v, x in enumerate(tamed) if x.shape[1] <= _NARROW and len(tamed) > 1]
        alone = {v: self._alone(v, tamed[v], generator) for v in sorted({*weak, *narrow})}
        #: The views that would count for less than 1, but have a gap.
        self.gapped = [v for v in weak if alone[v].any()]
        strengths[self.gapped] = strengths[self.gapped].clamp_min(1)  # a gap may lie in one column
        earned = earned_weights(agreement, strengths)
        self.weights = relative(earned if weights is None else weights)
        #: Whether no two views agree, though most samples could show it.
        self.unrelated = bool(agreement.max() < _RELATED and mask.sum(dim=1).median() > 1)

        weighted = ViewGraphs(self.xs, mask, self.weights.tolist(), CLOSE_NEIGHBORS, n_clusters)
        self.transferred = weighted.transferred
        counted = (self.weights > LEAST_WEIGHT).nonzero().ravel().tolist()
        completed = complete_views(tamed, mask, self.transferred)
        #: The views that count, completed, in units in which columns are alike and not views.
        self.completed = [
            completed[v] * self.weights[v] * tamed[v].shape[1] ** 0.5 for v in counted
        ]
        self.counted = mask[:, counted]
        cutting = [v for v in narrow if self.weights[v] > 0.5 and alone[v].any()]
        for v in cutting:  # a sample that lacks the view goes with its nearest that has it
            source, target = first_edges(self.transferred[v], 1)
            alone[v][target] = alone[v][source]
        self.groups = self._best_groups([alone[v] for v in cutting], generator)

    def _best_groups(self, cuts: list[Tensor], generator: torch.Generator) -> Groups:
        """With all views alike; or with all columns, as narrow views can hide a wide one's gaps."""
        widths = [x.shape[1] for x in self.completed]
        groups = self._groups([x / x.shape[1] ** 0.5 for x in self.completed], cuts, generator)
        if max(widths) <= 4 * min(widths):
            return groups
        other, x = self._groups(self.completed, cuts, generator), torch.cat(self.completed, dim=1)
        left, before = (residuals(x, found.labels).square().sum() for found in (other, groups))
        better = not groups.simple or left < _CLEARLY_LESS * before
        return other if other.simple and better else groups

    def _alone(self, v: int, x: Tensor, generator: torch.Generator) -> Tensor:
        """``[N]`` groups of view v by itself. The gaps that any category has do not count."""
        seen, steps = self.views.mask[:, v], self.views.scalers[v].steps
        labels = torch.zeros_like(seen, dtype=torch.long)
        if steps is None or (steps > 0).mean() < 0.5:
            labels[seen] = find_groups([x[seen]], seen[seen, None], 2, generator).labels
        return labels

    def _groups(self, xs: list[Tensor], cuts: list[Tensor], generator: torch.Generator) -> Groups:
        """A sample without any view that counts goes to the largest group."""
        mask, rows = self.counted, self.counted.any(dim=1)
        found = find_groups(
            [x[rows] for x in xs], mask[rows], self.n_clusters, generator, [c[rows] for c in cuts]
        )
        labels = found.labels.bincount().argmax().repeat(len(mask))
        return Groups(labels.masked_scatter(rows, found.labels), found.count, found.simple)

    def joined_groups(self, n_clusters: int) -> Tensor:
        """``[N]`` labels from joining the closest groups until so many are left."""
        return join_pieces(self.groups.labels, torch.cat(self.completed, 1), n_clusters, "ward")

    def _tamed(self, v: int, generator: torch.Generator) -> Tensor:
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
