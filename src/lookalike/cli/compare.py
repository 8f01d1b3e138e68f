"""The command `compare`."""

from typing import Annotated

from typer import Option

import lookalike
from lookalike.cli import options
from lookalike.cli.reports import check_reports, save_reports, show_report
from lookalike.cli.terminal import job


def compare(
    data: options.AnyData,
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
    outputs: options.Reports = None,
    encoding: options.Encoding = None,
) -> None:
    """Fit several methods, and set their fidelity against their privacy and time."""
    with job() as stage:
        stage("Reading")
        check_reports(outputs, [data, *(schema or [])])
        found = lookalike.compare(
            data,
            methods,
            settings=options.pairs("--set", settings),
            dial={key: values.split(",") for key, values in options.pairs("--dial", dial).items()},
            target=target,
            schema=schema,
            encoding=encoding,
            seed=seed,
            time_limit=time_limit,
            device=device,
            ray=ray,
            stage=stage,
        )
        save_reports(found, outputs)
    show_report(found, outputs)
