"""Transforms that link samples keep the graphs of a `Batch` apart."""

import copy
from collections.abc import Callable

from torch_geometric.data import Batch

from mvgraph._arrays import coalesced
from mvgraph.graph import MultiViewGraph


def each_graph(
    transform: Callable[[MultiViewGraph], MultiViewGraph], batch: Batch
) -> MultiViewGraph:
    """Apply `transform` to every graph of a batch, and batch the results."""
    batched = copy.copy(batch)
    for relation in set(batch.edge_types) - set(batch._slice_dict):
        del batched[relation]
    graphs = [graph.apply(coalesced, "x") for graph in batched.to_data_list()]
    result = Batch.from_data_list([transform(graph) for graph in graphs])
    # PyG hands its graphs only what they brought, and not what was added to the batch.
    for store in batch.stores:
        if not (isinstance(store._key, tuple) and store._key[1] == "knn"):
            own = result._global_store if store._key is None else result[store._key]
            own.update({key: value for key, value in store.items() if key not in own})
    return result
