"""The estimators."""

from mvgraph.cluster._impute import Imputation
from mvgraph.cluster._storage import load_model
from mvgraph.cluster.consensus import GraphConsensus
from mvgraph.cluster.lrgr import LRGR
from mvgraph.cluster.si3 import SI3

__all__ = ["LRGR", "SI3", "GraphConsensus", "Imputation", "load_model"]
