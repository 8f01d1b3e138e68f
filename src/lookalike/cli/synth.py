"""The command `synth`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lookalike.cli import options
from lookalike.cli.terminal import job, say, write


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
    analysis: options.Analyses = None,
    locale: options.Locale = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    sequence_key: options.SequenceKey = None,
    sequence_index: options.SequenceIndex = None,
    epsilon: options.Epsilon = None,
    delta: options.Delta = None,
    seed: options.Seed = None,
    time_limit: options.TimeLimit = None,
    device: options.Device = "auto",
    ray: options.Ray = None,
    replace: options.Replace = False,
    encoding: options.Encoding = None,
) -> None:
    """Fit, sample and judge in one go."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, report, synthesis
        from lookalike.api.fit import running
        from lookalike.api.synth import synthesise
        from lookalike.data import Dataset, Source
        from lookalike.evaluation import Depth

        changes = options.pairs("--set", settings)
        chosen, budget = synthesis.settle_method(method, changes, epsilon, delta)
        request, inputs = synthesis.Request(rows, scale), [Path(data), *(schema or [])]
        if report_file:
            report.check_destination(report_file, inputs)
        given = io.encoded(data, encoding)
        source = Source(
            given, schema, target, locale, tables, sequence_key, sequence_index, exclude
        )
        with running(chosen, seed, time_limit, device, ray) as run:
            real = source.open(budget, run.workers)
            request.check(len(real.layouts))
            # A single table keeps no keys, and a private one must take nothing more of its source.
            related = real if isinstance(real, Dataset) and not real.is_alone else None
            output = io.Output.of(
                out,
                real.layouts,
                [*inputs, *real.sources],
                replace=replace,
                known=related.known_rows if related else {},
                source=related and data,
            )
            if report_file:
                output.check_apart(report_file)
            depth = Depth.USUAL if report_file else Depth.BRIEF
            made = synthesise(real, chosen, run, request, depth, stage, analysis or ())
        stage("Writing")
        done = write(output, made.chunks)
        if report_file and made.report:
            made.report.save(report_file)
    also = f" The report is {report_file}." if report_file else ""
    say(report.render_notes(made.model, made.broken), made.report, done + also)
