"""Tables from formats that store their cells' types: workbooks and Parquet."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from mvgraph.io.excerpts import listing
from mvgraph.io.files import check_fits, optional, parsing
from mvgraph.io.options import Options
from mvgraph.io.tables.cells import Marks, as_text, is_padded, split_frame
from mvgraph.io.tables.delimited import parse_lines
from mvgraph.io.tables.table import Table

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
PARQUET = (".parquet", ".pq")
_BYTES_PER_CELL = 120  # a Python object, its text, and its copies as a number


def read_workbook(path: Path, name: str, options: Options) -> Iterator[Table]:
    """A table for each visible sheet that holds one. A lone sheet takes the file's `name`."""
    calamine = optional("python_calamine", "tables", path)
    with parsing(path, "a workbook"), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of merged cells, which are not used
        _check_size(path)
        book = calamine.CalamineWorkbook.from_filelike(file)
        shown = calamine.SheetVisibleEnum.Visible
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == shown]
        names = book.sheet_names
        sheets = {
            key: book.get_sheet_by_name(key).to_python(skip_empty_area=False)
            for key in options.views or visible
            if key in names
        }
    tables = [key for key in sheets if len(sheets) == 1 or not _is_remarks(sheets[key])]
    if not tables:
        raise ValueError(f"{path} has no table there. Choose views= from {listing(names)}.")
    for key in tables:
        lone = len(tables) == 1 and not options.views
        own = options if lone else options.of(key, alone=False)
        marks = Marks(own.decimal or ".")  # it concerns the numbers that are stored as text
        lines = [",".join(_as_cell(value, marks) for value in row) for row in sheets[key]]
        origin, view = (str(path), name) if lone else (f"{path} ({key})", key)
        table = parse_lines(origin, view, lines, ",", own, marks)
        if key == tables[0]:
            table.leave_out("sheets", [k for k in sheets if sheets[k] and k not in tables])
        yield table


def _is_remarks(rows: list[list[Any]]) -> bool:
    """Whether a sheet holds only text, and in one cell of a row at most."""
    filled = [[cell for cell in row if cell != ""] for row in rows]
    return all(len(row) == 1 and isinstance(row[0], str) for row in filled if row)


def _check_size(path: Path) -> None:
    """A sheet is loaded as the whole rectangle up to its last cell, however few are filled."""
    check_fits(path, 20 * path.stat().st_size)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            check_fits(path, 4 * sum(member.file_size for member in members))
            check_fits(path, _BYTES_PER_CELL * sum(_extent(archive.open(m)) for m in members))


def _extent(sheet: IO[bytes]) -> int:
    """The cells up to a sheet's last row and column. Its own statement of them may be absent."""
    rows, columns, chunk = 0, 0, b""
    while more := sheet.read(2**22):
        chunk = chunk[-100:] + more
        # A cell that only has a style ends in "/>".
        found = re.findall(rb""" r=["']([A-Z]{1,3})(\d{1,7})["'][^>]{0,80}(?<!/)>""", chunk)
        rows = max([rows, *map(int, {row for _, row in found})])
        for letters in {column for column, _ in found}:
            columns = max(columns, sum(26**k * (c - 64) for k, c in enumerate(letters[::-1])))
    return rows * columns


def _as_cell(value: Any, marks: Marks) -> str:
    """A value as in a CSV file, on one line."""
    text = as_text(value, marks.decimal)
    if isinstance(value, str):
        text = " ".join(text.replace("\0", "").splitlines())
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text


def read_parquet(path: Path, name: str, options: Options) -> Table:
    """A Parquet file's columns, after those of its pandas index."""
    parquet = optional("pyarrow.parquet", "tables", path)
    with parsing(path, "a Parquet file"), parquet.ParquetFile(path) as file:
        about = file.metadata
        stored = sum(about.row_group(g).total_byte_size for g in range(about.num_row_groups))
        check_fits(path, max(4 * stored, 32 * about.num_rows * about.num_columns))
        frame = file.read().to_pandas()
        described = (file.schema_arrow.pandas_metadata or {}).get("columns", [])
        factors = {column["name"] for column in described if column["pandas_type"] == "categorical"}
        counted = frame.index.equals(pd.RangeIndex(len(frame)))
        indexed = frame.index.name and frame.index.is_unique and not counted
        if frame.index.name or not counted:
            frame = frame.reset_index(names=[n or "" for n in frame.index.names])
    if indexed and options.id_column is None:
        options = replace(options, id_column=0)
    frame = frame.head(max(0, len(frame) - (options.closing_rows or 0))).copy(deep=False)
    if frame.empty:
        raise ValueError(f"{path} has no rows. Save or download it again.")
    for j, dtype in enumerate(frame.dtypes):  # long IDs have more digits than a float
        if dtype.kind in "iu" and (frame.iloc[:, j].abs() > 2**53).any():
            frame.isetitem(j, frame.iloc[:, j].astype(object))
    numbers, typed = split_frame(frame, {}, Marks("."), options)
    for j in (j for j in typed if any(map(is_padded, typed[j][:200]))):
        numbers[:, j] = np.nan  # such text is no number
    header = [str(column) for column in frame.columns]
    codes = [name for j, name in enumerate(header) if name in factors and j not in typed]
    own = replace(options, categories=[*options.categories, *codes])
    return Table(name, str(path), own, header, numbers, typed, np.arange(len(frame)) + 1)
