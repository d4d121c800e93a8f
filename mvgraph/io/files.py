"""Refusals that all formats share: a file that is absent, damaged or too large."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from mvgraph._memory import check_memory


def check_file(path: Path) -> None:
    """Refuse a path that holds no data."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the files in it, as a list.")
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}. Check its name and folder.")
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty. Save or download it again.")


def check_fits(path: Path, size: float) -> None:
    """Refuse a file that takes `size` bytes to read, if the machine has fewer."""
    check_memory(f"Reading {path}", size, "Save fewer samples or features, or a sparse matrix.")


def hdf5_size(file: h5py.File) -> int:
    """The bytes that all arrays of an HDF5 file take once they are decompressed."""
    sizes: list[int] = []
    file.visititems(lambda _, node: sizes.append(getattr(node, "nbytes", 0)))
    return sum(sizes)


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Blame the file for what a parser raises: on damaged bytes, that can be any exception."""
    try:
        yield
    except PermissionError:
        raise
    except MemoryError as error:
        if str(path) in str(error):
            raise
        raise MemoryError(f"{path} does not fit in memory. {error}") from error
    except Exception as error:
        cause = str(error).partition("\n")[0][:80].rstrip(". ") or type(error).__name__
        raise ValueError(
            f"{path} is damaged, or is not {kind} ({cause}). Save or download it again."
        ) from error
