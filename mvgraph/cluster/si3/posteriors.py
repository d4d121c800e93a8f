"""The training samples' posteriors, from which a fitted SI³ imputes old and new samples alike."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from mvgraph import nn
from mvgraph._memory import row_slices
from mvgraph.edges.index import QUICK
from mvgraph.edges.knn import table_to_edges
from mvgraph.edges.views import ViewNeighbors


@dataclass
class Posteriors:
    """``[N, V, d]`` experts, and for each view the index of its samples' fused posteriors."""

    mean: Tensor
    var: Tensor
    neighbors: ViewNeighbors

    @classmethod
    def of(
        cls, experts: tuple[Tensor, Tensor], present: Tensor, observed: Tensor, k: int
    ) -> "Posteriors":
        points = nn.latent_points(*_product(experts, present))
        if not points.isfinite().all():
            raise FloatingPointError(
                "Training diverged. Lower the learning rate, or scale the views."
            )
        views = [points] * observed.shape[1]
        return cls(*experts, ViewNeighbors(views, observed, k, "euclidean", scan=QUICK))

    def fuse(
        self, experts: tuple[Tensor, Tensor], present: Tensor, selected: Tensor, keep: bool = True
    ) -> Tensor:
        """``[M, d]`` fused means, after the `selected` positions took their latent neighbours'.

        Without `keep`, each view's index is dropped before the next is built.
        """
        fused = _product(experts, present)
        neighbors = self.neighbors if keep else replace(self.neighbors, keep=False)
        points = nn.latent_points(*fused)
        selected = selected & points.isfinite().all(dim=1, keepdim=True)  # the caller reports NaN
        for v in selected.any(dim=0).nonzero().ravel().tolist():
            samples = selected[:, v].nonzero().ravel()
            table = neighbors.rows[v][neighbors.search(v, points[samples], neighbors.k)]
            imputed = []
            for part in row_slices(len(table), 2 * table.shape[1] * points.shape[1]):
                positions = torch.arange(len(table[part]), device=table.device)
                imputed.append(
                    nn.impute_posterior(
                        (neighbors.xs[v], points[samples[part]]),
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
