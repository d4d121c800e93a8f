"""Tables from formats that store their cells' types: workbooks and Parquet."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mvgraph.io.contents import listing
from mvgraph.io.files import check_fits, optional, parsing
from mvgraph.io.options import Options
from mvgraph.io.tables.cells import Marks, to_numbers
from mvgraph.io.tables.delimited import parse_lines
from mvgraph.io.tables.table import Table

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
PARQUET = (".parquet", ".pq")
_BYTES_PER_CELL = 120  # a Python object, its text, and its copies as a number


def read_workbook(
    path: Path, name: str, options: Options, *, as_text: bool = False
) -> Iterator[Table]:
    """A table for each visible sheet that holds one. A lone sheet takes the file's `name`."""
    calamine = optional("python_calamine", "tables", path)
    with parsing(path, "a workbook"):
        check_fits(path, _unpacked_size(path))
        with calamine.CalamineWorkbook.from_path(path) as book:
            shown = calamine.SheetVisibleEnum.Visible
            visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == shown]
            names = book.sheet_names
            sheets = {
                key: book.get_sheet_by_name(key).to_python(skip_empty_area=False)
                for key in options.views or visible
                if key in names
            }
    # A sheet of remarks has text in one column at most.
    sheets = {key: rows for key, rows in sheets.items() if _is_table(rows, len(sheets) == 1)}
    if not sheets:
        raise ValueError(f"{path} has no table there. Choose views= from {listing(names)}.")
    for key, rows in sheets.items():
        lines = "\n".join(",".join(map(_as_text, row)) for row in rows).split("\n")
        if len(sheets) == 1 and not options.views:
            yield parse_lines(str(path), name, lines, ",", options, as_text=as_text)
        else:
            own = options.of(key, alone=False)
            yield parse_lines(f"{path} ({key})", key, lines, ",", own, as_text=as_text)


def _is_table(rows: list[list[Any]], alone: bool) -> bool:
    return any(
        sum(cell != "" for cell in row) > (not alone) or any(isinstance(c, float) for c in row)
        for row in rows
    )


def _unpacked_size(path: Path) -> int:
    """A sheet is loaded as the whole rectangle up to its last cell, however few are filled."""
    if not zipfile.is_zipfile(path):
        return 20 * path.stat().st_size
    size = 0
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as file:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', file.read(4096))
            columns = sum(26**k * (c - 64) for k, c in enumerate(corner[1][::-1])) if corner else 0
            cells = columns * int(corner[2]) if corner else 0
            size += max(4 * member.file_size, _BYTES_PER_CELL * cells)
    return size


def _as_text(cell: Any) -> str:
    """A cell as in a CSV file, on one line."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    text = " ".join(str(cell).replace("\0", "").splitlines())
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text


def read_parquet(path: Path, name: str, options: Options) -> Table:
    """A Parquet file's columns, after those of its pandas index."""
    parquet = optional("pyarrow.parquet", "tables", path)
    with parsing(path, "a Parquet file"), parquet.ParquetFile(path) as file:
        about = file.metadata
        stored = sum(about.row_group(g).total_byte_size for g in range(about.num_row_groups))
        check_fits(path, max(4 * stored, 32 * about.num_rows * about.num_columns))
        frame = file.read().to_pandas()
        if frame.index.name or not frame.index.equals(pd.RangeIndex(len(frame))):
            frame = frame.reset_index(names=[n or "" for n in frame.index.names])
    if frame.empty:
        raise ValueError(f"{path} has no rows. Save or download it again.")
    numbers, typed = np.empty(frame.shape), {}
    for j, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "biuf":
            numbers[:, j] = column.to_numpy(dtype=np.float64, na_value=np.nan)
        # Long IDs have more digits than a float.
        if column.dtype.kind not in "biuf" or (abs(numbers[:, j]) > 2**53).any():
            texts = column.astype(object).where(column.notna(), "")
            typed[j] = np.array([str(cell).strip() for cell in texts], dtype=object)
            numbers[:, j] = to_numbers(typed[j].tolist(), Marks(".", False))
    header = [str(column) for column in frame.columns]
    return Table(name, str(path), options, header, numbers, typed, np.arange(len(frame)) + 1)
