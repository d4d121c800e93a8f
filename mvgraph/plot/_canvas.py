"""The look that all plots share: axes, colours, users' names as labels, and thinned samples."""

import re
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

BLUE, ORANGE, GREY, PALE = "#3b6fb6", "#e8833a", "#8a919c", "#e6e9ee"
PALETTE = (
    *(BLUE, ORANGE, "#3f9e6b", "#d1495b", "#8e6bbf"),
    *("#9c6b4e", "#e08bc0", "#2fb0c0", "#b5b031", "#44505f"),
)
MAX_DRAWN = 2000  # samples; more would only cover each other
_NAME_WIDTH = 22


def axes(ax: Axes | None) -> Axes:
    """The user's axes or new ones, without the upper and right frame."""
    if ax is None:
        from matplotlib import pyplot  # it picks a back end, which a caller with axes may not want

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def thin(size: int, limit: int = MAX_DRAWN) -> np.ndarray:
    """At most `limit` of `size` rows, in rising order; the same ones at each call."""
    return np.sort(np.random.default_rng(0).permutation(size)[:limit])


def short_names(views: Sequence[str]) -> list[str]:
    """Drop the first words that long names share, as those of files from one study do."""
    names = list(views)
    if len(names) > 1 and max(map(len, names)) > _NAME_WIDTH:
        for gap in reversed([*re.finditer(r"[\s._-](?=.)", min(names, key=len))]):
            if len({name[: gap.end()] for name in names}) == 1:
                return [name[gap.end() :] for name in names]
    return names


def label(text: str, width: int = _NAME_WIDTH) -> str:
    """A user's text, cut in the middle to `width`, that matplotlib will not read as mathematics."""
    if len(text) > width:
        text = f"{text[: width // 2]}…{text[1 - width // 2 :]}"
    return "".join(c if c.isprintable() else " " for c in text).replace("$", r"\$")


def view_ticks(ax: Axes, views: Sequence[str]) -> list[str]:
    """Name the views along the x axis, slanted if they would collide; return the labels."""
    labels = [label(name) for name in short_names(views)]
    if len(labels) * max(map(len, labels)) > 36:
        ax.set_xticks(range(len(labels)), labels, rotation=40, ha="right", rotation_mode="anchor")
    else:
        ax.set_xticks(range(len(labels)), labels)
    return labels


def frameless(ax: Axes) -> None:
    """Remove the frame and the tick marks, and keep the ticks' labels."""
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)


def remark(ax: Axes, text: str) -> Axes:
    """Say why there is nothing to draw."""
    ax.text(0.5, 0.5, text, ha="center", va="center", color=GREY, transform=ax.transAxes)
    ax.set_axis_off()
    return ax
