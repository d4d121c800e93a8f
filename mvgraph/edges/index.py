"""The index under every neighbour search. This is the only module that imports FAISS."""

import importlib
import math
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import faiss
import numpy as np
import torch
from faiss.contrib.inspect_tools import get_invlist
from faiss.contrib.ivf_tools import add_preassigned
from torch import Tensor

from mvgraph._checks import check_choice
from mvgraph._memory import check_memory

EXACT_ROWS = 10_000  # about where an inverted file starts to be quicker
THOROUGH, QUICK = 16_384, 1_024  # rows that an approximate search may compare with each query

_RECALL = 0.97  # aimed at on the trial queries, so that other queries get 0.95
_TRIALS = 256
_SMALLEST_CELL = 96
_BATCH = 2**18  # queries that are sorted by cell together
_THREAD_QUERIES = 1024  # fewer are not worth another thread
_CELL_TILE, _CPU_TILE, _GPU_TILE = 2**18, 2**23, 2**27  # pairs at a time
_LARGEST_GPU_K = 2048


def is_exact(exact: bool | None, rows: int) -> bool:
    """Resolve the option `exact`, whose default goes by the number of rows."""
    check_choice("exact", exact, (None, True, False))
    return rows <= EXACT_ROWS if exact is None else exact


class Index:
    """The rows of a finite float32 matrix, made ready for many searches.

    On a GPU the search is always exact. What a query finds does not depend on the other queries.

    Parameters
    ----------
    base
        ``[N, d]`` rows, taken as they are.
    k
        The number of neighbours for which an approximate search is tuned.
    inner_product
        Rank by the largest inner product, or else by the smallest distance.
    exact
        By default, up to `EXACT_ROWS` rows.
    scan
        About the most rows that an approximate search compares with one query.
    trials, steering
        For queries that are unlike the rows of `base`: some typical ones to tune the search on,
        and ``[d]`` weights on the columns for choosing the cells in which to look.
    """

    def __init__(
        self,
        base: Tensor,
        k: int,
        *,
        inner_product: bool,
        exact: bool | None = None,
        scan: int = THOROUGH,
        trials: Tensor | None = None,
        steering: Tensor | None = None,
    ) -> None:
        self.size, self.device, self.inner_product = len(base), base.device, inner_product
        base = base.detach().contiguous()
        self.base, self.cells = base, None
        if not is_exact(exact, len(base)) and base.is_cpu and len(base) >= _SMALLEST_CELL:
            self.cells = _InvertedFile(base, k, inner_product, scan, trials, steering)
            self.base = base[:0].clone()

    def search(self, queries: Tensor, k: int, among: Tensor | None = None) -> Tensor:
        """``[M, ≤ k]`` row numbers, best first, from all rows or those flagged in `among`."""
        k = min(int(k), self.size if among is None else int(among.sum()))
        if k == 0 or len(queries) == 0:
            return torch.empty(len(queries), k, dtype=torch.long, device=self.device)
        size = 40 * len(queries) * k
        check_memory(f"Finding {len(queries):,} × {k:,} neighbours", size, "Lower k.", self.device)
        queries = queries.detach().to(self.device).contiguous()
        if self.cells is not None:
            return torch.cat([self.cells.search(part, k, among) for part in queries.split(_BATCH)])
        if among is None:
            return _exact_search(self.base, queries, k, self.inner_product)
        rows = among.nonzero().ravel()
        return rows[_exact_search(self.base[rows], queries, k, self.inner_product)]


def spaced_rows(size: int, count: int) -> Tensor:
    """At most `count` of `size` rows, the same ones each time, in step with no order of a file."""
    return torch.from_numpy(np.random.default_rng(0).choice(size, min(size, count), replace=False))


def tiled_search(base: Tensor, queries: Tensor, k: int, inner_product: bool) -> Tensor:
    """Exact search in PyTorch alone, which never leaves the device."""
    bias = base.new_zeros(len(base)) if inner_product else base.square().sum(dim=1) / -2
    tiles = queries.split(max(1, (_CPU_TILE if base.is_cpu else _GPU_TILE) // len(base)))
    return torch.cat([torch.addmm(bias, tile, base.T).topk(k).indices for tile in tiles])


def _metric(inner_product: bool) -> int:
    return faiss.METRIC_INNER_PRODUCT if inner_product else faiss.METRIC_L2


def _exact_search(base: Tensor, queries: Tensor, k: int, inner_product: bool) -> Tensor:
    metric = _metric(inner_product)
    if base.is_cpu:
        return torch.from_numpy(faiss.knn(queries.numpy(), base.numpy(), k, metric=metric)[1])
    if base.is_cuda and k <= _LARGEST_GPU_K and faiss.get_num_gpus() > 0:
        with torch.cuda.device(base.device):
            resources = _gpu_resources()
            return faiss.knn_gpu(resources, queries, base, k, metric=metric)[1]
    return tiled_search(base, queries, k, inner_product)


@cache
def _gpu_resources() -> Any:
    importlib.import_module("faiss.contrib.torch_utils")  # lets knn_gpu take CUDA tensors
    return faiss.StandardGpuResources()


def _use_one_thread() -> None:
    faiss.omp_set_num_threads(1)  # OpenMP keeps this setting for each thread apart


class _InvertedFile:
    """k-means cells, of which a query looks into as few as gave the trial queries their neighbours.

    Its rows are not compressed: product quantisation cannot tell the rows of a tight cluster apart.
    """

    def __init__(
        self,
        base: Tensor,
        k: int,
        inner_product: bool,
        scan: int,
        trials: Tensor | None,
        steering: Tensor | None,
    ) -> None:
        size, width = base.shape
        check_memory(f"Indexing {size:,} × {width:,} values", 6 * base.numel(), "Reduce the width.")
        fineness = 2 if scan <= QUICK else 1  # a short scan needs small cells
        count = min(size // _SMALLEST_CELL, round(fineness * math.sqrt(size)))
        centres = faiss.IndexFlatL2(width)
        index = self.index = faiss.IndexIVFFlat(centres, width, count, _metric(inner_product))
        index.cp.niter, index.cp.spherical, index.cp.min_points_per_centroid = 4, False, 1
        index.train(base[spaced_rows(size, 24 * count)].numpy())
        cells = centres.assign(base.numpy(), 1).ravel()
        for cell, members in enumerate(np.bincount(cells).tolist()):
            index.invlists.resize(cell, members)  # a cell that grew row by row would hold half more
        index.reset()
        add_preassigned(index, base.numpy(), cells)

        trials = base[spaced_rows(size, _TRIALS)] if trials is None else trials
        wanted = tiled_search(base, trials, min(k + 1, size), inner_product)
        homes = cells[wanted[:, 1:].numpy()]
        if steering is not None:
            means = centres.reconstruct_n() * steering.numpy()
            centres.reset()
            centres.add(means)
            centres.metric_type = index.metric_type
        ranks = centres.assign(trials.numpy(), count).argsort(axis=1)
        needed = np.quantile(np.take_along_axis(ranks, homes, axis=1), _RECALL, method="higher") + 1
        scan = max(scan, 8 * k)
        index.nprobe = int(min(needed, math.ceil(scan * count / size)))
        index.max_codes = 4 * scan  # identical rows share one cell, which could hold most of them

    def search(self, queries: Tensor, k: int, among: Tensor | None) -> Tensor:
        index, points = self.index, queries.numpy()
        table = np.full((len(points), k), -1)
        options: dict[str, Any] = {"nprobe": index.nprobe}
        if among is None:
            # One cell is too little work for FAISS to share out, so each thread takes a region.
            cells = index.quantizer.assign(points, index.nprobe)
            threads = min(faiss.omp_get_max_threads(), math.ceil(len(points) / _THREAD_QUERIES))
            order = cells[:, 0].argsort()
            with ThreadPoolExecutor(threads, initializer=_use_one_thread) as pool:
                parts = np.array_split(order, threads)
                found = pool.map(lambda part: self._scan(points[part], cells[part], k), parts)
                table[order] = np.concatenate(list(found))
        else:
            options["sel"] = faiss.IDSelectorBitmap(np.packbits(among.numpy(), bitorder="little"))
        while len(short := np.flatnonzero(table[:, -1] < 0)):  # FAISS pads too few hits with −1
            if options["nprobe"] > 2 * index.nlist:
                raise ValueError("Cannot search for neighbours among values that are not finite.")
            options["nprobe"] *= 2
            parameters = faiss.SearchParametersIVF(**options)
            table[short] = index.search(points[short], k, params=parameters)[1]
        return torch.from_numpy(table)

    def _scan(self, points: np.ndarray, cells: np.ndarray, k: int) -> np.ndarray:
        """Compare each cell with all its queries in one matrix product, where FAISS takes pairs."""
        index, best = self.index, faiss.ResultHeap(len(points), k)
        for probes in cells[:, :1], cells[:, 1:]:  # after the first cell, few rows enter the heap
            visited, counts = np.unique(probes, return_counts=True)
            visitors = np.unravel_index(probes.argsort(axis=None), probes.shape)[0]
            for cell, end, count in zip(visited.tolist(), counts.cumsum(), counts, strict=True):
                ids, codes = (a[: index.max_codes] for a in get_invlist(index.invlists, cell))
                if len(ids) == 0:
                    continue
                rows, tiles = codes.view(np.float32), math.ceil(count * len(ids) / _CELL_TILE)
                for part in np.array_split(visitors[end - count : end], min(tiles, count)):
                    gaps = faiss.pairwise_distances(points.take(part, axis=0), rows)
                    if index.metric_type == faiss.METRIC_INNER_PRODUCT:
                        gaps -= np.einsum("ij,ij->i", rows, rows)
                    best.add_result_subset(part, gaps, ids)
        best.finalize()
        return best.I
