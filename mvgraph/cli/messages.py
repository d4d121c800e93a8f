"""Errors and warnings in a line or two, with the library's options as a shell user types them."""

import re
from typing import Any

import click

# The library's refusals; anything else is a fault of ours.
_EXPECTED = (ValueError, OSError, MemoryError, ImportError, FloatingPointError)

_PHRASES = {
    "transpose=[names of those views]": "--transpose-view NAME for each such view",
    "transpose names": "--transpose-view names",
    "skip_columns names": "--skip-column names",
    "Give id_column": "Give --id-column",
    "another column or to False": "another column, or pass --no-ids",
    "mvgraph.io.read_labels(path, column=...)": "--label-column NAME",
    "Label all, or leave": "Check their IDs, or leave",
    "n_clusters is": "-k is",
    "device is": "--device is",
    "name the views in a dict": "name the views as NAME=FILE",
    "in it, as a list": "in it",
    "or give a mask": "or give --mask",
}
# For each keyword of `read`: its option with a value, and its options for True and False.
_OPTIONS = {
    "views": {"": "--view"},
    "labels": {"": "--labels", "False": "--no-labels"},
    "mask": {"": "--mask", "False": "--no-mask"},
    "fold": {"": "--fold"},
    "transpose": {"": "--transpose-view", "True": "--transpose", "False": "--no-transpose"},
    "id_column": {"": "--id-column", "False": "--no-ids"},
    "header": {"": "--header", "True": "--header", "False": "--no-header"},
    "decimal": {"": "--decimal"},
    "skip_columns": {"": "--skip-column"},
    "na_values": {"": "--na-value"},
    "zero_rows": {"": "--zero-rows"},
}
_TEXT = r"'[^']*'|\"[^\"]*\""
_KEYWORD = re.compile(
    rf"(?<!\S)({'|'.join(_OPTIONS)})=(True|False|\d+|{_TEXT}|\[(?:{_TEXT}|[^\]])*\]|)(?![\w/])"
)


def in_shell_terms(message: str) -> str:
    """Put a message of the library on one line, and turn its keywords into options.

    Examples
    --------
    >>> in_shell_terms("Use skip_columns=['sex'], id_column=False or views=[...].")
    "Use --skip-column 'sex', --no-ids or --view NAME."
    """

    def option(match: re.Match[str]) -> str:
        spellings, value = _OPTIONS[match[1]], match[2]
        if value in spellings:
            return spellings[value]
        value = "NAME" if value == "[...]" else value.removeprefix("[").removesuffix("]")
        return f"{spellings['']} {value}"

    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    return " ".join(_KEYWORD.sub(option, message).splitlines())


def explain(error: Exception) -> str:
    """What went wrong and, on a second line, where to learn more."""
    if isinstance(error, click.UsageError):
        command = error.ctx.command_path if error.ctx else "mvgraph"
        return f"{error.format_message()}\nSee '{command} --help'."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, _EXPECTED) and str(error):
        return in_shell_terms(str(error))
    cause = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {cause}\nSet MVGRAPH_TRACEBACK=1 to see where it arose."


def show_warning(message: Warning | str, *place: Any, **more: Any) -> None:
    """A `warnings.showwarning` that leaves out the source file and line."""
    click.echo(f"Warning: {in_shell_terms(str(message))}", err=True)
