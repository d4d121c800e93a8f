"""Which rows of a batch are worth computing on."""

import torch
from torch import Tensor


def needed_rows(flags: Tensor) -> Tensor:
    """Positions that include all the flagged ones; the caller discards the rest by their flags.

    A CPU saves the work on the rest. A GPU takes all rows, because it would have to stop and tell
    the host how many are flagged.
    """
    return (
        flags.nonzero().ravel() if flags.is_cpu else torch.arange(len(flags), device=flags.device)
    )


def distinct_rows(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Rows that cover `rows`, and the place of each among them. Only a CPU drops repeats."""
    if rows.is_cpu:
        return rows.unique(return_inverse=True)
    return rows.ravel(), torch.arange(rows.numel(), device=rows.device).view_as(rows)
