"""Holding part of a table out of training, and judging the model by it."""

from dataclasses import replace

import numpy as np
import polars as pl

from lookalike import metrics
from lookalike.models import Run
from lookalike.report import Figure, Scores
from lookalike.synthesis import RealTable, Synthesizer

MIN_ROWS_TO_HOLD_OUT = 200
MIN_HELD_OUT = 10
MAX_HELD_OUT = 2_000
MAX_COMPARED = 30_000  # training rows that the figures are measured against
MAX_DETECTOR_ROWS = 10_000
UNREFERENCED_ROWS = 1_000


def hold_out(real: RealTable, run: Run) -> tuple[RealTable, pl.DataFrame]:
    """The table without up to a tenth of its people, and their rows. A small one stays whole."""
    frame = real.table.frame
    held = real.choose(min(frame.height // 10, MAX_HELD_OUT), run.generator("holdout"))
    if frame.height < MIN_ROWS_TO_HOLD_OUT or held.sum() < MIN_HELD_OUT:
        return real, frame.clear()
    return real.without(held), frame.filter(held)


def score(synthesizer: Synthesizer, training: RealTable, holdout: pl.DataFrame, run: Run) -> Scores:
    """Measure synthetic rows against the training rows, and as many held-out rows likewise."""
    frame, rng = training.table.frame, run.generator("scoring")
    unmeasured = Scores(rows=frame.height + holdout.height, held_out=holdout.height)
    made_anew = synthesizer.plan.remarks
    learned = [c.name for c in frame if c.name not in made_anew and c.null_count() < len(c)]
    if not learned:
        return unmeasured
    categories = [name for name in learned if training.schema.column(name).kind == "category"]

    def comparable(rows: pl.DataFrame) -> pl.DataFrame:
        return rows[learned].with_columns(rows[name].cast(pl.String) for name in categories)

    def synthetic(rows: int) -> pl.DataFrame:
        return comparable(synthesizer.sample_table(rows, seed=int(rng.integers(2**63))).frame)

    def some(rows: pl.DataFrame, at_most: int) -> pl.DataFrame:
        return comparable(rows[rng.permutation(rows.height)[:at_most]])

    samples, detection = [synthetic(holdout.height or UNREFERENCED_ROWS)], Figure()
    if holdout.height:
        samples.append(comparable(holdout))
        # Real people whom the detector has not seen show what it scores when nothing is wrong.
        control = training.choose(holdout.height, rng)
        lessons = some(frame.filter(~control), MAX_DETECTOR_ROWS)
        detector = metrics.Detector(lessons, synthetic(lessons.height))
        tested = (samples[0], comparable(frame.filter(control)))
        detection = Figure(*(detector.auc(samples[1], rows) for rows in tested if rows.height))
    trained_on = some(frame, MAX_COMPARED)
    distances = [metrics.closest_distances(sample, trained_on) for sample in samples]
    return replace(
        unmeasured,
        column_shapes=Figure(*(metrics.column_shapes(trained_on, sample) for sample in samples)),
        pair_trends=Figure(*(metrics.pair_trends(trained_on, sample) for sample in samples)),
        detection_auc=detection,
        closest_distance=Figure(*(float(np.median(d)) for d in distances)),
        copies=Figure(*(float(np.mean(d == 0)) for d in distances)),
    )
