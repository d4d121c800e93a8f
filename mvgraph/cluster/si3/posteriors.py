"""The training samples' posteriors, from which a fitted SI³ imputes old and new samples alike."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from mvgraph import nn
from mvgraph._memory import row_slices
from mvgraph._state import KeepsNoCaches
from mvgraph.edges.effort import Effort
from mvgraph.edges.latent import LatentIndex, latent_points
from mvgraph.edges.lists import table_to_edges


@dataclass
class Posteriors(KeepsNoCaches):
    """The training samples' experts, and the fused posteriors by which they are found."""

    mean: Tensor  #: ``[N, V, d]``
    var: Tensor
    points: Tensor  #: `latent_points` of the fused posteriors
    observed: Tensor
    k: int  #: latent neighbours for each imputed position
    effort: Effort

    @classmethod
    def of(
        cls, experts: tuple[Tensor, Tensor], present: Tensor, observed: Tensor, k: int
    ) -> "Posteriors":
        points = latent_points(*_product(experts, present))
        if not points.isfinite().all():
            raise FloatingPointError(
                "Training diverged. Lower the learning rate, or scale the views."
            )
        return cls(*experts, points, observed, k, Effort.quick())

    @cached_property
    def _indexes(self) -> dict[int, LatentIndex]:
        return {}

    def _index(self, v: int, keep: bool) -> LatentIndex:
        index = self._indexes.get(v) or LatentIndex(
            self.points, self.observed[:, v].nonzero().ravel(), self.k, self.effort
        )
        if keep:
            self._indexes[v] = index
        return index

    def fuse(
        self, experts: tuple[Tensor, Tensor], present: Tensor, selected: Tensor, keep: bool = True
    ) -> Tensor:
        """``[M, d]`` fused means, after the `selected` positions took their latent neighbours'.

        Without `keep`, each view's index is dropped before the next is built.
        """
        fused = _product(experts, present)
        points = latent_points(*fused)
        selected = selected & points.isfinite().all(dim=1, keepdim=True)  # the caller reports NaN
        for v in selected.any(dim=0).nonzero().ravel().tolist():
            samples = selected[:, v].nonzero().ravel()
            table = self._index(v, keep)(points[samples], self.k)
            imputed = []
            for part in row_slices(len(table), 2 * table.shape[1] * points.shape[1]):
                positions = torch.arange(len(table[part]), device=table.device)
                imputed.append(
                    nn.impute_posterior(
                        (self.points, points[samples[part]]),
                        (self.mean, self.var),
                        torch.full_like(positions, v),
                        table_to_edges(table[part], positions),
                    )
                )
            fused = nn.add_experts(fused, _joined(imputed), samples)
        return fused[0]


def _product(experts: tuple[Tensor, Tensor], present: Tensor) -> tuple[Tensor, Tensor]:
    mean, var = experts
    parts = row_slices(len(mean), mean[0].numel())
    return _joined([nn.product_of_experts(mean[rows], var[rows], present[rows]) for rows in parts])


def _joined(parts: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    return torch.cat([mean for mean, _ in parts]), torch.cat([var for _, var in parts])
