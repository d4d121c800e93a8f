"""Read multi-view data from files, and write results back into single-cell objects."""

from mvgraph.io.labels import read_labels
from mvgraph.io.reader import read
from mvgraph.io.results import annotate

__all__ = ["annotate", "read", "read_labels"]
