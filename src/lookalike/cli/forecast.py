"""The command `forecast`."""

from typing import Annotated

from typer import Option

from lookalike.cli import options
from lookalike.cli.terminal import job, say, wrote


def forecast(
    model_file: options.ModelFile,
    data: options.Data,
    out: options.Out,
    steps: Annotated[
        int, Option(min=1, metavar="N", help="How many rows to add to each sequence.")
    ],
    paths: Annotated[
        int | None, Option(min=1, metavar="N", help="Draw so many continuations of each.")
    ] = None,
    quantiles: Annotated[
        list[float] | None,
        Option(
            "--quantile", metavar="Q", help="A quantile to give in place of paths, such as 0.9."
        ),
    ] = None,
    seed: options.Seed = None,
    replace: options.Replace = False,
    encoding: options.Encoding = None,
) -> None:
    """Continue given sequences. The output holds their keys and constant columns."""
    with job() as stage:
        stage("Loading")
        from lookalike import io
        from lookalike.api.fit import load
        from lookalike.synthesis.temporal.forecast import forecast_table

        model, given = load(model_file), io.read(io.encoded(data, encoding))
        path = io.destination(out, given, [model_file, *model.sources], replace=replace)
        progress = stage("Forecasting")
        table = forecast_table(model.tables, given, steps, paths, quantiles or [], seed, progress)
        io.write(table, path)
    say(wrote(table.frame.height, path))
