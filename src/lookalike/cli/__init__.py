"""The command: arguments to calls."""

import io
import os
import signal
import sys

from lookalike.cli.app import app
from lookalike.cli.terminal import MISTAKE, say
from lookalike.errors import printable


def main() -> None:
    """Run the command that the arguments name. Being told to stop is like Ctrl-C.

    A character that the encoding of stdout lacks is shown as an escape, as it is on stderr.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="lookalike", windows_expand_args=False)  # a glob is one table, not arguments
    except OSError as error:  # Typer itself ends in silence when the reader of a pipe has gone
        place = f"use {error.filename}" if error.filename else "write the output"
        say(printable(f"Error: Cannot {place}: {error.strerror or error}."))
        # Python flushes stdout as it exits, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(MISTAKE)
