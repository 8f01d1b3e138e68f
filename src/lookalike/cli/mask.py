"""The command `mask`."""

from typing import Annotated

from typer import Option

from lookalike.cli import options
from lookalike.cli.terminal import job, say, wrote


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
    encoding: options.Encoding = None,
) -> None:
    """Blur the real rows with a classical anonymiser: a baseline, not synthesis."""
    with job() as stage:
        stage("Reading")
        from lookalike import io, masking, report
        from lookalike.data import load_table

        chosen = masking.masker_named(method, options.pairs("--set", settings))
        real = load_table(io.encoded(data, encoding), schema)
        path = io.destination(out, real.table, schema or [], replace=replace)
        stage("Masking")
        masked = masking.mask_described(real, chosen, quasi, sensitive, seed)
        io.write(masked.table, path)
    say(report.render_masking(masked), wrote(masked.table.frame.height, path))
