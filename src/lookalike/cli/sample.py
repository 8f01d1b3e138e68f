"""The command `sample`."""

from typing import Annotated

from typer import Option

from lookalike.cli import options
from lookalike.cli.terminal import job, say, write, wrote
from lookalike.errors import LookalikeError


def sample(
    model_file: options.ModelFile,
    out: options.AnyOut,
    rows: options.Rows = None,
    scale: options.Scale = None,
    length: Annotated[
        int | None, Option(min=1, help="The rows in every sequence. [default: as drawn]")
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="CONDITION", help='What every row must meet: "age >= 65".')
    ] = None,
    shares: Annotated[
        list[str] | None,
        Option("--share", metavar="TEXT", help='The share of one value: "ward = Maternity: 40%".'),
    ] = None,
    balance: Annotated[
        str | None,
        Option(metavar="COL", help="A category whose levels are to be equally frequent."),
    ] = None,
    seed: options.Seed = None,
    replace: options.Replace = False,
    ray: options.Ray = None,
) -> None:
    """Draw rows from a saved model."""
    with job() as stage:
        stage("Loading")
        from lookalike.api.fit import load
        from lookalike.io.database import Database
        from lookalike.synthesis import Request

        model = load(model_file)
        request = Request(rows, scale, seed, length, where, shares, balance)
        if not ray:
            output = model.output(out, model_file, replace=replace)
            done = write(output, request.chunks(model.tables, stage("Sampling")))
        elif len(model.tables) > 1 or where or shares or balance or length or Database.named(out):
            raise LookalikeError(
                "--ray draws the rows of one table into a folder, without conditions or sequences."
            )
        else:
            request.check(len(model.tables))
            count = request.size(sum(table.rows for table in model.tables.values()))
            model.write_parts(out, count, seed=seed, ray=ray, progress=stage("Sampling"))
            done = wrote(count, out)
    say(done)
