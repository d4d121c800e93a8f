"""LRGR's network: a GCN for each view, a shared MLP, decoders and the fusion block."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, cast

import torch
from torch import Tensor, nn

from mvgraph._memory import row_slices
from mvgraph.nn.mlp import mlp
from mvgraph.nn.neighborhoods import Hop
from mvgraph.nn.rows import needed_rows


class GCNEncoder(nn.Module):
    """Graph convolutions ``Â X W + b`` with a ReLU between each two (LRGR Eq. 3)."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths))
        for parameter in self.parameters():  # as in GCNConv
            nn.init.xavier_uniform_(parameter) if parameter.dim() > 1 else nn.init.zeros_(parameter)

    def forward(self, smoothed: Tensor, propagate: Hop | Sequence[Hop]) -> Tensor:
        """Encode ``smoothed = ÂX``, which is constant and so is left to the caller.

        `propagate` multiplies by Â: a `Propagation`, or the hops from `Neighborhoods.around`.
        """
        first, *rest = cast(Iterable[nn.Linear], self.layers)
        hops = propagate if isinstance(propagate, Sequence) else [propagate] * len(rest)
        z = first(smoothed)
        for layer, hop in zip(rest, hops, strict=True):
            z = hop(nn.functional.linear(z.relu_(), layer.weight)) + layer.bias
        return z


class AdaptiveFusion(nn.Module):
    """Two 1-D convolutions of kernel size 1 over stacked views: V → 32 → 1 (LRGR Eq. 8, 9).

    It starts as exactly the mean of the views, because the first stage of training gives it no
    gradient.
    """

    def __init__(self, num_views: int, channels: int = 32) -> None:
        super().__init__()
        self.expand = nn.Linear(num_views, channels)
        self.merge = nn.Linear(channels, 1)
        # Channels come in pairs, since relu(a) − relu(−a) = a. Their random mixtures of the views
        # are centred on the mean, so that the pairs differ and can learn different things.
        mixtures = torch.randn(channels // 2, num_views) / num_views
        mixtures += 1 / num_views - mixtures.mean(dim=0)
        signs = torch.tensor([1.0, -1.0]).repeat_interleave(channels // 2)
        with torch.no_grad():
            self.expand.weight.copy_(signs[:, None] * mixtures.repeat(2, 1))
            self.merge.weight.copy_(signs / (channels // 2))
            self.expand.bias.zero_()
            self.merge.bias.zero_()

    def forward(self, h: Tensor) -> Tensor:
        """Fuse ``[V, N, d]`` into ``[N, d]``."""
        return self.merge(self.expand(h.permute(1, 2, 0).contiguous()).relu()).squeeze(2)


class LRGRNetwork(nn.Module):
    """All of LRGR's trainable parts.

    Parameters
    ----------
    widths
        The number of features in each view.
    shared_mlp, adaptive_fusion
        Off, H is Z's direction, and the fusion is the mean of the views.
    radius
        The length of H: enough for Eq. 10's heavy-tailed kernel to tell near from far.
    """

    def __init__(
        self,
        widths: Sequence[int],
        *,
        hidden_sizes: Sequence[int],
        latent_size: int,
        shared_mlp: bool = True,
        adaptive_fusion: bool = True,
        radius: float = 4.0,
    ) -> None:
        super().__init__()
        self.architecture: dict[str, Any] = {  # all that it takes to build the network again
            "widths": list(widths),
            "hidden_sizes": list(hidden_sizes),
            "latent_size": latent_size,
            "shared_mlp": shared_mlp,
            "adaptive_fusion": adaptive_fusion,
            "radius": radius,
        }
        self.radius, self.depth = radius, len(hidden_sizes)
        self.encoders = nn.ModuleList(GCNEncoder(d, *hidden_sizes, latent_size) for d in widths)
        self.shared = mlp(latent_size, latent_size, latent_size) if shared_mlp else nn.Identity()
        self.decoders = nn.ModuleList(mlp(latent_size, *hidden_sizes[::-1], d) for d in widths)
        self.fusion = AdaptiveFusion(len(widths)) if adaptive_fusion else None

    def forward(
        self,
        smoothed: Sequence[Tensor],
        propagations: Sequence[Hop | Sequence[Hop]],
        rows: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Return Z of all nodes, and H of `rows` or of all, each ``[V, nodes, d]``.

        H lies on a sphere. Otherwise the view whose codes happen to grow largest would rule the
        fusion, and k-means would measure lengths that the cosine losses do not train.
        """
        inputs = zip(self.encoders, smoothed, propagations, strict=True)
        z = torch.stack([encoder(x, propagate) for encoder, x, propagate in inputs])
        h = self.shared(z if rows is None else z.index_select(1, rows))
        return z, self.radius * nn.functional.normalize(h, dim=2)

    def fuse(self, h: Tensor) -> Tensor:
        """Fuse ``[V, N, d]`` into ``[N, d]``."""
        if self.fusion is None:
            return h.mean(dim=0)
        # The block's 32 channels make it the largest temporary by far.
        parts = row_slices(h.shape[1], 32 * h.shape[2])
        return torch.cat([self.fusion(h[:, part]) for part in parts])

    def reconstruction(self, h: Tensor, xs: Sequence[Tensor], mask: Tensor) -> Tensor:
        """The sum over views of the mean squared error on observed rows (LRGR Eq. 4)."""
        total = h.new_zeros(())
        for decoder, codes, x, seen in zip(self.decoders, h, xs, mask.T, strict=True):
            rows = needed_rows(seen)
            errors = (decoder(codes.index_select(0, rows)) - x[rows]).square().mean(dim=1)
            total = total + (errors * seen[rows]).sum() / seen.sum().clamp_min(1)
        return total
