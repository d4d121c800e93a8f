"""The approximate search: an inverted file, on FAISS's k-means and kernels."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mvgraph._memory import check_memory, row_slices
from mvgraph.edges.effort import Effort
from mvgraph.edges.exact import exact_search, faiss, tiled_search

_THREAD_QUERIES = 1024  # fewer are not worth another thread
_CELL_TILE = 2**18  # pairs at a time
_NOT_FINITE = "Cannot search for neighbours among values that are not finite."


def _use_one_thread() -> None:
    faiss.omp_set_num_threads(1)  # OpenMP keeps this setting for each thread apart


def _distinct_first(base: Tensor, order: Tensor) -> tuple[Tensor, int]:
    """`order` with the repeats of earlier rows moved to its end, and the number of the others."""
    generator = torch.Generator().manual_seed(0)
    direction = torch.randn(base.shape[1], generator=generator, dtype=torch.float32)
    hashes = torch.cat([(base[rows] * direction).sum(dim=1) for rows in row_slices(*base.shape)])
    if not hashes.isfinite().all():
        raise ValueError(_NOT_FINITE)
    repeat = torch.from_numpy(pd.Index(hashes[order].numpy()).duplicated())
    return torch.cat([order[~repeat], order[repeat]]), int((~repeat).sum())


class InvertedFile:
    """An inverted file: k-means cells, of which a query reads as few as the trial queries needed.

    It searches the rows of `base` once they are put in `order`, which is cell by cell. They are
    not compressed: product quantisation cannot tell the rows of a tight cluster apart.

    FAISS's own ``IndexIVFFlat`` finds the same rows, but compares one query at a time. This scan
    compares a cell with all its queries in one matrix product, which is why it is quicker.
    """

    def __init__(
        self,
        base: Tensor,
        shuffled: Tensor,
        k: int,
        inner_product: bool,
        effort: Effort,
        trials: Tensor | None,
        steering: Tensor | None,
    ) -> None:
        size, width = base.shape
        check_memory(f"Indexing {size:,} × {width:,} values", 6 * base.numel(), "Reduce the width.")
        order, distinct = _distinct_first(base, shuffled)
        root = math.isqrt(size)  # more cells cost more to fill, but a scan should cover some dozens
        count = min(
            max(root, 32 * size // effort.scan), 2 * root, size // effort.smallest_cell, distinct
        )
        sample = base[order[: min(24 * count, distinct)]]
        kmeans = faiss.Kmeans(width, count, niter=4, min_points_per_centroid=1)
        kmeans.train(sample.numpy())
        self.centres = torch.from_numpy(kmeans.centroids)
        cells = exact_search(self.centres, base, 1, inner_product=False)[:, 0]
        self.order = order[cells[order].argsort(stable=True)]
        self.starts = [0, *cells.bincount(minlength=count).cumsum(0).tolist()]
        self.inner_product, self.steered = inner_product, steering is not None and inner_product
        if steering is not None:
            self.centres = self.centres * steering

        trials = sample[: effort.trials] if trials is None else trials
        homes = cells[tiled_search(base, trials, min(k + 1, size), inner_product)[:, 1:]]
        ranks = exact_search(self.centres, trials, count, self.steered).argsort(dim=1)
        needed = np.quantile(ranks.gather(1, homes).numpy(), effort.recall, method="higher") + 1
        scan = max(effort.scan, 8 * k)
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
            cells = exact_search(self.centres, points, min(probes, count), self.steered).numpy()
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
                for part in np.array_split(visitors[end - count : end], min(tiles, int(count))):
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
