"""Store each view's kNN edges on the graph."""

from torch_geometric.data import Batch
from torch_geometric.transforms import BaseTransform

from mvgraph.edges import view_edges
from mvgraph.graph import MultiViewGraph
from mvgraph.transforms.batches import each_graph


class ViewKNN(BaseTransform):
    """Add a ``(view, "knn", view)`` relation to each view, from neighbour to node.

    Every source is observed in the view. An edge into a node that is not has been transferred from
    the node's other views. See :func:`mvgraph.edges.view_edges` for the parameters. In a
    `Batch`, each graph is linked on its own.

    Examples
    --------
    >>> graph = MultiViewGraph.from_views({"a": [[0.0], [1.0], [3.0], [7.0]]})
    >>> ViewKNN(k=1, metric="euclidean")(graph)["a", "knn", "a"].edge_index.tolist()
    [[1, 0, 1, 2], [0, 1, 2, 3]]
    """

    def __init__(self, k: int = 10, *, metric: str = "cosine", transfer: bool = True) -> None:
        self.k = k
        self.metric = metric
        self.transfer = transfer

    def forward(self, graph: MultiViewGraph) -> MultiViewGraph:
        if isinstance(graph, Batch):
            return each_graph(self, graph)
        edges = view_edges(graph, self.k, metric=self.metric, transfer=self.transfer)
        for view, edge_index in zip(graph.views, edges, strict=True):
            store = graph[view, "knn", view]
            store.clear()  # weights of earlier edges would not belong to these
            store.edge_index = edge_index
        return graph

    def __repr__(self) -> str:
        return f"ViewKNN(k={self.k}, metric={self.metric!r}, transfer={self.transfer})"
