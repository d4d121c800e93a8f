"""One self-contained HTML page on a clustering, and the findings on it as tables."""

from mvgraph.report.findings import known_scores, pattern_dependence, pattern_warning
from mvgraph.report.markers import marker_features
from mvgraph.report.page import render, write

__all__ = [
    "known_scores",
    "marker_features",
    "pattern_dependence",
    "pattern_warning",
    "render",
    "write",
]
