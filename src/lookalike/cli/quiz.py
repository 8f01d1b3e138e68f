"""The command `quiz`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import lookalike
from lookalike.cli import options
from lookalike.cli.terminal import job, say


def quiz(
    real: options.Real,
    synthetic: options.Synthetic,
    out: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The .html page to write.")],
    rows: Annotated[int, Option("-n", "--rows", min=1, help="Rows of each table.")] = 50,
    schema: options.SchemaFiles = None,
    seed: options.Seed = None,
    encoding: options.Encoding = None,
) -> None:
    """Make a page on which a person tries to tell real rows from synthetic ones."""
    with job() as stage:
        stage("Reading")
        from lookalike import report

        report.check_destination(out, [real, synthetic, *(schema or [])], (".html",))
        page = lookalike.quiz(
            real, synthetic, rows=rows, schema=schema, seed=seed, encoding=encoding
        )
        report.write_text(out, page)
    say(f"Wrote the quiz to {out}. It contains real rows: keep it as you keep the real table.")
