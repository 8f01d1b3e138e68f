"""The metrics of rows that follow one another."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lookalike import metrics
from lookalike.evaluation.data import Depth, EvaluationData
from lookalike.evaluation.results import NAN, Measure, Score
from lookalike.io import unused_name
from lookalike.metrics.encoding import Frame

LAG_LINE = (
    "lag_correlation | Lag-one correlation, worst error | 0 if each step follows as it should"
)


def size_score(real: np.ndarray, synthetic: np.ndarray, holdout: np.ndarray) -> Score:
    """Compare the distributions of sequence lengths, or of the numbers of children."""
    value = metrics.size_gap(real, synthetic)
    reference = metrics.size_gap(real, holdout) if len(holdout) else NAN
    unit = np.sqrt(1 / len(real) + 1 / len(synthetic))
    return Score(value, reference, value - 0.6 * unit, 0.3 * unit)


def lag_score(real: Frame, synthetic: Frame, holdout: Frame | None) -> Score:
    """Find the column whose lag-one correlation is furthest off, in rows from `in_order`."""
    ours, theirs, held = (
        metrics.lag_correlations(table, table.columns[0])
        if table is not None and table.height
        else {}
        for table in (real, synthetic, holdout)
    )
    # A column that varies, but not within its few pairs of synthetic rows, cannot be compared.
    ours = {n: own for n, own in ours.items() if n in theirs or synthetic[n].n_unique() <= 1}
    if not ours:
        raise metrics.UndefinedError("It takes a column that varies from row to row.")
    errors = {name: abs(value - theirs.get(name, 0)) for name, value in ours.items()}
    worst = max(errors, key=errors.__getitem__)
    reference = max((abs(ours[name] - held[name]) for name in ours if name in held), default=NAN)
    lengths = [table.to_series().unique_counts() for table in (real, synthetic)]
    sequences = [float((own > 1).sum() if len(own) > 1 else own.sum() / 20) for own in lengths]
    pairs = [float((own - 1).sum()) for own in lengths]
    # A long sequence tells as much as four independent pairs of rows.
    noise = float(np.sqrt((1 / np.minimum(4 * np.array(sequences), pairs).clip(1)).sum()))
    return Score(errors[worst], reference, errors[worst] - noise, noise, subject=repr(worst))


def in_order(columns: Frame, keys: pl.Series, order: Sequence[pl.Series]) -> Frame:
    """Put the sequence key before some columns, and sort the rows by any index."""
    keyed = Frame([keys.alias(unused_name("sequence", columns.columns)), *columns])
    return keyed.sort(list(order), maintain_order=True) if order else keyed


def _scores(data: EvaluationData) -> list[Score]:
    key, index = data.real.schema.sequence_key, data.real.schema.sequence_index
    if key and key not in data.given:
        raise metrics.UndefinedError(f"The synthetic table lacks the key {key!r}.")

    def steps(table: Frame) -> Frame:
        keys = table[key] if key else pl.zeros(table.height, eager=True)
        columns = Frame([column for column in data.comparable(table) if column.name != key])
        return in_order(columns, keys, [table[index]] if index else [])

    def sizes(table: Frame) -> np.ndarray:
        return table.to_series().drop_nulls().unique_counts().to_numpy()

    real, synthetic, held = steps(data.real.frame), steps(data.given), None
    has_people = data.real.people.main is not None
    # Rows that were held out of one long series form no sequence of their own.
    if has_people and data.held_out is not None:
        held = steps(data.held_out)
    lengths = Score(reason="It takes several people's sequences.")
    if has_people and key:
        held_sizes = np.zeros(0) if held is None else sizes(held)
        lengths = size_score(sizes(real), sizes(synthetic), held_sizes)
    return [lengths, lag_score(real, synthetic, held)]


MEASURES = [
    Measure(
        "fidelity",
        Depth.BRIEF,
        _scores,
        "sequence_lengths | Sequence lengths, Kolmogorov | 0 if they are distributed alike",
        LAG_LINE,
    )
]
