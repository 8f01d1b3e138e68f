"""Endless rows of a table without an owner, optionally under conditions or in given shares."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.columns import Draw, from_numbers, to_numbers
from lookalike.encoding.encoder import TableEncoder
from lookalike.errors import LookalikeError, as_list, check_columns
from lookalike.hashing import uniforms
from lookalike.models import Block, Conditional, Model
from lookalike.summaries import Constraint
from lookalike.synthesis.conditions import Columns, Condition, all_hold, condition_on, shares_from

BLOCK_ROWS = 4_096  # unless a model has its own `block_rows`. Changing it changes every sample.
FEWEST_ROWS = 256  # of the first block, so that the repair of rules has donors
TRIES = 4 * BLOCK_ROWS  # likewise, under conditions
NUDGED = 0.001  # of the tries, which are moved onto an exact value that is asked for
PATIENCE = 12  # blocks of tries without a row, after which a request is refused
MOST_TRIES = PATIENCE * TRIES

WantedShares = Mapping[str, Mapping[Any, float]] | Sequence[str]


class Stratum(NamedTuple):
    """The share of the rows that are to meet a condition."""

    share: float
    condition: Condition


@dataclass(frozen=True)
class RowStream:
    """Rows without end, in blocks that depend only on the key and their number."""

    encoder: TableEncoder
    model: Model
    key: int
    conditions: Sequence[Condition] = ()
    number: int = 0  # among the `streams` of one sample, which share out its identifiers
    streams: int = 1
    applies_rules: bool = True  # if not, the caller does so once it has chosen the rows' parents

    def blocks(self, first: int = 0) -> Iterator[pl.DataFrame]:
        """Yield the blocks in turn. Only a stream without conditions can begin at a later one."""
        return self._meeting() if self.conditions else self._any(first)

    def start_of(self, block: int) -> int:
        """Return the position of a block's first row.

        Rows cover their distributions most evenly within a block, so the first is as long as the
        table if it can be.
        """
        size = getattr(self.model, "block_rows", BLOCK_ROWS)
        return block and min(max(self.encoder.rows, FEWEST_ROWS), 2 * size) + (block - 1) * size

    def _any(self, first: int) -> Iterator[pl.DataFrame]:
        for index in count(first):
            rng = np.random.default_rng([self.key, index])
            positions = np.arange(self.start_of(index), self.start_of(index + 1))
            values = self.encoder.values(
                self.model.sample(len(positions), rng), Draw(positions, self.key, rng)
            )
            yield self.encoder.completed(values) if self.applies_rules else values

    def _meeting(self) -> Iterator[pl.DataFrame]:
        """The model is steered where it can be, and each decoded row is then checked."""
        constraints, start, found = constraints_for(self.conditions, self.encoder), 0, 0
        for index in count():
            rng = np.random.default_rng([self.key, index, self.number + 1])
            if len(block := self._steered(constraints, rng)):
                rows = self._checked(block, start, rng)
                start = start + (len(block) if self.encoder.groups else len(rows))
                found = found + len(rows)
                yield rows
            if not found and index + 1 == PATIENCE:
                raise too_rare(self.conditions)

    def _steered(self, constraints: Mapping[int, Constraint], rng: np.random.Generator) -> Block:
        if isinstance(self.model, Conditional):
            return self.model.sample_given(TRIES, constraints, rng)
        block = Block.joined(self.model.sample(BLOCK_ROWS, rng) for _ in range(TRIES // BLOCK_ROWS))
        is_met = np.ones(len(block), dtype=bool)
        for part, constraint in constraints.items():
            values = block.column(part)
            is_met &= constraint.is_met(
                self.encoder.domain.numbers[part].nearest(values)
                if constraint.levels is None
                else values
            )
        return block[is_met]

    def _checked(self, block: Block, start: int, rng: np.random.Generator) -> pl.DataFrame:
        def decoded(places: Integers, rng: np.random.Generator) -> tuple[pl.DataFrame, ...]:
            draw = Draw((start + places) * self.streams + self.number, self.key, rng)
            rows = self.encoder.completed(values := self.encoder.values(block, draw))
            return (self._nudged(rows),) * 2 if self.applies_rules else (rows, values)

        rows, result = decoded(np.arange(len(block)), deepcopy(rng))
        is_met = all_hold(self.conditions, rows)
        if self.applies_rules and any(own.hull[0] == own.hull[1] for own in self.conditions):
            for rule in self.encoder.rules:  # a nudge may have left a rule no column to move
                is_met &= ~rule.is_broken(rows)
        if self.encoder.generated_columns and not self.encoder.groups and not is_met.all():
            _, result = decoded(np.cumsum(is_met) - is_met, rng)  # so identifiers leave no holes
        return result.filter(is_met)

    def _nudged(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Move the nearest rows onto an exact value that few or none would ever hit.

        Such a value is a timestamp, a sum or the end of an interval, whose other columns
        are then moved to suit it.
        """
        fixed = {condition.column.name for condition in self.conditions}
        for condition in self.conditions:
            column, (value, high) = rows[condition.column.name], condition.hull
            if value != high or not column.count():
                continue
            numbers = to_numbers(column)
            distances = np.abs(numbers - value)
            reach = min(np.nanquantile(distances, NUDGED), np.nanstd(numbers) / 20)
            if (is_near := (distances > 0) & (distances <= reach)).any():
                wanted = from_numbers(np.where(is_near, value, np.nan), column.dtype)
                given = rows.clear(rows.height).with_columns(wanted.alias(column.name))
                movable = pl.DataFrame(
                    {name: is_near & (name not in fixed) for name in rows.columns}
                )
                for rule in self.encoder.rules:
                    rows = rule.align(rows, given)
                rows = rows.with_columns(given[column.name].fill_null(rows[column.name]))
                for rule in self.encoder.rules:
                    rows = rule.settle(rows, movable)
        return rows


def _all_of(conditions: Sequence[Condition]) -> str:
    return " and ".join(f"`{condition.text}`" for condition in conditions)


def too_rare(conditions: Sequence[Condition]) -> LookalikeError:
    """Return the error for conditions that hardly any drawn row has met."""
    return LookalikeError(
        f"None of {MOST_TRIES:,} rows met {_all_of(conditions)}, or hardly any. That is "
        "impossible under the rules, or too rare to draw. Ask for a wider range."
    )


def constraints_for(
    conditions: Sequence[Condition], encoder: TableEncoder
) -> dict[int, Constraint]:
    """Turn conditions into constraints on a model's features, and refuse impossible ones."""
    constraints = {}
    for name in dict.fromkeys(c.column.name for c in conditions):
        if codec := encoder.own_codec(name):
            own = [condition for condition in conditions if condition.column.name == name]
            lows, highs = zip(*(condition.hull for condition in own), strict=True)

            def accepts(values: pl.Series, own: list[Condition] = own) -> np.ndarray:
                return np.logical_and.reduce([condition.holds(values) for condition in own])

            try:
                constraint = codec.to_constraint(accepts, max(lows), min(highs))
            except LookalikeError as error:
                raise LookalikeError(f"No row can meet {_all_of(own)}: {error}") from error
            if constraint and codec.features[0].varies:
                constraints[encoder.first_part(name)] = constraint
    return constraints


def strata_of(shares: WantedShares | None, balance: str | None, columns: Columns) -> list[Stratum]:
    """Parse the shares of some values of one column. Its other values make up the rest."""
    shares = shares if isinstance(shares, Mapping) else shares_from(as_list(shares), columns)
    if len(names := [*shares, *as_list(balance)]) > 1:
        raise LookalikeError("The shares of only one column can be set.")
    check_columns(names, columns, "Shares are set for")
    if not names:
        return []
    name, column = names[0], columns[names[0]]
    if balance and (categories := column.categories) is not None:
        shares = {name: dict.fromkeys(categories, 1 / len(categories))}
    if name not in shares:
        raise LookalikeError(f"{name!r} is no learned category. Give the share of each value.")
    wanted = dict(shares[name].items()) if hasattr(shares[name], "items") else {None: -1}
    if not all(isinstance(share, Real) and share >= 0 for share in wanted.values()):
        raise LookalikeError(f"The shares of {name!r} must map its values to numbers from 0 to 1.")
    if (rest := 1 - sum(wanted.values())) < -1e-6:
        raise LookalikeError(f"The shares of {name!r} add up to {1 - rest:g}, which is over 1.")
    strata = [Stratum(share, condition_on(name, "in", [v], column)) for v, share in wanted.items()]
    strata.append(Stratum(rest, condition_on(name, "not in", list(wanted), column)))
    return [stratum for stratum in strata if stratum.share > 1e-6]


def stratified_blocks(stream: RowStream, strata: Sequence[Stratum]) -> Iterator[pl.DataFrame]:
    """Mix one stream of blocks for each stratum, so that any first rows have the right shares."""
    streams = [
        replace(
            stream,
            conditions=[*stream.conditions, own.condition],
            number=number,
            streams=len(strata),
        )
        for number, own in enumerate(strata)
    ] or [stream]
    for own in streams:
        constraints_for(own.conditions, own.encoder)
    return streams[0].blocks() if len(streams) == 1 else _mixed(streams, [s.share for s in strata])


def _mixed(streams: Sequence[RowStream], shares: Sequence[float]) -> Iterator[pl.DataFrame]:
    """Interleave streams, so that each one's k-th row comes at about position k / its share."""
    sources, taken = [RowBuffer(stream.blocks()) for stream in streams], [0] * len(streams)
    for end in count(BLOCK_ROWS, BLOCK_ROWS):
        turns = []
        for number, share in enumerate(shares):
            places = np.arange(taken[number], int(end * share) + 1)
            times = (places + uniforms(places, streams[0].key + number)) / share
            turns.append(times[times < end])
            taken[number] += len(turns[-1])
        parts = [source.take(len(own)) for source, own in zip(sources, turns, strict=True)]
        yield pl.concat(parts)[np.argsort(np.concatenate(turns))]


class RowBuffer:
    """Hands out the rows of endless blocks in any portions."""

    def __init__(self, blocks: Iterator[pl.DataFrame]) -> None:
        self.blocks, self.waiting = blocks, list[pl.DataFrame]()

    def take(self, rows: int, progress: Callable[[int], None] = lambda _: None) -> pl.DataFrame:
        """Return the next so many rows. `progress` is told how many of them are ready."""
        ready = sum(map(len, self.waiting))
        while ready < rows or not self.waiting:
            progress(ready)
            self.waiting.append(next(self.blocks))
            ready += len(self.waiting[-1])
        frame = pl.concat(self.waiting)
        self.waiting = [frame.slice(rows)]
        return frame.head(rows).rechunk()
