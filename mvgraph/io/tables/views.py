"""The two stages of reading tables: from a file to its tables, and from all tables to views."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from mvgraph.io.files import format_suffix
from mvgraph.io.ids import Names
from mvgraph.io.options import Options
from mvgraph.io.tables.closing import without_closing_rows
from mvgraph.io.tables.columns import turn
from mvgraph.io.tables.delimited import read_delimited
from mvgraph.io.tables.keys import Key, pick_key
from mvgraph.io.tables.long import widened
from mvgraph.io.tables.orientation import orient
from mvgraph.io.tables.sides import Sides
from mvgraph.io.tables.stored import PARQUET, WORKBOOKS, read_parquet, read_workbook
from mvgraph.io.tables.table import Table


def parse_tables(path: Path, name: str, options: Options) -> list[Table]:
    """A file's tables as they stand. A file of no other known kind is taken for text."""
    if (suffix := format_suffix(path)) in WORKBOOKS:
        return list(read_workbook(path, name, options))
    return [(read_parquet if suffix in PARQUET else read_delimited)(path, name, options)]


def load_tables(path: Path, name: str, options: Options) -> list[Table]:
    """A file's tables, each with the values of one view."""
    tables = parse_tables(path, name, options)
    return [wide for table in tables for wide in widened(without_closing_rows(table))]


def find_samples(
    tables: Sequence[Table], samples: list[Names]
) -> Iterator[tuple[Table, tuple[Table, Key | None, list[Key]]]]:
    """Give for each table its form with samples in rows, their key, and the keys not taken.

    `samples` are the IDs that the other sources have.
    """
    pending, samples = [Sides(table) for table in tables], [*samples]
    for sides, turned in orient(pending.copy(), samples):
        pending.remove(sides)
        if turned:
            table, keys = turn(sides, samples), []
            key = Key(table, 0) if sides.table.header else None
        else:
            table, keys = sides.table, sides.keys
            others = (names for other in pending for names in (*other.rows, other.columns))
            key = pick_key(keys, samples, others)
            column = key and (table.names[key.column] or key.column)
            table.notes.append(f"IDs in column {column!r}" if key else "no IDs")
        if key and pending:
            samples.append(key.names)
        yield sides.table, (table, key, [other for other in keys if other is not key])


def warn_of_remarks(tables: Sequence[Table]) -> None:
    """Say in one warning what was left out, merged or turned without an option."""
    if said := [f"{t.origin}: {'; '.join(t.remarks)}." for t in tables if t.remarks]:
        warnings.warn(" ".join(said), stacklevel=4)
