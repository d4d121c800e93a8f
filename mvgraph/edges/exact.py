"""Exact searches, and the one place that decides whether FAISS is used."""

import importlib
import sys
from functools import cache
from typing import Any

import torch
from torch import Tensor

# On macOS the wheels of PyTorch and FAISS each bring an OpenMP, and two in one process crash.
if sys.platform == "darwin":
    faiss = None
else:
    import faiss

_CPU_TILE, _GPU_TILE = 2**23, 2**27  # pairs at a time
_LARGEST_GPU_K = 2048


def exact_search(base: Tensor, queries: Tensor, k: int, inner_product: bool) -> Tensor:
    """``[M, k]`` rows of `base`, best first: by largest inner product, or by smallest distance."""
    if faiss is not None:
        metric = faiss.METRIC_INNER_PRODUCT if inner_product else faiss.METRIC_L2
        if base.is_cpu:
            return torch.from_numpy(faiss.knn(queries.numpy(), base.numpy(), k, metric=metric)[1])
        if base.is_cuda and k <= _LARGEST_GPU_K and faiss.get_num_gpus() > 0:
            with torch.cuda.device(base.device):
                return faiss.knn_gpu(_gpu_resources(), queries, base, k, metric=metric)[1]
    return tiled_search(base, queries, k, inner_product)


def tiled_search(base: Tensor, queries: Tensor, k: int, inner_product: bool) -> Tensor:
    """`exact_search` in PyTorch alone, which never leaves the device."""
    bias = base.new_zeros(len(base)) if inner_product else base.square().sum(dim=1) / -2
    tiles = queries.split(max(1, (_CPU_TILE if base.is_cpu else _GPU_TILE) // len(base)))
    return torch.cat([torch.addmm(bias, tile, base.T).topk(k).indices for tile in tiles])


@cache
def _gpu_resources() -> Any:
    importlib.import_module("faiss.contrib.torch_utils")  # lets knn_gpu take CUDA tensors
    return faiss.StandardGpuResources()
