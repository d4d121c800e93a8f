"""The estimators."""

from mvgraph.cluster.consensus.estimator import GraphConsensus
from mvgraph.cluster.loading import load_model
from mvgraph.cluster.lrgr.estimator import LRGR
from mvgraph.cluster.si3.estimator import SI3
from mvgraph.impute.imputer import Imputation

__all__ = ["LRGR", "SI3", "GraphConsensus", "Imputation", "load_model"]
