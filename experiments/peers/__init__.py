"""Other people's methods for cohorts and single cells, on values normalised by one rule.

A peer imports its package only when it fits, so none has to be installed for the others.
"""

from experiments.peers.leiden import Harmony, Leiden
from experiments.peers.mofa import MOFA
from experiments.peers.snf import SNF

__all__ = ["MOFA", "SNF", "Harmony", "Leiden"]
