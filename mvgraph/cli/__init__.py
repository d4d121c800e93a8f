"""The ``mvgraph`` command. Until a command runs it imports only click, so help comes at once."""

import gc
import os
import signal
import warnings
from collections.abc import Sequence

import click

from mvgraph.cli.commands import program
from mvgraph.cli.messages import explain, show_warning

__all__ = ["main"]
_COLLECT_EVERY = (
    200_000  # new objects; at Python's default, collecting takes a fifth of a short run
)


def _exit(number: int, frame: object) -> None:
    """Leave as after an error, so that unfinished results are removed."""
    raise SystemExit(128 + number)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code: 1 for a failure, 2 for a wrong call."""
    if arguments is None:  # the process is ours, and is about to import a million lasting objects
        gc.set_threshold(_COLLECT_EVERY)
        for name in "SIGTERM", "SIGHUP":  # Windows has no SIGHUP, and nohup ignores it
            if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
                signal.signal(getattr(signal, name), _exit)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # other packages' notes to programmers
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = show_warning
            return program.main(arguments, prog_name="mvgraph", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return 130
    except Exception as error:
        if os.environ.get("MVGRAPH_TRACEBACK"):
            raise
        click.echo(f"Error: {explain(error)}", err=True)
        return getattr(error, "exit_code", 1)
