"""Holding part of a table out of training, and judging the output by it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from lookalike import io
from lookalike.evaluation import OUTSIDE_GUARANTEE, Depth, Study, judge
from lookalike.models import Method, Progress, Run
from lookalike.report import Report
from lookalike.synthesis import RealTable, Synthesizer, fit_described

MIN_ROWS_TO_HOLD_OUT = 200
MIN_HELD_OUT = 10
MAX_HELD_OUT = 2_000
FEWEST_JUDGED = 5_000  # or as many as the table has


@dataclass(frozen=True)
class Synthesis:
    """A model, its output, and the report on that."""

    model: Synthesizer
    table: io.Table
    report: Report | None


def hold_out(real: RealTable, rows: int, run: Run) -> tuple[RealTable, pl.DataFrame | None]:
    """The table without some of its people, and at most so many rows of theirs."""
    held = real.choose(rows, run.generator("holdout"))
    if held.sum() < MIN_HELD_OUT:
        return real, None
    return real.without(held), real.table.frame.filter(held)


def synthesise(
    real: RealTable,
    method: Method,
    run: Run,
    rows: int | None,
    depth: Depth,
    stage: Callable[[str], Progress],
) -> Synthesis:
    """Fit, sample and judge. A short output is judged as the beginning of a longer one."""
    count = real.table.frame.height
    held = min(count // 10, MAX_HELD_OUT) if count >= MIN_ROWS_TO_HOLD_OUT else 0
    training, holdout = hold_out(real, held, run)
    model = fit_described(training, method, run.showing(stage("Learning")))
    rows = count if rows is None else rows
    judged = max(rows, min(count, FEWEST_JUDGED))
    table = model.sample_table(judged, seed=run.seed, progress=stage("Sampling"))
    found = judge(Study(training, table.frame, holdout, depth, run), stage("Checking"))
    basis = (
        f"The table is too small to hold rows out: that takes {MIN_ROWS_TO_HOLD_OUT}."
        if holdout is None
        else f"{holdout.height:,} of the {count:,} real rows were held out for this check."
    )
    report = Report(replace(found, notes=[basis, *found.notes]))
    return Synthesis(model, replace(table, frame=table.frame.head(rows)), report)


def with_report(made: Synthesis, real: RealTable) -> Synthesis:
    """A private synthesis, judged against the real rows. None were held out of it."""
    rows = real.read_alike(made.table)
    found = judge(Study(real, rows, None, Depth.USUAL, Run.start(0)))
    return replace(made, report=Report(replace(found, warning=OUTSIDE_GUARANTEE)))
