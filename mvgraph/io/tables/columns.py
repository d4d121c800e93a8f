"""Turn a table that has its samples in columns, between annotations of the features."""

import re
import warnings
from collections import defaultdict
from dataclasses import replace
from itertools import compress, takewhile

import numpy as np

from mvgraph.io import ids
from mvgraph.io.excerpts import listing, spaced
from mvgraph.io.ids import Names
from mvgraph.io.tables.closing import count_summaries
from mvgraph.io.tables.names import SAMPLE_HEADING, has_digit, in_a_series
from mvgraph.io.tables.sides import Sides
from mvgraph.io.tables.table import Table, matches

#: Whole headings that formats give to numbers which describe a feature.
_ANNOTATION = re.compile(r"(entrez.?)?(gene.?)?id|entrez|length|start|end|chr|strand", re.I)
#: Words that put a column in doubt: of a statistic, and of one among several measures.
_STATISTIC = re.compile(
    r"(?<![a-z\d])(base)?(mean|median|ave(expr|rage)?|min|max|sum|total|sd|(log2?)?f(c|old.?change)|"
    r"p.?val(ue)?|padj|fdr|score|[lu]?lo[dq])(?![a-z])",
    re.I,
)
_MEASURE = re.compile(
    r"intensity|lfq|ibaq|count|[tc]pm|[fr]pkm|abundance|ratio(?!n)|p\W?val|signal|peptides|"
    r"length|estimate|norm(?!al\b|al[\d_]|o)",
    re.I,
)


def turn(sides: Sides, samples: list[Names]) -> Table:
    """The table with a row for each sample, and their IDs in column 0 if they have any."""
    _refuse_events(sides)
    table, block = sides.table, _sample_columns(sides, samples)
    if not block:
        raise ValueError(f"{table.origin} has no column of numbers. Name its separator=.")
    naming = (
        min(set(table.free).difference(block), default=None)
        if sides.naming is None
        else sides.naming
    )
    table.leave_out_columns(set(table.kept or table.free) - {*block, naming})

    numbers = np.empty((len(block), 1 + len(table)))
    for row, j in zip(numbers, block, strict=True):  # which spares a copy of the whole block
        row[0], row[1:] = np.nan, table.numbers[:, j]
    typed = {0: np.array([table.names[j] for j in block], dtype=object)}
    features = None if naming is None else table.cells(naming).tolist()
    worded = {i for j in block if j in table.words for i in np.flatnonzero(table.words[j]).tolist()}
    if worded:
        columns = [table.cells(j).to_numpy() for j in block]
        typed |= {1 + i: np.array([cells[i] for cells in columns], dtype=object) for i in worded}
    return replace(
        table,
        options=replace(table.options, keep_columns=()),
        header=features and ["", *features],
        numbers=numbers,
        typed=typed,
        lines=np.append(0, table.lines),
        turned=True,
    )


def _refuse_events(sides: Sides) -> None:
    """A list of mutations starts like a table of genes, but has a column that names the samples."""
    table = sides.table
    for j in table.text_columns.intersection(table.kept or table.free) - {sides.naming}:
        if SAMPLE_HEADING.fullmatch(table.names[j]) and table.cells(j).has_duplicates:
            raise ValueError(
                f"{table.origin} names samples in column {table.names[j]!r}, so its other columns "
                "may be none. Save it as a matrix of features and samples; if it is one, pass "
                f"{table.options.add('skip_columns', [table.names[j]])}."
            )


def _sample_columns(sides: Sides, samples: list[Names]) -> list[int]:
    """The columns of numbers, but for known annotations. One error lists all that are in doubt."""
    table, names, options = sides.table, sides.table.names, sides.table.options
    if table.first_sample is not None:
        return [j for j in table.kept or table.free if j >= table.first_sample]
    if not table.header:
        return sides.block
    cut = ids.cut(names, options.id_pattern)
    known = {j for j, name in enumerate(cut) if any(name in others for others in samples)}
    named = known.union(j for j in sides.block if names[j] in options.keep_columns)
    block = [j for j in sides.block if j in named or not _ANNOTATION.fullmatch(names[j])]
    columns = [j for j in table.kept or table.free if j != sides.naming]
    serial = known.union(compress(columns, in_a_series([names[j] for j in columns])))
    if block and not table.kept:
        _refuse_several_measures(table, [names[j] for j in block])
        if doubts := [names[j] for j in _doubtful(table, block, serial) if j not in known]:
            raise ValueError(
                f"{table.origin} has its samples in columns, but {listing(doubts, 100)} may be "
                f"none. If so, pass {options.add('skip_columns', dict.fromkeys(doubts))}; "
                f"otherwise {options.advice('keep_columns', ['*'])}."
            )
    # A column of words in the samples' series is a sample, with categories or with a fault.
    starts = {names[j][:1] for j in block}
    worded = [j for j in table.text_columns & serial if not block or names[j][:1] in starts]
    return sorted(block + [j for j in worded if j in columns])


def _doubtful(table: Table, block: list[int], serial: set[int]) -> list[int]:
    """Statistics by name, and columns outside any series whose places or values stand out."""
    doubts = {j for j in block if _STATISTIC.search(table.names[j])}
    if len(doubts) == len(block):  # then the word names the measure
        doubts = set()
    numbered = [j for j in block if has_digit(table.names[j]) and j not in doubts]
    span = range(numbered[0], numbered[-1] + 1) if 2 * len(numbered) >= len(block) else block
    odd = set(block).difference(span)
    rest = [j for j in block if j not in doubts and j not in odd]
    if len(rest) > 3 and not serial.issuperset(rest):
        x = spaced(table.numbers, 500)[:, rest]
        odd.update(compress(rest, unlike := _unlike(x)))
        rest, x = list(compress(rest, ~unlike)), x[:, ~unlike].T
        first, last = (count_summaries(y, min(3, len(y) - 3), apart=True) for y in (x[::-1], x))
        odd.update(rest[:first], rest[len(rest) - last :])
    return sorted(doubts | (odd - serial))


def _unlike(x: np.ndarray) -> np.ndarray:
    """For each column, whether its values are of another kind or size, or unrelated to the rest."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of empty and constant columns
        fractional = (x % 1 > 0).any(axis=0)
        size = np.log10(np.nanmedian(np.where(x != 0, abs(x), np.nan), axis=0))
        unlike = (fractional != (fractional.mean() > 0.5)) & ~np.isnan(size)
        unlike |= abs(size - np.nanmedian(size)) > 1
        if len(x) < 30:
            return unlike
        z = np.arcsinh(np.nan_to_num(x))
        z = (z - z.mean(axis=0)) / z.std(axis=0)
        related = np.nanmedian(z, axis=1) @ z / len(z)
        return unlike | (related < np.nanmedian(related) - 0.4)


def _refuse_several_measures(table: Table, names: list[str]) -> None:
    """Some programs write a column for each sample and measure: Intensity A, LFQ intensity A."""
    kinds = defaultdict(list)
    for name in names:  # a measure's name alone heads its total over the samples
        kinds[() if _MEASURE.fullmatch(name) else (*_MEASURE.findall(name.lower()),)].append(name)
    groups = [kind for kind, group in kinds.items() if len(group) > 1]
    ranked = sorted(filter(None, groups), key=lambda kind: (-len(kinds[kind]), -len(kind)))
    patterns = list(filter(None, (_pattern(kinds[kind], names) for kind in ranked)))
    if len(groups) > 1 and patterns:
        choices = [table.options.advice("keep_columns", [pattern]) for pattern in patterns[:4]]
        choices += [table.options.add("skip_columns", patterns)] if len(ranked) == 1 else []
        shown = [name for kind, group in kinds.items() for name in group[: 1 if kind else 100]]
        raise ValueError(
            f"{table.origin} has several kinds of columns, such as {listing(shown, 100)}. Choose "
            f"the samples' values, as in {' or '.join(choices)}."
        )


def _pattern(group: list[str], names: list[str]) -> str | None:
    """The first or last words of `group` with a wildcard, if no other of the `names` has them."""

    def shared(step: int) -> str:
        words = zip(*(re.split(r"([ ._])", name)[::step] for name in group), strict=False)
        return "".join([same[0] for same in takewhile(lambda w: len(set(w)) == 1, words)][::step])

    patterns = f"{shared(1)}*", f"*{shared(-1)}"
    return next((p for p in patterns if [n for n in names if matches(n, [p])] == group), None)
