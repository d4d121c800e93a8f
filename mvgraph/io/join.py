"""Make views from several files ready to be joined: turn them by their IDs, and check the IDs."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mvgraph.io.contents import Options, Part
from mvgraph.io.tables.head import FEATURE_NAME, ID_NAME

_DEFAULT_NAME = re.compile(r"(|v|x|f|pc|col|dim|var|feat|feature)[\W_]?\d+", re.I)
_HOW_TO_TURN = "pass transpose=True, or transpose=[names of those views]"


def orient(parts: Sequence[Part], options: Options, labelled: pd.Index | None) -> list[Part]:
    """Put the samples in rows. They lie along the axis whose names recur in the other files."""
    parts = [_turned(part, options.transposes(part.name)) for part in parts]
    return [
        part if part.oriented else _turned(part, _in_columns(part, others, labelled))
        for part in parts
        for others in [[other for other in parts if other is not part]]
    ]


def _turned(part: Part, transpose: bool | None) -> Part:
    if part.oriented or transpose is None:
        return part
    if not transpose:
        return replace(part, oriented=True)
    return Part(part.name, part.origin, part.values.T, part.columns, part.ids)


def _share(a: pd.Index | None, b: pd.Index | None) -> float:
    """The share of the shorter list of names that the other holds too."""
    if a is None or b is None or not len(a) or not len(b):
        return 0.0
    shorter, longer = sorted((a, b), key=len)
    return float(_among(shorter, longer).mean())


def _among(names: pd.Index, others: pd.Index) -> np.ndarray:
    """Like ``names.isin(others)``, but with the hash table that `others` keeps between calls."""
    return others.get_indexer(names) >= 0 if others.is_unique else names.isin(others)


def _in_columns(part: Part, others: list[Part], labelled: pd.Index | None) -> bool:
    by_row, by_column = _share(part.ids, labelled), _share(part.columns, labelled)
    if max(by_row, by_column) >= 0.5:
        return by_column > by_row
    for other in others:
        by_row = max(by_row, _share(part.ids, other.ids))
        by_column = max(by_column, _share(part.columns, other.ids))
        if not other.oriented:
            by_row = max(by_row, _share(part.ids, other.columns))
            shared = _share(part.columns, other.columns)
            if shared > by_column and not _same_features(part, other):
                by_column = shared
    if by_column > by_row and by_row < 0.1 and not _default_names(part):
        return True
    corner = "" if part.ids is None else part.ids.name or ""
    undecided = by_row < min(by_column, 0.5) and not _default_names(part)
    if undecided or (FEATURE_NAME.fullmatch(corner) and part.columns is not None):
        raise ValueError(
            f"{part.origin} may have its samples in columns. If so, {_HOW_TO_TURN}; "
            "if they are in rows, pass transpose=False."
        )
    return False


def _default_names(part: Part) -> bool:
    """Whether the columns are only numbered, as in V1, V2, …, which any two tables may share."""
    if part.columns is None or not all(map(_DEFAULT_NAME.fullmatch, part.columns[:50])):
        return False
    numbers = part.columns[:50].str.replace(r"\D", "", regex=True).map(int)
    return numbers[0] <= 1 and bool((np.diff(numbers) == 1).all())


def _same_features(a: Part, b: Part) -> bool:
    """Whether two tables that share column names look like the same features of other samples."""
    if a.ids is None or b.ids is None or a.columns is None or b.columns is None:
        return True
    forms = [_loosely(ids).str.replace(r"\d+", "0", regex=True).unique() for ids in (a.ids, b.ids)]
    if _share(*forms) >= 0.5:
        return True
    # Under a heading such as "sample", rows are samples, unless only the columns are numbered.
    corner, size = a.ids.name or "", min(len(a.columns), len(b.columns))
    numbered = [names.str.contains(r"\d").all() for names in (a.columns, a.ids.append(b.ids))]
    return (
        bool(ID_NAME.fullmatch(corner) and not FEATURE_NAME.fullmatch(corner))
        and a.columns[:size].equals(b.columns[:size])
        and numbered != [True, False]
    )


def _loosely(ids: pd.Index) -> pd.Index:
    """IDs without what R and spreadsheets change: case, punctuation and leading zeros."""
    plain = ids.astype(str).str.lower().str.replace(r"[\W_]+", ".", regex=True)
    return plain.str.replace(r"^x(?=\d)", "", regex=True).str.replace(
        r"(?<!\d)0+(?=\d)", "", regex=True
    )


def check_ids(parts: Sequence[Part], labelled: pd.Index | None, *, linked: bool) -> None:
    """Refuse IDs that would join the wrong rows. With `linked`, all views must hang together."""
    indexed = [(part, part.ids) for part in parts if part.ids is not None]
    for part, ids in indexed:
        others = [labelled, *(theirs for other, theirs in indexed if other is not part)]
        if part.doubtful_ids and not any(_confirms(ids, theirs) for theirs in others):
            raise ValueError(
                f"The first column of {part.origin} ({ids[0]}, …) could be sample IDs or a "
                "feature. Say which with id_column=0 or id_column=False."
            )
        if ids.has_duplicates:
            raise ValueError(
                f"{part.origin} repeats the sample ID {ids[ids.duplicated()].tolist()[0]!r}. "
                "Give each sample one row, or set id_column= to another column or to False."
            )
    if len(indexed) < len(parts):
        _check_positions(parts)
    else:
        _check_overlap(indexed, linked)


def _confirms(ids: pd.Index, other: pd.Index | None) -> bool:
    same_name = other is not None and ids.name is not None and ids.name == other.name
    return _share(ids, other) >= 0.5 or (same_name and _share(ids, other) > 0)


def _check_positions(parts: Sequence[Part]) -> None:
    bare = next(part for part in parts if part.ids is None)
    for part in parts:
        if part.values.shape[0] != bare.values.shape[0]:
            raise ValueError(
                f"{bare.origin} has {bare.values.shape[0]:,} rows and no sample IDs, but "
                f"{part.origin} has {part.values.shape[0]:,}. Give each table a column of IDs; "
                f"if samples are in columns, {_HOW_TO_TURN}."
            )
    if not same_order(parts):
        raise ValueError(
            f"{bare.origin} has no sample IDs, and the other files order theirs differently. "
            "Give it a column of IDs."
        )


def same_order(parts: Sequence[Part]) -> bool:
    """Whether a row's position means the same sample in every view."""
    indexes = [part.ids for part in parts if part.ids is not None]
    return all(ids.equals(indexes[0]) for ids in indexes)


def _check_overlap(indexed: list[tuple[Part, pd.Index]], linked: bool) -> None:
    meets = np.eye(len(indexed), dtype=bool)
    near_miss = None
    for (i, (a, a_ids)), (j, (b, b_ids)) in combinations(enumerate(indexed), 2):
        only_a, only_b = a_ids[~_among(a_ids, b_ids)], b_ids[~_among(b_ids, a_ids)]
        meets[i, j] = len(only_a) < len(a_ids)
        if near_miss is None and len(only_a) and len(only_b):
            # A difference in spelling is systematic, so it shows among the first IDs.
            loose_a, loose_b = _loosely(only_a[:5000]), _loosely(only_b[:5000])
            if (alike := np.flatnonzero(loose_a.isin(loose_b))).size:
                twin = only_b[np.flatnonzero(loose_b == loose_a[alike[0]])[0]]
                near_miss = f"{a.origin} has {only_a[alike[0]]!r} and {b.origin} has {twin!r}"
    count, groups = connected_components(meets, directed=False)
    if count > 1 and (linked or near_miss):
        (a, a_ids), (b, b_ids) = indexed[0], indexed[np.flatnonzero(groups != groups[0])[0]]
        example = near_miss or f"one has {a_ids.tolist()[0]!r} and the other {b_ids.tolist()[0]!r}"
        raise ValueError(
            f"{a.origin} and {b.origin} share no sample ID: {example}. Spell the IDs alike; "
            f"if samples are in columns, {_HOW_TO_TURN}."
        )
    if near_miss:
        warnings.warn(f"{near_miss}. They are read as two samples.", stacklevel=4)
