"""Ridge regression that chooses its own penalty, and knows its leave-one-out predictions."""

import numpy as np

from mvgraph._linalg import eigenpairs, product


class Ridge:
    """Regress `y` on `x`, under the one of `penalties` that generalised cross-validation prefers.

    Penalties are in units of the mean eigenvalue of XᵀX. One eigendecomposition of that small
    matrix serves them all, and gives the leverages. scikit-learn's ``RidgeCV`` is slower, and keeps
    leave-one-out results for all rows or for none.

    Examples
    --------
    >>> x = np.arange(5.0)[:, None]
    >>> Ridge(x, 2 * x + 1, np.array([1e-4, 1.0]))(np.array([[10.0]])).round().tolist()
    [[21.0]]
    """

    def __init__(self, x: np.ndarray, y: np.ndarray, penalties: np.ndarray) -> None:
        self.count = len(x)
        self.centre, self.mean = x.mean(axis=0, dtype=float), y.mean(axis=0, dtype=float)
        x, y = x - self.centre, y - self.mean
        values, axes = eigenpairs(product(x.T, x))
        values, cross = values.clip(0), product(axes.T, product(x.T, y))
        inverse = 1 / (values + penalties[:, None] * (values.mean() or 1.0))
        error = np.square(y).sum() - (inverse * (2 - values * inverse)) @ np.square(cross).sum(1)
        freedom = self.count - 1 - inverse @ values
        root = np.sqrt(inverse[(error / freedom**2).argmin()])
        self.basis, self.weights = axes * root, root[:, None] * cross

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return product(self._whiten(x), self.weights) + self.mean

    def _whiten(self, x: np.ndarray) -> np.ndarray:
        return product(x - self.centre, self.basis)

    def left_out(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """For some of the training rows, what a fit without that row would predict."""
        leverage = np.square(self._whiten(x)).sum(axis=1) + 1 / self.count
        return y - (y - self(x)) / (1 - leverage[:, None])
