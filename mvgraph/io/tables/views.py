"""The two stages of reading tables: from a file to its tables, and from all tables to views."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mvgraph.io import ids
from mvgraph.io.contents import Contents
from mvgraph.io.options import Options
from mvgraph.io.tables.closing import without_closing_rows
from mvgraph.io.tables.columns import read_columns
from mvgraph.io.tables.delimited import read_delimited
from mvgraph.io.tables.keys import find_keys
from mvgraph.io.tables.long import widened
from mvgraph.io.tables.orientation import Sides, orient
from mvgraph.io.tables.rows import read_rows
from mvgraph.io.tables.stored import PARQUET, WORKBOOKS, read_parquet, read_workbook
from mvgraph.io.tables.table import Table


def parse_tables(path: Path, name: str, options: Options, *, as_text: bool = False) -> list[Table]:
    """A file's tables as they stand. A file of no other known kind is taken for text."""
    if path.suffix.lower() in WORKBOOKS:
        return list(read_workbook(path, name, options, as_text=as_text))
    if path.suffix.lower() in PARQUET:
        return [read_parquet(path, name, options)]
    return [read_delimited(path, name, options, as_text=as_text)]


def load_tables(path: Path, name: str, options: Options) -> list[Table]:
    """A file's tables, each with the values of one view."""
    tables = parse_tables(path, name, options)
    return [wide for table in tables for wide in widened(without_closing_rows(table))]


def read_views(tables: Sequence[Table], samples: list[pd.Index]) -> dict[Table, Contents]:
    """Make a view of each table. `samples` are the IDs that the other sources have."""
    every = [Sides(table, find_keys(table)) for table in tables]
    samples, found = [*samples], {}
    for sides, turned in orient(every, samples):
        table = sides.table
        if turned:
            found[table] = read_columns(table, sides.keys, samples)
        else:
            rest = [other for other in every if other.table not in found and other is not sides]
            others = [*samples, *(names for s in rest for names in (*s.rows, s.columns))]
            found[table] = read_rows(table, sides.keys, others)
        for part in found[table].parts:
            if part.ids is not None:
                samples.append(ids.cut(part.ids, table.options.id_pattern))
    return found
