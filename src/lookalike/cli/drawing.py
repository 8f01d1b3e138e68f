"""The subcommands that use a saved model. Each imports as it runs, so that `--help` is quick."""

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
        from lookalike import io
        from lookalike.workflows.learning import load
        from lookalike.workflows.sampling import Request

        model, request = (
            load(model_file),
            Request(rows, scale, seed, length, where, shares, balance),
        )
        if ray:
            done = wrote(request.on_cluster(model, out, ray, stage("Sampling")), out)
        else:
            output = io.Output.of(out, model.layouts, [model_file, *model.sources], replace=replace)
            done = write(output, request.tables(model, stage("Sampling")))
    say(done)


def impute(
    model_file: options.ModelFile,
    data: options.Data,
    out: options.Out,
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
) -> None:
    """Fill in the gaps of a table. The output holds its real rows."""
    with job() as stage:
        stage("Loading")
        from lookalike import io
        from lookalike.synthesis import Synthesizer
        from lookalike.workflows.learning import load

        if not isinstance(model := load(model_file), Synthesizer):
            raise LookalikeError("Imputing takes the model of one table whose rows stand alone.")
        given = io.read(data)
        paths = io.destinations(
            out, draws or 1, given, [model_file, *model.sources], replace=replace
        )
        tables = model.impute_table(
            given, columns=columns, draws=draws, seed=seed, progress=stage("Imputing")
        )
        stage("Writing")
        for table, path in zip(tables, paths, strict=True):
            io.write(table if io.is_text(path) else model.typed(table), path)
    say("\n".join(wrote(given.frame.height, path) for path in paths))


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
) -> None:
    """Continue given sequences. The output holds their keys and constant columns."""
    with job() as stage:
        stage("Loading")
        from lookalike import io
        from lookalike.related import SequenceSynthesizer
        from lookalike.workflows.learning import load

        if not isinstance(model := load(model_file), SequenceSynthesizer):
            raise LookalikeError(
                "A forecast takes the model of one table of sequences. Fit it with --sequence-key, "
                "--sequence-index or both."
            )
        given = io.read(data)
        path = io.destination(out, given, [model_file, *model.sources], replace=replace)
        table = model.forecast_table(
            given, steps, paths=paths, quantiles=quantiles, seed=seed, progress=stage("Forecasting")
        )
        io.write(table, path)
    say(wrote(table.frame.height, path))
