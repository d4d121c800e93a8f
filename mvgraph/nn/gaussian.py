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
    fused: tuple[Tensor, Tensor], mean: Tensor, var: Tensor, edge_index: Tensor
) -> tuple[Tensor, Tensor]:
    """Impute one view's posterior from latent neighbours (SI³ Eq. 16–18).

    As in the authors' code, the weights are ``softmax(−W₂² / d)`` rather than ``softmax(−W₂)``, and
    the spread of the neighbours' means is their unweighted sample variance.

    Parameters
    ----------
    fused
        ``[N, d]`` mean and variance from the observed views, between which W₂ is measured.
    mean, var
        ``[N, d]`` posteriors of the view; only the sources' rows are read.
    edge_index
        Neighbour → sample, from `mvgraph.edges.latent_edges`.

    Returns
    -------
    tuple of Tensor
        ``[N, d]`` imputed mean and variance, zero for a sample without edges.
    """
    source, target = edge_index
    size, width = mean.shape
    points = torch.cat([fused[0], fused[1].sqrt()], dim=1)
    gaps = points.index_select(0, source) - points.index_select(0, target)
    weight = softmax(-gaps.square().sum(dim=1) / width, target, num_nodes=size)[:, None]
    messages = torch.cat([mean, var], dim=1).index_select(0, source)
    means = messages[:, :width]
    sums = scatter(torch.cat([weight * messages, means, means.square()], 1), target, dim_size=size)
    new_mean, new_var, first, second = sums.chunk(4, dim=1)
    count = scatter(torch.ones_like(target), target, dim_size=size)[:, None]
    spread = (second - first.square() / count.clamp_min(1)) / (count - 1).clamp_min(1)
    return new_mean, new_var + spread.clamp_min(0)
