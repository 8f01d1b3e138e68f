"""What a user asks of a sample, and the batches of rows that answer it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import TypedDict

import numpy as np
import polars as pl

from lookalike import io
from lookalike.errors import LookalikeError, whole_number
from lookalike.models import Progress
from lookalike.synthesis.chunks import division, draw_chunks, drawn_ahead
from lookalike.synthesis.conditions import Where, conditions_of
from lookalike.synthesis.constraints.mending import Mender
from lookalike.synthesis.row_stream import MOST_TRIES, RowBuffer, WantedShares, strata_of, too_rare
from lookalike.synthesis.sampler import Sampler
from lookalike.synthesis.table_model import TableModels, model_columns, user_tables
from lookalike.synthesis.unique.stream import UniqueRows

BATCH_ROWS = 131_072
MOST_ROWS = 200_000_000  # of a sample that is held in memory
MOST_WRITTEN_ROWS = 10**12  # of any sample. More is taken for a slip of the hand.


def key_of(seed: int | None) -> int:
    """Turn a seed, or none, into the number that all of a sample's randomness comes from."""
    seed = None if seed is None else whole_number(seed, "The seed")
    return int(np.random.default_rng(seed).integers(2**62))


def check_fits_in_memory(rows: float) -> None:
    """Refuse a sample that is too long to be drawn whole."""
    if rows > MOST_ROWS:
        raise LookalikeError(f"That is {rows:,.0f} rows, and the limit is {MOST_ROWS:,}.")


class SampleOptions(TypedDict, total=False):
    """The keyword arguments of `Synthesizer.sample`, which `batches` and `write` take too."""

    scale: float | None
    seed: int | None
    length: int | None
    where: Where
    shares: WantedShares | None
    balance: str | None


@dataclass(frozen=True)
class Request:
    """How much to draw, and under what conditions. The fields are the arguments of `sample`."""

    rows: int | None = None
    scale: float | None = None
    seed: int | None = None
    length: int | None = None
    where: Where = None
    shares: WantedShares | None = None
    balance: str | None = None
    extra: int = 0  # of the rows, the last so many only serve a check, and so need not be unique

    def check(self, tables: int) -> None:
        """Refuse, before any work, a size that has no meaning for so many tables."""
        if self.rows is not None and tables > 1:
            raise LookalikeError(
                "Related tables have no one number of rows. Use --scale in place of -n, or in "
                "Python `scale=`."
            )
        if self.rows is not None and self.scale is not None:
            raise LookalikeError("Give -n or --scale, not both.")
        if self.scale is not None and not (
            isinstance(self.scale, Real) and 0 < self.scale < math.inf
        ):
            raise LookalikeError(f"The scale must be a number above 0, not {self.scale}.")
        self.size(1)
        if self.length is not None and not whole_number(self.length, "The length", MOST_ROWS):
            raise LookalikeError("The length of a sequence must be 1 or more.")

    def size(self, usual: int) -> int:
        """Return the number of rows to draw of a single table that had so many."""
        scaled = round(min(usual * float(self.scale or 1), MOST_WRITTEN_ROWS + 1))
        rows = scaled if self.rows is None else self.rows
        return whole_number(rows, "The number of rows", MOST_WRITTEN_ROWS)

    def sampler(self, tables: TableModels) -> Sampler:
        """Check the request against a model's tables, and return the sampler that meets it."""
        self.check(len(user_tables(tables)))
        if self.length and not any(table.is_sequence for table in tables.values()):
            raise LookalikeError("--length is for a model of sequences.")
        is_conditional = self.where is not None or self.shares or self.balance
        columns = model_columns(tables) if is_conditional else {}
        conditions = conditions_of(self.where, columns)
        strata = strata_of(self.shares, self.balance, columns)
        if strata and (
            (holder := tables[strata[0].condition.column.holder]).owner or not holder.plan
        ):
            raise LookalikeError(
                "Shares can be set for a column of a learned table without an owner, or for one "
                "that is constant within each sequence."
            )
        return Sampler(
            tables, key_of(self.seed), float(self.scale or 1), self.length, conditions, strata
        )

    def batches(
        self, tables: TableModels, progress: Progress = lambda _: None, size: int = BATCH_ROWS
    ) -> dict[str, Iterator[io.Table]]:
        """Return at least one batch of each table, with up to `size` rows in the working dtypes.

        A single table that is no sequence is drawn as its batches are read, in flat memory.
        """
        _checked(size)
        sampler, (name, table) = self.sampler(tables), next(iter(user_tables(tables).items()))
        if table.is_alone and not table.head:
            total, blocks = self.size(table.rows), sampler.blocks(name)
            if table.uniqueness.combinations:
                unique = UniqueRows(table, sampler.stream(name), sampler.strata)
                blocks = unique.blocks(total - self.extra)
            source = RowBuffer(map(Mender(table).fit_rows, blocks))

            def batch(start: int) -> io.Table:
                frame = source.take(
                    min(size, total - start),
                    lambda ready: progress((start + ready) / max(total, 1)),
                )
                return io.Table(name, frame, table.layout)

            return {name: map(batch, range(0, max(total, 1), size))}
        if table.is_alone or self.rows is not None:
            drawn = {name: self._exactly(sampler, name, progress)}
        else:
            check_fits_in_memory(sampler.scale * sum(own.rows for own in tables.values()))
            drawn = _joined(list(draw_chunks(sampler, progress)))
        return _in_batches(drawn, size)

    def chunks(
        self, tables: TableModels, progress: Progress = lambda _: None, size: int = BATCH_ROWS
    ) -> Iterator[dict[str, Iterator[io.Table]]]:
        """Return the same rows as `batches`, in chunks that are drawn only as they are read.

        The rows of a chunk refer to no later chunk. Only related tables have more than one.
        """
        sampler = self.sampler(tables)
        count = division(sampler)[0]
        if count == 1 or self.rows is not None:
            return iter([self.batches(tables, progress, size)])
        rows = sampler.scale * sum(own.rows for own in tables.values())
        whole_number(
            round(min(rows, MOST_WRITTEN_ROWS + 1)), "The number of rows", MOST_WRITTEN_ROWS
        )
        check_fits_in_memory(rows / count)
        chunks = drawn_ahead(draw_chunks(sampler, progress))
        return map(partial(_in_batches, size=_checked(size)), chunks)

    def divided(self, tables: TableModels) -> list[str]:
        """List the tables whose rows lie in more than one chunk."""
        return division(self.sampler(tables))[1] if self.rows is None else []

    def _exactly(self, sampler: Sampler, name: str, progress: Progress) -> io.Table:
        """Draw one table at ever larger scales until it has enough rows, and cut it to size."""
        table = sampler.tables[name]
        head = sampler.tables[table.head.table] if table.head else table
        usual = max(self.length * head.rows if self.length else table.rows, 1)
        rows = self.size(usual)
        scale = max(rows, 1) / usual
        is_bounded = not head.plan or (head.is_panel_of_few and self.length)
        while True:
            check_fits_in_memory(scale * usual)
            drawn = replace(sampler, scale=scale, frames={}).drawn(progress)[name]
            if (found := drawn.frame.height) >= rows or is_bounded:
                return replace(drawn, frame=drawn.frame.head(rows))
            if scale * usual > MOST_TRIES and found < scale * usual / 1_000:
                raise too_rare(sampler.conditions)
            most = 20 if sampler.conditions else 2
            scale = scale * 1.02 * rows / max(found, rows / most) + 1 / usual


def _checked(size: int) -> int:
    if not whole_number(size, "The size of a batch"):
        raise LookalikeError("The size of a batch must be 1 or more.")
    return size


def _joined(chunks: Sequence[Mapping[str, io.Table]]) -> dict[str, io.Table]:
    return {
        name: replace(first, frame=pl.concat(chunk[name].frame for chunk in chunks))
        for name, first in chunks[0].items()
    }


def _in_batches(tables: Mapping[str, io.Table], size: int) -> dict[str, Iterator[io.Table]]:
    return {name: _sliced(own, size) for name, own in tables.items()}


def _sliced(table: io.Table, size: int) -> Iterator[io.Table]:
    for start in range(0, max(table.frame.height, 1), size):
        yield replace(table, frame=table.frame[start : start + size])
