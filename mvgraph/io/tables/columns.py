"""The view in a table that has its samples in columns, between annotations of the features."""

import glob
import re
import warnings
from collections import Counter, defaultdict
from fnmatch import fnmatchcase
from itertools import groupby, takewhile

import numpy as np
import pandas as pd

from mvgraph.io import ids
from mvgraph.io.contents import Contents, Part, listing
from mvgraph.io.tables.keys import Keys
from mvgraph.io.tables.names import ANNOTATION, SAMPLE_NAME, has_digit, stem
from mvgraph.io.tables.table import Table
from mvgraph.io.tables.text import spaced

_MEASURE = re.compile(
    r"intensity|lfq|ibaq|count|[tc]pm|[fr]pkm|abundance|ratio(?!n)|p\W?val|signal|peptides", re.I
)


def read_columns(table: Table, keys: Keys, samples: list[pd.Index]) -> Contents:
    """Take the block of values as the view. `samples` are the IDs that other files have."""
    naming = [*keys.likely[:1], *keys.numbering]
    others = {*table.text_columns, *naming}
    block = [j for j in table.kept or table.free if j not in others]
    if table.annotations is not None and not table.kept:
        block = [j for j in table.free if j >= table.annotations]
    elif block and table.header and not table.kept:
        block = _find_samples(table, block, samples)
    if not block:
        raise ValueError(f"{table.origin} has no column of numbers. Name its separator=.")

    outside = sorted(set(table.free).difference(block), key=lambda j: j in keys.numbering)
    key = next(iter(keys.likely or outside), None)
    table.note_left_out([j for j in outside if j != key])
    sample_ids = pd.Index([table.names[j] for j in block], dtype=object) if table.header else None
    features = None if key is None else table.cells(key)
    values = table.values(block).T
    return Contents([Part(table.name, table.origin, values, sample_ids, features, table.options)])


def _find_samples(table: Table, numeric: list[int], samples: list[pd.Index]) -> list[int]:
    """Of the columns of numbers, those that are samples.

    Annotations lie at the block's ends, or beyond a column of text. One that is odd in both name
    and values is left out, and one that is odd in just one way is in doubt.
    """
    names, texts = table.names, sorted(table.text_columns)
    cut = ids.cut(pd.Index(names, dtype=object), table.options.id_pattern)
    known = {j for others in spaced(samples, 6) for j in np.flatnonzero(cut.isin(others)).tolist()}
    numeric = [j for j in numeric if j in known or not ANNOTATION.fullmatch(names[j])] or numeric
    _refuse_several_measures(table, [names[j] for j in numeric])

    def weight(run: list[int]) -> tuple[int, int, int]:
        return len(known.intersection(run)), sum(has_digit(names[j]) for j in run), len(run)

    runs = [list(run) for _, run in groupby(numeric, lambda j: sum(t < j for t in texts))]
    run = max(reversed(runs), key=weight)
    odd = _odd_names(table, run) - known
    core = [j for j in run if j not in odd] or run
    if any(core[0] < j < core[-1] for j in odd.intersection(run)):  # then names are no sign
        core, odd = run, set()

    block, doubtful = set(numeric) - odd.difference(run), []
    for j in block - known:
        inner = core[0] < j < core[-1]
        if inner or (j not in odd and _named_alike(names, j, core)):
            continue
        if j not in run:
            doubtful.append(j)
        else:
            unlike, unrelated = _compare(table, j, [k for k in core if k != j])
            if j in odd and unlike:
                block.remove(j)
            elif j in odd or unlike or (unrelated and not has_digit(names[j])):
                doubtful.append(j)
    # A column of words that is named like the samples is a sample with a fault.
    block.update(j for j in texts if j in table.free and _named_alike(names, j, core))
    if doubtful:
        raise ValueError(_in_doubt(table, sorted(block), sorted(doubtful)))
    return sorted(block)


def _named_alike(names: list[str], j: int, core: list[int]) -> bool:
    if SAMPLE_NAME.search(names[j]):
        return True
    own = stem(names[j])
    return has_digit(own) and any(stem(names[k]) == own for k in spaced(core, 50) if k != j)


def _odd_names(table: Table, run: list[int]) -> set[int]:
    """The columns whose names lack the digits or the punctuation that most of `run` have."""

    def marks(name: str) -> str:
        return re.sub(r"[^\W_]", "", name)

    seen = [table.names[j] for j in spaced(run, 200)]
    numbered = list(filter(has_digit, seen))
    if 2 * len(numbered) < len(seen):
        return set()
    usual, count = Counter(map(marks, numbered)).most_common(1)[0]
    starts = {name[:2] for name in numbered if marks(name) == usual}

    def is_odd(name: str) -> bool:
        if not has_digit(name):
            return not any(other.startswith(name) for other in numbered)  # WT beside WT2
        return count >= 0.8 * len(seen) and name[:2] not in starts and marks(name) != usual

    return {j for j in table.free if is_odd(table.names[j])}


def _compare(table: Table, j: int, others: list[int]) -> tuple[bool, bool]:
    """Whether a column's values are of another kind than the others', and whether unrelated."""
    x = spaced(table.numbers, 500)[:, [j, *spaced(others, 30)]]
    filled = ~np.isnan(x)
    if not others or not filled[:, 0].any():
        return bool(others) and not has_digit(table.names[j]), False
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of empty and constant columns
        fractional = (filled & (x != np.floor(x))).any(axis=0)
        level = np.nanmedian(abs(x), axis=0)
        whole = not fractional[0] and fractional[1:].mean() > 0.9 and level[0] > 0 and len(x) > 2
        larger = level[0] > 10 * max(np.nanmax(level[1:]), 1)
        related = np.corrcoef(np.arcsinh(np.nan_to_num(x)).T)[-1]
        unrelated = len(x) >= 30 and related[0] < np.median(related[1:-1]) - 0.4
    return bool(whole or larger), bool(unrelated)


def _in_doubt(table: Table, block: list[int], doubtful: list[int]) -> str:
    options, doubts = table.options, [table.names[j] for j in doubtful]
    pattern = _pattern([table.names[j] for j in block if j not in doubtful] or doubts)
    left_out = set(table.free).difference(block, table.text_columns)
    too_wide = any(fnmatchcase(table.names[j], pattern) for j in left_out)
    every = [table.names[j] for j in block] if too_wide else [pattern, *doubts]
    return (
        f"{table.origin} has its samples in columns, but {listing(doubts, 100)} may be none. "
        f"If so, pass {options.advice('skip_columns', [*options.skip_columns, *doubts])}; "
        f"otherwise {options.advice('keep_columns', every)}."
    )


def _refuse_several_measures(table: Table, names: list[str]) -> None:
    """Some programs write a column for each sample and measure: Intensity A, LFQ intensity A."""
    endings = Counter(name.rpartition(" ")[2] for name in names)
    families = defaultdict(list)
    for name in names:
        head, _, ending = name.rpartition(" ")
        recurs = endings[ending] > 1 and len(ending) > 1 and not ending.isdecimal()
        # A measure's name alone heads its total over the samples.
        measures = [] if _MEASURE.fullmatch(name) else _MEASURE.findall(name.lower())
        families[" ".join(measures) or (head if recurs else "")].append(name)
    patterns = {key: _pattern(group) for key, group in families.items() if key and len(group) > 1}
    rest = [name for key, group in families.items() if key not in patterns for name in group]
    if len(patterns) > 1 or (patterns and len(rest) > 3):
        kinds = [families[key][0] if p == "*" else p for key, p in patterns.items()]
        best = max(patterns, key=lambda key: ("lfq" in key, "intensity" in key))
        raise ValueError(
            f"{table.origin} has several kinds of columns: {listing([*kinds, *rest], 100)}. Choose "
            f"the samples' values, as in {table.options.advice('keep_columns', [patterns[best]])}."
        )


def _pattern(names: list[str]) -> str:
    """A pattern for `keep_columns`, of the words that all names start with, or else end with."""
    words = [re.findall(r"[^\W\d_]+|\d+|.", name) for name in names]

    def shared(lists: list[list[str]]) -> list[str]:
        same = takewhile(lambda column: len(set(column)) == 1, zip(*lists, strict=False))
        return [column[0] for column in same]

    if start := "".join(shared(words)):
        return glob.escape(start[: start.rfind(" ") + 1] or start) + "*"
    return "*" + glob.escape("".join(shared([w[::-1] for w in words])[::-1]))
