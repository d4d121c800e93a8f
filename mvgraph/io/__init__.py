"""Read multi-view data from files, and write results back into single-cell objects."""

from mvgraph.io.labels import read_labels
from mvgraph.io.reader import read

__all__ = ["read", "read_labels"]
