"""What LRGR's experiments read from a fitted model. Classes are used only after the fit."""

from typing import Any

import numpy as np
import torch
from sklearn.metrics import silhouette_score
from torch.nn.functional import normalize
from torch_geometric.utils import scatter

import mvgraph as mvg
from experiments.cases import Case
from experiments.scoring import score


def score_with_neighbors(model: Any, case: Case, seed: int) -> dict[str, Any]:
    """The scores, and for LRGR on incomplete data how its imputed nodes lie."""
    scores = score(model, case, seed)
    if not isinstance(model, mvg.LRGR) or model.observed_.all():
        return scores
    with torch.no_grad():
        xs = [store.x for store in model.graph_.node_stores]
        propagations = [mvg.nn.Propagation.gcn(edges, len(xs[0])) for edges in model.edges_]
        z, _ = model.network_([p(x) for p, x in zip(propagations, xs, strict=True)], propagations)
    graph = case.graph(seed)
    return scores | imputed_nodes(z.cpu(), [e.cpu() for e in model.edges_], graph.mask, graph.y)


def imputed_nodes(
    z: torch.Tensor, edges: list[torch.Tensor], mask: torch.Tensor, y: Any
) -> dict[str, Any]:
    """Compare the imputed nodes with their neighbours, by cosine in the ``[V, N, d]`` codes `z`.

    Returns
    -------
    dict
        ``same_class`` and ``other_class``, the mean cosine to such neighbours; ``wrong_edges``, the
        percentage of the latter; ``imputed_acc``, the share of imputed nodes that lie nearest the
        mean of their own class's observed nodes; and ``example`` and ``example_classes``, the
        cosines among the first imputed node with both kinds of neighbour and those neighbours.
    """
    cosines, same, right = [], [], []
    example: dict[str, Any] = {}
    for codes, (source, target), observed in zip(normalize(z, dim=2), edges, mask.T, strict=True):
        source, target = source[~observed[target]], target[~observed[target]]
        cosines.append((codes[source] * codes[target]).sum(dim=1))
        same.append(y[source] == y[target])
        centres = normalize(scatter(codes[observed], y[observed], reduce="mean"), dim=1)
        right.append((codes[~observed] @ centres.T).argmax(dim=1) == y[~observed])
        mixed = np.intersect1d(target[same[-1]], target[~same[-1]])
        if len(mixed) and not example:
            neighbors = source[target == mixed[0]]
            order = (y[neighbors] != y[mixed[0]]).argsort(stable=True)
            nodes = [int(mixed[0]), *neighbors[order].tolist()]
            example = {"example": codes[nodes] @ codes[nodes].T, "example_classes": y[nodes]}
    cosine, is_same = torch.cat(cosines), torch.cat(same)
    return example | {
        "same_class": cosine[is_same].mean(),
        "other_class": cosine[~is_same].mean(),
        "wrong_edges": 100 * (~is_same).float().mean(),
        "imputed_acc": torch.cat(right).float().mean(),
    }


def score_with_layout(model: Any, case: Case, seed: int) -> dict[str, Any]:
    """The scores, a t-SNE of the embedding, and the classes' silhouette in the embedding itself."""
    scores, points = score(model, case, seed), mvg.plot.layout(model)
    classes = np.asarray(case.graph(seed).y)[points.index]
    return scores | {
        "points": points.to_numpy(),
        "classes": classes,
        "silhouette": silhouette_score(model.embedding_[points.index], classes),
    }
