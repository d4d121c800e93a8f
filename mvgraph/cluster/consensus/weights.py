"""How much each view counts."""

import torch
from torch import Tensor

LEAST_WEIGHT = 0.02
_FULL_SHARE = 0.3  # of the best view's agreement, from which a view counts in full
_LEAST_FULL = 0.25  # an agreement below this never counts in full
_FULL_STRENGTH = 3.0  # of a view's own structure, from which it counts in full


def view_agreement(xs: list[Tensor], mask: Tensor, tables: list[Tensor]) -> Tensor:
    """``[V, V]``: how alike in view v (column) the samples are that view u (row) calls neighbours.

    It is their mean inner product, less chance and three standard errors, over that of v's own
    neighbours. `xs` is zero where missing, and `tables` as from `ViewNeighbors.own`.
    """
    rows = [seen.nonzero().ravel() for seen in mask.T]
    agreement = xs[0].new_zeros(len(xs), len(xs))
    for v, (x, seen) in enumerate(zip(xs, mask.T, strict=True)):
        x = (x - x[seen].mean(dim=0)) * seen[:, None]
        for u, (table, samples) in enumerate(zip(tables, rows, strict=True)):
            neighbors = samples[table[seen[samples]]]
            counts = seen[neighbors].sum(dim=1)
            if (linked := counts > 0).sum() > 2:
                ends = x[samples[seen[samples]]][linked]
                means = torch.nn.functional.embedding_bag(neighbors[linked], x, mode="sum")
                means /= counts[linked, None]
                products = ((ends - ends.mean(dim=0)) * (means - means.mean(dim=0))).sum(dim=1)
                doubt = 0 if u == v else 3 * products.std() * (2 / len(products)) ** 0.5
                agreement[u, v] = products.mean() - doubt
    return (agreement / agreement.diagonal().clamp_min(1e-12)).fill_diagonal_(0).clamp(0, 1)


def earned_weights(agreement: Tensor, strengths: Tensor) -> Tensor:
    """``[V]`` weights, from agreement with another view or from the view's own structure.

    `strengths` are as in `ViewScaler`.
    """
    shared = agreement.maximum(agreement.T).amax(dim=1)
    shared = shared / (_FULL_SHARE * shared.max()).clamp_min(_LEAST_FULL)
    own = (strengths / _FULL_STRENGTH).square()
    return shared.maximum(own).clamp(1e-3, 1)


def relative(weights: Tensor) -> Tensor:
    """The best view counts for 1. None counts for nothing, as it may be all that a sample has."""
    return (weights / weights.max()).clamp_min(LEAST_WEIGHT)
