"""The state of a fitted part: nested dicts and lists of plain values, which name no class.

A dataclass's keys are its fields, so **a field's name is part of the saved format**. A field may
have a default only if that means "no effect", since files from before the field get it.
"""

from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import torch

from mvgraph._random import build_seeded


class NewerFormat(ValueError):
    """A state has a key that this version does not know, and without which it would be wrong."""


def to_state(value: Any) -> Any:
    """Take a dataclass or a network apart. Optional fields that are not in use are left out."""
    if isinstance(value, list):
        return [to_state(item) for item in value]
    if isinstance(value, torch.nn.Module):
        return {"architecture": value.architecture, "weights": dict(value.state_dict())}
    if not is_dataclass(value):
        return value
    parts = {field: getattr(value, field.name) for field in fields(value)}
    return {f.name: to_state(x) for f, x in parts.items() if x is not None or f.default is not None}


def from_state(kind: Any, state: Any) -> Any:
    """Undo `to_state`, for a value whose type annotation is `kind`."""
    if state is None:
        return None
    if get_origin(kind) is UnionType:
        return from_state(next(k for k in get_args(kind) if k is not NoneType), state)
    if get_origin(kind) is list:
        return [from_state(get_args(kind)[0], item) for item in state]
    if isinstance(kind, type) and issubclass(kind, torch.nn.Module):
        network = build_seeded(lambda: kind(**state["architecture"]), torch.Generator())
        network.load_state_dict(state["weights"])
        return network.to(next(iter(state["weights"].values())).device)
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return state
    hints = get_type_hints(kind)
    if unknown := [key for key in state if key not in hints]:
        raise NewerFormat(unknown[0])
    return kind(**{key: from_state(hints[key], part) for key, part in state.items()})
