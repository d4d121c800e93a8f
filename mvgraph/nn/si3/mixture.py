"""The Gaussian mixture prior over SI³'s latent space."""

import math

import torch
from torch import Tensor, nn

_LOG_TAU = math.log(2 * math.pi)
_LOG_FLOOR = math.log(1e-10)


class MixturePrior(nn.Module):
    """K diagonal Gaussians, which start with equal weights and variances of softplus(0)."""

    def __init__(self, n_clusters: int, latent_size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((n_clusters,), 1 / n_clusters))
        self.mean = nn.Parameter(torch.zeros(n_clusters, latent_size))
        self.raw_var = nn.Parameter(torch.zeros(n_clusters, latent_size))

    @property
    def var(self) -> Tensor:
        """``[K, d]`` variances."""
        return nn.functional.softplus(self.raw_var) + 1e-6

    def log_joint(self, z: Tensor) -> Tensor:
        """``[N, K]`` log p(z, c). Its softmax is the responsibility of SI³ Eq. 19."""
        return self.weight.log() - self._surprise(z, z.square()) - 0.5 * z.shape[1] * _LOG_TAU

    def _surprise(self, first: Tensor, second: Tensor) -> Tensor:
        """``[N, K]`` E[½ Σ (z − mean)² / var + ½ log var], from the first two moments of z.

        As matrix products it needs no ``[N, K, d]`` tensor.
        """
        precision = self.var.reciprocal()
        constant = (self.mean.square() * precision - precision.log()).sum(dim=1)
        return 0.5 * (second @ precision.T + constant) - first @ (self.mean * precision).T

    def divergence(self, mean: Tensor, var: Tensor, z: Tensor) -> Tensor:
        """``[N]`` sum of both KL terms of SI³ Eq. 20, with q(c) taken at the sample `z`.

        As in the authors' code, 1e-10 is added to each joint density, so that a point far from all
        components is drawn to all of them alike.
        """
        joint = self.log_joint(z)
        log_q = torch.logaddexp(joint, joint.new_full((), _LOG_FLOOR)).log_softmax(dim=1)
        kl = self._surprise(mean, mean.square() + var) - 0.5 * (var.log() + 1).sum(1, keepdim=True)
        return (log_q.exp() * (kl + log_q - self.weight.log())).sum(dim=1)

    @torch.no_grad()
    def renormalize(self) -> None:
        """Make the weights a distribution again after an optimiser's step."""
        self.weight.clamp_(min=1e-6).div_(self.weight.sum())
