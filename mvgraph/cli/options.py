"""The options that several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]

#: Each value of ``--method``, and the estimator that it names.
METHODS = {"consensus": "GraphConsensus", "si3": "SI3", "lrgr": "LRGR"}


def _together(*decorators: Decorator) -> Decorator:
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


def output(kind: str, default: str | None = None) -> Decorator:
    """``-o`` for a ``"file"`` or a ``"folder"``, and ``--force``."""
    settings: dict[str, Any] = {"default": default} if default else {"required": True}
    return _together(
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
fitting = _together(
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
labels = _together(
    click.option(
        "--labels",
        metavar="FILE|NAME",
        help="Known classes to score against: a table of IDs and classes, or a column or variable "
        "of the data. Some samples may have none.",
    ),
    click.option("--label-column", metavar="NAME", help="The classes' column in that table."),
)
reading = _together(
    click.option("--no-labels", is_flag=True, help="Ignore the classes in a MAT or NumPy file."),
    click.option(
        "--view",
        "views",
        multiple=True,
        metavar="NAME",
        help="Take this variable, modality, layer or obsm entry as a view. Repeatable.",
    ),
    click.option(
        "--transpose/--no-transpose", default=None, help="Whether samples are in columns."
    ),
    click.option(
        "--transpose-view",
        multiple=True,
        metavar="NAME",
        help="Only this view has its samples in columns. Repeatable.",
    ),
    click.option(
        "--id-column", metavar="NAME|N", help="The column of sample IDs; numbers count from 0."
    ),
    click.option("--no-ids", is_flag=True, help="The tables have no sample IDs."),
    click.option("--header/--no-header", default=None, help="Whether tables have column names."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The tables' decimal mark."),
    click.option(
        "--skip-column",
        "skip_columns",
        multiple=True,
        metavar="NAME",
        help="Leave this column out. Repeatable.",
    ),
    click.option(
        "--na-value",
        "na_values",
        multiple=True,
        metavar="TEXT",
        help="Read such cells as unknown. Repeatable.",
    ),
    click.option(
        "--mask", metavar="FILE|NAME", help="A file or variable with 1 where a view is observed."
    ),
    click.option("--no-mask", is_flag=True, help="Ignore the mask in a MAT or NumPy file."),
    click.option(
        "--fold", type=click.IntRange(0), metavar="N", help="Which of several masks, from 0."
    ),
    click.option(
        "--zero-rows", type=click.Choice(["observed", "missing"]), help="What all-zero rows are."
    ),
)

# Each switch, and the keyword of `read` that it sets to False.
_SWITCHES = {"no_labels": "labels", "no_ids": "id_column", "no_mask": "mask"}


def read_keywords(options: dict[str, Any]) -> dict[str, Any]:
    """Turn the values of the `reading` and `labels` options into keywords of `read`."""
    keywords = {name: value for name, value in options.items() if value not in (None, ())}
    if keywords.get("id_column", "").isdecimal():
        keywords["id_column"] = int(keywords["id_column"])
    if "label_column" in keywords and "labels" not in keywords:
        raise click.UsageError("--label-column needs a table: give it with --labels.")

    def assign(keyword: str, value: Any, option: str) -> None:
        if keyword in keywords:
            both = f"--{keyword} and --{option}".replace("_", "-")
            raise click.UsageError(f"{both} contradict each other. Give one.")
        keywords[keyword] = value

    for switch, keyword in _SWITCHES.items():
        if keywords.pop(switch, False):
            assign(keyword, False, switch)
    if names := keywords.pop("transpose_view", None):
        assign("transpose", names, "transpose_view")
    return keywords
