"""The perceptron under both papers' encoders and decoders."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.backends import mkldnn

_LARGE = 200_000  # weights; below this, converting the rows costs what oneDNN saves


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers through `widths`, with a ReLU between each two."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        linear = WideLinear if before * after >= _LARGE else nn.Linear
        layers += [linear(before, after), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


class WideLinear(nn.Linear):
    """A linear layer that multiplies with oneDNN on a CPU, forwards and backwards.

    PyTorch's default there is MKL, which runs at half the speed on AMD's AVX-512 processors.
    """

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and x.dtype == torch.float32 and len(x) and mkldnn.is_available():
            return super().forward(x.contiguous().to_mkldnn()).to_dense()
        return super().forward(x)
