"""Judging any tool's synthetic table."""

import os
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import polars as pl

from lookalike import io, metrics
from lookalike.errors import LookalikeError, listing, naming, whole_number
from lookalike.evaluation import Depth, Rows, Study, judge, judge_related
from lookalike.models import Progress, Run
from lookalike.related import RealTables
from lookalike.report import RelatedReport, Report, quiz_page
from lookalike.schema import SchemaSource
from lookalike.synthesis import RealTable, Synthesizer, describe
from lookalike.synthesis.real import Targets
from lookalike.workflows.learning import Source, load


def evaluate(
    real: object,
    synthetic: object,
    *,
    holdout: object = None,
    target: Targets = None,
    model: Synthesizer | str | os.PathLike[str] | None = None,
    schema: SchemaSource = None,
    tables: str | Collection[str] | None = None,
    sequence_key: str | None = None,
    sequence_index: str | None = None,
    all: bool = False,
    progress: Progress | None = None,
) -> Any:
    """Judge fidelity, utility and privacy. The same tables always give the same report.

    That is a `Report`, or for a dict, a folder or a database a `RelatedReport`.

    Args:
        real: The rows that the generator learned from, as a path or a frame.
        synthetic: Its output, with the same columns.
        holdout: Other real rows, which it never saw. Utility and privacy cannot pass without them.
        target: The column or columns to predict, for utility. By default two are chosen.
        model: A fitted model or its file, to be scored as well.
        schema: A YAML file or a mapping that overrides what is inferred of the real table.
        tables: As for `fit`.
        sequence_key: As for `fit`. Lengths and lag correlations are then judged too.
        sequence_index: As for `fit`.
        all: Take the slower measures too.
        progress: Called with the share of the measures that are done.
    """
    fitted = load(model) if isinstance(model, str | os.PathLike) else model
    source = Source(real, schema, target, None, tables, sequence_key, sequence_index)
    if fitted and (source.is_related or not isinstance(fitted, Synthesizer)):
        raise LookalikeError("Only the model of a table whose rows stand alone can be scored.")
    described, run, depth = source.described(), Run.start(0), Depth.ALL if all else Depth.USUAL
    progress = progress or (lambda _: None)
    if isinstance(described, RealTables):
        train = Rows.of(described, {name: m.frame for name, m in described.members.items()})
        return RelatedReport(
            judge_related(
                train,
                Rows.read(described, synthetic),
                None if holdout is None else Rows.read(described, holdout),
                depth,
                run,
                progress,
            )
        )
    study = _study(described, source.one_of(synthetic), run)
    names = study.real.table.frame.columns
    if fitted and (odd := sorted(set(fitted.plan.kinds) ^ set(names))):
        raise LookalikeError(f"The model is of another table: only one of them has {listing(odd)}.")
    held_out = (
        None if holdout is None else _read_alike(study.real, source.one_of(holdout), "The holdout")
    )
    study = replace(study, held_out=held_out, model=fitted, depth=depth)
    _check_holdout(study)
    return Report(judge(study, progress))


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
