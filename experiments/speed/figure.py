"""Time and memory against N, on logarithmic axes, from stored records."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from experiments.figures import canvas
from experiments.speed import scale
from experiments.speed.measuring import OUT_OF_MEMORY, TIMED_OUT
from experiments.speed.models import ESTIMATORS
from experiments.storage import Record


def growth(records: Mapping[str, Record]) -> Figure:
    """Draw each method's whole fit. A triangle marks the limit at which one was stopped."""
    figure, axes = canvas(2, width=4, height=3.8)
    axes[1].sharex(axes[0])
    for number, (method, tasks) in enumerate(scale.curves().items()):
        runs = {n: records.get(task.name, {}) for n, task in zip(scale.SIZES, tasks, strict=True)}
        color, style = f"C{number}", "o-" if method in ESTIMATORS else ".--"
        for ax, key, stop in (axes[0], "seconds", TIMED_OUT), (axes[1], "peak", OUT_OF_MEMORY):
            if done := {n: run[key] for n, run in runs.items() if key in run}:
                ax.plot(list(done), list(done.values()), style, color=color, label=method)
            for n, run in runs.items():
                if run.get("status") == stop:
                    ax.plot(n, run["limit"], "^", color=color, fillstyle="none")
    for ax, label in zip(axes, ("seconds to fit", "peak memory, GB"), strict=True):
        ax.set(xscale="log", yscale="log", xlabel="samples", ylabel=label)
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(NullFormatter())
        ax.grid(color="0.92")
    axes[1].yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes[0].plot([], [], "^", color="0.3", fillstyle="none", label="stopped here")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure
