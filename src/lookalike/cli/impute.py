"""The command `impute`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lookalike.cli import options
from lookalike.cli.terminal import job, say, write
from lookalike.errors import LookalikeError


def impute(
    model_file: options.ModelFile,
    data: options.AnyData,
    out: options.AnyOut,
    columns: Annotated[
        list[str] | None,
        Option("--column", metavar="COL", help="A column to fill in. [default: all]"),
    ] = None,
    draws: Annotated[
        int | None,
        Option(min=1, help="Write so many tables of random draws, OUT-1 and on, not best guesses."),
    ] = None,
    seed: options.Seed = None,
    replace: options.Replace = False,
    encoding: options.Encoding = None,
) -> None:
    """Fill in missing values. The output holds the real rows."""
    with job() as stage:
        stage("Loading")
        from lookalike import io
        from lookalike.api.fit import load
        from lookalike.synthesis.observed import read_tables, with_types
        from lookalike.synthesis.synthesizer import imputed

        model = load(model_file)
        given = read_tables(model.tables, io.encoded(data, encoding))
        layouts = {name: given[name].layout for name in (*model.layouts, *given) if name in given}
        inputs = [model_file, *model.sources, *(own for t in given.values() for own in t.sources)]
        if any(table.is_alone for table in model.tables.values()):
            (table,) = given.values()
            paths = io.destinations(Path(out), draws or 1, table, inputs, replace=replace)
            places = list(map(str, paths))
        elif (draws or 1) > 1 and (Path(out).suffix or "://" in out):
            raise LookalikeError("Several draws of related tables go to folders. Name one with -o.")
        else:
            places = [f"{out}-{n + 1}" for n in range(draws)] if draws and draws > 1 else [out]
        outputs = [io.Output.of(place, layouts, inputs, replace=replace) for place in places]
        copies, done = imputed(model, given, columns, draws, seed, stage("Imputing")), []
        stage("Writing")
        for copy, output in zip(copies, outputs, strict=True):
            if not output.files or not all(map(io.is_text, output.files.values())):
                copy = {name: with_types(model.tables, name, own) for name, own in copy.items()}
            done.append(write(output, [{name: [copy[name]] for name in layouts}]))
    say("\n".join(done))
