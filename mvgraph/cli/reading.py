"""The options that say how to read files, and their translation into keywords of `read`."""

from typing import Any

import click

from mvgraph.cli.options import Decorator, together


def _repeatable(option: str, keyword: str, metavar: str, text: str) -> Decorator:
    return click.option(option, keyword, multiple=True, metavar=metavar, help=f"{text} Repeatable.")


def _count(option: str, text: str) -> Decorator:
    return click.option(option, type=click.IntRange(0), metavar="N", help=text)


labels = together(
    click.option(
        "--labels",
        metavar="FILE|NAME",
        help="Known classes to score against: a table of IDs and classes, or a column or variable "
        "of the data. Some samples may have none.",
    ),
    click.option("--label-column", metavar="NAME", help="The classes' column in that table."),
)
_of_tables = together(
    click.option(
        "--transpose/--no-transpose", default=None, help="Whether samples are in columns."
    ),
    click.option(
        "--id-column", metavar="NAME|N", help="The column of sample IDs; numbers count from 0."
    ),
    click.option("--no-ids", is_flag=True, help="The tables have no sample IDs."),
    click.option("--header/--no-header", default=None, help="Whether tables have column names."),
    click.option("--separator", metavar="NAME", help="tab, comma, semicolon, bar or space."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The tables' decimal mark."),
    click.option("--encoding", metavar="NAME", help="The encoding of text, such as cp1251."),
    _count("--skip-lines", "The number of lines above the table."),
    _count("--closing-rows", "The number of rows at its end to leave out."),
    _repeatable("--skip-column", "skip_columns", "NAME", "Leave this column out."),
    _repeatable("--keep-column", "keep_columns", "PATTERN", "Take only these, as in 'LFQ *'."),
    _repeatable("--category", "categories", "NAME", "Take this column as categories."),
    _repeatable(
        "--long", "long", "NAME", "A long table's columns of samples, features, values and views."
    ),
    click.option(
        "--no-long", is_flag=True, help="The tables have a row for each sample or feature."
    ),
    _repeatable("--na-value", "na_values", "TEXT", "Read such cells as unknown."),
)
options = together(
    _repeatable("--obs", "obs", "FILE|NAME", "A table or a column of attributes, not features."),
    click.option("--id-pattern", metavar="REGEX", help="Cut each sample ID to what this matches."),
    click.option("--no-labels", is_flag=True, help="Ignore the classes in a MAT or NumPy file."),
    _repeatable(
        "--view", "views", "NAME", "Take this variable, sheet, modality or layer as a view."
    ),
    _of_tables,
    _repeatable("--transpose-view", "transpose_view", "NAME", "Only this view is transposed."),
    click.option(
        "--for",
        "by_table",
        nargs=2,
        multiple=True,
        metavar="NAME OPTION",
        help="Give an option to one table only, as in --for rna --skip-lines=2. Repeatable.",
    ),
    click.option(
        "--mask", metavar="FILE|NAME", help="A file or variable with 1 where a view is observed."
    ),
    click.option("--no-mask", is_flag=True, help="Ignore the mask in a MAT or NumPy file."),
    _count("--fold", "Which of several masks, from 0."),
    click.option(
        "--zero-rows", type=click.Choice(["observed", "missing"]), help="What all-zero rows are."
    ),
)

#: Each switch, and the keyword of `read` that it sets to False.
SWITCHES = {"no_labels": "labels", "no_ids": "id_column", "no_mask": "mask", "no_long": "long"}


@click.command(add_help_option=False)
@_of_tables
def _one_table(**given: Any) -> dict[str, Any]:
    return _translated(given)


def keywords(given: dict[str, Any]) -> dict[str, Any]:
    """Turn the values of `options` and `labels` into keywords of `read`."""
    found = _translated(given)
    if "label_column" in found and "labels" not in found:
        raise click.UsageError("--label-column needs a table: give it with --labels.")
    if len(found.get("obs", ())) == 1:
        found["obs"] = found["obs"][0]
    pairs = found.pop("by_table", ())
    for table in dict.fromkeys(name for name, _ in pairs):
        own = [option for name, option in pairs if name == table]
        parent = click.get_current_context()
        try:
            chosen = _one_table.invoke(_one_table.make_context("", own))
        except click.UsageError as error:
            message = f"--for {table}: {error.format_message()} Write it as in --skip-lines=2."
            raise click.UsageError(message, parent) from error
        for keyword, value in chosen.items():
            if not isinstance(found.setdefault(keyword, {}), dict):
                raise click.UsageError(f"{own[0]} is given for {table} and for all. Give one.")
            found[keyword][table] = value
    return found


def _translated(given: dict[str, Any]) -> dict[str, Any]:
    found = {name: value for name, value in given.items() if value not in (None, ())}
    if found.get("id_column", "").isdecimal():
        found["id_column"] = int(found["id_column"])

    def assign(keyword: str, value: Any, option: str) -> None:
        if keyword in found:
            both = f"--{keyword} and --{option}".replace("_", "-")
            raise click.UsageError(f"{both} contradict each other. Give one.")
        found[keyword] = value

    for switch, keyword in SWITCHES.items():
        if found.pop(switch, False):
            assign(keyword, False, switch)
    if names := found.pop("transpose_view", None):
        assign("transpose", names, "transpose_view")
    return found
