"""The hosts' perceptrons, initialised without touching the global generator."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import nn


def seeded_generator(random_state: int | None) -> torch.Generator:
    """A generator with this seed, or with a fresh one for None."""
    generator = torch.Generator()
    return generator.manual_seed(generator.seed() if random_state is None else int(random_state))


def perceptron(
    widths: Sequence[int], activation: Callable[[int], nn.Module], generator: torch.Generator
) -> nn.Sequential:
    """Linear layers through `widths`, drawn as PyTorch's are, and ``activation(width)`` between."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        linear = nn.utils.skip_init(nn.Linear, before, after)
        for parameter in linear.parameters():
            nn.init.uniform_(parameter, -(before**-0.5), before**-0.5, generator)
        layers += [linear, activation(after)]
    return nn.Sequential(*layers[:-1])
