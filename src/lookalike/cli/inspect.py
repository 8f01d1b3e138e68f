"""The command `inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lookalike.cli import options
from lookalike.cli.terminal import emit, job, say


def inspect(
    data: options.AnyData,
    out: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="Where to write the schema.")
    ] = Path("-"),
    schema: options.SchemaFiles = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    sequence_key: options.SequenceKey = None,
    sequence_index: options.SequenceIndex = None,
    as_template: Annotated[
        bool, Option("--template", help="Only the columns' names, to fill in for --epsilon.")
    ] = False,
    encoding: options.Encoding = None,
) -> None:
    """Show what is inferred, as a schema that is ready to edit."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, report
        from lookalike.data import Source
        from lookalike.models import Workers
        from lookalike.schema import template

        given = io.encoded(data, encoding)
        source = Source(given, schema, None, None, tables, sequence_key, sequence_index, exclude)
        inputs: list[io.Input] = [Path(data), *(schema or [])]
        if as_template:
            table = io.read(source.one_of(given))
            text, inputs = template(table.frame.columns), [*inputs, *table.sources]
        else:
            real = source.load(Workers())
            text, inputs = report.schema_text(real), [*inputs, *real.sources]
        if out != io.STDOUT:
            io.check_writable(out, inputs)
            report.write_text(out, text)
    if out == io.STDOUT:
        emit(text)
    else:
        say(f"Wrote the schema to {out}.")
