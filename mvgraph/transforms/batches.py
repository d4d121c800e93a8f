"""Transforms that link samples keep the graphs of a `Batch` apart."""

from collections.abc import Callable

from torch_geometric.data import Batch

from mvgraph.graph import MultiViewGraph


def each_graph(
    transform: Callable[[MultiViewGraph], MultiViewGraph], batch: Batch
) -> MultiViewGraph:
    """Apply `transform` to every graph of a batch, and batch the results."""
    graphs = batch.to_data_list()
    for graph in graphs:  # PyG leaves the slices of a sparse view uncoalesced
        graph.apply(lambda x: x.coalesce() if x.is_sparse else x, "x")
    return Batch.from_data_list([transform(graph) for graph in graphs])
