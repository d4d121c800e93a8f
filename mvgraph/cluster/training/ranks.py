"""The processes that train one network together. By default there is just this one."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch import distributed as dist
from torch.nn.parallel import DistributedDataParallel

from mvgraph._checks import check_choice


@dataclass(frozen=True)
class Ranks:
    """This process's place in PyTorch's default process group."""

    rank: int = 0
    size: int = 1

    @classmethod
    def of(cls, distributed: bool) -> "Ranks":
        check_choice("distributed", distributed, (False, True))
        if not distributed:
            return cls()
        if not (dist.is_available() and dist.is_initialized()):
            raise ValueError(
                "distributed=True needs a process group. Start the script with torchrun, and call "
                "torch.distributed.init_process_group() before fit."
            )
        return cls(dist.get_rank(), dist.get_world_size())

    def share(self, rows: Tensor) -> Tensor:
        """This rank's part of a batch: at least one row, since every rank must take every step."""
        return rows[self.rank % len(rows) :: self.size]

    def gather[Result](self, value: Result) -> list[Result]:
        """Every rank's `value`."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def from_first[Result](
        self, compute: Callable[[], Result], generator: torch.Generator
    ) -> Result:
        """Run `compute` on the first rank, and give all its result and its state of `generator`.

        Ranks that each clustered for themselves could round differently, and then number the
        clusters differently.
        """
        if self.size == 1:
            return compute()
        message: list[Any] = [None, None]
        if self.rank == 0:
            result, buffer = compute(), io.BytesIO()
            torch.save(result, buffer)
            message = [buffer.getvalue(), generator.get_state()]
        dist.broadcast_object_list(message)
        if self.rank > 0:
            # Tensors on the first rank's GPU come to this rank's own.
            places = {f"cuda:{i}": "cuda" for i in range(torch.cuda.device_count())}
            result = torch.load(io.BytesIO(message[0]), places, weights_only=False)
            generator.set_state(message[1])
        return result

    def parallel[Result](
        self, loss: Callable[..., Result], *modules: nn.Module
    ) -> Callable[..., Result]:
        """Give all ranks the first one's `modules`, and have `loss` average their gradients."""
        if self.size == 1:
            return loss
        # A stage or an ablation may leave parameters out of the loss.
        return DistributedDataParallel(_Loss(loss, modules), find_unused_parameters=True)


class _Loss(nn.Module):
    def __init__(self, loss: Callable[..., Any], modules: tuple[nn.Module, ...]) -> None:
        super().__init__()
        self.parts, self.loss = nn.ModuleList(modules), loss

    def forward(self, *arguments: Any) -> Any:
        return self.loss(*arguments)
