"""The samples on which GraphConsensus searches for a partition when there are very many."""

from itertools import combinations_with_replacement

import torch
from torch import Tensor

_SIZE, _PER_CLUSTER = 10_000, 50
_PER_PAIR = 200  # samples that share two views, or that have one


def subsample_size(num_samples: int, n_clusters: int) -> int:
    """How many samples are drawn at random: all of them, unless that saves a third."""
    size = max(_SIZE, _PER_CLUSTER * n_clusters)
    return num_samples if num_samples <= 1.5 * size else size


def subsample(mask: Tensor, n_clusters: int, generator: torch.Generator) -> Tensor | slice:
    """Random samples, among which every view is seen and stays linked; or all, if they are few."""
    if (size := subsample_size(len(mask), n_clusters)) == len(mask):
        return slice(None)
    order = torch.randperm(len(mask), generator=generator).to(mask.device)
    views = mask[order].T.contiguous()
    rare = [order[u & v][:_PER_PAIR] for u, v in combinations_with_replacement(views, 2)]
    return torch.cat([order[:size], *rare]).unique()
