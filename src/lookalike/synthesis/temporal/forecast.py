"""Continuing given sequences."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from lookalike import io
from lookalike.arrays import Integers
from lookalike.columns import Draw, to_numbers
from lookalike.data.links import Link, as_rows
from lookalike.errors import LookalikeError, whole_number
from lookalike.io import columns_of
from lookalike.models import Progress
from lookalike.synthesis.context import Context, inheritance
from lookalike.synthesis.request import check_fits_in_memory, key_of
from lookalike.synthesis.sampler import draw_in_turns
from lookalike.synthesis.table_model import TableModel, TableModels, columns_in
from lookalike.synthesis.temporal.history import History, SiblingGroups

QUANTILE_PATHS = 200
PART_ROWS = 500_000  # that are drawn at a time
RECALLED = 2  # rows that a later one sees whole
REMEMBERED = 96  # rows that the running mean is taken from


def forecast_table(
    tables: TableModels,
    given: io.Table,
    steps: int,
    paths: int | None,
    quantiles: Sequence[float],
    seed: int | None,
    progress: Progress = lambda _: None,
) -> io.Table:
    """Continue each given sequence, in the working dtypes and the given table's layout."""
    name, own = list(tables.items())[-1]
    if not own.is_alone or not own.head:
        raise LookalikeError(
            "A forecast takes the model of one table of sequences. Fit it with --sequence-key, "
            "--sequence-index or both."
        )
    count = (QUANTILE_PATHS if quantiles else 1) if paths is None else paths
    if not whole_number(steps, "The number of steps") * whole_number(count, "The number of paths"):
        raise LookalikeError("A forecast takes at least one step and one path.")
    if not all(isinstance(q, int | float) and 0 <= q <= 1 for q in quantiles):
        raise LookalikeError("Quantiles are numbers from 0 to 1.")
    added = "quantile" if quantiles else "path" if paths else None
    if added in own.dtypes:
        raise LookalikeError(f"The table has a column {added!r} of its own. Rename it.")
    check_fits_in_memory(count * steps)
    columns, link = columns_in(name, tables).values(), own.head
    texts = {c.name: c.codec.examples for c in columns if c.codec and len(c.codec.examples)}
    past = io.read_like(given, own.layout, own.dtypes, texts)
    keyed = past.frame.with_columns(
        pl.lit(True).alias(n) for n in link.columns if n not in own.dtypes
    )
    # Whole sequences are continued a part at a time, so that their paths take little memory.
    numbers = _sequence_numbers(keyed, link) // max(PART_ROWS // (count * steps), 1)
    frames, rng = [], np.random.default_rng(key_of(seed))
    for rows in np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers).cumsum()[:-1]):
        frame = _continued(tables[link.table], own, keyed[rows], steps, count, rng)
        if quantiles:
            ordered = [c.name for c in columns if c.is_ordered and c.holder == name]
            frame = _quantiles_of(frame, ordered, steps, count, quantiles)
        elif paths:
            frame = frame.with_columns(path=pl.int_range(pl.len()) // steps % paths + 1)
        frames.append(frame)
        progress(len(frames) / (numbers.max() + 1))
    frame, layout = pl.concat(frames), past.layout.keeping({})
    layout = layout.with_labels_of(own.layout, tables[link.table].layout)
    layout = io.retyped(layout, {added: frame[added].dtype}) if added else layout
    return io.Table(given.name, columns_of(frame, layout.dtypes), layout)


def _continued(
    head: TableModel,
    own: TableModel,
    past: pl.DataFrame,
    steps: int,
    paths: int,
    rng: np.random.Generator,
) -> pl.DataFrame:
    """Draw `paths` continuations of `steps` rows, ordered by sequence, path and step."""
    link, timeline = own.owner, own.timeline
    assert link
    index = [past[timeline.index]] if timeline else []
    if any(column.has_nulls() for column in index):
        raise LookalikeError(
            f"The sequence index {index[0].name!r} must have a value in every row."
        )
    numbers = pl.Series(_sequence_numbers(past, link))
    past = past.sort([numbers, *index], maintain_order=True)
    whole = SiblingGroups(np.bincount(numbers))
    heads = past.filter(whole.left == 0).with_columns(pl.Series(link.count_column, whole.sizes))
    if timeline:
        heads = heads.with_columns(
            past[timeline.index].filter(whole.positions == 0).alias(link.first_column)
        )
        past = past.with_columns(timeline.learned(past[timeline.index], whole, rng))
    recent = SiblingGroups(whole.sizes.clip(max=REMEMBERED))
    block = own.encoder.encode(past.filter(whole.left < REMEMBERED), rng)
    known = History.of(own.encoder.domain, block, recent.positions)

    # Each path begins with the last rows that are known, of which a short sequence lacks some.
    sequences = np.repeat(np.arange(heads.height), paths * (RECALLED + steps))
    ahead = np.arange(len(sequences)) % (RECALLED + steps) - RECALLED
    sources = (recent.sizes.cumsum()[sequences] + ahead.clip(max=-1)).clip(0)
    depths = (recent.sizes[sequences] + ahead).clip(0)
    history = History(known.domain, known.block[sources], depths, known.means[:, sources])
    frame = link.filled(as_rows(link.row_column, sequences).to_frame(), heads)
    frame = frame.with_columns(link.gathered(frame, heads, own.given[str(link)]))
    cursor = None
    if timeline:  # it counts on from the last known row, and nothing ends it
        siblings = SiblingGroups(np.tile([RECALLED - 1, 1 + steps], heads.height * paths))
        endless = timeline.model_copy(update={"limits": []})
        cursor = endless.cursor(
            frame, heads[timeline.index].gather(sequences), siblings, rng, may_run_on=True
        )
    inherited = inheritance(own, frame, {link.table: head}, {link.table: heads}, rng)
    positions, left = whole.sizes[sequences] + ahead, np.full(len(ahead), np.nan)
    context = Context(own, history, inherited, positions, left, cursor)
    draw_in_turns(context, (np.flatnonzero(ahead == step) for step in range(steps)), rng)

    draw = Draw(np.arange(len(ahead)), int(rng.integers(2**62)), rng)
    frame = frame.with_columns(own.encoder.values(history.block, draw, in_order=True))
    frame = frame.with_columns(cursor.times(frame, rng)[0]) if cursor else frame
    frame = own.encoder.restored(frame.filter(ahead >= 0))
    constant = [name for name in own.dtypes if name in head.encoder.kinds]
    return columns_of(frame.with_columns(link.gathered(frame, heads, constant)), list(own.dtypes))


def _quantiles_of(
    drawn: pl.DataFrame, ordered: Collection[str], steps: int, paths: int, levels: Sequence[float]
) -> pl.DataFrame:
    """Return a row for each sequence, step and quantile. An unordered column takes its mode."""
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
