"""Drawing rows: any rows, those that meet conditions, or a column's values in given shares."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from lookalike.columns import CategoryCodec, Draw, from_numbers, to_numbers
from lookalike.columns.makers.scramble import uniforms
from lookalike.errors import LookalikeError, check_columns
from lookalike.models import Block, Conditional, Model
from lookalike.rules.follows import Follows
from lookalike.summaries import Wish
from lookalike.synthesis.conditions import Condition, condition_on
from lookalike.synthesis.plan import Plan

BLOCK_ROWS = 4_096  # unless a model has its own `block_rows`. Changing it changes every sample.
TRIES = 4 * BLOCK_ROWS  # likewise, under conditions
NUDGED = 0.001  # of the tries
PATIENCE = 12  # so many blocks of tries without a row, and a request is refused

Shares = Mapping[str, Mapping[Any, float]]
Stratum = tuple[float, list[Condition]]


@dataclass(frozen=True)
class Stream:
    """Rows without end, in blocks that depend only on the key and their number."""

    plan: Plan
    model: Model
    key: int
    conditions: Sequence[Condition] = ()
    number: int = 0  # among the `streams` of one sample, which share out its identifiers
    streams: int = 1

    def blocks(self, first: int = 0) -> Iterator[pl.DataFrame]:
        """One after another. Only without conditions can any be the first."""
        return self._meeting() if self.conditions else self._any(first)

    def start_of(self, block: int) -> int:
        """The position of a block's first row.

        Rows cover their distributions most evenly within a block, so the first is as long as the
        table if it can be. A rule that takes values from other rows needs enough of those.
        """
        size = getattr(self.model, "block_rows", BLOCK_ROWS)
        fewest = BLOCK_ROWS if any(isinstance(rule, Follows) for rule in self.plan.rules) else 256
        return block and min(max(self.plan.rows, fewest), 2 * size) + (block - 1) * size

    def _any(self, first: int) -> Iterator[pl.DataFrame]:
        for index in count(first):
            rng = np.random.default_rng([self.key, index])
            positions = np.arange(self.start_of(index), self.start_of(index + 1))
            yield self.plan.decode(
                self.model.sample(len(positions), rng), Draw(positions, self.key, rng)
            )

    def _meeting(self) -> Iterator[pl.DataFrame]:
        """The model is steered where it can be, and each decoded row is then checked."""
        wishes, start, found = wishes_for(self.conditions, self.plan), 0, 0
        for index in count():
            rng = np.random.default_rng([self.key, index, self.number + 1])
            if len(block := self._steered(wishes, rng)):
                rows = self._checked(block, start, rng)
                start, found = (
                    start + (len(block) if self.plan.groups else len(rows)),
                    found + len(rows),
                )
                yield rows
            if not found and index + 1 == PATIENCE:
                raise LookalikeError(
                    f"None of {PATIENCE * TRIES:,} rows met {_all_of(self.conditions)}. That is "
                    "impossible under the rules, or too rare to draw. Ask for a wider range."
                )

    def _steered(self, wishes: Mapping[int, Wish], rng: np.random.Generator) -> Block:
        if isinstance(self.model, Conditional):
            return self.model.sample_given(TRIES, wishes, rng)
        block = Block.joined(self.model.sample(BLOCK_ROWS, rng) for _ in range(TRIES // BLOCK_ROWS))
        is_met = np.ones(len(block), dtype=bool)
        for part, wish in wishes.items():
            values = block.column(part)
            is_met &= wish.is_met(
                self.plan.domain.numbers[part].nearest(values) if wish.levels is None else values
            )
        return block[is_met]

    def _checked(self, block: Block, start: int, rng: np.random.Generator) -> pl.DataFrame:
        def decoded(places: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
            draw = Draw((start + places) * self.streams + self.number, self.key, rng)
            return self._nudged(self.plan.decode(block, draw))

        rows = decoded(np.arange(len(block)), deepcopy(rng))
        is_met = np.logical_and.reduce([c.holds(rows[c.column]) for c in self.conditions])
        if any(condition.hull[0] == condition.hull[1] for condition in self.conditions):
            for rule in self.plan.rules:  # a nudge may have left a rule no column to move
                is_met &= ~rule.is_broken(rows)
        if self.plan.remarks and not self.plan.groups and not is_met.all():
            rows = decoded(np.cumsum(is_met) - is_met, rng)  # so that identifiers leave no holes
        return rows.filter(is_met)

    def _nudged(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Move the nearest rows onto an exact value that few or none would ever hit.

        That is a timestamp, or a sum or the end of a gap, whose other columns then give way.
        """
        fixed = {condition.column for condition in self.conditions}
        for condition in self.conditions:
            column, (value, high) = rows[condition.column], condition.hull
            if value != high or not column.count():
                continue
            numbers = to_numbers(column)
            gaps = np.abs(numbers - value)
            reach = min(np.nanquantile(gaps, NUDGED), np.nanstd(numbers) / 20)
            if (is_near := (gaps > 0) & (gaps <= reach)).any():
                wanted = from_numbers(np.where(is_near, value, np.nan), column.dtype)
                given = rows.clear(rows.height).with_columns(wanted.alias(column.name))
                movable = pl.DataFrame(
                    {name: is_near & (name not in fixed) for name in rows.columns}
                )
                for rule in self.plan.rules:
                    rows = rule.align(rows, given)
                rows = rows.with_columns(given[column.name].fill_null(rows[column.name]))
                for rule in self.plan.rules:
                    rows = rule.settle(rows, movable)
        return rows


def _all_of(conditions: Sequence[Condition]) -> str:
    return " and ".join(f"`{condition.text}`" for condition in conditions)


def wishes_for(conditions: Sequence[Condition], plan: Plan) -> dict[int, Wish]:
    """What the conditions ask of the model's own columns. What no value can meet is refused."""
    wishes = {}
    for name in dict.fromkeys(c.column for c in conditions):
        if codec := plan.own_codec(name):
            own = [condition for condition in conditions if condition.column == name]
            lows, highs = zip(*(condition.hull for condition in own), strict=True)

            def accepts(values: pl.Series, own: list[Condition] = own) -> np.ndarray:
                return np.logical_and.reduce([condition.holds(values) for condition in own])

            try:
                wish = codec.wish(accepts, max(lows), min(highs))
            except LookalikeError as error:
                raise LookalikeError(f"No row can meet {_all_of(own)}: {error}") from error
            if wish and codec.features[0].varies:
                wishes[plan.first_part(name)] = wish
    return wishes


def strata_of(shares: Shares | None, balance: str | None, plan: Plan) -> list[Stratum]:
    """The shares of some values of one column. Its other values make up the rest."""
    if len([*(shares or {}), *filter(None, [balance])]) > 1:
        raise LookalikeError("The shares of only one column can be set.")
    check_columns([*(shares or {}), *filter(None, [balance])], plan.kinds, "Shares are set for")
    if balance:
        codec = plan.own_codec(balance)
        if not isinstance(codec, CategoryCodec):
            raise LookalikeError(
                f"{balance!r} is no learned category. Give the share of each value."
            )
        shares = {balance: dict.fromkeys(codec.examples, 1 / len(codec.examples))}
    if not shares:
        return [(1, [])]
    ((name, wanted),) = shares.items()
    if not isinstance(wanted, Mapping) or not all(
        isinstance(s, int | float) and s >= 0 for s in wanted.values()
    ):
        raise LookalikeError(f"The shares of {name!r} must map its values to numbers from 0 to 1.")
    if (rest := 1 - sum(wanted.values())) < -1e-6:
        raise LookalikeError(f"The shares of {name!r} add up to {1 - rest:g}, which is over 1.")
    strata = [(share, [condition_on(name, "in", [value], plan)]) for value, share in wanted.items()]
    strata.append((rest, [condition_on(name, "not in", list(wanted), plan)]))
    return [stratum for stratum in strata if stratum[0] > 1e-6]


def draw_rows(stream: Stream, strata: Sequence[Stratum]) -> Iterator[pl.DataFrame]:
    """Blocks from a stream for each stratum, mixed so that every beginning has their shares."""
    streams = [
        replace(stream, conditions=[*stream.conditions, *own], number=number, streams=len(strata))
        for number, (_, own) in enumerate(strata)
    ]
    for own in streams:
        wishes_for(own.conditions, own.plan)
    return streams[0].blocks() if len(streams) == 1 else _mixed(streams, [s for s, _ in strata])


def _mixed(streams: Sequence[Stream], shares: Sequence[float]) -> Iterator[pl.DataFrame]:
    """A stratum's k-th row comes at about k / its share."""
    sources, taken = [Rows(stream.blocks()) for stream in streams], [0] * len(streams)
    for end in count(BLOCK_ROWS, BLOCK_ROWS):
        turns = []
        for number, share in enumerate(shares):
            places = np.arange(taken[number], int(end * share) + 1)
            times = (places + uniforms(places, streams[0].key + number)) / share
            turns.append(times[times < end])
            taken[number] += len(turns[-1])
        parts = [source.take(len(own)) for source, own in zip(sources, turns, strict=True)]
        yield pl.concat(parts)[np.argsort(np.concatenate(turns))]


class Rows:
    """Hands out the rows of endless blocks in any portions."""

    def __init__(self, blocks: Iterator[pl.DataFrame]) -> None:
        self.blocks, self.waiting = blocks, list[pl.DataFrame]()

    def take(self, rows: int, progress: Callable[[int], None] = lambda _: None) -> pl.DataFrame:
        """The next so many. `progress` is told how many of them are ready."""
        ready = sum(map(len, self.waiting))
        while ready < rows or not self.waiting:
            progress(ready)
            self.waiting.append(next(self.blocks))
            ready += len(self.waiting[-1])
        frame = pl.concat(self.waiting)
        self.waiting = [frame.slice(rows)]
        return frame.head(rows).rechunk()
