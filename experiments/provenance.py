"""What is behind a run: source files by their hashes, packages by version, and the machine."""

import ast
import hashlib
import os
import platform
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import distribution, packages_distributions
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

import psutil
import torch

import mvgraph as mvg

_NUMERICAL_STACK = ("torch", "torch_geometric", "faiss", "numpy", "scipy", "sklearn")
_distributions = cache(packages_distributions)


def code(modules: frozenset[str]) -> dict[str, Any]:
    """The part of a run's identity that changes with the code that `modules` run."""
    return {"code": sources(modules), "versions": versions(modules)}


def conditions() -> dict[str, Any]:
    """Where and when a run ended. This is stored with it, but is no part of its identity."""
    now = datetime.now(UTC).isoformat()
    return {"hardware": _hardware(), "threads": torch.get_num_threads(), "finished": now}


def sources(modules: Iterable[str]) -> dict[str, str]:
    """Hash all of mvgraph, the `modules` that are not installed, and those that they import."""
    package = sorted(Path(mvg.__file__).parent.rglob("*.py"))
    files = {name: path for name, path in _with_imports(modules).items() if path}
    return {"mvgraph": _digest(b"".join(path.read_bytes() for path in package))} | {
        name: _digest(path.read_bytes()) for name, path in sorted(files.items())
    }


def versions(modules: Iterable[str]) -> dict[str, str]:
    """The versions of Python, of mvgraph's numerical stack, and of what `modules` import."""
    found = {"python": platform.python_version(), "mvgraph": mvg.__version__}
    packages = {name.partition(".")[0] for name in _with_imports(modules)} | set(_NUMERICAL_STACK)
    for name in sorted({d for package in packages for d in _distributions().get(package, ())}):
        if name not in found:
            found[name] = _version(name)
    return found


@cache
def _hardware() -> str:
    memory = psutil.virtual_memory().total / 1e9
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    return f"{os.cpu_count()} cores of {_processor()}, {memory:.0f} GB, {gpu}"


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


@cache
def _version(name: str) -> str:
    installed = distribution(name)
    if installed.read_text("direct_url.json") is None:
        return installed.version
    # One installed from a folder or from git can change and keep its number.
    return f"{installed.version} {_digest((installed.read_text('RECORD') or '').encode())}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _with_imports(modules: Iterable[str]) -> dict[str, Path | None]:
    """The `modules` and all that their source files import, each with its file if it is local."""
    reached: dict[str, Path | None] = {}
    waiting = list(modules)
    while waiting:
        if (name := waiting.pop()) and name not in reached:
            path = reached[name] = _local_file(name)
            waiting.append(name.rpartition(".")[0])
            waiting.extend(_imports(name, path) if path and path.suffix == ".py" else ())
    return reached


def _local_file(name: str) -> Path | None:
    """A module's file, unless it is Python's, mvgraph's or a wheel's. Nothing is imported."""
    top, *rest = name.split(".")
    if top in ("mvgraph", "__main__") or top in sys.stdlib_module_names:
        return None
    spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
    files = [getattr(sys.modules.get(name), "__file__", None)]
    if spec and rest:
        stems = [Path(folder, *rest) for folder in spec.submodule_search_locations or ()]
        files += [file for stem in stems for file in (stem / "__init__.py", f"{stem}.py")]
    elif spec:
        files.append(spec.origin)
    for path in map(Path, filter(None, files)):
        if path.is_file() and not {"site-packages", "dist-packages"} & set(path.parts):
            return path
    return None


def _imports(name: str, path: Path) -> Iterator[str]:
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{origin}.{alias.name}" for alias in node.names)
