"""The subcommands. Each imports what it needs when it runs, so that `--help` is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import lookalike
from lookalike.cli.terminal import job, say
from lookalike.errors import LookalikeError

if TYPE_CHECKING:
    from lookalike.models import Method

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks would print real rows
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Data = Annotated[
    Path, Argument(metavar="DATA", help="A CSV, TSV, Parquet, JSON Lines or xlsx file.")
]
Out = Annotated[
    Path,
    Option("-o", "--output", metavar="OUT", help="The file to write, a folder, or - for stdout."),
]
Rows = Annotated[
    int | None, Option("-n", "--rows", min=0, help="How many rows. [default: as many as the input]")
]
MethodName = Annotated[str, Option("--method", metavar="NAME", help="The method to learn with.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the method.")
]
SchemaFile = Annotated[
    Path | None, Option("--schema", metavar="FILE", help="YAML that overrides what is inferred.")
]
Seed = Annotated[int | None, Option(min=0, help="The same seed gives the same result.")]
TimeLimit = Annotated[
    str | None, Option(metavar="TIME", help="The most to spend fitting: 30s, 5m.")
]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]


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


@app.command()
def synth(
    data: Data,
    out: Out,
    rows: Rows = None,
    method: MethodName = "autoregressive",
    settings: Settings = None,
    schema: SchemaFile = None,
    seed: Seed = None,
    time_limit: TimeLimit = None,
    device: Device = "auto",
) -> None:
    """Fit, sample and judge in one go."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, report, synthesis, workflows
        from lookalike.models import Run

        chosen, run = _method(method, settings), Run.start(seed, time_limit, device)
        real = synthesis.describe(data, schema)
        path = io.destination(out, real.table.name, real.table.layout, [data, schema])
        training, holdout = workflows.hold_out(real, run)
        model = synthesis.fit_described(training, chosen, run.showing(stage("Learning")))
        stage("Checking")
        scores = workflows.score(model, training, holdout, run)
        rows = scores.rows if rows is None else rows
        table = model.sample_table(rows, seed=seed, progress=stage("Sampling"))
        stage("Writing")
        io.write(table, path)
    say(report.render_notes(model), report.render_scores(scores), _wrote(rows, path))


@app.command()
def inspect(
    data: Data,
    out: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="Where to write the schema.")
    ] = Path("-"),
    schema: SchemaFile = None,
) -> None:
    """Show what is inferred, as a schema that is ready to edit."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, report, synthesis

        real = synthesis.describe(data, schema)
        text = report.schema_text(real, synthesis.Plan.of(real))
        if out != io.STDOUT:
            io.check_writable(out, [data, schema])
            with io.replacing(out) as scratch:
                scratch.write_text(text, encoding="utf-8")
    if out == io.STDOUT:
        typer.echo(text, nl=False)
    else:
        say(f"Wrote the schema to {out}.")


@app.command()
def fit(
    data: Data,
    out: Annotated[
        Path, Option("-o", "--output", metavar="MODEL", help="The model file to write.")
    ],
    method: MethodName = "autoregressive",
    settings: Settings = None,
    schema: SchemaFile = None,
    seed: Seed = None,
    time_limit: TimeLimit = None,
    device: Device = "auto",
) -> None:
    """Learn a table and save the model."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, report, synthesis
        from lookalike.models import Run

        chosen, run = _method(method, settings), Run.start(seed, time_limit, device)
        if out == io.STDOUT:
            raise LookalikeError("A model is written to a file. Name one with -o.")
        io.check_writable(out, [data, schema])
        real = synthesis.describe(data, schema)
        model = synthesis.fit_described(real, chosen, run.showing(stage("Learning")))
        model.save(out)
    say(report.render_notes(model), f"Wrote the model to {out}.")


@app.command()
def sample(
    model_file: Annotated[Path, Argument(metavar="MODEL", help="A file that `fit` wrote.")],
    out: Out,
    rows: Rows = None,
    seed: Seed = None,
) -> None:
    """Draw rows from a saved model."""
    with job() as stage:
        stage("Loading")
        from lookalike import io, synthesis

        model = synthesis.load(model_file)
        path = io.destination(out, model.name, model.plan.layout, [model_file])
        table = model.sample_table(rows, seed=seed, progress=stage("Sampling"))
        stage("Writing")
        io.write(table, path)
    say(_wrote(table.frame.height, path))


@app.command()
def example(
    out: Out, rows: Annotated[int, Option("-n", "--rows", min=5, help="How many rows.")] = 5_000
) -> None:
    """Write a simulated table of hospital stays to try things on."""
    with job():
        from lookalike import io

        table = io.read(lookalike.example_table(rows))
        path = io.destination(out, "example", table.layout)
        if path.exists():  # it may be a real table, named by mistake
            raise LookalikeError(f"{path} already exists. Use another name.")
        io.write(table, path)
    say(_wrote(rows, path))


def _method(name: str, settings: list[str] | None) -> "Method":
    from lookalike.models import method_named

    if malformed := [setting for setting in settings or [] if "=" not in setting]:
        raise LookalikeError(f"--set takes KEY=VALUE, not {malformed[0]!r}.")
    return method_named(name, dict(setting.split("=", 1) for setting in settings or []))


def _wrote(rows: int, path: Path) -> str:
    where = "stdout" if path == Path("-") else path
    return f"Wrote {rows:,} {'row' if rows == 1 else 'rows'} to {where}."
