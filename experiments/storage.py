"""Stored runs: one JSON file for each, named by a hash of all that its result depends on."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

DONE, FAILED, NOT_RUN = "done", "failed", "not run"
Record = dict[str, Any]


def key(identity: Record) -> str:
    """The name under which a run with these settings, data and code is stored."""
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]


def read(folder: Path, identity: Record) -> Record | None:
    """The stored run of this identity, if there is one."""
    return _read_file(folder / f"{key(identity)}.json")


def write(folder: Path, identity: Record, result: Record) -> Record:
    """Store a run, and return its record. A process that is killed leaves no half-written run."""
    record, path = identity | result, folder / f"{key(identity)}.json"
    draft = path.with_suffix(f".{os.getpid()}.part")
    draft.write_text(json.dumps(record))
    draft.replace(path)
    return record


def load(folder: str | Path = "results") -> pd.DataFrame:
    """Every run in `folder`, oldest first, whatever code made it. Nothing is fitted."""
    records = [record for path in Path(folder).glob("*.json") if (record := _read_file(path))]
    if not records:
        raise FileNotFoundError(f"There are no stored runs in {folder}.")
    return pd.DataFrame(records).sort_values("finished", ignore_index=True)


def _read_file(path: Path) -> Record | None:
    """A file that is damaged, or is no run, counts as absent."""
    with suppress(FileNotFoundError, ValueError):
        if isinstance(record := json.loads(path.read_bytes()), dict) and "status" in record:
            return record
    return None
