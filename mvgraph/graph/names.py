"""Node types that PyG accepts, for views of any name."""

import keyword
import re
import unicodedata

import torch

# A node type becomes a key of `ModuleDict` under `to_hetero`, and shares the graph's namespace.
_RESERVED = {
    *dir(torch.nn.ModuleDict()),
    *keyword.kwlist,
    "y",
    "ids",
    "sample_table",
    "classes",
    "zero_rows",
    "knn",
}


def node_types(names: list[str]) -> list[str]:
    """Derive ASCII identifiers that clash with no name, with no other and with nothing in PyG."""
    types: list[str] = []
    for name in names:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = "_".join(re.findall("[A-Za-z0-9]+", plain))
        if not stem.isidentifier() or stem in _RESERVED:
            stem = f"view_{stem}".rstrip("_")
        taken = {*types, *names} - {name}
        candidates = (stem, *(f"{stem}_{i}" for i in range(2, len(taken) + 3)))
        types.append(next(c for c in candidates if c not in taken))
    return types
