"""The subcommands that judge. Each imports as it runs, so that `--help` is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import lookalike
from lookalike.cli import options
from lookalike.cli.terminal import job, say

if TYPE_CHECKING:
    from lookalike.report import Document

STDOUT = Path("-")
Real = Annotated[str, Argument(metavar="REAL", help="The data that the generator learned from.")]
Synthetic = Annotated[str, Argument(metavar="SYNTHETIC", help="Its output, from any tool.")]
Reports = Annotated[
    list[Path] | None,
    Option(
        "-o", "--output", metavar="FILE", help="A report: .html, .json, or - for JSON on stdout."
    ),
]


def evaluate(
    real: Real,
    synthetic: Synthetic,
    holdout: Annotated[
        str | None, Option(metavar="DATA", help="Real rows that the generator never saw.")
    ] = None,
    target: options.Target = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="A model file to score as well.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Take the slower measures too.")] = False,
    schema: options.SchemaFiles = None,
    tables: options.Tables = None,
    sequence_key: options.SequenceKey = None,
    sequence_index: options.SequenceIndex = None,
    outputs: Reports = None,
) -> None:
    """Judge the fidelity, utility and privacy of a synthetic table, or of several."""
    with job() as stage:
        progress = stage("Judging")
        _check(outputs, [real, synthetic, holdout, model, *(schema or [])])
        found = lookalike.evaluate(
            real,
            synthetic,
            holdout=holdout,
            target=target,
            model=model,
            schema=schema,
            tables=tables,
            sequence_key=sequence_key,
            sequence_index=sequence_index,
            all=everything,
            progress=progress,
        )
        stage("Writing")
        _save(found, outputs)
    _show(found, outputs)


def compare(
    data: options.Data,
    methods: Annotated[
        list[str] | None,
        Option(
            "--method", metavar="NAME", help="A method to try. One alone is run along its dial."
        ),
    ] = None,
    settings: options.Settings = None,
    dial: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="A setting, and the values to try.")
    ] = None,
    target: options.Target = None,
    schema: options.SchemaFiles = None,
    seed: options.Seed = None,
    time_limit: options.TimeLimit = None,
    device: options.Device = "auto",
    ray: options.Ray = None,
    outputs: Reports = None,
) -> None:
    """Fit several methods, and set their fidelity against their privacy and time."""
    with job() as stage:
        stage("Reading")
        _check(outputs, [data, *(schema or [])])
        found = lookalike.compare(
            data,
            methods,
            settings=options.pairs("--set", settings),
            dial={key: values.split(",") for key, values in options.pairs("--dial", dial).items()},
            target=target,
            schema=schema,
            seed=seed,
            time_limit=time_limit,
            device=device,
            ray=ray,
            stage=stage,
        )
        _save(found, outputs)
    _show(found, outputs)


def quiz(
    real: Real,
    synthetic: Synthetic,
    out: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The .html page to write.")],
    rows: Annotated[int, Option("-n", "--rows", min=1, help="Rows of each table.")] = 50,
    schema: options.SchemaFiles = None,
    seed: options.Seed = None,
) -> None:
    """Make a page on which a person tries to tell real rows from synthetic ones."""
    with job() as stage:
        stage("Reading")
        from lookalike import report

        report.check_destination(out, [real, synthetic, *(schema or [])], (".html",))
        report.write_text(out, lookalike.quiz(real, synthetic, rows=rows, schema=schema, seed=seed))
    say(f"Wrote the quiz to {out}. It contains real rows: keep it as you keep the real table.")


def _files(outputs: list[Path] | None) -> list[Path]:
    return [path for path in outputs or [] if path != STDOUT]


def _check(outputs: list[Path] | None, inputs: list[Path | str | None]) -> None:
    from lookalike.report import check_destination

    for path in _files(outputs):
        check_destination(path, inputs)


def _save(found: "Document", outputs: list[Path] | None) -> None:
    for path in _files(outputs):
        found.save(path)


def _show(found: "Document", outputs: list[Path] | None) -> None:
    """The summary is the output, unless JSON takes its place on stdout."""
    if STDOUT in (outputs or []):
        typer.echo(found.to_json(), nl=False)
    say(found, to_stdout=STDOUT not in (outputs or []))
    for path in _files(outputs):
        say(f"Wrote the report to {path}.")
