"""The command `example`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import lookalike
from lookalike.cli import options
from lookalike.cli.terminal import job, say, write
from lookalike.errors import LookalikeError


def example(
    out: options.AnyOut,
    rows: Annotated[
        int, Option("-n", "--rows", min=5, max=10**8, help="How many rows, or customers.")
    ] = 5_000,
    is_related: Annotated[
        bool, Option("--related", help="The tables of a shop, into a folder or a database.")
    ] = False,
    replace: options.Replace = False,
) -> None:
    """Write simulated hospital stays, or a shop's tables, to try things on."""
    with job():
        from lookalike import io

        if is_related:
            frames = lookalike.example_tables(rows)
        else:
            frames = {"example": lookalike.example_table(rows)}
        tables = io.read_several(frames)
        layouts = {name: table.layout for name, table in tables.items()}
        output = io.Output.of(out, layouts, replace=replace)
        if Path(out) in output.files.values() and Path(out).exists() and not replace:
            # It may be real data, named by mistake.
            raise LookalikeError(f"{out} already exists. Use another name, or add --replace.")
        done = write(output, [{name: [table] for name, table in tables.items()}])
    say(done)
