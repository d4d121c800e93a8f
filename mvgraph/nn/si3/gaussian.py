"""SI³'s equations on diagonal Gaussians. Experts are ``[N, V, d]``, and their mask ``[N, V]``."""

import torch
from torch import Tensor
from torch_geometric.utils import scatter, softmax


def product_of_experts(mean: Tensor, var: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Fuse each sample's experts in `mask` into one ``[N, d]`` mean and variance (SI³ Eq. 15).

    Examples
    --------
    >>> mean = torch.tensor([[[0.0], [4.0]]])
    >>> product_of_experts(mean, torch.ones_like(mean), torch.tensor([[True, True]]))
    (tensor([[2.]]), tensor([[0.5000]]))
    """
    present = mask[..., None]
    precision = var.where(present, torch.inf).reciprocal()
    fused_var = precision.sum(dim=1).reciprocal()
    return (mean.where(present, 0) * precision).sum(dim=1) * fused_var, fused_var


def gaussian_kl(mean: Tensor, var: Tensor, other_mean: Tensor, other_var: Tensor) -> Tensor:
    """KL(first ‖ other), summed over the last axis. The arguments broadcast."""
    ratio = (var + (mean - other_mean).square()) / other_var
    return 0.5 * (ratio + other_var.log() - var.log() - 1).sum(dim=-1)


def coherence(fused: tuple[Tensor, Tensor], mean: Tensor, var: Tensor, mask: Tensor) -> Tensor:
    """``[N]`` mean KL from the fused posterior to the observed experts: minus SI³ Eq. 21."""
    present = mask[..., None]
    kl = gaussian_kl(
        fused[0][:, None], fused[1][:, None], mean.where(present, 0), var.where(present, 1)
    )
    return (kl * mask).sum(dim=1) / mask.sum(dim=1)


def impute_posterior(
    points: tuple[Tensor, Tensor],
    experts: tuple[Tensor, Tensor],
    views: Tensor,
    edge_index: Tensor,
    valid: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Impute the posteriors of M positions from latent neighbours (SI³ Eq. 17, 18).

    As in the authors' code, the weights are ``softmax(−W₂² / d)`` rather than ``softmax(−W₂)``, and
    the spread of the neighbours' means is their unweighted sample variance.

    Parameters
    ----------
    points
        `latent_points` of the N possible neighbours, and of each position's sample.
    experts
        ``[N, V, d]`` means and variances of the neighbours.
    views
        ``[M]`` view of each position.
    edge_index, valid
        Neighbour → position, and flags for the edges that count; by default all do.

    Returns
    -------
    tuple of Tensor
        ``[M, d]`` imputed mean and variance.
    """
    source, target = edge_index
    size, (_, num_views, width) = len(views), experts[0].shape
    valid = torch.ones_like(source, dtype=torch.bool) if valid is None else valid
    gaps = points[0].index_select(0, source) - points[1].index_select(0, target)
    nearness = (-gaps.square().sum(dim=1) / width).where(valid, -1e30)
    weight = softmax(nearness, target, num_nodes=size)[:, None]
    mean, var = (
        x.flatten(0, 1).index_select(0, source * num_views + views[target]) for x in experts
    )
    counted = mean * valid[:, None]
    messages = torch.cat([weight * mean, weight * var, counted, counted.square()], dim=1)
    new_mean, new_var, first, second = scatter(messages, target, dim_size=size).chunk(4, dim=1)
    count = scatter(valid.long(), target, dim_size=size)[:, None]
    spread = (second - first.square() / count.clamp_min(1)) / (count - 1).clamp_min(1)
    return new_mean, new_var + spread.clamp_min(0)


def add_experts(
    fused: tuple[Tensor, Tensor], experts: tuple[Tensor, Tensor], samples: Tensor
) -> tuple[Tensor, Tensor]:
    """Multiply ``[M, d]`` more `experts` into their `samples`; infinite variance adds nothing."""
    (mean, var), precision = fused, experts[1].reciprocal()
    new_var = var.reciprocal().index_add(0, samples, precision).reciprocal()
    return (mean / var).index_add(0, samples, experts[0] * precision) * new_var, new_var
