"""The command `fit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lookalike.cli import options
from lookalike.cli.terminal import job, say
from lookalike.errors import LookalikeError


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
    exclude: options.Exclude = None,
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
    encoding: options.Encoding = None,
) -> None:
    """Learn the data and save the model."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, report, synthesis
        from lookalike.api.fit import load, running
        from lookalike.data import Source

        changes = options.pairs("--set", settings)
        chosen, budget = synthesis.settle_method(method, changes, epsilon, delta)
        chosen.check_can_be_saved()
        if out == io.STDOUT:
            raise LookalikeError("A model is written to a file. Name one with -o.")
        io.check_writable(out, [Path(data), earlier, *(schema or [])])
        start = load(earlier) if earlier else None
        given = io.encoded(data, encoding)
        source = Source(
            given, schema, target, locale, tables, sequence_key, sequence_index, exclude
        )
        with running(chosen, seed, time_limit, device, ray, f"{out}.checkpoints") as run:
            real = source.open(budget, run.workers)
            io.check_writable(out, [*real.sources, *(start.sources if start else [])])
            model = synthesis.fit_dataset(real, chosen, run.showing(stage("Learning")), start)
            model.save(out)
    say(report.render_notes(model), f"Wrote the model to {out}.")
