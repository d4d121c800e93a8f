"""Saved graphs. Format versions 1 and 2 differ only in that the second may hold `obs`."""

import os
from typing import Any

import pandas as pd

from mvgraph.graph import MultiViewGraph
from mvgraph.graph.alignment import sample_index
from mvgraph.io.archive.container import open_archive, write_archive
from mvgraph.io.archive.encoding import Codec


def save_graph(graph: MultiViewGraph, path: str | os.PathLike[str]) -> None:
    """Write a graph, with its edges, IDs, column names, labels and attributes, to one file.

    An earlier file at `path` is replaced only once the new one is whole. A `Batch` is saved as one
    graph of all its samples.
    """
    if not isinstance(graph, MultiViewGraph):
        raise TypeError(f"graph must be a MultiViewGraph, got {type(graph).__name__}.")
    write_archive(path, "graph", graph, GRAPH_CODECS)


def load_graph(path: str | os.PathLike[str]) -> MultiViewGraph:
    """Read what `save_graph` wrote, onto the CPU. Nothing in the file can run as code."""
    with open_archive(path, "graph") as archive:
        if not isinstance(graph := archive.decode(GRAPH_CODECS), MultiViewGraph):
            raise TypeError(f"it holds a {type(graph).__name__}")
        return graph


def _split_graph(graph: MultiViewGraph) -> list[Any]:
    shared = {key: value for key, value in graph._global_store.items() if key != "sample_table"}
    if len(graph.obs.columns):
        shared["obs"] = graph.obs.reset_index(drop=True)  # the IDs are saved once
    return [shared, dict(graph.node_items()), dict(graph.edge_items())]  # a store is a mapping


def _join_graph(parts: list[Any]) -> MultiViewGraph:
    shared, nodes, edges = parts
    graph = MultiViewGraph()
    graph._global_store._mapping.update(shared)
    for node_type, fields in nodes.items():
        graph.get_node_store(node_type)._mapping.update(fields)
    for edge_type, fields in edges.items():
        graph.get_edge_store(*edge_type)._mapping.update(fields)
    graph.obs = None
    if "obs" in shared:  # in version 1, that could be any attribute of the user's
        obs = graph._global_store._mapping.pop("obs")
        if isinstance(obs, pd.DataFrame) and obs.index.equals(pd.RangeIndex(graph.num_samples)):
            obs = obs.set_axis(sample_index(graph.sample_ids))
        if isinstance(obs, pd.DataFrame) and obs.index.equals(sample_index(graph.sample_ids)):
            graph.obs = obs
        else:
            graph.own_obs = obs
    graph.validate()
    return graph


GRAPH_CODECS = {"MultiViewGraph": Codec(MultiViewGraph, _split_graph, _join_graph, True)}
