"""The perceptron under both papers' encoders and decoders."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

_LARGE = 500_000  # weights; below this, finding the idle units costs what skipping them saves


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers through `widths`, with a ReLU between each two."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        linear = WideLinear if before * after >= _LARGE else nn.Linear
        layers += [linear(before, after), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


class WideLinear(nn.Linear):
    """A linear layer whose backward pass skips the units that get no gradient from a batch.

    In SI³'s wide layers, ReLU silences a quarter to a half of the units for a whole batch. Their
    gradient is exactly zero, so the result is that of `nn.Linear`.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu or x.dim() != 2 or len(x) == 0:  # a GPU would wait for the search
            return super().forward(x)
        return _SkipIdleUnits.apply(x, self.weight, self.bias)


class _SkipIdleUnits(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return torch.addmm(bias, x, weight.T)

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (x, weight), (gradient,) = ctx.saved_tensors, outputs
        is_live = gradient.abs().amax(dim=0) != 0
        live = is_live.nonzero().ravel()
        active = gradient.gather(1, live.expand(len(x), -1))
        # Idle units copy a first row of zeros, which is quicker than clearing the whole matrix.
        rows = nn.functional.pad(active, (1, 0)).T @ x
        of_weight = rows.index_select(0, is_live.cumsum(0) * is_live)
        return active @ weight.index_select(0, live), of_weight, gradient.sum(dim=0)
