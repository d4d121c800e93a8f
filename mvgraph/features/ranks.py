"""Order statistics of the columns of a NumPy array or SciPy CSR array."""

from typing import Any

import numpy as np
import scipy.sparse as sp


class SortedColumns:
    """Each column's known cells in rising order. A sparse matrix's zeros are never written out.

    Examples
    --------
    >>> columns = SortedColumns(sp.csr_array([[3.0], [0.0], [np.nan], [-1.0]]))
    >>> [float(columns.at(rank)[0]) for rank in range(3)], int(columns.below(np.ones(1))[0])
    ([-1.0, 0.0, 3.0], 2)
    """

    def __init__(self, x: Any) -> None:
        size, width = x.shape
        if sp.issparse(x):
            x = sp.csc_array(x)
            self._stored = np.diff(x.indptr)
            order = x.data.argsort()
            owners = np.arange(width, dtype=np.min_scalar_type(width)).repeat(self._stored)
            self._values = x.data[order[owners[order].argsort(kind="stable")]]
        else:
            self._stored, self._values = np.full(width, size), np.sort(x.T, axis=1).ravel()
        self._starts, self._zeros = self._stored.cumsum() - self._stored, size - self._stored
        self._values = np.append(self._values, np.array(np.nan, self._values.dtype))
        self._negatives = self._count(np.less, np.zeros(width))
        #: The number of each column's cells that are not NaN.
        self.known = self._count(np.less_equal, np.full(width, np.inf)) + self._zeros

    def _count(self, compare: Any, bounds: np.ndarray) -> np.ndarray:
        """How many stored values of each column come before its bound, by bisection."""
        low, high = np.zeros_like(self._stored), self._stored
        for _ in range(int(self._stored.max()).bit_length()):
            middle = (low + high) // 2
            before = compare(self._values[self._starts + middle], bounds) & (low < high)
            low, high = np.where(before, middle + 1, low), np.where(before, high, middle)
        return low

    def at(self, ranks: Any) -> np.ndarray:
        """Each column's value at a rank from 0, held within its known cells; 0 if it has none."""
        ranks = np.clip(ranks, 0, np.maximum(self.known - 1, 0)).astype(np.int64)
        places = np.where(ranks < self._negatives, ranks, ranks - self._zeros)
        implicit = (ranks >= self._negatives) & (places < self._negatives)
        return np.where(
            implicit | (self.known == 0), 0, self._values[self._starts + places.clip(0)]
        )

    def quantile(self, share: Any) -> np.ndarray:
        return self.at(np.round(share * (self.known - 1)))

    def below(self, bounds: np.ndarray) -> np.ndarray:
        """How many cells of each column are less than its bound."""
        return self._count(np.less, bounds) + self._zeros * (bounds > 0)

    def above(self, bounds: np.ndarray) -> np.ndarray:
        """How many are greater."""
        return self.known - self._count(np.less_equal, bounds) - self._zeros * (bounds >= 0)
