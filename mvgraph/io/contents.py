"""What every reader hands back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mvgraph.io.options import Options


@dataclass
class Part:
    """One view with its samples in rows, before it is joined with the others."""

    name: str
    origin: str  # the file or object, as errors name it
    values: Any  # a 2-D NumPy or SciPy array, or a DataFrame that has categories
    ids: pd.Index | None = None
    columns: pd.Index | None = None
    options: Options = field(default_factory=Options)
    row_numbers: bool = False  # the IDs only count the rows
    turned: bool = False  # a table had the samples in columns


@dataclass
class Contents:
    """Everything that was understood of one file, sheet or object."""

    parts: list[Part]
    labels: pd.Series | None = None  # by sample ID, or else by position under a RangeIndex
    mask: np.ndarray | None = None
    obs: list[pd.Series] = field(default_factory=list)  # indexed like the labels
