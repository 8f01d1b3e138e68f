"""Fitting, sampling, and evaluating the sample beside real rows that a fit has not seen."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from lookalike import io
from lookalike.api.analysis import analyses_for, findings_on
from lookalike.api.halves import fit_with_halves, is_judged_by_halves
from lookalike.data import Dataset, PrivateInput
from lookalike.evaluation import Depth, Split, evaluate_dataset
from lookalike.evaluation.cross_fitting import cross_fitted
from lookalike.evaluation.validity import broken_rules
from lookalike.io.chunks import Chunk
from lookalike.models import Method, Progress, Run
from lookalike.report import Report
from lookalike.synthesis import Request, Synthesizer, fit_dataset

# These trade the fit's rows and time against the power of the check. They are not tuned.
MIN_ROWS_TO_HOLD_OUT = 200
HELD_SHARE, MAX_HELD_OUT = 0.1, 2_000
MIN_EVALUATED, MAX_EVALUATED = 5_000, 1_000_000  # synthetic rows of a single table
Stage = Callable[[str], Progress]


@dataclass(frozen=True)
class Synthesis:
    """A model, the chunks of its output, and the report on that output."""

    model: Synthesizer
    chunks: Iterable[Chunk]
    report: Report | None
    # By table, the model's rules that the evaluated rows break.
    broken: Mapping[str, set[str]] = field(default_factory=dict)


def synthesise(
    real: Dataset | PrivateInput,
    method: Method,
    run: Run,
    request: Request,
    depth: Depth,
    stage: Stage,
    formulas: Sequence[str] = (),
) -> Synthesis:
    """Fit, sample and evaluate.

    A short table is learned whole, and two more fits to its halves stand in for a holdout.
    A private fit holds no rows out, and is compared with the real rows only for a full report.
    """
    analyses = analyses_for(formulas, real, depth)
    run = run.showing(stage("Learning"))
    if isinstance(real, Dataset) and is_judged_by_halves(real):
        model, halves = fit_with_halves(real, method, run, depth)
    else:
        if isinstance(real, Dataset):
            rng = run.generator("holdout")
            real = real.with_holdout(HELD_SHARE, MIN_ROWS_TO_HOLD_OUT, MAX_HELD_OUT, rng)
        model, halves = fit_dataset(real, method, run), []
    request = replace(request, seed=run.seed)
    if model.guarantee and depth == Depth.BRIEF:
        return Synthesis(model, request.chunks(model.tables, stage("Sampling")), None)

    evaluated, output = _sampled(model, request, stage("Sampling"))
    if isinstance(real, PrivateInput):
        real = real.source.load()
        synthetic = Split.read(real, *evaluated.values())
    else:
        synthetic = Split.of(real, {name: table.frame for name, table in evaluated.items()})
        synthetic = replace(synthetic, partial=request.divided(model.tables))
    train, holdout = (Split.of_real(real, held=held) for held in (False, True))
    run = run.showing(stage("Checking"))
    found = evaluate_dataset(train, synthetic, holdout, depth, run, model)
    if halves:
        found = cross_fitted(found, halves, stage("Checking the halves"))
    notes = [] if model.guarantee or halves else _notes(real)
    found = found.with_analyses(findings_on(analyses, synthetic, model, request))
    report = Report(replace(found, notes=notes + found.notes))
    return Synthesis(model, output, report, broken_rules(model, train, synthetic))


def _sampled(
    model: Synthesizer, request: Request, progress: Progress
) -> tuple[dict[str, io.Table], Iterable[Chunk]]:
    """Draw the tables to evaluate, and the chunks of the output.

    A single table's short output is evaluated as the start of a longer one, and a long output by
    its start. Related tables are evaluated by their first chunk.
    """
    table, rows = list(model.tables.values())[-1], None
    if table.is_alone:
        rows = request.size(table.rows)
        count = max(rows, min(table.rows, MIN_EVALUATED))
        count = count if table.head else min(count, MAX_EVALUATED)
        request = replace(request, scale=None, rows=count, extra=max(count - rows, 0))
    chunks = request.chunks(model.tables, progress, sys.maxsize)
    drawn = {name: next(own) for name, own in next(chunks).items()}
    if rows and request.rows and rows > request.rows:
        return drawn, replace(request, rows=rows).chunks(model.tables)
    first = {name: [replace(own, frame=own.frame[:rows])] for name, own in drawn.items()}
    return drawn, chain([first], chunks)


def _notes(real: Dataset) -> list[str]:
    """Say which rows were held out, and whether the real rows are only a sample."""
    held = [
        f"{own.is_held.sum():,} of the {own.rows:,} "
        + ("real rows" if real.is_alone else f"rows of {name}")
        for name, own in real.tables.items()
        if own.is_held.any()
    ]
    too_small = f"The data is too small to hold rows out: that takes {MIN_ROWS_TO_HOLD_OUT}."
    if is_judged_by_halves(real):
        too_small = (
            "The data is too small to hold rows out: half of it cannot be learned and judged."
        )
    return [f"{', '.join(held)} were held out for this check." if held else too_small] + [
        f"It learned from, and is judged beside, a random {(~own.is_aside).sum():,} of "
        + ("them." if real.is_alone else f"the {own.rows:,} rows of {own.name}.")
        for own in real.tables.values()
        if own.rows_unseen
    ]
