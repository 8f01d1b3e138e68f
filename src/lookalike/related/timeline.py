"""The index of a sequence: its first value is the parent's, and the gaps are the steps'."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from lookalike.columns import AnyCodec, Draw, NumberCodec, build_codec
from lookalike.records import Record
from lookalike.related.links import HIDDEN
from lookalike.related.siblings import RUN, Family
from lookalike.related.ticks import DAY, Ticks
from lookalike.schema import Column
from lookalike.summaries import MIN_PEOPLE, Floats, Marginal, People, summarise
from lookalike.summaries.protection import protected_marginal

GAP, CLOCK = f"{HIDDEN}gap", f"{HIDDEN}clock"
STEADY = 0.9  # if so many gaps are alike, they are all drawn before the rows
CONVINCING = 12  # sequences that would have passed another's limit
ONE_STEP = Marginal(atoms=[1], masses=[1], step=1, decimals=0)  # if too few people have a gap
YEAR = 365.2425


class Timeline(Record):
    """How a sequence moves on."""

    index: str
    ticks: Ticks
    gaps: Marginal
    least: float  # a gap: 0 unless no two rows of a sequence agree in the index
    is_strict: bool
    limits: list[str]  # the parent's columns that the index never passes
    anytime: AnyCodec  # for a row without a parent, and for the end of the range

    @classmethod
    def find(
        cls,
        frame: pl.DataFrame,
        index: str,
        family: Family,
        people: People,
        least: int,
        candidates: Mapping[str, bool],
    ) -> Self:
        """From rows in their order. The candidates for a limit say if a rule declares them."""
        times, is_later = frame[index], family.positions > 0
        ticks = Ticks.find(times, times.gather(family.firsts), ~is_later)
        gaps = pl.Series(_gaps(ticks, times, family)[is_later])
        marginal = ONE_STEP
        if (summary := summarise(gaps, people[is_later], least)).people >= least:
            marginal = protected_marginal(summary)
        moments, lasts = ticks.moments(times), np.flatnonzero(family.left == 0)

        def is_limit(column: pl.Series) -> bool:
            alike = column.dtype == times.dtype or (column.dtype == pl.Date and ticks.has_days)
            if not alike and not (column.dtype.is_numeric() and times.dtype.is_numeric()):
                return False
            ends = _ends(ticks, column)
            by_chance = (moments[lasts] > np.random.default_rng(0).permutation(ends[lasts])).sum()
            return not (moments > ends).any() and (
                candidates[column.name] or by_chance >= CONVINCING
            )

        kind = Column(kind="number" if times.dtype.is_numeric() else "time")
        return cls(
            index=index,
            ticks=ticks,
            gaps=marginal,
            least=max(marginal.bounds[0], 0),
            is_strict=bool((np.diff(moments)[is_later[1:]] > 0).all()),
            limits=[name for name in candidates if is_limit(frame[name])],
            anytime=build_codec(kind, summarise(times, people, least)),
        )

    @property
    def is_steady(self) -> bool:
        """Whether nearly all gaps are alike."""
        return max(self.gaps.masses, default=0) >= STEADY

    def learned(
        self, times: pl.Series, family: Family, rng: np.random.Generator
    ) -> list[pl.Series]:
        """The columns that a model learns in place of the index. A first row gets any gap."""
        gaps = _gaps(self.ticks, times, family)
        gaps = np.where(family.positions > 0, gaps, self.gaps.draw(rng.random(len(gaps))))
        columns = [] if self.is_steady else [pl.Series(GAP, gaps)]
        return columns + ([times.dt.time().alias(CLOCK)] if self.ticks.has_clock else [])

    def known_course(
        self, frame: pl.DataFrame, family: Family, rng: np.random.Generator
    ) -> "Course":
        """That of real rows."""
        course = self.course(frame, frame[self.index].gather(family.firsts), family, rng)
        return replace(
            course, counts=self.ticks.between(course.starts, self.ticks.moments(frame[self.index]))
        )

    def course(
        self,
        frame: pl.DataFrame,
        firsts: pl.Series,
        family: Family,
        rng: np.random.Generator,
        *,
        may_run_on: bool = False,
    ) -> "Course":
        """The times of rows that are still to be drawn, given their sequences' first."""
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
        gaps = self.gaps.draw(rng.random(len(firsts))) if self.is_steady else np.zeros(len(firsts))
        counts = family.running_sum(gaps * (family.positions > 0))
        return Course(self, family, self.ticks.moments(firsts), counts, limit, np.fmin(limit, end))


@dataclass(frozen=True)
class Course:
    """For each row: its sequence's first moment, the ticks since then, and how late it may be."""

    timeline: Timeline
    family: Family
    starts: Floats
    counts: Floats
    limits: Floats  # which no row passes
    ends: Floats  # which rows pass only if there is no room before it

    @cached_property
    def is_adrift(self) -> np.ndarray:
        """Whether a row is drawn before the gaps that settle its time are."""
        return (self.family.positions >= RUN) & (not self.timeline.is_steady)

    def outlook(self, rows: np.ndarray) -> list[Floats]:
        """The time of the row before, and the time that is left for each row to come."""
        before = self._before(rows)
        if self.timeline.is_steady:
            return [before]
        room = (self.ends[rows] - before).clip(0) / (self.family.left[rows] + 1)
        return [before, np.where(np.isfinite(room), room, np.nan)]

    def calendar(self, rows: np.ndarray) -> list[Floats]:
        """The hour and weekday of the row before, and its phase in the day and in the year."""
        if not self.timeline.ticks.has_days:
            return []
        days, seconds = np.divmod(self._before(rows), DAY)
        angles = 2 * np.pi * np.array([seconds / DAY, days / YEAR])
        return [seconds // 3_600, days % 7, *np.sin(angles).round(2), *np.cos(angles).round(2)]

    def _before(self, rows: np.ndarray) -> Floats:
        """A first row stands for the one before it. It is NaN while earlier gaps are unknown."""
        family, timeline = self.family, self.timeline
        counts = np.where(
            family.positions[rows] > 0, self.counts[rows - 1], -timeline.least * timeline.is_steady
        )
        moments = timeline.ticks.after(self.starts[rows], counts)
        return np.where(self.is_adrift[rows], np.nan, moments)

    def advance(self, rows: np.ndarray, gaps: Floats) -> None:
        """Note the drawn gaps of some rows."""
        self.counts[rows] = (self.counts[rows - 1] + gaps) * (self.family.positions[rows] > 0)

    def times(self, drawn: pl.DataFrame, rng: np.random.Generator) -> tuple[pl.Series, np.ndarray]:
        """The index, and which rows are within their limits."""
        timeline, family, ticks = self.timeline, self.family, self.timeline.ticks
        counts = self.counts
        if GAP in drawn:
            gaps = drawn[GAP].fill_null(0).to_numpy().clip(timeline.least)
            counts = self._squeezed(family.running_sum(gaps * (family.positions > 0)), rng)
        moments = ticks.after(self.starts, counts)
        if CLOCK in drawn:
            moments = self._on_the_clock(moments, drawn[CLOCK])
        is_in_time = (ticks.rounded(moments) <= self.limits) | (family.positions == 0)
        return ticks.values(moments).alias(timeline.index), is_in_time

    def _squeezed(self, counts: Floats, rng: np.random.Generator) -> Floats:
        """A sequence that runs past its end is shrunk, to end as the latest of n even draws."""
        timeline, family = self.timeline, self.family
        lasts, has_end = np.arange(len(counts)) + family.left, np.isfinite(self.ends)
        ends = np.where(has_end, self.ends, self.starts)
        room = timeline.ticks.between(self.starts, ends)
        room -= timeline.ticks.rounded(timeline.ticks.after(self.starts, room)) > ends
        needed = timeline.least * family.positions
        spare, free = (room - needed[lasts]).clip(0), counts - needed
        reach = rng.random(len(counts))[lasts] ** (1 / family.positions[lasts].clip(1))
        shrunk, step = free * reach * spare / free[lasts].clip(1e-12), timeline.gaps.step
        shrunk = np.floor(shrunk / step) * step if step else shrunk
        return np.where(has_end & (counts[lasts] > room), needed + shrunk, counts)

    def _on_the_clock(self, moments: Floats, clocks: pl.Series) -> Floats:
        """Later rows take their drawn times of day, in order and not before the first row's."""
        family, ticks = self.family, self.timeline.ticks
        timed = moments // DAY * DAY + np.nan_to_num(ticks.moments(clocks))
        timed = np.where(
            family.positions > 0,
            timed.clip(self.starts, np.fmax(self.limits, self.starts)),
            moments,
        )
        timed = timed[np.lexsort((timed, family.firsts))]
        apart = family.positions * (self.timeline.is_strict * self._finest_clock_step)
        latest = pl.DataFrame({"x": timed - apart, "first": family.firsts}).select(
            pl.col("x").cum_max().over("first")
        )
        return latest.to_series().to_numpy() + apart

    @property
    def _finest_clock_step(self) -> float:
        clock = getattr(self.timeline.anytime, "clock", None)
        return clock.marginal.step or 1e-6 if isinstance(clock, NumberCodec) else 1


def first_times(times: pl.Series, family: Family, *, blurred: bool) -> pl.Series:
    """The first of each sequence. Blurred, it is where its first five would begin if even."""
    firsts = np.flatnonzero(family.positions == 0)
    if not blurred:
        return times.gather(firsts)
    ticks = Ticks.find(times, times.gather(family.firsts), family.positions == 0)
    gaps, starts = _gaps(ticks, times, family), ticks.moments(times)[firsts]
    early = family.running_sum(gaps)[firsts[:, None] + np.arange(MIN_PEOPLE)]
    shift = early.mean(axis=1) - MIN_PEOPLE // 2 * np.median(gaps[family.positions > 0])
    step = np.gcd.reduce(np.round(gaps * 1e6).astype(np.int64)) / 1e6 or 1
    return ticks.values(ticks.after(starts, np.round(shift / step) * step))


def _gaps(ticks: Ticks, times: pl.Series, family: Family) -> Floats:
    """The ticks since the row before, or 0 in a first row."""
    moments = ticks.moments(times)
    counts = ticks.between(moments[family.firsts], moments)
    return ticks.rounded(np.diff(counts, prepend=0)) * (family.positions > 0)


def _ends(ticks: Ticks, column: pl.Series) -> Floats:
    """A date as the limit of a timestamp reaches to the end of its day."""
    return ticks.moments(column) + (DAY - 1) * (column.dtype == pl.Date != ticks.dtype)
