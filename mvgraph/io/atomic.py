"""Replace a file in one step, so that a write that fails or is killed leaves the earlier one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place and permissions of `path` once it is whole and on disk."""
    target = path.resolve()  # write through a link, as `open` does
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is a folder or a device. Give the name of a file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} to save {path.name} in.")
    draft = target.with_name(f".mvgraph-{secrets.token_hex(8)}.part")
    try:
        with _open_unnamed(target.parent) or draft.open("xb") as file:
            yield file
            _sync(file)
            if not draft.exists():
                _give_name(file, draft)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def _open_unnamed(folder: Path) -> BinaryIO | None:
    """A file that vanishes even with a killed process, where the system has such files (Linux)."""
    try:
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b")
    except (AttributeError, OSError):
        return None


def _give_name(file: BinaryIO, name: Path) -> None:
    try:
        # The descriptor is ignored, but makes Python call linkat, which follows the link.
        os.link(f"/proc/self/fd/{file.fileno()}", name, src_dir_fd=file.fileno())
    except OSError:
        file.seek(0)
        with name.open("xb") as copy:
            shutil.copyfileobj(file, copy)
            _sync(copy)


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
