"""Opening a file of any format, and refusing one that is absent, damaged or too large."""

import bz2
import gzip
import lzma
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import h5py

from mvgraph._memory import check_memory

PACKED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
#: How files of some formats start, and the suffix that they should have.
_SIGNATURES = {
    b"\x1f\x8b": ".gz",
    b"BZh91AY&SY": ".bz2",
    b"\xfd7zXZ": ".xz",
    b"PK\x03\x04": ".xlsx",
    b"\xd0\xcf\x11\xe0": ".xls",
    b"PAR1\x15": ".parquet",
}


def check_file(path: Path) -> None:
    """Refuse a path that holds no data."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the files in it, as a list.")
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}. Check its name and folder.")
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty. Save or download it again.")


def optional(package: str, extra: str, path: Path) -> Any:
    """Import a package that only some formats need."""
    try:
        return import_module(package)
    except ImportError as error:
        needed = package.partition(".")[0]
        raise ImportError(
            f'Reading {path} needs {needed}. In a clone of mvgraph, run pip install ".[{extra}]".'
        ) from error


def format_suffix(path: Path) -> str:
    """The suffix of a table's format, by its first bytes or else by its name."""
    with path.open("rb") as file:
        start = file.read(16)
    found = (suffix for signature, suffix in _SIGNATURES.items() if start.startswith(signature))
    suffix = path.suffix.lower()
    return next(found, ".tsv" if suffix == ".xls" else suffix)  # pipelines name text so, for Excel


def unpacked(path: Path, copies: float) -> bytes:
    """A file's bytes, unless that many `copies` of them, once decompressed, would not fit."""
    size, opener = path.stat().st_size, PACKED.get(format_suffix(path))
    check_fits(path, copies * size)
    if opener is None:
        return path.read_bytes()
    chunks: list[bytes] = []
    with parsing(path, "a compressed file"), path.open("rb") as raw, opener(raw) as file:
        while chunk := file.read(2**22):
            chunks.append(chunk)
            # The decompressor reads ahead, so this errs on the low side until the end.
            check_fits(path, copies * sum(map(len, chunks)) * size / raw.tell())
    return b"".join(chunks)


def plain_name(path: Path) -> Path:
    """The file's name without the suffix of its compression."""
    return Path(path.stem if path.suffix.lower() in PACKED else path.name)


def check_fits(path: Path | str, size: float) -> None:
    """Refuse a file that takes `size` bytes to read, if the machine has fewer."""
    check_memory(f"Reading {path}", size, "Save fewer samples or features, or a sparse matrix.")


def hdf5_size(file: h5py.File) -> int:
    """The bytes that all arrays of an HDF5 file take once they are decompressed."""
    sizes: list[int] = []
    file.visititems(lambda _, node: sizes.append(getattr(node, "nbytes", 0)))
    return sum(sizes)


@contextmanager
def parsing(path: Path | str, kind: str) -> Iterator[None]:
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
