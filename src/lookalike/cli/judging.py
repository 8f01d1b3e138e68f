"""The subcommands that judge. Each imports as it runs, so that `--help` is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from lookalike.cli.options import (
    Data,
    Device,
    SchemaFiles,
    Seed,
    Settings,
    Target,
    TimeLimit,
    pairs,
)
from lookalike.cli.terminal import job, say

if TYPE_CHECKING:
    from lookalike.report import Document

STDOUT = Path("-")
Real = Annotated[Path, Argument(metavar="REAL", help="The table that the generator learned from.")]
Synthetic = Annotated[Path, Argument(metavar="SYNTHETIC", help="Its output, from any tool.")]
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
        Path | None, Option(metavar="FILE", help="Real rows that the generator never saw.")
    ] = None,
    target: Target = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="A model file to score as well.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Take the slower measures too.")] = False,
    schema: SchemaFiles = None,
    outputs: Reports = None,
) -> None:
    """Judge a synthetic table's fidelity, utility and privacy."""
    with job() as stage:
        progress = stage("Judging")
        from lookalike import workflows

        _check(outputs, [real, synthetic, holdout, model, *(schema or [])])
        found = workflows.evaluate(
            real,
            synthetic,
            holdout=holdout,
            target=target,
            model=model,
            schema=schema,
            all=everything,
            progress=progress,
        )
        stage("Writing")
        _save(found, outputs)
    _show(found, outputs)


def compare(
    data: Data,
    methods: Annotated[
        list[str] | None,
        Option(
            "--method", metavar="NAME", help="A method to try. One alone is run along its dial."
        ),
    ] = None,
    settings: Settings = None,
    dial: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="A setting, and the values to try.")
    ] = None,
    target: Target = None,
    schema: SchemaFiles = None,
    seed: Seed = None,
    time_limit: TimeLimit = None,
    device: Device = "auto",
    outputs: Reports = None,
) -> None:
    """Fit several methods, and set their fidelity against their privacy and time."""
    with job() as stage:
        stage("Reading")
        from lookalike import workflows

        _check(outputs, [data, *(schema or [])])
        found = workflows.compare(
            data,
            methods,
            settings=pairs("--set", settings),
            dial={key: values.split(",") for key, values in pairs("--dial", dial).items()},
            target=target,
            schema=schema,
            seed=seed,
            time_limit=time_limit,
            device=device,
            stage=stage,
        )
        _save(found, outputs)
    _show(found, outputs)


def quiz(
    real: Real,
    synthetic: Synthetic,
    out: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The .html page to write.")],
    rows: Annotated[int, Option("-n", "--rows", min=1, help="Rows of each table.")] = 50,
    schema: SchemaFiles = None,
    seed: Seed = None,
) -> None:
    """Make a page on which a person tries to tell real rows from synthetic ones."""
    with job() as stage:
        stage("Reading")
        from lookalike import report, workflows

        report.check_destination(out, [real, synthetic, *(schema or [])], (".html",))
        report.write_text(out, workflows.quiz(real, synthetic, rows=rows, schema=schema, seed=seed))
    say(f"Wrote the quiz to {out}. It contains real rows: keep it as you keep the real table.")


def _files(outputs: list[Path] | None) -> list[Path]:
    return [path for path in outputs or [] if path != STDOUT]


def _check(outputs: list[Path] | None, inputs: list[Path | None]) -> None:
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
