"""The subcommands that learn from real data. Each imports as it runs, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import lookalike
from lookalike.cli import options
from lookalike.cli.terminal import job, say, write, wrote
from lookalike.errors import LookalikeError


def synth(
    data: options.AnyData,
    out: options.AnyOut,
    rows: options.Rows = None,
    scale: options.Scale = None,
    report_file: Annotated[
        Path | None, Option("--report", metavar="FILE", help="Write a full report: .html or .json.")
    ] = None,
    method: options.MethodName = None,
    settings: options.Settings = None,
    schema: options.SchemaFiles = None,
    target: options.Target = None,
    locale: options.Locale = None,
    tables: options.Tables = None,
    sequence_key: options.SequenceKey = None,
    sequence_index: options.SequenceIndex = None,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    seed: options.Seed = None,
    time_limit: options.TimeLimit = None,
    device: options.Device = "auto",
    ray: options.Ray = None,
    replace: options.Replace = False,
) -> None:
    """Fit, sample and judge in one go."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, report, synthesis
        from lookalike.evaluation import Depth
        from lookalike.workflows.learning import Source, running
        from lookalike.workflows.sampling import Request
        from lookalike.workflows.synth import synthesise

        chosen, budget = synthesis.settle_method(
            method, options.pairs("--set", settings), epsilon, delta
        )
        request, inputs = Request(rows, scale), [Path(data), *(schema or [])]
        if report_file:
            report.check_destination(report_file, inputs)
        source = Source(data, schema, target, locale, tables, sequence_key, sequence_index)
        with running(chosen, seed, time_limit, device, ray) as run:
            real = source.opened(budget, run.workers)
            request.check(real.layouts)
            output = io.Output.of(out, real.layouts, [*inputs, *real.sources], replace=replace)
            if report_file:
                output.check_apart(report_file)
            made = synthesise(
                real, chosen, run, request, Depth.USUAL if report_file else Depth.BRIEF, stage
            )
        stage("Writing")
        done = write(output, made.tables)
        if report_file and made.report:
            made.report.save(report_file)
    also = f" The report is {report_file}." if report_file else ""
    say(report.render_notes(made.model), made.report, done + also)


def inspect(
    data: options.AnyData,
    out: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="Where to write the schema.")
    ] = Path("-"),
    schema: options.SchemaFiles = None,
    tables: options.Tables = None,
    sequence_key: options.SequenceKey = None,
    sequence_index: options.SequenceIndex = None,
    as_template: Annotated[
        bool, Option("--template", help="Only the columns' names, to fill in for --epsilon.")
    ] = False,
) -> None:
    """Show what is inferred, as a schema that is ready to edit."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, report
        from lookalike.models import Workers
        from lookalike.schema import template
        from lookalike.workflows.learning import Source

        source = Source(data, schema, None, None, tables, sequence_key, sequence_index)
        inputs: list[io.Input] = [Path(data), *(schema or [])]
        if as_template:
            table = io.read(source.one_of(data))
            text, inputs = template(table.frame.columns), [*inputs, *table.sources]
        else:
            real = source.described(Workers())
            text, inputs = report.schema_text(real), [*inputs, *real.sources]
        if out != io.STDOUT:
            io.check_writable(out, inputs)
            report.write_text(out, text)
    if out == io.STDOUT:
        typer.echo(text, nl=False)
    else:
        say(f"Wrote the schema to {out}.")


def fit(
    data: options.AnyData,
    out: Annotated[
        Path, Option("-o", "--output", metavar="MODEL", help="The model file to write.")
    ],
    method: options.MethodName = None,
    settings: options.Settings = None,
    schema: options.SchemaFiles = None,
    target: options.Target = None,
    locale: options.Locale = None,
    tables: options.Tables = None,
    sequence_key: options.SequenceKey = None,
    sequence_index: options.SequenceIndex = None,
    earlier: Annotated[
        Path | None, Option("--from", metavar="MODEL", help="A model to fine-tune on these rows.")
    ] = None,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    seed: options.Seed = None,
    time_limit: options.TimeLimit = None,
    device: options.Device = "auto",
    ray: options.Ray = None,
) -> None:
    """Learn the data and save the model."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, report, synthesis
        from lookalike.workflows.learning import Source, learn, load, running

        chosen, budget = synthesis.settle_method(
            method, options.pairs("--set", settings), epsilon, delta
        )
        chosen.check_can_be_saved()
        if out == io.STDOUT:
            raise LookalikeError("A model is written to a file. Name one with -o.")
        io.check_writable(out, [Path(data), earlier, *(schema or [])])
        start = load(earlier) if earlier else None
        source = Source(data, schema, target, locale, tables, sequence_key, sequence_index)
        with running(chosen, seed, time_limit, device, ray, f"{out}.checkpoints") as run:
            real = source.opened(budget, run.workers)
            io.check_writable(out, [*real.sources, *(start.sources if start else [])])
            model = learn(real, chosen, run.showing(stage("Learning")), start)
            model.save(out)
    say(report.render_notes(model), f"Wrote the model to {out}.")


def mask(
    data: options.Data,
    out: options.Out,
    method: Annotated[
        str, Option("--method", metavar="NAME", help="mondrian, microaggregation or pram.")
    ] = "mondrian",
    settings: options.Settings = None,
    quasi: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column to mask. [default: all but the sensitive one]"),
    ] = None,
    sensitive: Annotated[
        str | None, Option(metavar="COL", help="The column that is kept, and that l and t protect.")
    ] = None,
    schema: options.SchemaFiles = None,
    seed: options.Seed = None,
    replace: options.Replace = False,
) -> None:
    """Blur the real rows with a classical anonymiser: a baseline, not synthesis."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, masking, report, synthesis

        chosen = masking.masker_named(method, options.pairs("--set", settings))
        real = synthesis.describe(data, schema)
        path = io.destination(out, real.table, schema or [], replace=replace)
        stage("Masking")
        masked = masking.mask_described(real, chosen, quasi, sensitive, seed)
        io.write(masked.table, path)
    say(report.render_masking(masked), wrote(masked.table.frame.height, path))


def example(
    out: options.AnyOut,
    rows: Annotated[
        int, Option("-n", "--rows", min=5, help="How many rows, or customers.")
    ] = 5_000,
    is_related: Annotated[
        bool, Option("--related", help="The tables of a shop, into a folder or a database.")
    ] = False,
    replace: options.Replace = False,
) -> None:
    """Write simulated hospital stays, or a shop's tables, to try things on."""
    with job():
        from lookalike import io

        frames = (
            lookalike.example_tables(rows)
            if is_related
            else {"example": lookalike.example_table(rows)}
        )
        tables = io.read_several(frames)
        layouts = {name: table.layout for name, table in tables.items()}
        output = io.Output.of(out, layouts, replace=replace)
        if Path(out) in output.files.values() and Path(out).exists() and not replace:
            # It may be real data, named by mistake.
            raise LookalikeError(f"{out} already exists. Use another name, or add --replace.")
        done = write(output, {name: [table] for name, table in tables.items()})
    say(done)
