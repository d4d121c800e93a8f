"""Refusals of options that are out of range."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any


def check_count(name: str, value: object, low: int = 1) -> None:
    """Refuse anything but a whole number of at least `low`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        raise ValueError(f"{name} must be a whole number of at least {low}, got {value!r}.")


def check_number(name: str, value: object, low: float = 0, high: float = math.inf) -> None:
    """Refuse anything but a finite number from `low` to `high`."""
    if not isinstance(value, Real) or not math.isfinite(value) or not low <= float(value) <= high:
        rule = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a number {rule}, got {value!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse anything but one of `choices`."""
    if not any(value is c or (isinstance(value, str) and value == c) for c in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")


def per_view(name: str, value: object, views: list[str]) -> list[Any]:
    """Expand an option given once for all views, as a dict by view, or as a list in their order."""
    if isinstance(value, Mapping):
        values = [value[view] for view in views] if set(value) == set(views) else []
    else:
        values = list(value) if isinstance(value, list | tuple) else [value] * len(views)
    if len(values) != len(views):
        raise ValueError(f"{name} needs one entry for each of the views {views}, got {value!r}.")
    return values
