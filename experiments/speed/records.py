"""Run tasks, and keep each one's record as a line of JSON."""

import json
import os
import platform
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from itertools import groupby
from pathlib import Path

import psutil
import torch

from experiments.speed.measuring import Record, measure
from experiments.speed.task import Task

_FILE = "records.jsonl"
_PACKAGES = "mvgraph torch faiss-cpu faiss-gpu numpy scikit-learn pandas imml pynndescent"


def load(folder: Path) -> dict[str, Record]:
    """The latest record of each task, by its name."""
    path = folder / _FILE
    lines = path.read_text().splitlines() if path.exists() else []
    return {record["task"]: record for record in map(json.loads, lines)}


def run(tasks: Sequence[Task], folder: Path) -> None:
    """Measure each task, and add its record to `folder` as soon as it is there."""
    folder.mkdir(parents=True, exist_ok=True)
    environment = _environment()
    unfinished = {name for name, record in load(folder).items() if record["status"] != "ok"}
    unfinished -= {task.name for task in tasks}
    with tempfile.TemporaryDirectory(prefix="inputs-", dir=folder) as scratch:
        for _, sharing in groupby(tasks, lambda task: task.compiler or task.name):
            batch = list(sharing)
            if (smaller := batch[0].after) and smaller.name in unfinished:
                records: Iterable[Record] = [{"status": "not run"}] * len(batch)
            else:
                records = measure(batch, Path(scratch).absolute())
            for record, task in zip(records, batch, strict=True):
                if record["status"] != "ok":
                    unfinished.add(task.name)
                date = datetime.now(UTC).isoformat(timespec="seconds")
                line = json.dumps({"task": task.name, **record, "date": date, **environment})
                with (folder / _FILE).open("a") as file:
                    print(line, file=file)
                outcome = f"{record['seconds']:.3g} s" if "seconds" in record else record["status"]
                print(f"{task.name}: {outcome}", file=sys.stderr)


def _environment() -> Record:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES.split():
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    memory = psutil.virtual_memory().total / 1e9
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    hardware = f"{os.cpu_count()} cores of {_processor()}, {memory:.0f} GB, {gpu}"
    return {"hardware": hardware, "threads": torch.get_num_threads(), "versions": versions}


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
