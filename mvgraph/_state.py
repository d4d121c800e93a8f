"""The state of a fitted part: nested dicts and lists of plain values, which name no class.

A dataclass's keys are its fields, so **a field's name is part of the saved format**. A field may
have a default only if that means "no effect", since files from before the field get it.
"""

import inspect
from collections.abc import Container, Iterable
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import torch

from mvgraph._random import build_seeded


class NewerFormat(ValueError):
    """A state has a key that this version does not know, and without which it would be wrong."""


def to_state(value: Any, kind: Any = None) -> Any:
    """Take a dataclass or a network apart. Optional fields that are not in use are left out."""
    kind = type(value) if kind is None else _required(kind)
    if isinstance(value, list):
        return [to_state(item, next(iter(get_args(kind)), Any)) for item in value]
    if not (is_dataclass(value) or isinstance(value, torch.nn.Module)):
        return value
    if type(value) is not kind:
        raise TypeError(f"To be saved, a {type(value).__name__} must be annotated as just that.")
    if isinstance(value, torch.nn.Module):
        if not hasattr(value, "architecture"):
            raise TypeError(f"To be saved, a {kind.__name__} needs its keywords in .architecture.")
        weights = dict(value.state_dict())
        return {"architecture": value.architecture, "weights": weights, "training": value.training}
    hints, parts = get_type_hints(kind), {f: getattr(value, f.name) for f in fields(value)}
    used = {f.name: part for f, part in parts.items() if part is not None or f.default is not None}
    return {name: to_state(part, hints[name]) for name, part in used.items()}


def from_state(kind: Any, state: Any) -> Any:
    """Undo `to_state`, for a value whose type annotation is `kind`."""
    kind = _required(kind)
    if state is not None and get_origin(kind) is list:
        return [from_state(get_args(kind)[0], item) for item in state]
    if state is None or not isinstance(kind, type):
        return state
    if issubclass(kind, torch.nn.Module):
        _check_known(state["architecture"], inspect.signature(kind).parameters)
        network = build_seeded(lambda: kind(**state["architecture"]), torch.Generator())
        network.load_state_dict(state["weights"], assign=True)
        return network.train(state.get("training", True))
    if not is_dataclass(kind):
        return state
    hints = get_type_hints(kind)
    _check_known(state, hints)
    return kind(**{key: from_state(hints[key], part) for key, part in state.items()})


def _required(kind: Any) -> Any:
    """``X`` for ``X | None``."""
    optional = get_origin(kind) in (UnionType, Union)
    return next(k for k in get_args(kind) if k is not NoneType) if optional else kind


def _check_known(keys: Iterable[str], known: Container[str]) -> None:
    if unknown := [key for key in keys if key not in known]:
        raise NewerFormat(unknown[0])


class KeepsNoCaches:
    """A dataclass whose copies and pickles hold its fields, and nothing that it has cached."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
