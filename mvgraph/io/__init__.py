"""Read multi-view data from files, save graphs, and write results back into single-cell objects."""

from mvgraph.io.archive.graphs import load_graph, save_graph
from mvgraph.io.reader import read
from mvgraph.io.results import annotate
from mvgraph.io.tables.labels import read_labels

__all__ = ["annotate", "load_graph", "read", "read_labels", "save_graph"]
