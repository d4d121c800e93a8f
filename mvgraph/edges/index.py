"""The index under every neighbour search."""

import torch
from torch import Tensor

from mvgraph._memory import check_memory
from mvgraph._random import fixed_sample
from mvgraph.edges.effort import Effort
from mvgraph.edges.exact import exact_search, faiss
from mvgraph.edges.ivf import InvertedFile

_BATCH = 2**18  # queries that are sorted by cell together


class Index:
    """The rows of a finite float32 matrix, made ready for many searches.

    On a GPU, and without FAISS, the search is always exact. What a query finds does not depend on
    the other queries.

    Parameters
    ----------
    base
        ``[N, d]`` rows, taken as they are.
    k
        The number of neighbours for which an approximate search is tuned.
    inner_product
        Rank by the largest inner product, or else by the smallest distance.
    effort
        When the search is approximate, and how closely.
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
        effort: Effort,
        trials: Tensor | None = None,
        steering: Tensor | None = None,
    ) -> None:
        self.size, self.device, self.inner_product = len(base), base.device, inner_product
        # Ties go to the first rows, which in a file sorted by class would all be of one class.
        base, order, self.cells = base.detach(), fixed_sample(len(base), len(base)), None
        self.exact_rows, can_approximate = effort.exact_rows, faiss is not None and base.is_cpu
        if can_approximate and not effort.is_exact(len(base)) and len(base) >= effort.smallest_cell:
            self.cells = InvertedFile(
                base.contiguous(), order, k, inner_product, effort, trials, steering
            )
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
        if self.cells is not None and (among is None or among.sum() > self.exact_rows):
            parts = queries.split(_BATCH)
            table = torch.cat([self.cells.search(self.base, part, k, among) for part in parts])
        elif among is None:
            table = exact_search(self.base, queries, k, self.inner_product)
        else:
            rows = among.nonzero().ravel()
            table = rows[exact_search(self.base[rows], queries, k, self.inner_product)]
        return self.order[table]
