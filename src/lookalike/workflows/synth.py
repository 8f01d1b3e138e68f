"""Holding part of the data out of training, and judging the output by it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lookalike import io
from lookalike.evaluation import OUTSIDE_GUARANTEE, Depth, Rows, Study, judge, judge_related
from lookalike.models import Method, Progress, Run
from lookalike.related import RealTables, fit_related, fit_sequences
from lookalike.report import RelatedReport, Report
from lookalike.synthesis import RealTable, Synthesizer, describe, fit_described
from lookalike.workflows.learning import AnyModel, Unseen, learn
from lookalike.workflows.sampling import Request

MIN_ROWS_TO_HOLD_OUT = 200
MIN_HELD_OUT = 10
MAX_HELD_OUT = 2_000
HELD_SHARE = 0.1
FEWEST_JUDGED = 5_000  # or as many as the table has
MOST_JUDGED = 1_000_000
Stage = Callable[[str], Progress]


@dataclass(frozen=True)
class Synthesis:
    """A model, the batches of each table of its output, and the report on that."""

    model: AnyModel
    tables: dict[str, Iterable[io.Table]]
    report: Report | RelatedReport | None


def held_rows(real: RealTable, rows: int, run: Run) -> np.ndarray:
    """At most so many rows, of whole people, or none if that would be too few to tell anything."""
    held = real.choose(rows, run.generator("holdout"))
    return held & (held.sum() >= MIN_HELD_OUT)


def hold_out(real: RealTable, held: np.ndarray) -> tuple[RealTable, pl.DataFrame | None]:
    """The table without some rows, and those rows."""
    return (real.without(held), real.table.frame.filter(held)) if held.any() else (real, None)


def synthesise(
    real: RealTable | RealTables | Unseen,
    method: Method,
    run: Run,
    request: Request,
    depth: Depth,
    stage: Stage,
) -> Synthesis:
    """Fit, sample and judge."""
    request, learning = replace(request, seed=run.seed), run.showing(stage("Learning"))
    match real:
        case Unseen():
            return _privately(real, method, learning, request, depth, stage)
        case RealTables():
            return _related(real, method, learning, request, depth, stage)
    return _single(real, method, learning, request, depth, stage)


def _single(
    real: RealTable, method: Method, run: Run, request: Request, depth: Depth, stage: Stage
) -> Synthesis:
    """A short output is judged as the start of a longer one, and a long one by its start."""
    count = real.table.frame.height
    most = min(int(count * HELD_SHARE), MAX_HELD_OUT) if count >= MIN_ROWS_TO_HOLD_OUT else 0
    held = held_rows(real, most, run)
    training, holdout = hold_out(real, held)
    model = (
        fit_sequences(real, method, run, held)
        if real.schema.is_sequence
        else fit_described(training, method, run)
    )
    rows = request.size(real.rows)
    judged = max(rows, min(count, FEWEST_JUDGED))
    if isinstance(model, Synthesizer):
        judged = min(judged, MOST_JUDGED)
    table = model.sample_table(judged, seed=run.seed, progress=stage("Sampling"))
    found = judge(Study(training, table.frame, holdout, depth, run), stage("Checking"))
    basis = (
        f"The table is too small to hold rows out: that takes {MIN_ROWS_TO_HOLD_OUT}."
        if holdout is None
        else f"{holdout.height:,} of the {real.rows:,} real rows were held out for this check."
    )
    tables: dict[str, Iterable[io.Table]] = {
        table.name: [replace(table, frame=table.frame.head(rows))]
    }
    if rows > judged:
        tables = replace(request, rows=rows, scale=None).tables(model, lambda _: None)
    sampled = [f"It learned from, and is judged beside, a random {count:,} of them."] * bool(
        real.rows_unseen
    )
    return Synthesis(
        model,
        tables,
        Report(
            replace(
                found,
                notes=[basis, *sampled, *found.notes],
                real_values=model.stored_values[table.name],
            )
        ),
    )


def _related(
    real: RealTables, method: Method, run: Run, request: Request, depth: Depth, stage: Stage
) -> Synthesis:
    held = real.choose(HELD_SHARE, MIN_ROWS_TO_HOLD_OUT, MAX_HELD_OUT, run.seed)
    model = fit_related(real, method, run, held)
    tables = request.whole(model, stage("Sampling"))
    frames = {name: member.frame for name, member in real.members.items()}
    train = Rows(real, frames, {name: ~rows for name, rows in held.items()})
    synthetic = Rows.of(real, {name: table.frame for name, table in tables.items()})
    found = judge_related(train, synthetic, Rows(real, frames, held), depth, run, stage("Checking"))
    counts = ", ".join(f"{rows.sum():,} of {name}" for name, rows in held.items() if rows.any())
    basis = (
        f"Rows held out for this check: {counts}."
        if counts
        else f"It takes {MIN_ROWS_TO_HOLD_OUT} people to hold some out."
    )
    report = RelatedReport(
        replace(found, notes=[basis, *found.notes], real_values=model.stored_values)
    )
    return Synthesis(model, {name: [table] for name, table in tables.items()}, report)


def _privately(
    real: Unseen, method: Method, run: Run, request: Request, depth: Depth, stage: Stage
) -> Synthesis:
    """No rows are held out. Only a full report, which must be asked for, looks at real ones."""
    model = learn(real, method, run)
    assert isinstance(model, Synthesizer)
    if depth == Depth.BRIEF:
        return Synthesis(model, request.tables(model, stage("Sampling")), None)
    table = model.sample_table(
        request.size(model.plan.rows), seed=run.seed, progress=stage("Sampling")
    )
    seen = describe(real.data, real.schema, real.target)
    found = judge(Study(seen, seen.read_alike(table), None, depth, Run.start(0)), stage("Checking"))
    return Synthesis(
        model,
        {table.name: [table]},
        Report(replace(found, warning=OUTSIDE_GUARANTEE, real_values=model.plan.real_values)),
    )
