"""Continuing given sequences."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from lookalike.columns import Draw, to_numbers
from lookalike.errors import LookalikeError
from lookalike.related.drawing import draw_in_turns
from lookalike.related.fitted import Context, Fitted, inheritance
from lookalike.related.links import Link, as_rows
from lookalike.related.siblings import Family, History
from lookalike.related.splitting import ONE_KEY
from lookalike.schema.keys import columns_of
from lookalike.summaries import Integers

PART_ROWS = 500_000
RECALLED = 2  # rows that a later one sees whole
REMEMBERED = 96  # rows that the running mean is taken from


def continued(
    head: Fitted, own: Fitted, past: pl.DataFrame, steps: int, paths: int, rng: np.random.Generator
) -> pl.DataFrame:
    """For each sequence in turn, so many paths of so many more rows."""
    design, link, timeline = own.design, own.design.owner, own.design.timeline
    assert link
    past = past.with_columns(pl.lit(True).alias(ONE_KEY))
    index = [past[timeline.index]] if timeline else []
    if any(column.has_nulls() for column in index):
        raise LookalikeError(
            f"The sequence index {index[0].name!r} must have a value in every row."
        )
    numbers = pl.Series(_sequence_numbers(past, link))
    past = past.sort([numbers, *index], maintain_order=True)
    whole = Family(np.bincount(numbers))
    heads = past.filter(whole.left == 0).with_columns(pl.Series(link.count_column, whole.sizes))
    if timeline:
        heads = heads.with_columns(
            past[timeline.index].filter(whole.positions == 0).alias(link.first_column)
        )
        past = past.with_columns(timeline.learned(past[timeline.index], whole, rng))
    recent = Family(whole.sizes.clip(max=REMEMBERED))
    block = own.plan.encode(past.filter(whole.left < REMEMBERED), rng)
    known = History.of(own.plan.domain, block, recent.positions)

    # Each path begins with the last rows that are known, of which a short sequence lacks some.
    sequences = np.repeat(np.arange(heads.height), paths * (RECALLED + steps))
    ahead = np.arange(len(sequences)) % (RECALLED + steps) - RECALLED
    sources = (recent.sizes.cumsum()[sequences] + ahead.clip(max=-1)).clip(0)
    depths = (recent.sizes[sequences] + ahead).clip(0)
    history = History(known.domain, known.block[sources], depths, known.means[:, sources])
    frame = link.filled(as_rows(link.row, sequences).to_frame(), heads)
    frame = frame.with_columns(link.gathered(frame, heads, design.given[str(link)]))
    course = None
    if timeline:  # it counts on from the last known row, and nothing ends it
        family = Family(np.tile([RECALLED - 1, 1 + steps], heads.height * paths))
        endless = timeline.model_copy(update={"limits": []})
        course = endless.course(
            frame, heads[timeline.index].gather(sequences), family, rng, may_run_on=True
        )
    inherited = inheritance(design, frame, {link.table: head}, {link.table: heads}, rng)
    positions, left = whole.sizes[sequences] + ahead, np.full(len(ahead), np.nan)
    context = Context(own.plan, design, history, inherited, positions, left, course)
    draw_in_turns(own, context, (np.flatnonzero(ahead == step) for step in range(steps)), rng)

    draw = Draw(np.arange(len(ahead)), int(rng.integers(2**62)), rng)
    frame = frame.with_columns(own.plan.values(history.block, draw, in_order=True))
    frame = frame.with_columns(course.times(frame, rng)[0]) if course else frame
    frame = own.plan.restored(frame.filter(ahead >= 0))
    constant = [name for name in design.dtypes if name in head.plan.kinds]
    return columns_of(
        frame.with_columns(link.gathered(frame, heads, constant)), list(design.dtypes)
    )


def in_parts(own: Fitted, past: pl.DataFrame, rows_each: int) -> list[pl.DataFrame]:
    """Whole sequences, so few at a time that their forecasts take little memory."""
    assert own.design.owner
    numbers = _sequence_numbers(past.with_columns(pl.lit(True).alias(ONE_KEY)), own.design.owner)
    parts = pl.Series(ONE_KEY, numbers // max(PART_ROWS // rows_each, 1))
    return past.with_columns(parts).sort(parts, maintain_order=True).partition_by(ONE_KEY)


def quantiles_of(
    drawn: pl.DataFrame, ordered: Collection[str], steps: int, paths: int, levels: Sequence[float]
) -> pl.DataFrame:
    """For each sequence, step and level, one row. What has no order has its commonest value."""
    rows = np.arange(drawn.height).reshape(-1, paths, steps).swapaxes(1, 2).reshape(-1, paths)
    cells, columns = np.repeat(np.arange(len(rows)), len(levels)), []
    for column in drawn:
        if column.name in ordered:
            values = to_numbers(column)[rows]
            counts = (~np.isnan(values)).sum(axis=1)[cells]
            ranks = (np.ceil(np.tile(levels, len(rows)) * counts) - 1).clip(0).astype(np.int64)
            chosen = np.argsort(values, axis=1)[cells, ranks]
        else:
            alike = (
                column.gather(rows.ravel())
                .to_frame("x")
                .with_columns(cell=pl.int_range(pl.len()) // paths)
            )
            chosen = (
                alike.select(pl.len().over("cell", "x"))
                .to_numpy()
                .reshape(rows.shape)
                .argmax(axis=1)[cells]
            )
        columns.append(column.gather(rows[cells, chosen]))
    return pl.DataFrame([*columns, pl.Series("quantile", np.tile(levels, len(rows)), pl.Float64)])


def _sequence_numbers(past: pl.DataFrame, link: Link) -> Integers:
    if past[link.columns[0]].has_nulls():
        raise LookalikeError(
            f"The sequence key {link.columns[0]!r} must have a value in every row."
        )
    return past[link.columns[0]].rank("dense").cast(pl.Int64).to_numpy() - 1
