"""Helpers that the training loops share: device, randomness, progress and the loss history."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import pandas as pd
import torch
from torch import Tensor
from tqdm import tqdm

Built = TypeVar("Built")


def pick_device(device: str | torch.device) -> torch.device:
    """Resolve ``"auto"`` to CUDA where there is one."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if torch.device(device).type == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"device is {device!r}, but PyTorch finds no CUDA device. Use 'auto'.")
    return torch.device(device)


def draw_seed(generator: torch.Generator) -> int:
    """A seed for a library that takes no torch generator."""
    return int(torch.randint(2**31 - 1, (), generator=generator))


def build_seeded(build: Callable[[], Built], generator: torch.Generator) -> Built:
    """Initialise modules, which draw from the global generator, and leave that as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(draw_seed(generator))
        return build()


def batches(rows: Tensor, size: int, generator: torch.Generator) -> tuple[Tensor, ...]:
    """Shuffle `rows` into the fewest batches of at most `size`, all about equally large."""
    shuffled = rows[torch.randperm(len(rows), generator=generator).to(rows.device)]
    return shuffled.tensor_split(-(-len(rows) // size))


class History:
    """Counts epochs under a progress bar, and records the mean of each loss term in each."""

    def __init__(self, progress: bool | None) -> None:
        self._disable = None if progress is None else not progress
        self._records: list[dict[str, Any]] = []
        self._steps: list[dict[str, Tensor]] = []

    def epochs(self, stage: str, count: int) -> Iterator[int]:
        """Yield the epochs of a stage; raise after one whose loss is not finite."""
        with tqdm(range(count), stage, leave=False, disable=self._disable, unit="epoch") as bar:
            for epoch in bar:
                yield epoch
                means = {
                    term: torch.stack([step[term] for step in self._steps]).mean()
                    for term in self._steps[0]
                }
                self._steps.clear()
                if not means["loss"].isfinite():
                    raise FloatingPointError(
                        f"The loss became {float(means['loss'])} in epoch {epoch + 1} of {stage}. "
                        "Lower the learning rate, or scale the views."
                    )
                record = {term: float(value) for term, value in means.items()}
                self._records.append({"stage": stage, "epoch": epoch + 1, **record})
                bar.set_postfix(loss=f"{record['loss']:.4g}", refresh=False)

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

    Fused optimisers divide gradients by their ``grad_scale``, as they do for `GradScaler`.
    """
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    gradients = [p.grad.ravel() for p in parameters if p.grad is not None]
    norm = torch.stack([gradient @ gradient for gradient in gradients]).sum().sqrt()
    vars(optimizer)["grad_scale"] = (norm / max_norm).clamp_min(1)
