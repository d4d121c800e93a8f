"""Pictures of the data and of a fitted model.

Each function draws on `ax`, or else on a new pyplot figure, and returns the axes. None changes
matplotlib's settings or back end.
"""

from mvgraph.plot.fitting import k_scores, loss_history
from mvgraph.plot.patterns import missing_patterns, pattern_names
from mvgraph.plot.samples import cluster_colors, embedding, embedding_by_pattern, layout
from mvgraph.plot.support import informativeness_heatmap, informativeness_violins, view_agreement

__all__ = [
    "cluster_colors",
    "embedding",
    "embedding_by_pattern",
    "informativeness_heatmap",
    "informativeness_violins",
    "k_scores",
    "layout",
    "loss_history",
    "missing_patterns",
    "pattern_names",
    "view_agreement",
]
