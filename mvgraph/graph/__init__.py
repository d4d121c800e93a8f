"""The graph of samples and views, how it is built, and how new samples are matched to it."""

from mvgraph.graph.multi_view import MultiViewGraph

__all__ = ["MultiViewGraph"]
