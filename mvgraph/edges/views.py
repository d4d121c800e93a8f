"""The kNN edges of every view of a graph, own and transferred."""

import torch
from torch import Tensor

from mvgraph._checks import check_count
from mvgraph.edges.features import dense_views
from mvgraph.edges.knn import drop_one, nearest, nearest_others, table_to_edges
from mvgraph.edges.support import sort_by_target
from mvgraph.edges.transfer import transfer_edges
from mvgraph.graph import MultiViewGraph


def view_edges(
    graph: MultiViewGraph,
    k: int = 10,
    *,
    metric: str = "cosine",
    transfer: bool = True,
    queries: MultiViewGraph | None = None,
) -> list[Tensor]:
    """Build each view's kNN edges without storing them (LRGR Eq. 1, 2).

    Parameters
    ----------
    graph
        The samples that serve as neighbours.
    k, metric
        As in `knn_edges`. Transfer always compares by cosine.
    transfer
        Also give neighbours to the samples that lack a view, by `transfer_edges`.
    queries
        Other samples with the same dense views, to link those to `graph` instead. A row that
        repeats one of `graph` counts as that sample, and so is not its own neighbour.

    Returns
    -------
    list of Tensor
        For each view, ``[2, E]`` edges from observed neighbour to node, sorted by node.
    """
    check_count("k", k)
    graph.check_linked() if transfer else graph.check_observed()
    xs, mask = dense_views(graph), graph.mask
    others = None if queries is None else (query_views(graph, queries), queries.mask)
    edges = []
    for v, x in enumerate(xs):
        sources = mask[:, v].nonzero().ravel()
        base = x[sources]
        if others is None:
            targets, table = sources, nearest_others(base, k, metric=metric)
        else:
            targets = others[1][:, v].nonzero().ravel()
            table = drop_one(*nearest_with_repeats(base, others[0][v][targets], k + 1, metric))
        edges.append(table_to_edges(sources[table], targets))
    if not transfer:
        return edges
    transferred = transfer_edges(xs, mask, k, queries=others)
    return [sort_by_target(torch.cat(pair, dim=1)) for pair in zip(edges, transferred, strict=True)]


def nearest_with_repeats(
    base: Tensor, queries: Tensor, k: int, metric: str
) -> tuple[Tensor, Tensor]:
    """`nearest`, and a flag for each hit that is the query itself, going by its values."""
    table = nearest(base, queries, k, metric=metric)
    tolerance = 1e-4 * queries.norm(dim=1)  # a projection rounds differently in another batch
    repeats = [(base[column] - queries).norm(dim=1) <= tolerance for column in table.T]
    return table, torch.stack(repeats, dim=1)


def query_views(graph: MultiViewGraph, queries: MultiViewGraph) -> list[Tensor]:
    """The dense views of `queries`, checked to be comparable with those of `graph`."""
    shapes = [[(name, g[name].x.shape[1]) for name in g.views] for g in (graph, queries)]
    if shapes[0] != shapes[1]:
        raise ValueError(f"The queries have views and widths {shapes[1]}, the graph {shapes[0]}.")
    if any(store.x.is_sparse for store in (*graph.node_stores, *queries.node_stores)):
        raise ValueError("Sparse views must be reduced first, by one fitted ScaleViews for both.")
    return dense_views(queries)
