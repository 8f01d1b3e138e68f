"""The command `evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import lookalike
from lookalike.cli import options
from lookalike.cli.reports import check_reports, save_reports, show_report
from lookalike.cli.terminal import job


def evaluate(
    real: options.Real,
    synthetic: options.Synthetic,
    holdout: Annotated[
        str | None, Option(metavar="DATA", help="Real rows that the generator never saw.")
    ] = None,
    target: options.Target = None,
    analysis: options.Analyses = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="A model file to score as well.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Take the slower measures too.")] = False,
    schema: options.SchemaFiles = None,
    tables: options.Tables = None,
    exclude: options.Exclude = None,
    sequence_key: options.SequenceKey = None,
    sequence_index: options.SequenceIndex = None,
    outputs: options.Reports = None,
    encoding: options.Encoding = None,
) -> None:
    """Judge the fidelity, utility and privacy of a synthetic table, or of several."""
    with job() as stage:
        progress = stage("Judging")
        check_reports(outputs, [real, synthetic, holdout, model, *(schema or [])])
        found = lookalike.evaluate(
            real,
            synthetic,
            holdout=holdout,
            target=target,
            analysis=analysis,
            model=model,
            schema=schema,
            encoding=encoding,
            tables=tables,
            exclude=exclude,
            sequence_key=sequence_key,
            sequence_index=sequence_index,
            all=everything,
            progress=progress,
        )
        stage("Writing")
        save_reports(found, outputs)
    show_report(found, outputs)
