"""Helpers that the training loops share: batches, noise, progress and the loss history."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

from mvgraph._random import draw_seed
from mvgraph.cluster.training.ranks import Ranks

_STEPS_BETWEEN_READS = 10  # reading a loss makes the host wait for the device


def noise_generator(
    generator: torch.Generator, device: torch.device, ranks: Ranks
) -> torch.Generator:
    """A generator that draws on `device`, and differently on each rank."""
    if device == generator.device and ranks.size == 1:
        return generator
    return torch.Generator(device).manual_seed(draw_seed(generator) + ranks.rank)


def batches(
    rows: Tensor, size: int, generator: torch.Generator, most: int | None = None
) -> tuple[Tensor, ...]:
    """Shuffle `rows` into the fewest batches of at most `size`, all about equally large.

    With `most`, only as many rows are drawn as fill that many batches.
    """
    order = torch.randperm(len(rows), generator=generator)[: most and most * size]
    return rows[order.to(rows.device)].tensor_split(-(-len(order) // size))


def with_noise(xs: list[Tensor], deviation: float, generator: torch.Generator) -> list[Tensor]:
    """Add Gaussian noise, which makes a network learn a cluster's shape and not its samples."""
    if deviation == 0:
        return xs
    return [x + deviation * torch.empty_like(x).normal_(generator=generator) for x in xs]


class History:
    """Counts epochs under a progress bar, and records the mean of each loss term in each."""

    def __init__(self, progress: bool | None, ranks: Ranks | None = None) -> None:
        self._ranks = ranks or Ranks()
        self._disable = True if self._ranks.rank else None if progress is None else not progress
        self._records: list[dict[str, Any]] = []
        self._steps: list[dict[str, Tensor]] = []

    def epochs(self, stage: str, count: int) -> Iterator[int]:
        """Yield the epochs of a stage; raise soon after one whose loss is not finite."""
        unread: dict[int, list[dict[str, Tensor]]] = {}
        with tqdm(range(count), stage, leave=False, disable=self._disable, unit="epoch") as bar:
            for epoch in bar:
                yield epoch
                unread[epoch + 1], self._steps = self._steps, []
                if sum(map(len, unread.values())) >= _STEPS_BETWEEN_READS or epoch + 1 == count:
                    self._read(stage, unread)
                    unread.clear()
                    bar.set_postfix(loss=f"{self._records[-1]['loss']:.4g}", refresh=False)

    def _read(self, stage: str, epochs: dict[int, list[dict[str, Tensor]]]) -> None:
        terms = list(next(iter(epochs.values()))[0])
        means = [
            torch.stack([step[term] for step in steps]).mean()
            for steps in epochs.values()
            for term in terms
        ]
        own = torch.stack(means).view(len(epochs), -1).cpu()
        table = torch.stack(self._ranks.gather(own)).mean(dim=0).tolist()
        for epoch, values in zip(epochs, table, strict=True):
            record = dict(zip(terms, values, strict=True))
            if not math.isfinite(record["loss"]):
                raise FloatingPointError(
                    f"The loss became {record['loss']} in epoch {epoch} of {stage}. "
                    "Lower the learning rate, or scale the views."
                )
            self._records.append({"stage": stage, "epoch": epoch, **record})

    def step(
        self,
        optimizer: torch.optim.Optimizer,
        terms: dict[str, Tensor],
        weights: dict[str, float] | None = None,
        max_norm: float | None = None,
    ) -> None:
        """Take one optimiser step on the sum of `terms`, each times its weight or else 1."""
        loss = torch.stack([(weights or {}).get(name, 1) * t for name, t in terms.items()]).sum()
        optimizer.zero_grad()
        loss.backward()
        if max_norm is not None:
            _clip(optimizer, max_norm)
        optimizer.step()
        self._steps.append({name: term.detach() for name, term in {"loss": loss, **terms}.items()})

    def table(self) -> pd.DataFrame:
        """One row for each epoch: stage, epoch, loss and the loss's terms."""
        return pd.DataFrame(self._records)


def adam(parameters: Iterable[Any], learning_rate: float) -> torch.optim.Adam:
    """Adam in its fused form, which passes over the weights once."""
    return torch.optim.Adam(parameters, lr=learning_rate, fused=True)


def _clip(optimizer: torch.optim.Optimizer, max_norm: float) -> None:
    """Make the next step of fused Adam act as after `clip_grad_norm_`, with one pass less.

    That pass costs `SI3.paper` a twentieth of its time. Fused optimisers divide gradients by their
    ``grad_scale``, as they do for `GradScaler`; a test holds this to `clip_grad_norm_`.
    """
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    gradients = [p.grad.ravel() for p in parameters if p.grad is not None]
    norm = torch.stack([gradient @ gradient for gradient in gradients]).sum().sqrt()
    vars(optimizer)["grad_scale"] = (norm / max_norm).clamp_min(1)
