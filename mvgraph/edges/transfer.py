"""Cross-view similarity transfer: neighbours for a sample in a view that it lacks."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mvgraph._checks import check_count
from mvgraph._memory import check_memory, row_slices
from mvgraph._random import fixed_sample
from mvgraph.edges.effort import Effort
from mvgraph.edges.index import Index
from mvgraph.edges.lists import neighbor_mean, sort_by_target, table_to_edges
from mvgraph.edges.support import support_blocks
from mvgraph.features.columns import observed_mean
from mvgraph.features.reduction import unit_rows

NEUTRAL = 0.5  # the cosine that a candidate gets in a view that it lacks
LIFT = 1.0  # as in `Transfer`


def transfer_edges(
    xs: Sequence[Tensor],
    mask: Tensor,
    k: int = 10,
    *,
    queries: tuple[Sequence[Tensor], Tensor] | None = None,
    exact: bool | None = None,
) -> list[Tensor]:
    """Find neighbours for every missing position (LRGR Eq. 2).

    A sample that lacks view v gets the k samples of its support set with the largest sum, over its
    own views, of the cosine between centred features. Where a candidate lacks one of those views,
    the cosine counts as `NEUTRAL`. A sample whose support set is empty takes the neighbours of its
    neighbours: it stands in the views that it can reach as the mean of its neighbours there, and
    searches again.

    Parameters
    ----------
    xs, mask
        Dense ``[N, d_v]`` views, and the ``[N, V]`` mask of their observed rows.
    k
        Neighbours for each missing position; fewer where there are fewer candidates.
    queries
        The views and mask of other samples, to link those to these instead.
    exact
        As in `knn_edges`, by the number of samples that have the view.

    Returns
    -------
    list of Tensor
        For each view, ``[2, E]`` edges from observed samples to those that lack it, best first.

    Examples
    --------
    >>> a = torch.tensor([[1.0, 0.0], [0.0, 1.0], [0.9, 0.1]])
    >>> mask = torch.tensor([[True, True], [True, True], [True, False]])
    >>> transfer_edges([a, torch.zeros(3, 1)], mask, k=1)[1].tolist()
    [[0], [2]]
    """
    check_count("k", k)
    return Transfer(xs, mask, k, NEUTRAL, Effort.thorough(exact), lift=LIFT)(
        *queries or (xs, mask), k, keep=False
    )


class Transfer:
    """`transfer_edges` to the samples `xs`, for many calls: it builds each view's index once.

    Each view enters a search as unit rows with one more coordinate, so that a query times a
    candidate is the sum of cosine − `neutral` over their shared views, each times its
    weight. The cosine of a lone column would see only its sign, so that gets a second, constant
    coordinate of `lift` standard deviations.
    """

    def __init__(
        self,
        xs: Sequence[Tensor],
        mask: Tensor,
        k: int,
        neutral: float,
        effort: Effort,
        weights: Sequence[float] | None = None,
        lift: float | None = None,
    ) -> None:
        self.xs, self.mask = [x.detach() for x in xs], mask
        self.k, self.neutral, self.effort = k, neutral, effort
        self.centres = [observed_mean(x, seen) for x, seen in zip(self.xs, mask.T, strict=True)]
        self.weights = weights or [1.0] * len(xs)
        self.lifts = {
            u: lift * float((x[seen] - self.centres[u]).square().mean().sqrt())
            for u, (x, seen) in enumerate(zip(self.xs, mask.T, strict=True))
            if lift and x.shape[1] == 1
        }
        self.widths = [x.shape[1] + (u in self.lifts) + 1 for u, x in enumerate(self.xs)]
        self.indexes: dict[int, tuple[Tensor, Index]] = {}

    def __call__(
        self, xs: Sequence[Tensor], mask: Tensor, k: int, *, keep: bool = True
    ) -> list[Tensor]:
        """Link the missing positions of the samples `xs`; without `keep`, store no new index."""
        samples = (~mask).any(dim=1).nonzero().ravel()
        known, views = mask[samples], range(len(xs))
        edges = [[samples.new_empty(2, 0)] for _ in views]
        probes = [self._direction(u, xs[u][samples], known[:, u], 1.0) for u in views]
        while not known.all():
            found = [self._search(probes, known, v, k, keep) for v in views]
            if not any(edge_index.numel() for edge_index in found):
                raise ValueError("No view links some samples to a view that they lack.")
            for v, (source, target) in enumerate(found):
                edges[v].append(torch.stack([source, samples[target]]))
                known[target, v] = True
            unfinished = ~known.all(dim=1)
            for v, edge_index in enumerate(found):
                source, target = edge_index[:, unfinished[edge_index[1]]]
                reached, place = target.unique(return_inverse=True)
                directions = self._unit(v, self.xs[v][source])
                links = torch.stack([torch.arange(len(place), device=place.device), place])
                means = neighbor_mean(directions, links, len(reached))
                probes[v][reached, :-1], probes[v][reached, -1] = unit_rows(means), 1.0
                probes[v][reached] *= self.weights[v] ** 0.5
        return [sort_by_target(torch.cat(parts, dim=1)) for parts in edges]

    def _direction(self, u: int, x: Tensor, seen: Tensor, extra: float) -> Tensor:
        x = torch.nn.functional.pad(self._unit(u, x), (0, 1), value=extra)
        return x.mul_(self.weights[u] ** 0.5).masked_fill_(~seen[:, None], 0)

    def _unit(self, u: int, x: Tensor) -> Tensor:
        x = x.detach() - self.centres[u]
        if u in self.lifts:
            x = torch.nn.functional.pad(x, (0, 1), value=self.lifts[u])
        return unit_rows(x)

    def _side_by_side(self, rows: Tensor, seen: Tensor, v: int, extra: float) -> Tensor:
        """The indexed samples `rows` in all views but v, of which they show those in `seen`."""
        others = [u for u in range(len(self.xs)) if u != v]
        width = sum(self.widths[u] for u in others)
        what = f"Transfer among {len(rows):,} samples of {width:,} features"
        remedy = "Reduce the views with ScaleViews(max_width=...)."
        check_memory(what, 12 * len(rows) * width, remedy, rows.device)
        joined = self.xs[0].new_empty(len(rows), width)
        for part in row_slices(*joined.shape):
            blocks = [
                self._direction(u, self.xs[u][rows[part]], seen[part, u], extra) for u in others
            ]
            torch.cat(blocks, dim=1, out=joined[part])
        return joined

    def _index(self, v: int, keep: bool) -> tuple[Tensor, Index]:
        """The samples that have view v and another, and the index of their other views."""
        if v in self.indexes:
            return self.indexes[v]
        rows = (self.mask[:, v] & (self.mask.sum(dim=1) > 1)).nonzero().ravel()
        # Trials are cut down to the patterns of the samples that lack v, or else to one view.
        tried = rows[fixed_sample(len(rows), self.effort.trials)]
        patterns = self.mask[~self.mask[:, v]]
        patterns = patterns if len(patterns) else torch.eye(len(self.xs)).to(self.mask)
        patterns = patterns[fixed_sample(len(patterns), self.effort.trials)]
        seen = self.mask[tried] & patterns[torch.arange(len(tried)) % len(patterns)]
        seen[:, v] = False
        seen = seen.where(seen.any(dim=1, keepdim=True), self.mask[tried])
        # Cells are chosen by the plain sum of cosines. A cell's mean lies far below its best rows,
        # and would else lose to the neutral score of cells that share no view with the query.
        steering = [
            torch.nn.functional.pad(self.xs[u].new_ones(width - 1), (0, 1))
            for u, width in enumerate(self.widths)
            if u != v
        ]
        index = Index(
            self._side_by_side(rows, self.mask[rows], v, -self.neutral),
            self.k,
            inner_product=True,
            effort=self.effort,
            trials=self._side_by_side(tried, seen, v, 1.0),
            steering=torch.cat(steering),
        )
        if keep:
            self.indexes[v] = rows, index
        return rows, index

    def _search(self, probes: list[Tensor], known: Tensor, v: int, k: int, keep: bool) -> Tensor:
        targets = (~known[:, v]).nonzero().ravel()
        if len(targets) == 0:
            return targets.new_empty(2, 0)
        rows, index = self._index(v, keep)
        queries = torch.cat([probe[targets] for u, probe in enumerate(probes) if u != v], dim=1)
        # One search serves all patterns, but it scores a pair with no shared view as neutral.
        # Samples that draw such a neighbour search again, inside their support set.
        table = rows[index.search(queries, k)]
        valid = (self.mask[table] & known[targets, None]).any(dim=2).all(dim=1)
        edges = [table_to_edges(table[valid], targets[valid])]
        if not valid.all():
            rest = (~valid).nonzero().ravel()
            for block in support_blocks(self.mask[rows], known[targets[rest]]):
                again = rest[block.targets]
                table = rows[index.search(queries[again], k, block.support[:, v])]
                edges.append(table_to_edges(table, targets[again]))
        return torch.cat(edges, dim=1)


def complete_views(
    xs: Sequence[Tensor],
    mask: Tensor,
    edges: Sequence[Tensor],
    *,
    sources: Sequence[Tensor] | None = None,
) -> list[Tensor]:
    """Fill each view's missing rows with the mean of their neighbours along `edges`.

    The neighbours are rows of `sources`, by default the same views.
    """
    return [
        x.where(seen[:, None], neighbor_mean(source, edge_index, len(x)))
        for x, seen, edge_index, source in zip(xs, mask.T, edges, sources or xs, strict=True)
    ]
