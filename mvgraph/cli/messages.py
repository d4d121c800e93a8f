"""Errors and warnings in a line or two, with the library's options as a shell user types them."""

import ast
import re
import shlex
from typing import Any

import click

from mvgraph.cli import reading

# The library's refusals; anything else is a fault of ours.
_EXPECTED = (ValueError, OSError, MemoryError, ImportError, FloatingPointError)

_PHRASES = {
    "Label all, or leave": "Check their IDs, or leave",
    "n_clusters is": "-k is",
    "device is": "--device is",
    "name the views in a dict": "name the views as NAME=FILE",
    "in it, as a list": "in it",
    "or give a mask": "or give --mask",
}
# Each keyword of `read`, and its option.
_OPTIONS = {
    str(option.name): option.opts[0]
    for option in click.command()(reading.labels(reading.options(lambda: None))).params
}
_TEXT = r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\""
_VALUE = rf"True|False|\d+|{_TEXT}|\[(?:(?:{_TEXT})(?:, )?)+\]|\[\.\.\.\]"
#: A keyword of `read` in a message, with its value, which may be a dict for one table.
KEYWORD = re.compile(
    rf"(?<!\S)({'|'.join(_OPTIONS)})=({_VALUE}|\{{(?:{_TEXT}): (?:{_VALUE})\}}|)(?![\w/])"
)


def in_shell_terms(message: str) -> str:
    """Put a message of the library on one line, and turn its keywords into options.

    Examples
    --------
    >>> in_shell_terms("Use skip_columns=['sex', 'x y'], id_column=False or views=[...].")
    "Use --skip-column sex --skip-column 'x y', --no-ids or --view NAME."
    >>> in_shell_terms("Pass skip_lines={'rna': 2}.")
    'Pass --for rna --skip-lines=2.'
    """
    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    return " ".join(KEYWORD.sub(_as_options, message).splitlines())


def _as_options(match: re.Match[str]) -> str:
    keyword, option = match[1], _OPTIONS[match[1]]
    if not match[2]:
        return option
    value = "NAME" if match[2] == "[...]" else ast.literal_eval(match[2])
    before, joint = "", " "
    if isinstance(value, dict):
        ((table, value),) = value.items()
        before, joint = f"--for {shlex.quote(table)} ", "="
    if isinstance(value, bool):
        negation = "--no-ids" if keyword == "id_column" else f"--no-{keyword}"
        return before + (option if value else negation)
    option = "--transpose-view" if keyword == "transpose" else option
    values = value if isinstance(value, list) else [value]
    return " ".join(f"{before}{option}{joint}{_quoted(str(item))}" for item in values)


def _quoted(text: str) -> str:
    """Quote for the shell, and so that a closing mark is not taken for the sentence's."""
    quoted = shlex.quote(text)
    return f"'{text}'" if quoted == text and text.endswith((".", ",")) else quoted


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
