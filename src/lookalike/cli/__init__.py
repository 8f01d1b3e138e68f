"""The command: arguments to calls."""

import signal

from lookalike.cli.app import app


def main() -> None:
    """Run the command that the arguments name. Being told to stop is like Ctrl-C."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    app(prog_name="lookalike")
