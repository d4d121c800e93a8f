"""The file that graphs and models are saved in: a zip of one JSON manifest and plain arrays."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from mvgraph.graph import MultiViewGraph
from mvgraph.io.archive.encoding import CODECS, Codec, Refusal, decode, encode
from mvgraph.io.atomic import replacing
from mvgraph.io.files import check_file, check_fits, parsing

VERSION = 1
_MANIFEST = "mvgraph.json"
_PICKLED = "holds pickled objects, which could run code. mvgraph never writes or loads such a file."


def save_graph(graph: MultiViewGraph, path: str | os.PathLike[str]) -> None:
    """Write a graph, with its edges, IDs, column names and labels, to one file.

    An earlier file at `path` is replaced only once the new one is whole. A `Batch` is saved as one
    graph of all its samples.
    """
    if not isinstance(graph, MultiViewGraph):
        raise TypeError(f"graph must be a MultiViewGraph, got {type(graph).__name__}.")
    write_archive(path, "graph", graph)


def load_graph(path: str | os.PathLike[str]) -> MultiViewGraph:
    """Read what `save_graph` wrote, onto the CPU. Nothing in the file can run as code."""
    return read_archive(path, "graph", MultiViewGraph)


def write_archive(
    path: str | os.PathLike[str], kind: str, value: Any, codecs: Mapping[str, Codec] | None = None
) -> None:
    """Write a nested `value` as a file of this `kind`; `codecs` adds to the classes it may hold."""
    content, arrays = encode(value, {**_CODECS, **(codecs or {})})
    manifest = {"version": VERSION, "kind": kind, "arrays": len(arrays), "content": content}
    with replacing(Path(path).expanduser()) as file, ZipFile(file, "w") as archive:
        archive.writestr(_MANIFEST, json.dumps(manifest, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_archive(
    path: str | os.PathLike[str], kind: str, cls: type, codecs: Mapping[str, Codec] | None = None
) -> Any:
    """Read the value, of class `cls`, in a file of this `kind`; or raise with the file's name."""
    path = Path(path).expanduser()
    check_file(path)
    try:
        with parsing(path, f"an mvgraph {kind}"):
            value = decode(*_read_parts(path, kind), {**_CODECS, **(codecs or {})})
            if not isinstance(value, cls):
                raise TypeError(f"it holds a {type(value).__name__}")
            return value
    except ValueError as error:
        if isinstance(error.__cause__, Refusal):
            raise ValueError(f"{path} {error.__cause__}") from None
        raise


def _read_parts(path: Path, kind: str) -> tuple[Any, list[np.ndarray]]:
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
            return manifest["content"], [_read_array(archive, n) for n in range(manifest["arrays"])]


def _read_array(archive: ZipFile, number: int) -> np.ndarray:
    with archive.open(f"{number}.npy") as member:
        try:
            return np.lib.format.read_array(member, allow_pickle=False)
        except ValueError as error:
            # NumPy's own message points to the switch that turns pickle on.
            raise (Refusal(_PICKLED) if "allow_pickle" in str(error) else error) from None


def _split_graph(graph: MultiViewGraph) -> list[Any]:
    stores = [dict(graph.node_items()), dict(graph.edge_items())]
    return [graph._global_store, *stores]  # each store is a mapping


def _join_graph(parts: list[Any]) -> MultiViewGraph:
    shared, nodes, edges = parts
    graph = MultiViewGraph()
    graph._global_store._mapping.update(shared)
    for node_type, fields in nodes.items():
        graph.get_node_store(node_type)._mapping.update(fields)
    for edge_type, fields in edges.items():
        graph.get_edge_store(*edge_type)._mapping.update(fields)
    graph.validate()
    return graph


_CODECS = {"MultiViewGraph": Codec(MultiViewGraph, _split_graph, _join_graph, True), **CODECS}
