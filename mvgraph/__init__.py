"""Cluster incomplete multi-view data on one PyTorch Geometric graph.

Names load on first use, so that a user of the graph builders pays for no model or file code.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mvgraph import datasets, edges, io, metrics, nn, plot, report, transforms
    from mvgraph.cluster import LRGR, SI3, Estimator, GraphConsensus, Imputation, load_model
    from mvgraph.graph import MultiViewGraph
    from mvgraph.io import load_graph, read, save_graph

__version__ = "0.1.0.dev0"
__all__ = [
    "LRGR",
    "SI3",
    "Estimator",
    "GraphConsensus",
    "Imputation",
    "MultiViewGraph",
    "datasets",
    "edges",
    "io",
    "load_graph",
    "load_model",
    "metrics",
    "nn",
    "plot",
    "read",
    "report",
    "save_graph",
    "transforms",
]

_HOMES = {
    "LRGR": "cluster",
    "SI3": "cluster",
    "Estimator": "cluster",
    "GraphConsensus": "cluster",
    "Imputation": "cluster",
    "load_model": "cluster",
    "MultiViewGraph": "graph",
    "load_graph": "io",
    "save_graph": "io",
    "read": "io",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"mvgraph.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"mvgraph.{name}")
    raise AttributeError(f"module 'mvgraph' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
