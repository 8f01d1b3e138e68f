"""The subcommands, in the order that `--help` lists them.

Each imports what it needs only as it runs, so that `--help` is quick.
"""

from typing import Annotated

import typer
from typer import Option

import lookalike
from lookalike.cli.compare import compare
from lookalike.cli.evaluate import evaluate
from lookalike.cli.example import example
from lookalike.cli.fit import fit
from lookalike.cli.forecast import forecast
from lookalike.cli.impute import impute
from lookalike.cli.inspect import inspect
from lookalike.cli.mask import mask
from lookalike.cli.quiz import quiz
from lookalike.cli.sample import sample
from lookalike.cli.synth import synth

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks would print real rows
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"lookalike {lookalike.__version__}")
        raise typer.Exit


@app.callback()
def lookalike_(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Make a synthetic table that behaves like a real one and holds nobody's row."""


COMMANDS = (synth, inspect, fit, sample, impute, forecast, evaluate, compare, quiz, mask, example)
for command in COMMANDS:
    app.command()(command)
