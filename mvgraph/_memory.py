"""How much memory is left, and how large work is cut to stay within it."""

import math
from functools import cache
from pathlib import Path

import psutil
import torch

_CELLS = 2**22  # of a matrix, to work on at a time
_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def check_memory(what: str, size: float, remedy: str, device: torch.device | None = None) -> None:
    """Refuse to allocate `size` bytes when the machine, or the CUDA `device`, has fewer to give."""
    if size > (available := available_memory(device)):
        raise MemoryError(
            f"{what} needs {_in_words(size)}, but {_in_words(available)} is free. {remedy}"
        )


def _in_words(size: float) -> str:
    for unit, bytes_in_it in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if size >= bytes_in_it:
            return f"{size / bytes_in_it:,.1f} {unit}"
    return f"{size:.0f} B"


def available_memory(device: torch.device | None = None) -> float:
    """Bytes left under the lowest of three caps: the machine's, the container's and `ulimit -v`."""
    if device is not None and device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    available = psutil.virtual_memory().available
    if psutil.LINUX:
        process = psutil.Process()
        used, addresses = process.memory_info(), process.rlimit(psutil.RLIMIT_AS)[0]
        available = min(available, _cgroup_limit() - used.rss)
        if addresses != psutil.RLIM_INFINITY:
            available = min(available, addresses - used.vms)
    return max(available, 0)


@cache
def _cgroup_limit() -> float:
    """The cap of a container or batch job, which the machine's own figures do not show."""
    files = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):  # versions 2 and 1
            name, own = "memory.limit_in_bytes" if controllers else "memory.max", Path(group[1:])
            files += [_CGROUPS / controllers / folder / name for folder in (own, *own.parents)]
    limits = [file.read_text().strip() for file in files if file.is_file()]
    return min((int(limit) for limit in limits if limit != "max"), default=math.inf)


def row_slices(rows: int, width: float) -> list[slice]:
    """Cut rows of `width` values each into runs whose temporaries stay small; at least one."""
    step = max(1, int(_CELLS / max(width, 1)))
    return [slice(start, start + step) for start in range(0, max(rows, 1), step)]
