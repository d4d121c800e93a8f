"""Two other methods that host SI³'s plug-in, written on mvgraph's public names alone."""

from experiments.hosts.dcp import DCP
from experiments.hosts.gimvc import GIMVC

__all__ = ["DCP", "GIMVC"]
