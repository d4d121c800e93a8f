"""What the user asks of a reader, and what every reader hands back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Options:
    """The options of `read` that concern one file. `labels` and `mask` name something in it."""

    views: Sequence[str] | None = None
    labels: str | bool | None = None
    mask: str | bool | None = None
    fold: int | None = None
    transpose: bool | Collection[str] | None = None
    id_column: str | int | None = None
    header: bool | None = None
    decimal: str | None = None
    skip_columns: Collection[str] = ()
    na_values: Collection[str] = ()

    def transposes(self, view: str) -> bool | None:
        """Whether a view has its samples in columns; None if the user did not say."""
        if self.transpose is None or isinstance(self.transpose, bool):
            return self.transpose
        return view in self.transpose


@dataclass
class Part:
    """One view as it was found, before it is joined with the others."""

    name: str
    origin: str  # the file or object, as errors name it
    values: Any  # a 2-D NumPy or SciPy array
    ids: pd.Index | None = None
    columns: pd.Index | None = None
    oriented: bool = True  # false while the samples may yet turn out to be the columns
    doubtful_ids: bool = False  # whole numbers that could as well be a feature


@dataclass
class Contents:
    """Everything that was understood of one file or object."""

    parts: list[Part]
    labels: pd.Series | None = None  # by sample ID, or else by position under a RangeIndex
    mask: np.ndarray | None = None
    skipped: set[str] = field(default_factory=set)


def listing(names: Collection[Any], limit: int = 12) -> str:
    """Join the first few names for an error message."""
    shown = ", ".join(map(str, list(names)[:limit])) or "nothing"
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"
