"""The estimators, and the parts from which to build another."""

from mvgraph.cluster.consensus.estimator import GraphConsensus
from mvgraph.cluster.estimator import Clustering, Estimator
from mvgraph.cluster.loading import load_model
from mvgraph.cluster.lrgr.estimator import LRGR
from mvgraph.cluster.predictor import Predictor
from mvgraph.cluster.si3.estimator import SI3
from mvgraph.features.scaling import Scaling
from mvgraph.impute.imputer import Imputation

__all__ = [
    "LRGR",
    "SI3",
    "Clustering",
    "Estimator",
    "GraphConsensus",
    "Imputation",
    "Predictor",
    "Scaling",
    "load_model",
]
