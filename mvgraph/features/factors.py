"""Fill NaN cells from the other cells of their row, by a factor model."""

from dataclasses import dataclass

import numpy as np
import torch

from mvgraph.features.reduction import leading_axes

_MOST_FACTORS = 16
_ROUNDS = 8


@dataclass
class Factors:
    """``x = z @ loadings + noise`` for centred columns, with standard normal factors z.

    With the columns' means, rows that lack the same columns would all move towards the centre, and
    make a cluster there.
    """

    loadings: np.ndarray  #: ``[r, d]``
    noise: np.ndarray  #: ``[d]`` variances

    @classmethod
    def fit(cls, x: np.ndarray) -> "Factors | None":
        """Learn from centred rows with NaN cells; None if no factor stands out from the noise."""
        known = torch.from_numpy(~np.isnan(x)).float()
        zeros = torch.from_numpy(np.nan_to_num(x)).float()
        counts = known.sum(dim=0).clamp_min(1)
        variance = zeros.square().sum(dim=0) / counts
        scale = (variance * counts).sqrt().clamp_min(1e-12)
        axes = torch.from_numpy(leading_axes((zeros / scale).numpy(), _MOST_FACTORS))
        scores = zeros / scale @ axes
        # So many complete rows would give correlations that are as noisy.
        rows = x.shape[1] ** 2 / (known @ (1 / counts)).square().sum().clamp_min(1e-12)
        real = scores.square().sum(dim=0) > 1.1 * (1 + (x.shape[1] / max(rows, 1)) ** 0.5) ** 2
        if not real.any():
            return None
        z, doubt = scores[:, real] / scores[:, real].std(dim=0), zeros.new_zeros(1)
        for _ in range(_ROUNDS):  # expectation maximisation
            moments = known.T @ (z[:, :, None] * z[:, None] + doubt).flatten(1)
            moments = moments.view(-1, z.shape[1], z.shape[1]) + torch.eye(z.shape[1]).to(z)
            loadings = torch.linalg.solve(moments, zeros.T @ z)
            noise = variance - (loadings * (zeros.T @ z)).sum(dim=1) / counts
            model = cls(loadings.T.numpy(), noise.maximum(0.05 * variance + 1e-12).numpy())
            z, doubt = model._posterior(zeros, known)
            # Whitening the factors makes it converge in a few rounds, and not in hundreds.
            root = torch.linalg.cholesky(z.T @ z / len(z) + doubt.mean(dim=0)).inverse()
            z, doubt = z @ root.T, root @ doubt @ root.T
        # The NaN cells' pattern can pose as a factor at first, which then fits only noise.
        turn, sizes, _ = torch.linalg.svd(loadings.T * counts.sqrt() / scale, full_matrices=False)
        kept = turn[:, sizes > 1 + (1 / counts[variance > 0]).sum().sqrt()]
        return cls((loadings @ kept).T.numpy(), model.noise) if kept.numel() else None

    def in_units(self, weight: np.ndarray) -> "Factors":
        """The same model for the columns before they were multiplied by `weight`."""
        unit = np.divide(1, weight, out=np.zeros(len(weight)), where=weight > 0, dtype=np.float64)
        return Factors(self.loadings * unit, np.where(unit > 0, self.noise * unit**2, np.inf))

    def _posterior(self, zeros: torch.Tensor, known: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Each row's mean of the factors, and their covariance."""
        loadings = torch.from_numpy(self.loadings).to(zeros)
        weighted, rank = loadings / torch.from_numpy(self.noise).to(zeros), len(loadings)
        precision = (known @ (weighted[:, None] * loadings).flatten(0, 1).T).view(-1, rank, rank)
        covariance = torch.linalg.inv(precision.double() + torch.eye(rank)).to(zeros)
        return (covariance @ (zeros @ weighted.T)[:, :, None])[:, :, 0], covariance

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Fill the NaN cells of centred rows, in place."""
        rows = np.flatnonzero(np.isnan(x).any(axis=1))
        part = torch.from_numpy(x[rows]).double()
        z = self._posterior(part.nan_to_num(), (~part.isnan()).double())[0]
        x[rows] = part.where(~part.isnan(), z @ torch.from_numpy(self.loadings)).numpy()
        return x
