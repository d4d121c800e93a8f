"""A few of many items: to judge the whole by, or to show in a message."""

from collections.abc import Collection, Sequence
from typing import Any, cast

import numpy as np


def spaced[Items: Sequence[Any] | np.ndarray](items: Items, count: int) -> Items:
    """At most `count` items, from all over."""
    return cast(Items, items[:: max(1, -(-len(items) // count))])


def listing(names: Collection[Any], limit: int = 12) -> str:
    """Join the first few names for a message."""
    shown = ", ".join(map(str, list(names)[:limit])) or "nothing"
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"
