"""The subcommands that make things. Each imports as it runs, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import lookalike
from lookalike.cli.options import (
    Data,
    Delta,
    Device,
    Epsilon,
    Locale,
    MethodName,
    ModelFile,
    Out,
    Rows,
    SchemaFiles,
    Seed,
    Settings,
    Target,
    TimeLimit,
    pairs,
)
from lookalike.cli.terminal import job, say
from lookalike.errors import LookalikeError


def synth(
    data: Data,
    out: Out,
    rows: Rows = None,
    report_file: Annotated[
        Path | None, Option("--report", metavar="FILE", help="Write a full report: .html or .json.")
    ] = None,
    method: MethodName = None,
    settings: Settings = None,
    schema: SchemaFiles = None,
    target: Target = None,
    locale: Locale = None,
    epsilon: Epsilon = None,
    delta: Delta = None,
    seed: Seed = None,
    time_limit: TimeLimit = None,
    device: Device = "auto",
) -> None:
    """Fit, sample and judge in one go."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, report, synthesis, workflows
        from lookalike.evaluation import Depth
        from lookalike.models import Run

        chosen, budget = synthesis.settle_method(method, pairs("--set", settings), epsilon, delta)
        run = Run.start(seed, time_limit, device)
        inputs = [data, *(schema or [])]
        if report_file:
            report.check_destination(report_file, inputs)
        if budget:
            table, declared = synthesis.read_with_schema(data, schema, locale)
            path = io.destination(out, table.name, table.layout, inputs)
            model = synthesis.fit_privately(
                table, declared, chosen, budget, run.showing(stage("Learning"))
            )
            made = workflows.Synthesis(model, model.sample_table(rows, seed=seed), None)
            if report_file:
                made = workflows.with_report(made, synthesis.describe(data, schema, target))
        else:
            real = synthesis.describe(data, schema, target, locale)
            path = io.destination(out, real.table.name, real.table.layout, inputs)
            depth = Depth.USUAL if report_file else Depth.BRIEF
            made = workflows.synthesise(real, chosen, run, rows, depth, stage)
        stage("Writing")
        io.write(made.table, path)
        if report_file and made.report:
            made.report.save(report_file)
    also = f" The report is {report_file}." if report_file else ""
    say(report.render_notes(made.model), made.report, _wrote(made.table.frame.height, path) + also)


def inspect(
    data: Data,
    out: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="Where to write the schema.")
    ] = Path("-"),
    schema: SchemaFiles = None,
    as_template: Annotated[
        bool, Option("--template", help="Only the columns' names, to fill in for --epsilon.")
    ] = False,
) -> None:
    """Show what is inferred, as a schema that is ready to edit."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, report, synthesis
        from lookalike.schema import template

        if as_template:
            text = template(io.read(data).frame.columns)
        else:
            real = synthesis.describe(data, schema)
            text = report.schema_text(real, synthesis.Plan.of(real))
        if out != io.STDOUT:
            io.check_writable(out, [data, *(schema or [])])
            report.write_text(out, text)
    if out == io.STDOUT:
        typer.echo(text, nl=False)
    else:
        say(f"Wrote the schema to {out}.")


def fit(
    data: Data,
    out: Annotated[
        Path, Option("-o", "--output", metavar="MODEL", help="The model file to write.")
    ],
    method: MethodName = None,
    settings: Settings = None,
    schema: SchemaFiles = None,
    target: Target = None,
    locale: Locale = None,
    epsilon: Epsilon = None,
    delta: Delta = None,
    seed: Seed = None,
    time_limit: TimeLimit = None,
    device: Device = "auto",
) -> None:
    """Learn a table and save the model."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, report, synthesis
        from lookalike.models import Run

        chosen, budget = synthesis.settle_method(method, pairs("--set", settings), epsilon, delta)
        run = Run.start(seed, time_limit, device)
        chosen.check_can_be_saved()
        if out == io.STDOUT:
            raise LookalikeError("A model is written to a file. Name one with -o.")
        io.check_writable(out, [data, *(schema or [])])
        if budget:
            given = synthesis.read_with_schema(data, schema, locale)
            model = synthesis.fit_privately(*given, chosen, budget, run.showing(stage("Learning")))
        else:
            real = synthesis.describe(data, schema, target, locale)
            model = synthesis.fit_described(real, chosen, run.showing(stage("Learning")))
        model.save(out)
    say(report.render_notes(model), f"Wrote the model to {out}.")


def sample(
    model_file: ModelFile,
    out: Out,
    rows: Rows = None,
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
    seed: Seed = None,
) -> None:
    """Draw rows from a saved model."""
    with job() as stage:
        stage("Loading")
        from lookalike import io, synthesis
        from lookalike.synthesis.conditions import shares_from

        model = synthesis.load(model_file)
        path = io.destination(out, model.name, model.plan.layout, [model_file])
        table = model.sample_table(
            rows,
            seed=seed,
            where=where,
            shares=shares_from(shares or [], model.plan.kinds),
            balance=balance,
            progress=stage("Sampling"),
        )
        stage("Writing")
        io.write(table, path)
    say(_wrote(table.frame.height, path))


def impute(
    model_file: ModelFile,
    data: Data,
    out: Out,
    columns: Annotated[
        list[str] | None,
        Option("--column", metavar="COL", help="A column to fill in. [default: all]"),
    ] = None,
    draws: Annotated[
        int | None,
        Option(min=1, help="Write so many tables of random draws, OUT-1 and on, not best guesses."),
    ] = None,
    seed: Seed = None,
) -> None:
    """Fill in the gaps of a table. The output holds its real rows."""
    with job() as stage:
        stage("Loading")
        from lookalike import io, synthesis

        model, given = synthesis.load(model_file), io.read(data)
        paths = io.destinations(out, draws or 1, given, [model_file, data])
        tables = model.impute_table(
            given, columns=columns, draws=draws, seed=seed, progress=stage("Imputing")
        )
        stage("Writing")
        for table, path in zip(tables, paths, strict=True):
            io.write(table if io.is_text(path) else model.typed(table), path)
    say("\n".join(_wrote(given.frame.height, path) for path in paths))


def mask(
    data: Data,
    out: Out,
    method: Annotated[
        str, Option("--method", metavar="NAME", help="mondrian, microaggregation or pram.")
    ] = "mondrian",
    settings: Settings = None,
    quasi: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column to mask. [default: all but the sensitive one]"),
    ] = None,
    sensitive: Annotated[
        str | None, Option(metavar="COL", help="The column that is kept, and that l and t protect.")
    ] = None,
    schema: SchemaFiles = None,
    seed: Seed = None,
) -> None:
    """Blur the real rows with a classical anonymiser: a baseline, not synthesis."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, masking, report, synthesis

        chosen = masking.masker_named(method, pairs("--set", settings))
        real = synthesis.describe(data, schema)
        path = io.destination(out, real.table.name, real.table.layout, [data, *(schema or [])])
        stage("Masking")
        masked = masking.mask_described(real, chosen, quasi, sensitive, seed)
        io.write(masked.table, path)
    say(report.render_masking(masked), _wrote(masked.table.frame.height, path))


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


def _wrote(rows: int, path: Path) -> str:
    where = "stdout" if path == Path("-") else path
    return f"Wrote {rows:,} {'row' if rows == 1 else 'rows'} to {where}."
