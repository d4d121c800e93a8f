"""Edge builders and queries. Every `edge_index` runs from neighbour (row 0) to node (row 1)."""

from mvgraph.edges.correlation import view_correlation
from mvgraph.edges.knn import knn_edges, nearest
from mvgraph.edges.latent import batch_latent_edges, latent_edges
from mvgraph.edges.lists import neighbor_mean
from mvgraph.edges.scores import informativeness, selection_threshold
from mvgraph.edges.support import SupportBlock, support_blocks, support_edges
from mvgraph.edges.transfer import complete_views, transfer_edges
from mvgraph.edges.views import view_edges

__all__ = [
    "SupportBlock",
    "batch_latent_edges",
    "complete_views",
    "informativeness",
    "knn_edges",
    "latent_edges",
    "nearest",
    "neighbor_mean",
    "selection_threshold",
    "support_blocks",
    "support_edges",
    "transfer_edges",
    "view_correlation",
    "view_edges",
]
