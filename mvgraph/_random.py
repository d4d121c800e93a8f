"""Seeds and random samples. Nothing here reads or changes global random state."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from mvgraph._checks import check_count

Seed = int | np.random.RandomState | np.random.Generator | None
_SEEDS = 2**31 - 1


def as_seed(random_state: Seed) -> int | None:
    """A whole number, or None. As in scikit-learn, a generator gives another seed each time."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(_SEEDS))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEEDS))
    if random_state is None:
        return None
    check_count("random_state", random_state, low=0)
    return int(random_state)


def torch_generator(random_state: Seed) -> torch.Generator:
    """A generator on the CPU, from the option `random_state`."""
    generator = torch.Generator()
    seed = as_seed(random_state)
    return generator.manual_seed(generator.seed() if seed is None else seed)


def numpy_generator(random_state: Seed) -> np.random.Generator:
    """A NumPy generator, from the option `random_state`."""
    legacy = isinstance(random_state, np.random.RandomState)
    return np.random.default_rng(as_seed(random_state) if legacy else random_state)


def draw_seed(generator: torch.Generator) -> int:
    """A seed for a library that takes no torch generator."""
    return int(torch.randint(_SEEDS, (), generator=generator))


def build_seeded[Built](build: Callable[[], Built], generator: torch.Generator) -> Built:
    """Initialise modules, which draw from the global generator, and leave that as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(draw_seed(generator))
        return build()


def fixed_sample(size: int, count: int) -> Tensor:
    """A random sample of at most `count` of `size` rows, which is the same in every call."""
    return torch.from_numpy(np.random.default_rng(0).choice(size, min(size, count), replace=False))
