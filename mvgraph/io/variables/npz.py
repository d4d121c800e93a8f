"""The arrays of NumPy's .npz and .npy files, loaded without pickle."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from mvgraph.io.files import check_fits, parsing


def load_npz(path: Path) -> dict[str, Any]:
    """Load each array by name. A .npy file or a saved sparse matrix is named after the file."""
    try:
        with parsing(path, "a NumPy file"), path.open("rb") as file:
            check_fits(path, 2 * path.stat().st_size)
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {path.stem: loaded}
            check_fits(path, 2 * sum(member.file_size for member in loaded.zip.infolist()))
            if {"format", "shape", "data"} <= set(loaded):
                return {path.stem: sp.csr_array(sp.load_npz(path))}
            return dict(loaded)
    except ValueError as error:
        if "pickle" not in str(error.__cause__):
            raise
        # NumPy's own message advises turning pickle on.
        raise ValueError(
            f"{path} holds pickled objects, which could run code, or is not a NumPy file. "
            "Save each view as a plain array with numpy.savez."
        ) from None
