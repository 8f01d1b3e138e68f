"""The index of a sequence: its first value is the parent's, and the intervals are the steps'."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.columns import AnyCodec, Draw, NumberCodec, build_codec
from lookalike.io import unused_name
from lookalike.records import Record
from lookalike.schema import Column
from lookalike.summaries import MIN_PEOPLE, Marginal, People, summarise
from lookalike.summaries.protection import protected_marginal
from lookalike.synthesis.temporal.history import RUN, SiblingGroups
from lookalike.synthesis.temporal.ticks import DAY, Ticks

# Both thresholds are judgements, not tuned.
STEADY = 0.9  # if this share of the intervals are equal, they are all drawn before the rows
FEWEST_PASSING = 12  # sequences that would have passed another's limit, for a limit to be believed
ONE_STEP = Marginal(atoms=[1], masses=[1], step=1, decimals=0)  # if too few people have two rows
YEAR = 365.2425


class Timeline(Record):
    """How the index of a sequence moves on from row to row."""

    index: str
    ticks: Ticks
    intervals: Marginal
    least: float  # the shortest interval, which is 0 if rows of a sequence can share an index
    is_strict: bool
    limits: list[str]  # the parent's columns that the index never passes
    anytime: AnyCodec  # for a row without a parent, and for the end of the range
    # The names of the columns that are learned in place of the index
    interval_column: str
    clock_column: str

    @classmethod
    def find(
        cls,
        frame: pl.DataFrame,
        index: str,
        siblings: SiblingGroups,
        people: People,
        least: int,
        candidates: Mapping[str, bool],
    ) -> Self:
        """Learn a timeline from rows in their order.

        `candidates` maps each column that may limit the index to whether a rule declares that.
        """
        times, is_later = frame[index], siblings.positions > 0
        ticks = Ticks.find(times, times.gather(siblings.firsts), ~is_later)
        intervals = pl.Series(_intervals(ticks, times, siblings)[is_later])
        marginal = ONE_STEP
        if (summary := summarise(intervals, people[is_later], least)).people >= least:
            marginal = protected_marginal(summary)
        moments, lasts = ticks.moments(times), np.flatnonzero(siblings.left == 0)

        def is_limit(column: pl.Series) -> bool:
            alike = column.dtype == times.dtype or (column.dtype == pl.Date and ticks.has_days)
            if not alike and not (column.dtype.is_numeric() and times.dtype.is_numeric()):
                return False
            ends = _ends(ticks, column)
            by_chance = (moments[lasts] > np.random.default_rng(0).permutation(ends[lasts])).sum()
            return not (moments > ends).any() and (
                candidates[column.name] or by_chance >= FEWEST_PASSING
            )

        kind = Column(kind="number" if times.dtype.is_numeric() else "time")
        return cls(
            index=index,
            ticks=ticks,
            intervals=marginal,
            least=max(marginal.bounds[0], 0),
            is_strict=bool((np.diff(moments)[is_later[1:]] > 0).all()),
            limits=[name for name in candidates if is_limit(frame[name])],
            interval_column=unused_name(f"interval of {index}", frame.columns),
            clock_column=unused_name(f"clock of {index}", frame.columns),
            anytime=build_codec(kind, summarise(times, people, least)),
        )

    @property
    def is_steady(self) -> bool:
        """Whether nearly all intervals are equal."""
        return max(self.intervals.masses, default=0) >= STEADY

    def learned(
        self, times: pl.Series, siblings: SiblingGroups, rng: np.random.Generator
    ) -> list[pl.Series]:
        """Derive the columns that stand in for the index. A first row gets a random interval."""
        intervals = _intervals(self.ticks, times, siblings)
        intervals = np.where(
            siblings.positions > 0, intervals, self.intervals.draw(rng.random(len(intervals)))
        )
        columns = [] if self.is_steady else [pl.Series(self.interval_column, intervals)]
        return columns + (
            [times.dt.time().alias(self.clock_column)] if self.ticks.has_clock else []
        )

    def known_cursor(
        self, frame: pl.DataFrame, siblings: SiblingGroups, rng: np.random.Generator
    ) -> "TimeCursor":
        """Build the cursor of rows whose times are known."""
        cursor = self.cursor(frame, frame[self.index].gather(siblings.firsts), siblings, rng)
        return replace(
            cursor, counts=self.ticks.between(cursor.starts, self.ticks.moments(frame[self.index]))
        )

    def cursor(
        self,
        frame: pl.DataFrame,
        firsts: pl.Series,
        siblings: SiblingGroups,
        rng: np.random.Generator,
        *,
        may_run_on: bool = False,
    ) -> "TimeCursor":
        """Build the cursor of rows that are still to be drawn, given each sequence's start."""
        if firsts.has_nulls():
            parts = [feature.draw(rng.random(len(firsts))) for feature in self.anytime.features]
            firsts = firsts.fill_null(
                self.anytime.decode(parts, Draw(np.arange(len(firsts)), 0, rng))
            )
        limit = np.fmin.reduce(
            [np.full(len(firsts), np.inf), *(_ends(self.ticks, frame[n]) for n in self.limits)]
        )
        end = (
            np.inf
            if may_run_on or self.is_steady
            else self.ticks.moments(self.anytime.examples)[-1]
        )
        intervals = (
            self.intervals.draw(rng.random(len(firsts)))
            if self.is_steady
            else np.zeros(len(firsts))
        )
        counts = siblings.running_sum(intervals * (siblings.positions > 0))
        return TimeCursor(
            self, siblings, self.ticks.moments(firsts), counts, limit, np.fmin(limit, end)
        )


@dataclass(frozen=True)
class TimeCursor:
    """For each row, its sequence's first moment, the ticks since then, and how late it may be."""

    timeline: Timeline
    siblings: SiblingGroups
    starts: Floats
    counts: Floats
    limits: Floats  # which no row passes
    ends: Floats  # which rows pass only if there is no room before it

    @cached_property
    def time_unknown(self) -> np.ndarray:
        """Whether a row is drawn before the intervals that settle its time are."""
        return (self.siblings.positions >= RUN) & (not self.timeline.is_steady)

    def outlook(self, rows: np.ndarray) -> list[Floats]:
        """Return the previous row's time, and the time that is left for each row to come."""
        before = self._before(rows)
        if self.timeline.is_steady:
            return [before]
        room = (self.ends[rows] - before).clip(0) / (self.siblings.left[rows] + 1)
        return [before, np.where(np.isfinite(room), room, np.nan)]

    def calendar(self, rows: np.ndarray) -> list[Floats]:
        """Return the previous row's hour and weekday, and its phase in the day and in the year."""
        if not self.timeline.ticks.has_days:
            return []
        days, seconds = np.divmod(self._before(rows), DAY)
        angles = 2 * np.pi * np.array([seconds / DAY, days / YEAR])
        return [seconds // 3_600, days % 7, *np.sin(angles).round(2), *np.cos(angles).round(2)]

    def _before(self, rows: np.ndarray) -> Floats:
        """Return the previous row's time, a first row's own, or NaN if that is not yet known."""
        siblings, timeline = self.siblings, self.timeline
        counts = np.where(
            siblings.positions[rows] > 0,
            self.counts[rows - 1],
            -timeline.least * timeline.is_steady,
        )
        moments = timeline.ticks.after(self.starts[rows], counts)
        return np.where(self.time_unknown[rows], np.nan, moments)

    def advance(self, rows: np.ndarray, intervals: Floats) -> None:
        """Note the drawn intervals of some rows."""
        self.counts[rows] = (self.counts[rows - 1] + intervals) * (
            self.siblings.positions[rows] > 0
        )

    def times(self, drawn: pl.DataFrame, rng: np.random.Generator) -> tuple[pl.Series, np.ndarray]:
        """Return the index of drawn rows, and flag the rows that are within their limits."""
        timeline, siblings, ticks = self.timeline, self.siblings, self.timeline.ticks
        counts = self.counts
        if timeline.interval_column in drawn:
            intervals = drawn[timeline.interval_column].fill_null(0).to_numpy().clip(timeline.least)
            counts = self._squeezed(siblings.running_sum(intervals * (siblings.positions > 0)), rng)
        moments = ticks.after(self.starts, counts)
        if timeline.clock_column in drawn:
            moments = self._on_the_clock(moments, drawn[timeline.clock_column])
        is_in_time = (ticks.rounded(moments) <= self.limits) | (siblings.positions == 0)
        return ticks.values(moments).alias(timeline.index), is_in_time

    def _squeezed(self, counts: Floats, rng: np.random.Generator) -> Floats:
        """Shrink each sequence that runs past its end, so that it ends as n uniform draws would."""
        timeline, siblings = self.timeline, self.siblings
        lasts, has_end = np.arange(len(counts)) + siblings.left, np.isfinite(self.ends)
        ends = np.where(has_end, self.ends, self.starts)
        room = timeline.ticks.between(self.starts, ends)
        room -= timeline.ticks.rounded(timeline.ticks.after(self.starts, room)) > ends
        needed = timeline.least * siblings.positions
        spare, free = (room - needed[lasts]).clip(0), counts - needed
        reach = rng.random(len(counts))[lasts] ** (1 / siblings.positions[lasts].clip(1))
        shrunk, step = free * reach * spare / free[lasts].clip(1e-12), timeline.intervals.step
        shrunk = np.floor(shrunk / step) * step if step else shrunk
        return np.where(has_end & (counts[lasts] > room), needed + shrunk, counts)

    def _on_the_clock(self, moments: Floats, clocks: pl.Series) -> Floats:
        """Give later rows their drawn times of day, in order and not before the first row's."""
        siblings, ticks = self.siblings, self.timeline.ticks
        timed = moments // DAY * DAY + np.nan_to_num(ticks.moments(clocks))
        timed = np.where(
            siblings.positions > 0,
            timed.clip(self.starts, np.fmax(self.limits, self.starts)),
            moments,
        )
        timed = timed[np.lexsort((timed, siblings.firsts))]
        apart = siblings.positions * (self.timeline.is_strict * self._finest_clock_step)
        latest = pl.DataFrame({"x": timed - apart, "first": siblings.firsts}).select(
            pl.col("x").cum_max().over("first")
        )
        return latest.to_series().to_numpy() + apart

    @property
    def _finest_clock_step(self) -> float:
        clock = getattr(self.timeline.anytime, "clock", None)
        return clock.marginal.step or 1e-6 if isinstance(clock, NumberCodec) else 1


def first_times(times: pl.Series, siblings: SiblingGroups, *, blurred: bool) -> pl.Series:
    """Return each sequence's start time.

    With `blurred`, it is estimated from the first five times and the median interval, so that no
    single real time is stored.
    """
    firsts = np.flatnonzero(siblings.positions == 0)
    if not blurred:
        return times.gather(firsts)
    ticks = Ticks.find(times, times.gather(siblings.firsts), siblings.positions == 0)
    intervals, starts = _intervals(ticks, times, siblings), ticks.moments(times)[firsts]
    early = siblings.running_sum(intervals)[firsts[:, None] + np.arange(MIN_PEOPLE)]
    shift = early.mean(axis=1) - MIN_PEOPLE // 2 * np.median(intervals[siblings.positions > 0])
    step = np.gcd.reduce(np.round(intervals * 1e6).astype(np.int64)) / 1e6 or 1
    return ticks.values(ticks.after(starts, np.round(shift / step) * step))


def _intervals(ticks: Ticks, times: pl.Series, siblings: SiblingGroups) -> Floats:
    """Return the ticks since the previous row, or 0 in a first row."""
    moments = ticks.moments(times)
    counts = ticks.between(moments[siblings.firsts], moments)
    return ticks.rounded(np.diff(counts, prepend=0)) * (siblings.positions > 0)


def _ends(ticks: Ticks, column: pl.Series) -> Floats:
    """Turn limits into moments. A date that limits a timestamp reaches to the end of its day."""
    return ticks.moments(column) + (DAY - 1) * (column.dtype == pl.Date != ticks.dtype)
