"""Read multi-view data from files, save graphs, and write results back into single-cell objects."""

from mvgraph.io.annotations import read_labels
from mvgraph.io.archive.graphs import load_graph, save_graph
from mvgraph.io.reader import read
from mvgraph.io.results import annotate

__all__ = ["annotate", "load_graph", "read", "read_labels", "save_graph"]
