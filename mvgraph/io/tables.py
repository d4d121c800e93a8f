"""One CSV or TSV table as a matrix with sample IDs and column names."""

import io
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from mvgraph.io.contents import Contents, Options, Part
from mvgraph.io.files import check_fits
from mvgraph.io.labels import label_series
from mvgraph.io.table_head import Head, read_head
from mvgraph.io.text import MISSING, Record, extent, open_records, split

_BATCH_CELLS = 1_000_000
_BATCH_ROWS = 500  # pandas pays for each column of each batch, so wide batches must not be short
_BYTES_PER_CELL = 16  # float32, in the batches, the table, and two copies on the way to the graph


def read_table(path: Path, name: str, options: Options) -> Contents:
    """Parse a table whose rows are taken for samples until the other tables say otherwise."""
    check_fits(path, path.stat().st_size / 2)
    with open_records(path) as records:
        first = _first_records(records)
        head = read_head(path, first, options)
        names = head.names or [str(j) for j in range(head.width)]
        skipped = {j for j, column in enumerate(names) if column in options.skip_columns}
        label_column = names.index(options.labels) if options.labels in names else None
        texts = [j for j in (head.id_column, label_column) if j is not None]
        left_out = {*skipped, *texts, *([0] if texts and not names[0] else [])}
        features = [j for j in range(head.width) if j not in left_out]

        blocks, words = [], []
        for batch in _batches(path, chain(first[head.start :], records), head):
            frame = _parse(path, batch, head, texts, options)
            words.append(frame[texts])
            blocks.append(_numbers(path, frame[features], names, head.decimal, options))

    values, text = np.concatenate(blocks), pd.concat(words)
    unnamed = np.array([not names[j] for j in features], dtype=bool)
    if unnamed.any():
        if not np.isnan(values[:, unnamed]).all():
            j = next(j for i, j in enumerate(features) if unnamed[i] and _any_known(values[:, i]))
            raise ValueError(f"{path} has no name for column {j + 1}. Name it, or remove it.")
        values, features = values[:, ~unnamed], [j for j in features if names[j]]
    if not features:
        raise ValueError(
            f"{path} has no column of numbers. If it holds classes, pass it as labels=; "
            "otherwise separate its cells by commas, semicolons or tabs."
        )

    ids = None
    if head.id_column is not None:
        ids = pd.Index(text[head.id_column], name=names[head.id_column] if head.names else None)
        if (ids == "").any():
            raise ValueError(
                f"{path}, line {text.index[ids == ''][0]}: the ID is empty. Fill it in."
            )
    columns = pd.Index([names[j] for j in features]) if head.names else None
    part = Part(name, str(path), values, ids, columns, False, head.doubtful_ids)
    labels = None if label_column is None else label_series(text[label_column].tolist(), ids)
    return Contents([part], labels, skipped={names[j] for j in skipped})


def _any_known(column: np.ndarray) -> bool:
    return not np.isnan(column).all()


def _first_records(records: Iterator[Record]) -> list[Record]:
    first, size = [], 0
    for record in records:
        first.append(record)
        size += len(record.text)
        if len(first) == 200 or (len(first) >= 20 and size > 200_000):
            break
    return first


def _batches(path: Path, records: Iterable[Record], head: Head) -> Iterator[list[Record]]:
    """Group the records, and check their widths: pandas would pad a truncated one in silence."""
    size = max(_BATCH_ROWS, _BATCH_CELLS // head.width)
    batch: list[Record] = []
    sized = False
    for record in records:
        text = record.text
        # Separators after the last quote are real, and there is seldom one before it.
        quoted = text.find(head.separator, 0, text.rfind('"') + 1) >= 0
        if quoted or head.separator == " " or text.count(head.separator) != head.width - 1:
            cells = split(text, head.separator)
            if len(cells) != head.width and cells[0].startswith("#"):
                continue
            if not extent(cells) <= head.width <= len(cells):
                raise ValueError(
                    f"{path}, line {record.line}: {len(cells):,} cells, but other rows have "
                    f"{head.width:,}. Mend or remove the line; the file may have been cut short."
                )
        batch.append(record)
        if len(batch) == size:
            if not sized:
                check_fits(path, _BYTES_PER_CELL * size * head.width / record.progress)
            yield batch
            batch, sized = [], True
    if batch:
        yield batch


def _parse(
    path: Path, batch: list[Record], head: Head, texts: list[int], options: Options
) -> pd.DataFrame:
    """Parse records into a frame whose index holds line numbers, and whose columns positions."""
    frame = pd.read_csv(
        io.BytesIO("".join(record.text for record in batch).encode()),
        sep=head.separator,
        decimal=head.decimal,
        header=None,
        usecols=range(head.width),
        converters=dict.fromkeys(texts, str.strip),
        na_values=[*MISSING, *options.na_values],
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )
    if len(frame) != len(batch):
        raise ValueError(f"{path} has a stray quote after line {batch[0].line}. Remove it.")
    frame.index = pd.Index([record.line for record in batch])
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
            cell = wrong.iloc[0][:40]
            remedy = (
                "or name it as labels= or id_column="
                if len(wrong) == len(cells) > 1
                else f"or read such cells as missing with na_values=[{cell!r}]"
            )
            raise ValueError(
                f"{path}, line {wrong.index[0]}, column {names[j]!r}: {cell!r} is not a number. "
                f"Leave the column out with skip_columns=[{names[j]!r}], {remedy}."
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
