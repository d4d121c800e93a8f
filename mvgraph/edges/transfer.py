"""Cross-view similarity transfer: neighbours for a sample in a view that it lacks."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from mvgraph._checks import check_count
from mvgraph.edges.features import unit_rows
from mvgraph.edges.knn import search, table_to_edges
from mvgraph.edges.support import sort_by_target, support_blocks

NEUTRAL = 0.5  # the cosine that a candidate gets in a view that it lacks


def transfer_edges(
    xs: Sequence[Tensor],
    mask: Tensor,
    k: int = 10,
    *,
    queries: tuple[Sequence[Tensor], Tensor] | None = None,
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
    query_xs, known = (xs, mask) if queries is None else queries
    edges = [[mask.new_empty(2, 0, dtype=torch.long)] for _ in xs]
    if known.all():
        return [parts[0] for parts in edges]

    centres = [
        x[seen].mean(0, dtype=torch.float64).float() for x, seen in zip(xs, mask.T, strict=True)
    ]
    base = _directions(xs, mask, centres, -NEUTRAL)
    probes = _directions(query_xs, known, centres, 1.0)
    while not known.all():
        found = [_search_view(base, mask, probes, known, v, k) for v in range(len(xs))]
        known = known.clone()
        for v, edge_index in enumerate(found):
            edges[v].append(edge_index)
            known[edge_index[1], v] = True
        if not any(edge_index.numel() for edge_index in found):
            raise ValueError("No view links some samples to a view that they lack.")
        if not known.all():
            for v, edge_index in enumerate(found):
                reached = edge_index[1].unique()
                means = neighbor_mean(base[v][:, :-1], edge_index, len(known))[reached]
                probes[v][reached, :-1], probes[v][reached, -1] = unit_rows(means), 1.0
    return [sort_by_target(torch.cat(parts, dim=1)) for parts in edges]


def _directions(
    xs: Sequence[Tensor], mask: Tensor, centres: list[Tensor], extra: float
) -> list[Tensor]:
    """Unit rows with one more coordinate, so that a probe times a base row is cosine − NEUTRAL."""
    return [
        torch.nn.functional.pad(unit_rows(x.detach() - centre), (0, 1), value=extra).where(
            seen[:, None], 0
        )
        for x, seen, centre in zip(xs, mask.T, centres, strict=True)
    ]


def _search_view(
    base: list[Tensor], mask: Tensor, probes: list[Tensor], known: Tensor, v: int, k: int
) -> Tensor:
    def best(sources: Tensor, targets: Tensor, views: Tensor) -> Tensor:
        used = views.nonzero().ravel().tolist()
        rows = torch.cat([base[u][sources] for u in used], dim=1)
        wanted = torch.cat([probes[u][targets] for u in used], dim=1)
        return sources[search(rows, wanted, k, inner_product=True)]

    targets = (~known[:, v]).nonzero().ravel()
    edges = [targets.new_empty(2, 0)]
    if len(targets) == 0:
        return edges[0]
    # One search serves all patterns, but it scores a pair with no shared view as neutral. Samples
    # that draw such a neighbour search again, inside their support set.
    table = best(mask[:, v].nonzero().ravel(), targets, known[targets].any(dim=0))
    valid = (mask[table] & known[targets, None]).any(dim=2).all(dim=1)
    edges.append(table_to_edges(table[valid], targets[valid]))
    if not valid.all():
        rest = targets[~valid]
        for block in support_blocks(mask, known[rest]):
            table = best(block.support[:, v].nonzero().ravel(), rest[block.targets], block.pattern)
            edges.append(table_to_edges(table, rest[block.targets]))
    return torch.cat(edges, dim=1)


def neighbor_mean(x: Tensor, edge_index: Tensor, num_targets: int) -> Tensor:
    """Average the rows of `x` over each target's incoming edges; zero where there is none."""
    source, target = sort_by_target(edge_index)
    degree = scatter(torch.ones_like(target), target, dim_size=num_targets)
    return torch.nn.functional.embedding_bag(source, x, degree.cumsum(0) - degree, mode="mean")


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
