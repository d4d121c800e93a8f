"""The file that graphs and models are saved in: a zip of one JSON manifest and plain arrays."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np

from mvgraph import __version__
from mvgraph.io.archive.encoding import CODECS, Codec, Refusal, decode, encode
from mvgraph.io.atomic import replacing
from mvgraph.io.files import check_file, check_fits, parsing

VERSION = 2
_MANIFEST = "mvgraph.json"
_PICKLED = "holds pickled objects, which could run code. mvgraph never writes or loads such a file."


def write_archive(
    path: str | os.PathLike[str], kind: str, value: Any, codecs: Mapping[str, Codec]
) -> None:
    """Write a nested `value` as a file of this `kind`; `codecs` adds to the classes it may hold."""
    content, arrays = encode(value, CODECS | dict(codecs))
    manifest = {
        "version": VERSION,
        "library": __version__,
        "kind": kind,
        "arrays": len(arrays),
        "content": content,
    }
    with replacing(Path(path).expanduser()) as file, ZipFile(file, "w") as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


class Archive(NamedTuple):
    """A file's contents, before any value is built from them."""

    version: int
    tree: Any
    arrays: list[np.ndarray]

    def decode(self, codecs: Mapping[str, Codec]) -> Any:
        """Build the saved value; `codecs` adds to the classes that it may hold."""
        return decode(self.tree, self.arrays, CODECS | dict(codecs))


@contextmanager
def open_archive(path: str | os.PathLike[str], kind: str) -> Iterator[Archive]:
    """Read a file of this `kind`. An error in the block is the file's, and gets its name."""
    path = Path(path).expanduser()
    check_file(path)
    try:
        with parsing(path, f"an mvgraph {kind}"):
            yield _read(path, kind)
    except ValueError as error:
        if isinstance(error.__cause__, Refusal):
            raise ValueError(f"{path} {error.__cause__}") from None
        raise


def _read(path: Path, kind: str) -> Archive:
    with path.open("rb") as file:
        if file.read(2) in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"):
            raise Refusal(_PICKLED)
        with ZipFile(file) as archive:
            if any(name.endswith(".pkl") for name in archive.namelist()):  # as from torch.save
                raise Refusal(_PICKLED)
            if _MANIFEST not in archive.namelist():
                raise Refusal(f"is not an mvgraph {kind}. Read data files with mvgraph.read.")
            check_fits(path, 2 * sum(member.file_size for member in archive.infolist()))
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["version"] > VERSION:
                raise Refusal(
                    f"has format version {manifest['version']}, but this mvgraph reads up to "
                    f"{VERSION}. Upgrade mvgraph."
                )
            if (found := manifest["kind"]) != kind:
                raise Refusal(f"holds a {found}, not a {kind}. Read it with mvgraph.load_{found}.")
            arrays = [_read_array(archive, number) for number in range(manifest["arrays"])]
            return Archive(manifest["version"], manifest["content"], arrays)


def _read_array(archive: ZipFile, number: int) -> np.ndarray:
    with archive.open(f"{number}.npy") as member:
        try:
            return np.lib.format.read_array(member, allow_pickle=False)
        except ValueError as error:
            # NumPy's own message points to the switch that turns pickle on.
            raise (Refusal(_PICKLED) if "allow_pickle" in str(error) else error) from None
