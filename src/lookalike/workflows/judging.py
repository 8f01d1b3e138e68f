"""Judging any tool's synthetic table."""

import os
from dataclasses import replace

import polars as pl

from lookalike import io, metrics
from lookalike.errors import LookalikeError, listing, naming, whole_number
from lookalike.evaluation import Depth, Study, judge
from lookalike.models import Progress, Run
from lookalike.report import Report, quiz_page
from lookalike.schema import SchemaSource
from lookalike.synthesis import RealTable, Synthesizer, describe, load
from lookalike.synthesis.real import Targets


def evaluate(
    real: object,
    synthetic: object,
    *,
    holdout: object = None,
    target: Targets = None,
    model: Synthesizer | str | os.PathLike[str] | None = None,
    schema: SchemaSource = None,
    all: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Judge fidelity, utility and privacy. The same tables always give the same report.

    Args:
        real: The rows that the generator learned from, as a path or a frame.
        synthetic: Its output, with the same columns.
        holdout: Other real rows, which it never saw. Utility and privacy cannot pass without them.
        target: The column or columns to predict, for utility. By default two are chosen.
        model: A fitted model or its file, to be scored as well.
        schema: A YAML file or a mapping that overrides what is inferred of the real table.
        all: Take the slower measures too.
        progress: Called with the share of the measures that are done.
    """
    fitted = model if model is None or isinstance(model, Synthesizer) else load(model)
    study = _study(describe(real, schema, target), synthetic, Run.start(0))
    names = study.real.table.frame.columns
    if fitted and (odd := sorted(set(fitted.plan.kinds) ^ set(names))):
        raise LookalikeError(f"The model is of another table: only one of them has {listing(odd)}.")
    held_out = None if holdout is None else _read_alike(study.real, holdout, "The holdout")
    study = replace(study, held_out=held_out, model=fitted, depth=Depth.ALL if all else Depth.USUAL)
    _check_holdout(study)
    return Report(judge(study, progress or (lambda _: None)))


def quiz(
    real: object,
    synthetic: object,
    *,
    rows: int = 50,
    schema: SchemaSource = None,
    seed: int | None = None,
) -> str:
    """An HTML page on which a person sorts so many rows of each table. It holds the real ones."""
    if not whole_number(rows, "The number of rows"):
        raise LookalikeError("A quiz takes at least one row of each table.")
    return quiz_page(_study(describe(real, schema), synthetic, Run.start(seed)), rows)


def _study(real: RealTable, synthetic: object, run: Run) -> Study:
    return Study(real, _read_alike(real, synthetic, "The synthetic table"), None, Depth.USUAL, run)


def _read_alike(real: RealTable, data: object, role: str) -> pl.DataFrame:
    with naming(None if isinstance(data, str | os.PathLike) else role):
        return real.read_alike(io.read(data))


def _check_holdout(study: Study) -> None:
    """Training rows as the yardstick would let a copy pass."""
    if study.held_out is not None and study.names:
        copied, paired = map(len, metrics.twins(study.train, study.holdout))
        by_chance = 2 * paired * study.holdout.height / study.train.height
        if copied > max(study.holdout.height / 4, 5 * by_chance, 5):
            raise LookalikeError(
                f"{copied:,} rows of the holdout are also in the real table. Give as the real "
                "table only the rows that the generator learned from, and as the holdout only "
                "others."
            )
