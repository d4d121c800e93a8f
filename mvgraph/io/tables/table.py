"""One CSV or TSV table as a matrix with sample IDs and column names."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from mvgraph.io.contents import Contents, Options, Part
from mvgraph.io.files import check_fits
from mvgraph.io.tables.head import Head, read_head
from mvgraph.io.tables.labels import label_series
from mvgraph.io.tables.text import MISSING, Record, check_width, open_records, split

_BATCH_CELLS = 1_000_000
_BATCH_ROWS = 500  # pandas pays for each column of each batch, so wide batches must not be short
_BYTES_PER_CELL = 16  # float32, in the batches, the table, and two copies on the way to the graph
_THOUSANDS = re.compile(r"[+−-]?\d+([.,'\s]\d+)+")
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|)\W?", re.I)


def read_table(path: Path, name: str, options: Options) -> Contents:
    """Parse a table whose rows are taken for samples until the other tables say otherwise."""
    check_fits(path, path.stat().st_size / 2)
    with open_records(path) as (records, progress):
        first = _first_records(records)
        head = read_head(path, first, options)
        names = head.names or [str(j) for j in range(head.width)]
        skipped = {j for j, column in enumerate(names) if column in options.skip_columns}
        label_column = names.index(options.labels) if options.labels in names else None
        texts = [j for j in (head.id_column, label_column) if j is not None]
        left_out = {*skipped, *texts, *([0] if texts and not names[0] else [])}
        features = [j for j in range(head.width) if j not in left_out]

        blocks, words = [], []
        for batch in _batches(path, chain(first[head.start :], records), head, progress):
            frame = _parse(path, batch, head, texts, options)
            words.append(frame[texts])
            blocks.append(_numbers(path, frame[features], names, head.decimal, options))

    values, text = np.concatenate(blocks), pd.concat(words)
    named = np.array([bool(names[j]) for j in features], dtype=bool)
    if not named.all():
        if (filled := ~named & ~np.isnan(values).all(axis=0)).any():
            position = features[filled.argmax()] + 1
            raise ValueError(f"{path} has no name for column {position}. Name it, or remove it.")
        values, features = values[:, named], [j for j in features if names[j]]
    if not features:
        raise ValueError(
            f"{path} has no column of numbers. If it holds classes, pass it as labels=; "
            "otherwise separate its cells by commas, semicolons or tabs."
        )

    ids = None
    if head.id_column is not None:
        _check_id_cells(path, text[head.id_column], values)
        ids = pd.Index(text[head.id_column]).rename(names[head.id_column] if head.names else None)
    columns = pd.Index([names[j] for j in features]) if head.names else None
    part = Part(name, str(path), values, ids, columns, False, head.doubtful_ids)
    labels = None if label_column is None else label_series(path, text[label_column].tolist(), ids)
    return Contents([part], labels, skipped={names[j] for j in skipped})


def _check_id_cells(path: Path, ids: pd.Series, values: np.ndarray) -> None:
    """Refuse rows that are no samples: a spreadsheet's closing totals, and rows without an ID."""
    if len(ids) > 2 and _SUMMARY.fullmatch(ids.iloc[-1]):
        total = np.nansum(values[:-1], axis=0, dtype=np.float64)
        known = np.maximum((~np.isnan(values[:-1])).sum(axis=0), 1)
        if any(np.isclose(values[-1], t, rtol=0.01).mean() >= 0.5 for t in (total, total / known)):
            raise ValueError(
                f"{path}, line {ids.index[-1]}: {ids.iloc[-1]!r} sums up the rows above, and is no "
                "sample. Remove the line."
            )
    if (empty := ids == "").any():
        raise ValueError(f"{path}, line {ids.index[empty][0]}: the ID is empty. Fill it in.")


def _first_records(records: Iterator[Record]) -> list[Record]:
    first, size = [], 0
    for record in records:
        first.append(record)
        size += len(record[1])
        if len(first) == 200 or (len(first) >= 20 and size > 200_000):
            break
    return first


def _batches(
    path: Path, records: Iterable[Record], head: Head, progress: Callable[[], float]
) -> Iterator[list[Record]]:
    """Group the records, and check their widths: pandas would pad a truncated one in silence."""
    separator, gaps = head.separator, head.width - 1
    size, cells = max(_BATCH_ROWS, _BATCH_CELLS // head.width), 0
    batch: list[Record] = []
    for record in records:
        text = record[1]
        # Counting is enough unless a separator may be quoted; R quotes only the ID before it.
        quoted = '"' in text and text.find(separator, 0, text.rfind('"')) >= 0
        if quoted or separator == " " or text.count(separator) != gaps:
            row = split(text, separator)
            if len(row) != head.width and row[0].startswith("#"):
                continue
            check_width(path, record[0], row, head.width)
        batch.append(record)
        if len(batch) == size:
            if not cells:
                cells = size * head.width
                check_fits(path, _BYTES_PER_CELL * cells / progress())
            yield batch
            batch = []
    if batch:
        yield batch


def _parse(
    path: Path, batch: list[Record], head: Head, texts: list[int], options: Options
) -> pd.DataFrame:
    """Parse records into a frame whose index holds line numbers, and whose columns positions."""
    # Not zip(*batch): its iterator for each record sets off full garbage collections.
    lines, rows = [line for line, _ in batch], [text for _, text in batch]
    # By column, since pandas 3.1 would apply a list to the converted IDs and classes too.
    unknown = {j: [*MISSING, *options.na_values] for j in range(head.width) if j not in texts}
    frame = pd.read_csv(
        io.BytesIO("".join(rows).encode()),
        sep=head.separator,
        decimal=head.decimal,
        header=None,
        usecols=range(head.width),
        converters=dict.fromkeys(texts, str.strip),
        na_values=unknown,
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )
    if len(frame) != len(batch):
        raise ValueError(f"{path} has a stray quote after line {lines[0]}. Remove it.")
    frame.index = pd.Index(np.array(lines))
    return frame


def _numbers(
    path: Path, frame: pd.DataFrame, names: list[str], decimal: str, options: Options
) -> np.ndarray:
    """Convert the features to float32, or name the first cell that is no such number."""
    spelling = str.maketrans("−,.", "-.,") if decimal == "," else str.maketrans("−", "-")
    mended = {}
    for j in frame.columns[[dtype.kind not in "biuf" for dtype in frame.dtypes]]:
        cells = frame[j].dropna().astype(str).str.strip()
        cells = cells[~cells.isin([*MISSING, *options.na_values])]
        plain = cells.str.translate(spelling).str.lower().replace({"true": "1", "false": "0"})
        mended[j] = pd.to_numeric(plain, errors="coerce")
        wrong = cells[mended[j].isna()]
        if len(wrong):
            cell, name = wrong.iloc[0][:40], names[j]
            remedy = f"read such cells as missing with na_values=[{cell!r}]"
            if _THOUSANDS.fullmatch(cell):
                remedy = f"save all numbers with the decimal mark {decimal!r} and no other"
            elif len(wrong) == len(cells) > 1:
                remedy = "name it as labels= or id_column="
            raise ValueError(
                f"{path}, line {wrong.index[0]}, column {name!r}: {cell!r} is not a number. "
                f"Leave the column out with skip_columns=[{name!r}], or {remedy}."
            )
    if mended:
        frame = frame.copy()
        for j, column in mended.items():
            frame[j] = column
    with np.errstate(over="ignore"):
        values = frame.to_numpy(dtype=np.float32)
    if np.isinf(values).any():
        i, j = np.argwhere(np.isinf(values))[0]
        raise ValueError(
            f"{path}, line {frame.index[i]}, column {names[frame.columns[j]]!r}: "
            f"{frame.iat[i, j]} is not finite in float32. Leave the cell empty if it is unknown."
        )
    return values
