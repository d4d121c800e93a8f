"""The options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]

#: Each value of ``--method``, and the estimator that it names.
METHODS = {"consensus": "GraphConsensus", "si3": "SI3", "lrgr": "LRGR"}


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def parse_count(context: Any, parameter: Any, text: str) -> int | range | str:
    """Turn ``3``, ``2-10`` or ``auto`` into a value of `n_clusters`."""
    if text == "auto":
        return text
    match = re.fullmatch(r"([1-9]\d*)(?:-(\d{1,5}))?", text)
    if not match or int(match[2] or match[1]) < int(match[1]):
        raise click.BadParameter(f"{text!r} is neither a number such as 3 nor a range such as 2-9.")
    return range(int(match[1]), int(match[2]) + 1) if match[2] else int(match[1])


def parse_scaling(context: Any, parameter: Any, texts: tuple[str, ...]) -> str | dict[str, str]:
    """Turn one ``KIND``, or several ``VIEW=KIND``, into a value of `scaling`."""
    kinds = {view: kind for view, _, kind in (text.rpartition("=") for text in texts)}
    if "" in kinds and len(texts) > 1:
        raise click.BadParameter("Give one KIND for all views, or VIEW=KIND for each of some.")
    return kinds.get("", kinds or "auto")


def output(kind: str, default: str | None = None) -> Decorator:
    """``-o`` for a ``"file"`` or a ``"folder"``, and ``--force``."""
    settings: dict[str, Any] = {"default": default} if default else {"required": True}
    return together(
        click.option(
            "-o",
            "--output",
            type=click.Path(path_type=Path),
            metavar=kind.upper(),
            show_default=True,
            help=f"The {kind} for the results.",
            **settings,
        ),
        click.option("--force", is_flag=True, help="Replace earlier results."),
    )


files = click.argument("files", nargs=-1, required=True)
model = click.argument("model", type=click.Path(path_type=Path))
device = click.option(
    "--device", default="auto", metavar="NAME", help="cpu or cuda; by default cuda if there is one."
)
scaling = click.option(
    "--scaling",
    multiple=True,
    callback=parse_scaling,
    metavar="[VIEW=]KIND",
    help="Take a view, or all, for counts, flags or measurements. By default each is judged.",
)
fitting = together(
    click.option(
        "--method",
        type=click.Choice(list(METHODS), case_sensitive=False),
        default="consensus",
        show_default=True,
        help="GraphConsensus, or a network that starts from it.",
    ),
    click.option(
        "--seed",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        metavar="N",
        help="The random seed; 0 by default, so that runs repeat.",
    ),
    device,
)
