"""The measures of rows that follow one another."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lookalike import metrics
from lookalike.evaluation.figures import NAN, Measure, Score
from lookalike.evaluation.study import Depth, Study
from lookalike.metrics.encoding import Frame
from lookalike.related.links import HIDDEN

KEY = f"{HIDDEN}key"
LAG_LINE = (
    "lag_correlation | Gap in a lag-one correlation, worst | 0 if each step follows as it should"
)


def size_score(real: np.ndarray, synthetic: np.ndarray, holdout: np.ndarray) -> Score:
    """How far apart the sizes of families are."""
    value = metrics.size_gap(real, synthetic)
    reference = metrics.size_gap(real, holdout) if len(holdout) else NAN
    unit = np.sqrt(1 / len(real) + 1 / len(synthetic))
    return Score(value, reference, value - 0.6 * unit, 0.3 * unit)


def lag_score(real: Frame, synthetic: Frame, holdout: Frame | None) -> Score:
    """The column whose tie to the row before is furthest off, of rows from `in_order`."""
    ours, theirs, held = (
        metrics.lag_correlations(table, KEY) if table is not None and table.height else {}
        for table in (real, synthetic, holdout)
    )
    if not ours:
        raise metrics.UndefinedError("It takes a column that varies from row to row.")
    gaps = {name: abs(value - theirs.get(name, 0)) for name, value in ours.items()}
    worst = max(gaps, key=gaps.__getitem__)
    reference = max((abs(ours[name] - held[name]) for name in ours if name in held), default=NAN)
    families = [
        t[KEY].n_unique() if t[KEY].n_unique() > 1 else t.height / 20 for t in (real, synthetic)
    ]
    noise = float(np.sqrt(sum(1 / max(count, 1) for count in families)) / 2)
    return Score(gaps[worst], reference, gaps[worst] - noise, noise, subject=repr(worst))


def in_order(columns: Frame, keys: pl.Series, order: Sequence[pl.Series]) -> Frame:
    """Some columns with their `KEY`, sorted by any index."""
    keyed = Frame([*columns, keys.alias(KEY)])
    return keyed.sort(list(order), maintain_order=True) if order else keyed


def _scores(study: Study) -> list[Score]:
    key, index = study.real.schema.sequence_key, study.real.schema.sequence_index
    if key and key not in study.given:
        raise metrics.UndefinedError(f"The synthetic table lacks the key {key!r}.")

    def steps(table: Frame) -> Frame:
        keys = table[key] if key else pl.zeros(table.height, eager=True)
        columns = Frame([column for column in study.comparable(table) if column.name != key])
        return in_order(columns, keys, [table[index]] if index else [])

    # Rows that were held out of one long series form no sequence of their own.
    has_holdout = study.held_out is not None and study.real.people.main is not None
    tables = [study.real.table.frame, study.given, *[study.held_out] * has_holdout]
    real, synthetic, *held = (steps(table) for table in tables if table is not None)
    sizes = [
        table[KEY].drop_nulls().unique_counts().to_numpy() for table in (real, synthetic, *held)
    ]
    lengths = Score(reason="It takes several people's sequences.")
    if study.real.people.main is not None and key:
        lengths = size_score(sizes[0], sizes[1], sizes[2] if held else np.zeros(0))
    return [lengths, lag_score(real, synthetic, held[0] if held else None)]


MEASURES = [
    Measure.of(
        "fidelity",
        Depth.BRIEF,
        _scores,
        "sequence_lengths | Sequence lengths, Kolmogorov | 0 if they are distributed alike",
        LAG_LINE,
    )
]
