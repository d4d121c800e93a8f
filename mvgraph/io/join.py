"""Refuse sample IDs that would join the wrong rows of several views."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from mvgraph.graph.inputs import blank_rows
from mvgraph.io.contents import Part
from mvgraph.io.ids import loosely, refuse_repeated, suggest_pattern

_SEEN = 2000  # of a view's IDs, to compare by spelling


def check_ids(parts: Sequence[Part], *, linked: bool) -> None:
    """Check that rows can be joined. With `linked`, all views must hang together."""
    indexed = [(part, part.ids) for part in parts if part.ids is not None]
    for part, ids in indexed:
        none = part.options.advice("id_column", False)
        remedy = f", or those of a long table with long=; if there are no IDs, pass {none}"
        if part.turned and ids.has_duplicates:
            name = ids[ids.duplicated()][0]
            raise ValueError(f"{part.origin} has several columns {name!r}. Give each its own name.")
        refuse_repeated(ids, part.origin, remedy)
    counted = {len(ids): part for part, ids in indexed if part.row_numbers}
    if len(counted) > 1:
        (n, a), (m, b) = list(counted.items())[:2]
        raise ValueError(
            f"{a.origin} has {n:,} rows and {b.origin} {m:,}, and both only number them. Give "
            "each table a column of IDs; if the numbers are the IDs, pass id_column=0."
        )
    if len(indexed) < len(parts):
        _check_positions(parts)
    elif not _same_order(parts):
        _check_overlap(indexed, linked)


def without_blank_samples(parts: list[Part]) -> tuple[list[Part], list[str]]:
    """Drop the samples that have an ID but no value in any of these tables, and name them."""
    indexes = [part.ids for part in parts if part.ids is not None]
    if len(indexes) < len(parts):
        return parts, []
    empty = [
        x.isna().to_numpy().all(axis=1) if isinstance(x, pd.DataFrame) else blank_rows(x)
        for x in (part.values for part in parts)
    ]
    if not any(map(np.any, empty)) or any(map(np.all, empty)):
        return parts, []
    seen = set().union(*(ids[~flags] for ids, flags in zip(indexes, empty, strict=True)))
    kept = [ids.isin(seen) for ids in indexes]
    blank = dict.fromkeys(name for ids in indexes for name in ids if name not in seen)
    return [
        replace(part, values=part.values[rows], ids=ids[rows])
        for part, ids, rows in zip(parts, indexes, kept, strict=True)
    ], list(blank)


def _check_positions(parts: Sequence[Part]) -> None:
    bare = next(part for part in parts if part.ids is None)
    for part in parts:
        if part.values.shape[0] != bare.values.shape[0]:
            raise ValueError(
                f"{bare.origin} has {bare.values.shape[0]:,} rows and no sample IDs, but "
                f"{part.origin} has {part.values.shape[0]:,}. Give each table a column of IDs; "
                "if samples are in columns, pass transpose=True."
            )
    check_same_order(bare.origin, parts)


def check_same_order(origin: str, parts: Sequence[Part]) -> None:
    """Refuse to match `origin` by position, unless that means the same sample in every view."""
    if not _same_order(parts):
        raise ValueError(
            f"{origin} has no sample IDs, and the views order their samples differently. "
            "Give it the IDs."
        )


def _same_order(parts: Sequence[Part]) -> bool:
    indexes = [part.ids for part in parts if part.ids is not None]
    return all(ids.equals(indexes[0]) for ids in indexes)


def _check_overlap(indexed: list[tuple[Part, pd.Index]], linked: bool) -> None:
    parts, indexes = zip(*indexed, strict=True)
    codes, everyone = pd.factorize(np.concatenate([ids.to_numpy(object) for ids in indexes]))
    holds = np.zeros((len(everyone), len(parts)), dtype=np.float32)
    holds[codes, np.repeat(np.arange(len(parts)), list(map(len, indexes)))] = 1

    near_miss = _near_miss(everyone, holds, parts)
    count, groups = connected_components(holds.T @ holds, directed=False)
    if count > 1 and (linked or near_miss):
        other = np.flatnonzero(groups != groups[0])[0]
        a, b = indexes[0], indexes[other]
        if pattern := suggest_pattern(a, b, indexes):
            remedy = f"They match once cut with id_pattern={pattern!r}."
        else:
            remedy = _other_remedy(parts[0], parts[other])
        example = near_miss or f"one has {a.tolist()[0]!r} and the other {b.tolist()[0]!r}"
        raise ValueError(
            f"{parts[0].origin} and {parts[other].origin} share no sample ID: {example}. {remedy}"
        )
    if near_miss:
        warnings.warn(f"{near_miss}. They are read as two samples.", stacklevel=5)


def _other_remedy(a: Part, b: Part) -> str:
    if a.columns is not None and b.columns is not None and a.columns.equals(b.columns):
        turn = "" if a.turned else "; if their columns are the samples, pass transpose=True"
        return f"Spell the IDs alike, or put batches of the same features in one table{turn}."
    turn = b.options.advice("transpose", not b.turned)
    side = "rows" if b.turned else "columns"
    return f"Spell the IDs alike; if the latter has its samples in {side}, pass {turn}."


def _near_miss(ids: np.ndarray, holds: np.ndarray, parts: Sequence[Part]) -> str | None:
    """Tell of two IDs that differ only in spelling, and that no view has both of."""
    partial = ~holds.all(axis=1)
    first_seen = holds.argmax(axis=1)
    spellings: dict[str, int] = {}
    for v in range(len(parts)):
        for i in np.flatnonzero(partial & (first_seen == v))[:_SEEN].tolist():
            twin = spellings.setdefault(loosely(str(ids[i])), i)
            if twin != i and not holds[i] @ holds[twin]:
                origin = parts[first_seen[twin]].origin
                return f"{origin} has {ids[twin]!r} and {parts[v].origin} has {ids[i]!r}"
    return None
