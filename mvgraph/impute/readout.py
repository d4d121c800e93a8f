"""The way back from a view's codes to its columns, in the user's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from mvgraph._linalg import eigenpairs, product
from mvgraph.features.columns import column_means, fill_cells, in_parts, known_counts, summarize

_RANK_TOLERANCE = 1e-8  # of a correlation matrix's eigenvalues; below it lies float32's rounding


@dataclass
class ReadOut:
    """The regression of a view's columns on its codes: ``x ≈ mean + z @ loadings``.

    The factors z are the whitened codes, so this is also a factor model of the view.
    """

    centre: np.ndarray  #: ``[w]`` mean code
    whitening: np.ndarray  #: ``[w, r]``, from centred codes to factors
    loadings: np.ndarray  #: ``[r, d]``
    mean: np.ndarray  #: ``[d]``; NaN for a column with no known cell
    variance: np.ndarray
    residual: np.ndarray  #: the part of `variance` that the factors leave
    low: np.ndarray
    high: np.ndarray
    count: int  #: the rows that it was learned from

    @classmethod
    def fit(cls, x: Any, codes: np.ndarray) -> "ReadOut":
        """Learn from a view's observed rows, as NumPy or SciPy CSR, and from their codes."""
        count, centre = len(codes), codes.mean(axis=0, dtype=np.float64)
        codes = codes - centre
        whitening = _whitening(product(codes.T, codes) / count)
        factors = (product(codes, whitening) / count).astype(np.float32)

        mean, known = column_means(x), known_counts(x)
        x = fill_cells(x, mean)
        _, spread, low, high = summarize(in_parts(x))
        loadings = product(factors.T, x if sp.issparse(x) else x - mean)  # factors are centred
        variance = np.where(high > low, spread * count / np.maximum(known, 1), 0)
        residual = (variance - np.square(loadings, dtype=np.float64).sum(axis=0)).clip(0)
        mean[known == 0] = np.nan
        return cls(centre, whitening, loadings, mean, variance, residual, low, high, count)

    def rows(self, codes: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ``[M, d]`` values for predicted `codes`, and each column's standard deviation.

        `errors` is ``[m, w]``: how far off such predictions were on held-out rows. One more row
        counts as wholly unexplained, so that few rows, or none, give no false certainty.
        """
        errors = product(errors, self.whitening)
        spread = (product(errors.T, errors) + np.eye(errors.shape[1])) / (len(errors) + 1)
        variance = (product(spread, self.loadings) * self.loadings).sum(axis=0) + self.residual
        factors = product(codes - self.centre, self.whitening).astype(np.float32)
        return self._finish(product(factors, self.loadings), variance, slice(None))

    def fill(self, values: np.ndarray, deviations: np.ndarray, rows: np.ndarray) -> None:
        """Fill the NaN cells in `rows`, in place, by the posterior given each row's other cells."""
        rank = len(self.loadings)
        # As above, one more row is wholly unexplained. It also keeps the noise above zero.
        noise = (self.count * self.residual + self.variance) / max(self.count - rank, 1)
        noise *= 1 + rank / self.count  # the loadings are estimates too
        weighted = self.loadings / np.where(noise > 0, noise, np.inf)
        complete = np.eye(rank) + weighted @ self.loadings.T
        for row in rows:
            gaps = np.isnan(values[row])
            loadings = self.loadings[:, gaps]
            gain = np.linalg.solve(complete - weighted[:, gaps] @ loadings.T, loadings)
            evidence = weighted @ np.nan_to_num(values[row].astype(np.float64) - self.mean)
            variance = (gain * loadings).sum(axis=0) + noise[gaps]
            values[row, gaps], deviations[row, gaps] = self._finish(evidence @ gain, variance, gaps)

    def _finish(
        self, offsets: np.ndarray, variance: np.ndarray, columns: np.ndarray | slice
    ) -> tuple[np.ndarray, np.ndarray]:
        """Uncentre and clip; widen the variance for the error of the mean that it is about."""
        mean = self.mean[columns]
        deviation = np.sqrt(variance * (self.count + 1) / max(self.count - 1, 1))
        offsets = offsets.astype(np.result_type(offsets, mean), copy=False)
        offsets += mean
        values = offsets.clip(self.low[columns], self.high[columns], out=offsets)
        return values, np.where(np.isnan(mean), np.nan, deviation)


def _whitening(covariance: np.ndarray) -> np.ndarray:
    """A map to uncorrelated factors of variance 1, one for each direction that varies."""
    variance = covariance.diagonal()
    scale = np.where(variance > 0, variance, np.inf) ** -0.5
    values, axes = eigenpairs(covariance * scale * scale[:, None])
    kept = values > _RANK_TOLERANCE
    return scale[:, None] * axes[:, kept] / np.sqrt(values[kept])
