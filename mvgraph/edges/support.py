"""Support sets (SI³ Eq. 3): the samples that can inform a missing position."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from mvgraph._arrays import to_numpy
from mvgraph._memory import check_memory
from mvgraph.edges.lists import sort_by_target, table_to_edges
from mvgraph.graph import MultiViewGraph
from mvgraph.graph.patterns import rows_by_pattern


class SupportBlock(NamedTuple):
    """The support sets of all samples with one missing pattern.

    For a view v that the pattern lacks, the samples in ``support[:, v]`` and the `targets` form a
    complete bipartite graph.
    """

    pattern: Tensor  #: ``[V]`` bool: the views that the targets have
    targets: Tensor  #: the samples with this pattern
    support: Tensor  #: ``[N, V]`` bool: has view v, and shares a view with the pattern


def support_blocks(mask: Tensor, query_mask: Tensor | None = None) -> Iterator[SupportBlock]:
    """Yield the support sets in factored form, one block for each incomplete pattern.

    Parameters
    ----------
    mask
        ``[N, V]`` bool, of the samples that give support.
    query_mask
        ``[M, V]`` bool, of the samples that need it; by default the same samples.
    """
    query_mask = mask if query_mask is None else query_mask
    for targets in rows_by_pattern(query_mask):
        pattern = query_mask[targets[0]]
        if not pattern.all():
            yield SupportBlock(pattern, targets, mask & mask[:, pattern].any(dim=1, keepdim=True))


def support_edges(graph: MultiViewGraph, view: str | int, samples: Any = None) -> Tensor:
    """Link samples that lack `view` to every sample that has it and shares a view with them.

    Parameters
    ----------
    graph
        Only its mask is read.
    view
        A view's name or position.
    samples
        Positions, or a boolean mask, of the samples to link; by default all that lack the view.
        The edges grow with the square of N, so ask for few at a time on a large graph.

    Returns
    -------
    Tensor
        ``[2, E]``, support → sample, sorted by sample.

    Examples
    --------
    >>> x = torch.ones(3, 1)
    >>> graph = MultiViewGraph.from_views([x, x], mask=[[1, 0], [1, 1], [0, 1]])
    >>> support_edges(graph, 1).tolist()
    [[1], [0]]
    """
    mask, v = graph.mask, graph.view_index(view)
    nodes = torch.arange(len(mask), device=mask.device)
    nodes = nodes[~mask[:, v] if samples is None else to_numpy(samples).tolist()].reshape(-1)
    if mask[nodes, v].any():
        raise ValueError(
            f"Sample {int(nodes[mask[nodes, v]][0])} has view {graph.views[v]!r}; "
            "support sets belong to missing positions."
        )
    edges = [nodes.new_empty(2, 0)]
    if len(nodes):
        count = sum(
            len(b.targets) * int(b.support[:, v].sum()) for b in support_blocks(mask, mask[nodes])
        )
        remedy = "Pass fewer samples, or use support_blocks."
        check_memory(f"Listing {count:,} support edges", 64 * count, remedy)
        for block in support_blocks(mask, mask[nodes]):
            sources = block.support[:, v].nonzero().T.expand(len(block.targets), -1)
            edges.append(table_to_edges(sources, nodes[block.targets]))
    return sort_by_target(torch.cat(edges, dim=1))
