"""Results on disk: never over earlier ones unasked, never half-written, safe in spreadsheets."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import pandas as pd

CLUSTERS, MODEL, REPORT = "clusters.csv", "model.mvg", "report.html"
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+@-]|[\t\r])")  # a signed number is no formula


@contextmanager
def staged(folder: Path, names: Sequence[str], force: bool) -> Iterator[Path]:
    """Yield a scratch folder, and move the files `names` from there to `folder` if all goes well.

    Whatever would keep them from `folder` is refused first, before the work. A name that the work
    did not write is removed from `folder`, since it would belong to earlier results.
    """
    _check_free(folder, names, force)
    # On the same file system as the results, so that a move is atomic.
    home = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        scratch = tempfile.TemporaryDirectory(prefix=".mvgraph-", dir=home)
    except OSError as error:
        raise OSError(
            f"Cannot write in {home}: {error.strerror}. Give -o another place."
        ) from error
    with scratch:
        stage = Path(scratch.name)
        yield stage
        _check_free(folder, names, force)  # another run may have ended meanwhile
        folder.mkdir(parents=True, exist_ok=True)
        written = [name for name in names if (stage / name).exists()]
        for name in names:
            if name in written:
                _copy_permissions(folder / name, stage / name)
                (stage / name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)
    click.echo(f"Wrote {', '.join(written)} in {folder.absolute()}")


def _copy_permissions(old: Path, new: Path) -> None:
    if old.exists():
        with suppress(AttributeError, OSError):  # only a member may give a file to a group
            os.chown(new, -1, old.stat().st_gid)
        shutil.copymode(old, new)


def _check_free(folder: Path, names: Sequence[str], force: bool) -> None:
    for path in (folder / name for name in names):
        if path.exists() and not path.is_file():
            raise FileExistsError(f"{path} exists and is no file. Give -o another name.")
        if path.exists() and not force:
            raise FileExistsError(
                f"{path} exists. Give -o another name, or replace it with --force."
            )


def write_csv(table: "pd.DataFrame", path: Path, *, float_format: str | None = None) -> None:
    """Write a table by sample ID, with an apostrophe before what a spreadsheet would run."""
    table = table.rename(index=_inert, columns=_inert)
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(position, table.iloc[:, position].map(_inert))
    table.to_csv(path, index_label="sample", float_format=float_format)


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
