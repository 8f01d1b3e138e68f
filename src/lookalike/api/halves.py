"""Fitting a short table three times: to all rows for the output, and to each half for the check."""

import warnings
from dataclasses import replace

from lookalike.data import Dataset
from lookalike.errors import LookalikeError, Notice
from lookalike.evaluation import Depth, EvaluationData, Split
from lookalike.evaluation.verdicts import MIN_ROWS
from lookalike.models import Method, Run
from lookalike.synthesis import Request, Synthesizer, fit_dataset

MAX_ROWS = 2_000  # from here a holdout of a tenth costs little and tells enough; a judgement


def is_judged_by_halves(real: Dataset) -> bool:
    """Whether the data is a single table that is too short to spare a holdout."""
    return not real.needs_context and real.only.rows < MAX_ROWS


def fit_with_halves(
    real: Dataset, method: Method, run: Run, depth: Depth
) -> tuple[Synthesizer, list[EvaluationData]]:
    """Return the model of all rows, and for each half of the people a sample to evaluate.

    The list is empty if a half is too small to judge or to learn. The fits share the time limit.
    """
    table = real.only
    half = table.choose(table.rows // 2, run.generator("holdout"))
    if min(half.sum(), (~half).sum()) < MIN_ROWS:
        return fit_dataset(real, method, run), []
    runs = run.shared([2, 1, 1])
    model, halves = fit_dataset(real, method, replace(next(runs), seed=run.seed)), []
    for held, own in zip((half, ~half), runs, strict=True):
        part = replace(real, tables={table.name: replace(table, held=held)})
        try:
            fitted = fit_dataset(part, method, own)
            batches = Request(int((~held).sum()), seed=own.seed).batches(fitted.tables)
            frames = {name: next(drawn).frame for name, drawn in batches.items()}
        except LookalikeError as error:  # a method or a rule may need more rows than a half has
            notice = f"The check has no holdout, since a fit to half of the rows failed: {error}"
            warnings.warn(notice, Notice, stacklevel=2)
            return model, []
        train, holdout = (Split.of_real(part, held=is_held) for is_held in (False, True))
        synthetic = Split.of(part, frames).table(table.name)
        training = train.training_table(table.name)
        halves.append(EvaluationData(training, synthetic, holdout.table(table.name), depth, own))
    return model, halves
