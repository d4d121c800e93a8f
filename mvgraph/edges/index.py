"""The index under every neighbour search. This is the only module that imports FAISS."""

import importlib
import math
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import faiss
import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mvgraph._checks import check_choice
from mvgraph._memory import check_memory, row_slices

EXACT_ROWS = 10_000  # about where an inverted file starts to be quicker
THOROUGH, QUICK = 16_384, 1_024  # rows that an approximate search may compare with each query

_RECALL = 0.97  # aimed at on the trial queries, so that other queries get 0.95
_TRIALS = 256
_SMALLEST_CELL = 96
_BATCH = 2**18  # queries that are sorted by cell together
_THREAD_QUERIES = 1024  # fewer are not worth another thread
_CELL_TILE, _CPU_TILE, _GPU_TILE = 2**18, 2**23, 2**27  # pairs at a time
_LARGEST_GPU_K = 2048
_NOT_FINITE = "Cannot search for neighbours among values that are not finite."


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
        # Ties go to the first rows, which in a file sorted by class would all be of one class.
        base, order, self.cells = base.detach(), spaced_rows(len(base), len(base)), None
        if not is_exact(exact, len(base)) and base.is_cpu and len(base) >= _SMALLEST_CELL:
            self.cells = _Cells(base.contiguous(), order, k, inner_product, scan, trials, steering)
            order = self.cells.order
        self.order = order.to(self.device)
        self.base = base.index_select(0, self.order)

    def search(self, queries: Tensor, k: int, among: Tensor | None = None) -> Tensor:
        """``[M, ≤ k]`` row numbers, best first, from all rows or those flagged in `among`."""
        k = min(int(k), self.size if among is None else int(among.sum()))
        if k == 0 or len(queries) == 0:
            return torch.empty(len(queries), k, dtype=torch.long, device=self.device)
        size = 40 * len(queries) * k
        check_memory(f"Finding {len(queries):,} × {k:,} neighbours", size, "Lower k.", self.device)
        queries = queries.detach().to(self.device).contiguous()
        among = None if among is None else among[self.order]
        if self.cells is not None and (among is None or among.sum() > EXACT_ROWS):
            parts = queries.split(_BATCH)
            table = torch.cat([self.cells.search(self.base, part, k, among) for part in parts])
        elif among is None:
            table = _exact_search(self.base, queries, k, self.inner_product)
        else:
            rows = among.nonzero().ravel()
            table = rows[_exact_search(self.base[rows], queries, k, self.inner_product)]
        return self.order[table]


def spaced_rows(size: int, count: int) -> Tensor:
    """At most `count` of `size` rows, the same ones each time, in step with no order of a file."""
    return torch.from_numpy(np.random.default_rng(0).choice(size, min(size, count), replace=False))


def tiled_search(base: Tensor, queries: Tensor, k: int, inner_product: bool) -> Tensor:
    """Exact search in PyTorch alone, which never leaves the device."""
    bias = base.new_zeros(len(base)) if inner_product else base.square().sum(dim=1) / -2
    tiles = queries.split(max(1, (_CPU_TILE if base.is_cpu else _GPU_TILE) // len(base)))
    return torch.cat([torch.addmm(bias, tile, base.T).topk(k).indices for tile in tiles])


def _exact_search(base: Tensor, queries: Tensor, k: int, inner_product: bool) -> Tensor:
    metric = faiss.METRIC_INNER_PRODUCT if inner_product else faiss.METRIC_L2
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


def _distinct_first(base: Tensor, order: Tensor) -> tuple[Tensor, int]:
    """`order` with the repeats of earlier rows moved to its end, and the number of the others."""
    direction = torch.randn(base.shape[1], generator=torch.Generator().manual_seed(0))
    hashes = torch.cat([(base[rows] * direction).sum(dim=1) for rows in row_slices(*base.shape)])
    if not hashes.isfinite().all():
        raise ValueError(_NOT_FINITE)
    repeat = torch.from_numpy(pd.Index(hashes[order].numpy()).duplicated())
    return torch.cat([order[~repeat], order[repeat]]), int((~repeat).sum())


class _Cells:
    """An inverted file: k-means cells, of which a query reads as few as the trial queries needed.

    It searches the rows of `base` once they are put in `order`, which is cell by cell. They are
    not compressed: product quantisation cannot tell the rows of a tight cluster apart.
    """

    def __init__(
        self,
        base: Tensor,
        shuffled: Tensor,
        k: int,
        inner_product: bool,
        scan: int,
        trials: Tensor | None,
        steering: Tensor | None,
    ) -> None:
        size, width = base.shape
        check_memory(f"Indexing {size:,} × {width:,} values", 6 * base.numel(), "Reduce the width.")
        order, distinct = _distinct_first(base, shuffled)
        root = math.isqrt(size)  # more cells cost more to fill, but a scan should cover some dozens
        count = min(max(root, 32 * size // scan), 2 * root, size // _SMALLEST_CELL, distinct)
        sample = base[order[: min(24 * count, distinct)]]
        kmeans = faiss.Kmeans(width, count, niter=4, min_points_per_centroid=1)
        kmeans.train(sample.numpy())
        self.centres = torch.from_numpy(kmeans.centroids)
        cells = _exact_search(self.centres, base, 1, inner_product=False)[:, 0]
        self.order = order[cells[order].argsort(stable=True)]
        self.starts = [0, *cells.bincount(minlength=count).cumsum(0).tolist()]
        self.inner_product, self.steered = inner_product, steering is not None and inner_product
        if steering is not None:
            self.centres = self.centres * steering

        trials = sample[:_TRIALS] if trials is None else trials
        homes = cells[tiled_search(base, trials, min(k + 1, size), inner_product)[:, 1:]]
        ranks = _exact_search(self.centres, trials, count, self.steered).argsort(dim=1)
        needed = np.quantile(ranks.gather(1, homes).numpy(), _RECALL, method="higher") + 1
        scan = max(scan, 8 * k)
        self.probes = int(min(needed, math.ceil(scan * count / size)))
        self.longest = 4 * scan  # identical rows share one cell, which could hold most of them

    def search(self, rows: Tensor, queries: Tensor, k: int, among: Tensor | None) -> Tensor:
        """``[M, k]`` places in `rows`. A query whose cells hold too few looks into more."""
        table, count = torch.full((len(queries), k), -1), len(self.centres)
        thinning = 1 if among is None else len(rows) / int(among.sum())
        probes = min(math.ceil(self.probes * thinning), count)
        while len(short := (table[:, -1] < 0).nonzero().ravel()):
            if probes >= 2 * count:
                raise ValueError(_NOT_FINITE)
            points = queries if len(short) == len(queries) else queries[short]
            cells = _exact_search(self.centres, points, min(probes, count), self.steered).numpy()
            # One cell is too little work for FAISS to share out, so each thread takes a region.
            threads = min(faiss.omp_get_max_threads(), math.ceil(len(short) / _THREAD_QUERIES))
            order = cells[:, 0].argsort()
            scan = partial(self._scan, rows.numpy(), points.numpy(), cells, k, among)
            with ThreadPoolExecutor(threads, initializer=_use_one_thread) as pool:
                found = np.concatenate(list(pool.map(scan, np.array_split(order, threads))))
            table[short[order]] = torch.from_numpy(found)
            probes *= 2
        return table

    def _scan(
        self,
        rows: np.ndarray,
        points: np.ndarray,
        cells: np.ndarray,
        k: int,
        among: Tensor | None,
        mine: np.ndarray,
    ) -> np.ndarray:
        """Compare each cell with all of the queries `mine` that read it, in one matrix product."""
        best = faiss.ResultHeap(len(mine), k)
        for probes in cells[mine, :1], cells[mine, 1:]:  # after the first, few rows enter the heap
            visited, counts = np.unique(probes, return_counts=True)
            visitors = np.unravel_index(probes.argsort(axis=None), probes.shape)[0]
            for cell, end, count in zip(visited.tolist(), counts.cumsum(), counts, strict=True):
                places = self._members(cell, among)[: max(self.longest, k)]
                if len(places) == 0:
                    continue
                block, tiles = rows.take(places, 0), math.ceil(count * len(places) / _CELL_TILE)
                for part in np.array_split(visitors[end - count : end], min(tiles, count)):
                    gaps = faiss.pairwise_distances(points.take(mine[part], 0), block)
                    if self.inner_product:
                        gaps -= np.einsum("ij,ij->i", block, block)
                    best.add_result_subset(part, gaps, places)
        best.finalize()
        return best.I

    def _members(self, cell: int, among: Tensor | None) -> np.ndarray:
        """Empty for −1, which is the cell that FAISS gives a query that is not finite."""
        start, end = self.starts[cell], self.starts[cell + 1]
        places = np.arange(start, end)
        return places if among is None else places[among.numpy()[start:end]]
