"""Text columns of a table as categories: one 0/1 column for each level, and the way back."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from mvgraph._memory import check_memory

MOST_LEVELS = 30
_MANY_MEASUREMENTS = 8  # beside so many, a few text columns describe the samples
_SEX = ("sex", "gender")  # the one text column of many a small clinical table
_CLASS_NAME = re.compile(
    r"y|(.*[\W_])?(labels?|class(es)?|target|clusters?|(sub|cell.?|pheno)type|species|diagnosis)|"
    r"group|condition|disease|outcome",
    re.I,
)
_QUANTITY = re.compile(r"[<>≤≥~$€£=]*\s*[-+−]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*%?", re.I)


def is_class_name(name: Hashable) -> bool:
    """Whether a column is headed as known classes often are."""
    return _CLASS_NAME.fullmatch(str(name)) is not None


def doubtful_columns(table: pd.DataFrame) -> dict[Hashable, str]:
    """The text columns that cannot be taken for categories unasked, each with the reason."""
    text = set(_text_columns(table))
    numeric, reasons = table.shape[1] - len(text), {}
    many = numeric >= max(_MANY_MEASUREMENTS, 3 * len(text))
    for j, (name, column) in enumerate(table.items()):
        if j not in text or isinstance(column.dtype, pd.CategoricalDtype):
            continue
        cells = column.to_numpy(dtype=object)
        cells = cells[pd.notna(cells)]
        if pd.api.types.infer_dtype(cells) not in ("string", "mixed", "mixed-integer"):
            reasons[name] = f"holds {column.dtype}, not numbers"
        elif any(map(_QUANTITY.fullmatch, levels := set(map(str, cells)))):
            reasons[name] = "holds numbers as text, or text among numbers"
        elif len(levels) > min(MOST_LEVELS, len(cells) / 2):
            reasons[name] = f"holds {len(levels):,} different texts in {len(cells):,} cells"
        elif many or is_class_name(name) or (len(text) == 1 and str(name).lower() not in _SEX):
            reasons[name] = "holds text that may be the samples' classes, and no feature"
    return reasons


def _text_columns(table: pd.DataFrame) -> list[int]:
    """The positions of the columns that hold anything but numbers."""
    return [
        j
        for j, (_, column) in enumerate(table.infer_objects().items())
        if column.dtype.kind not in "biuf"
        and len(known := column.array[~column.array.isna()])
        and pd.api.types.infer_dtype(np.asarray(known)) != "boolean"
    ]


def encode(view: str, table: pd.DataFrame) -> tuple[np.ndarray, pd.Index, np.ndarray | None]:
    """Turn a table into numbers, with NaN in all of a category's columns where it is unknown.

    Returns
    -------
    tuple
        The values; their columns' names, which are ``column=level`` for a level; and for each
        column None or ``(column, level)``, unless the table has no category at all.
    """
    text = set(_text_columns(table))
    if not text:
        return table.to_numpy(dtype=np.float64, na_value=np.nan), table.columns, None
    if doubts := doubtful_columns(table):
        listed = " ".join(f"Column {c!r} of view {view!r} {why}." for c, why in doubts.items())
        raise ValueError(
            f"{listed} Drop such a column, give it as obs=, or make it the index if it holds the "
            "sample IDs. To use it as a feature, convert it to numbers or with .astype('category')."
        )
    blocks, names, levels = [], [], list[Any]()
    for j, (name, column) in enumerate(table.items()):
        if j not in text:
            blocks.append(column.to_numpy(dtype=np.float64, na_value=np.nan)[:, None])
            names.append(name)
            levels.append(None)
            continue
        coded = pd.Categorical(column).remove_unused_categories()
        count = len(coded.categories)
        check_memory(f"Column {name!r}, of {count:,} levels,", 24 * count * len(coded), "Drop it.")
        codes = coded.codes[:, None]
        blocks.append(np.where(codes < 0, np.nan, codes == np.arange(count)))
        names += [level_name(name, level) for level in coded.categories]
        levels += [(name, level) for level in coded.categories.tolist()]
    header = pd.Index(names, dtype=object, tupleize_cols=False)
    return np.hstack(blocks), header, np.fromiter(levels, dtype=object, count=len(levels))


def level_name(category: Hashable, level: Any) -> str:
    """One unknown cell turns a column of whole numbers into floats, and must not rename them."""
    whole = isinstance(level, float | np.floating) and float(level).is_integer()
    return f"{category}={int(level) if whole else level}"


def level_columns(levels: np.ndarray | None) -> dict[Hashable, list[int]]:
    """For each category, the positions of its columns."""
    groups: dict[Hashable, list[int]] = {}
    for j, level in enumerate(() if levels is None else levels):
        if level is not None:
            groups.setdefault(level[0], []).append(j)
    return groups
