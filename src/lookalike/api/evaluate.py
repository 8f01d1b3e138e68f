"""Evaluating any tool's synthetic data."""

import os
from collections.abc import Mapping

from lookalike import io
from lookalike.api.fit import load
from lookalike.data import Dataset, Source, load_table
from lookalike.data.source import Names
from lookalike.errors import LookalikeError, listing, naming, whole_number
from lookalike.evaluation import Depth, EvaluationData, Split, evaluate_dataset
from lookalike.evaluation.analysis import prepare_analyses
from lookalike.models import Progress, Run
from lookalike.report import Report, quiz_page
from lookalike.schema import SchemaSource
from lookalike.synthesis import Synthesizer
from lookalike.synthesis.table_model import user_tables


def evaluate(
    real: object,
    synthetic: object,
    *,
    holdout: object = None,
    target: Names = None,
    analysis: Names = None,
    model: Synthesizer | str | os.PathLike[str] | None = None,
    schema: SchemaSource = None,
    tables: Names = None,
    exclude: Names = None,
    sequence_key: str | None = None,
    sequence_index: str | None = None,
    encoding: str | None = None,
    all: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Evaluate fidelity, utility and privacy. The same tables always give the same report.

    Args:
        real: The rows that the generator learned from, in any form that `fit` takes.
        synthetic: Its output, with the same columns.
        holdout: Other real rows, which it never saw. Privacy cannot pass without them, nor can
            utility unless an analysis is named.
        target: The column or columns to predict, for utility. By default two are chosen.
        analysis: One or more formulas to fit to both tables, such as `"logit: y ~ a + b"`.
        model: A fitted model or its file, to be scored as well.
        schema: A YAML file or a mapping that overrides what is inferred of the real table.
        tables: As for `fit`.
        exclude: As for `fit`.
        sequence_key: As for `fit`. Lengths and lag correlations are then judged too.
        sequence_index: As for `fit`.
        encoding: As for `fit`.
        all: Take the slower metrics too.
        progress: Called with the share of the metrics that are done.

    Examples:
        >>> import lookalike as ll
        >>> real, other = ll.example_table(100, seed=0), ll.example_table(100, seed=1)
        >>> ll.evaluate(real, other).verdict["fidelity"]
        'pass'
    """
    fitted = load(model) if isinstance(model, str | os.PathLike) else model
    real, synthetic, holdout = (io.encoded(own, encoding) for own in (real, synthetic, holdout))
    source = Source(real, schema, target, None, tables, sequence_key, sequence_index, exclude)
    dataset = source.load()
    if fitted:
        _check_model(fitted, dataset)
    analyses = prepare_analyses(analysis, dataset)

    def read(data: object, role: str) -> Split:
        with naming(role if dataset.is_alone and not isinstance(data, str | os.PathLike) else None):
            return Split.read(dataset, source.one_of(data) if dataset.is_alone else data)

    train, given = Split.of_real(dataset, held=False), read(synthetic, "The synthetic table")
    held = None if holdout is None else read(holdout, "The holdout")
    depth, run = Depth.ALL if all else Depth.USUAL, Run.start(0, progress=progress)
    found = evaluate_dataset(train, given, held, depth, run, fitted, scores_model=True)
    findings = [own.compare(given.frames[dataset.only.name]) for own in analyses]
    return Report(found.with_analyses(findings))


def _check_model(model: Synthesizer, real: Dataset) -> None:
    """Refuse a model whose tables, columns or sequences are not those of the real data."""

    def columns(layouts: Mapping[str, io.Layout]) -> set[str]:
        pairs = ((table, column) for table, own in layouts.items() for column in own.dtypes)
        return {column if real.is_alone else f"{table}.{column}" for table, column in pairs}

    if odd := sorted(columns(real.layouts) ^ columns(model.layouts)):
        raise LookalikeError(f"The model is of another table: only one of them has {listing(odd)}.")
    if not real.needs_context and any(own.head for own in user_tables(model.tables).values()):
        raise LookalikeError(
            "The model is of sequences. Give the same --sequence-key and --sequence-index."
        )


def quiz(
    real: object,
    synthetic: object,
    *,
    rows: int = 50,
    schema: SchemaSource = None,
    seed: int | None = None,
    encoding: str | None = None,
) -> str:
    """Return an HTML page on which a person sorts so many real and synthetic rows. It holds both.

    >>> import lookalike as ll
    >>> ll.quiz(ll.example_table(50), ll.example_table(50, seed=1), rows=5)[:15]
    '<!doctype html>'
    """
    if not whole_number(rows, "The number of rows"):
        raise LookalikeError("A quiz takes at least one row of each table.")
    real, synthetic = io.encoded(real, encoding), io.encoded(synthetic, encoding)
    table = load_table(real, schema)
    with naming(None if isinstance(synthetic, str | os.PathLike) else "The synthetic table"):
        given = table.read_alike(io.read(synthetic))
    return quiz_page(EvaluationData(table, given, None, Depth.USUAL, Run.start(seed)), rows)
