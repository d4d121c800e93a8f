"""Missing patterns: the sets of views that samples have."""

import torch
from torch import Tensor


def pattern_numbers(mask: Tensor) -> Tensor:
    """``[N]`` numbers from 0 up, equal where the rows of `mask` are."""
    group = torch.zeros(len(mask), dtype=torch.long, device=mask.device)
    for views in mask.split(30, dim=1):  # a pattern as a binary number: unique(dim=0) is slow
        bits = (views * 2 ** torch.arange(views.shape[1], device=mask.device)).sum(dim=1)
        group = (group << 30 | bits).unique(return_inverse=True)[1]
    return group


def rows_by_pattern(mask: Tensor) -> tuple[Tensor, ...]:
    """For each pattern, the samples that have it."""
    group = pattern_numbers(mask)
    return group.argsort(stable=True).split(group.bincount().tolist())


def linked_views(mask: Tensor) -> Tensor:
    """``[G, V]`` bool: the groups of views that samples link, directly or through other views."""
    linked = mask.T.float() @ mask.float() > 0
    for _ in range(len(linked).bit_length()):
        linked = linked.float() @ linked.float() > 0
    return linked.unique(dim=0).flip(0)
