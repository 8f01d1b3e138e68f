"""The subcommands, in the order that `--help` lists them."""

from typing import Annotated

import typer
from typer import Option

import lookalike
from lookalike.cli import drawing, judging, making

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


app.command()(making.synth)
app.command()(making.inspect)
app.command()(making.fit)
app.command()(drawing.sample)
app.command()(drawing.impute)
app.command()(drawing.forecast)
app.command()(judging.evaluate)
app.command()(judging.compare)
app.command()(judging.quiz)
app.command()(making.mask)
app.command()(making.example)
