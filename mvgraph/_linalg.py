"""Linear algebra on NumPy arrays, done by PyTorch.

After a call, the threads of NumPy's BLAS keep spinning and take the cores from PyTorch's. In a fit
of a few thousand samples, which goes to and fro between the two, that would double the time.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch


def product(a: Any, b: Any) -> Any:
    """``a @ b`` for two NumPy or SciPy matrices."""
    if sp.issparse(a) or sp.issparse(b):
        return a @ b
    left, right = (torch.from_numpy(np.require(x, np.result_type(a, b), "W")) for x in (a, b))
    return (left @ right).numpy()


def eigenpairs(symmetric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues, largest first, and the eigenvectors as columns."""
    values, vectors = torch.linalg.eigh(torch.from_numpy(symmetric))
    return values.flip(0).numpy(), vectors.flip(1).numpy()
