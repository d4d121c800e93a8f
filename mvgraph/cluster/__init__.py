"""The estimators."""

from mvgraph.cluster.consensus import GraphConsensus
from mvgraph.cluster.lrgr import LRGR
from mvgraph.cluster.si3 import SI3

__all__ = ["LRGR", "SI3", "GraphConsensus"]
