"""LRGR's two contrastive losses, as reconstructed from the paper's prose.

Both are quadratic in the number of rows, so give them a batch.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from mvgraph.nn.rows import needed_rows


def _cosines(a: Tensor, b: Tensor, temperature: float) -> Tensor:
    return normalize(a, dim=-1) @ (normalize(b, dim=-1) / temperature).mT


def prototype_assignment(z: Tensor, prototypes: Tensor, temperature: float) -> Tensor:
    """``[..., N, K]`` softmax over the cosines to the ``[..., K, d]`` prototypes (LRGR Eq. 6)."""
    return _cosines(z, prototypes, temperature).softmax(dim=-1)


def local_refinement_loss(p: Tensor, mask: Tensor, temperature: float) -> Tensor:
    """Keep imputed nodes apart from each other, and like their own other views (LRGR Eq. 5, 7).

    For each ordered pair of views, the samples that lack v and have u form one InfoNCE problem on
    ``cos(p_i^v, p_j^u) / temperature``, with j = i the positive. The loss is the mean over all
    such (i, v, u), and 0 if nothing is missing.

    Parameters
    ----------
    p
        ``[V, N, K]`` assignments to each view's prototypes.
    mask
        ``[N, V]``, true where observed.
    """
    total = count = p.new_zeros(())
    for v, seen in enumerate(mask.T):
        rows = needed_rows(~seen)
        imputed, usable = p.index_select(1, rows), mask[rows].T & ~seen[rows]
        logits = _cosines(imputed[v], imputed, temperature)  # [u, i, j]
        log_p = logits.masked_fill(~usable[:, None], -1e9).log_softmax(dim=2)
        total = total - (log_p.diagonal(dim1=1, dim2=2) * usable).sum()
        count = count + usable.sum()
    return total / count.clamp_min(1)


def student_assignment(h: Tensor, prototypes: Tensor) -> Tensor:
    """``[..., N, K]`` assignments in proportion to ``1 / (1 + ‖h − C_k‖²)`` (LRGR Eq. 10).

    Examples
    --------
    >>> student_assignment(torch.tensor([[0.0]]), torch.tensor([[0.0], [1.0]]))
    tensor([[0.6667, 0.3333]])
    """
    return normalize((1 + torch.cdist(h, prototypes).square()).reciprocal(), p=1, dim=-1)


def global_realignment_loss(
    h: Tensor, fused: Tensor, labels: Tensor, confidence: Tensor, temperature: float
) -> Tensor:
    """Draw each view's nodes to the fused nodes of their pseudo-label (LRGR Eq. 11).

    It is the mean over views and samples of ``confidence_i^v`` times the mean, over the j with
    i's label, of ``−log softmax_j(cos(h_i^v, fused_j) / temperature)``.

    Parameters
    ----------
    h, fused
        ``[V, N, d]`` representations of the views, and their ``[N, d]`` fusion.
    labels, confidence
        ``[N]`` pseudo-labels and their ``[V, N]`` confidences, which get no gradient.
    """
    positives = normalize((labels[:, None] == labels).to(h.dtype), p=1, dim=1)
    log_p = _cosines(h, fused, temperature).log_softmax(dim=2)
    return -(confidence.detach() * (log_p * positives).sum(dim=2)).mean()
