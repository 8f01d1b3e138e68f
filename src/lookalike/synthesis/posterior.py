"""What a model makes of the unknown cells of some rows, as weighted draws."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import logsumexp, softmax

from lookalike.columns import CategoryCodec, Draw, from_numbers, to_numbers
from lookalike.models import Conditional
from lookalike.models.resampling import systematic
from lookalike.summaries import Floats
from lookalike.synthesis.observing import observe, wishes_for_values
from lookalike.synthesis.plan import Plan

DRAWN_AT_ONCE = 16_384
ALL_CELLS, FEWEST_DRAWS, MOST_DRAWS = 5_000_000, 64, 512
MISMATCH = 20  # nats


@dataclass(frozen=True)
class Posterior:
    """Equally many whole rows drawn for each given row, and their weights (row, draw)."""

    drawn: pl.DataFrame
    weights: Floats

    def chances(self, name: str, levels: pl.Series) -> Floats:
        """The probability (row, level) of each level of a column."""
        column = self.drawn[name]
        hits = (column.eq_missing(levels[i : i + 1]).to_numpy() for i in range(len(levels)))
        return np.column_stack(
            [(self.weights * hit.reshape(self.weights.shape)).sum(axis=1) for hit in hits]
        )

    def likeliest(self, names: Sequence[str]) -> pl.DataFrame:
        """For each row, the draw whose levels are the most probable ones, each by itself."""
        rows, draws = self.weights.shape
        table = pl.DataFrame(
            {"row": np.repeat(np.arange(rows), draws), "weight": self.weights.ravel()}
        )
        total = self.weights * 1e-9
        for name in names:
            same = table.with_columns(value=self.drawn[name]).select(
                pl.sum("weight").over("row", "value")
            )
            total = total + same.to_numpy().reshape(rows, draws)
        return self.drawn[np.arange(rows) * draws + total.argmax(axis=1)]

    def _numbers(self, name: str) -> tuple[Floats, Floats]:
        """A column's draws and their weights, where a gap has none. NaN if it is mostly gaps."""
        values = to_numbers(self.drawn[name]).reshape(self.weights.shape)
        weights = self.weights * ~np.isnan(values)
        totals = weights.sum(axis=1, keepdims=True)
        return np.nan_to_num(values), weights / np.where(totals > 0.5, totals, np.nan)

    def mean(self, name: str) -> Floats:
        """Each row's expected value of a number or a time."""
        values, weights = self._numbers(name)
        return values[:, 0] + (weights * (values - values[:, :1])).sum(axis=1)

    def quantile(self, name: str, level: float) -> pl.Series:
        """Each row's least value of a number or a time with this much weight at or below it."""
        values, weights = self._numbers(name)
        order = values.argsort(axis=1)
        below = np.take_along_axis(weights, order, 1).cumsum(axis=1)
        first = (below >= np.clip(level, 1e-9, 1 - 1e-9)).argmax(axis=1, keepdims=True)
        chosen = np.take_along_axis(values, np.take_along_axis(order, first, 1), 1)[:, 0]
        return from_numbers(chosen + 0 * below[:, -1], self.drawn[name].dtype)

    def resampled(self, count: int, rng: np.random.Generator) -> list[pl.DataFrame]:
        """So many tables, each with one draw for each row."""
        chosen = rng.permuted(systematic(self.weights, count, rng), axis=1)
        return [self.drawn[np.arange(len(own)) * self.weights.shape[1] + own] for own in chosen.T]


def draws_for(rows: int, plan: Plan) -> int:
    """A few short rows get more draws each."""
    return int(
        np.clip(ALL_CELLS // max(rows * max(plan.domain.width, 12), 1), FEWEST_DRAWS, MOST_DRAWS)
    )


def posteriors(
    plan: Plan,
    model: Conditional,
    frame: pl.DataFrame,
    wanted: Collection[str],
    draws: int,
    rng: np.random.Generator,
    by_level: str | None = None,
) -> Iterator[Posterior]:
    """Draws for the rows, some at a time, in which the gaps in the wanted columns have values.

    A gap in another column is evidence, if that column had gaps. Each level of the category
    `by_level` is tried in turn, which gives its probabilities without the noise of drawing.
    """
    block, known = observe(plan, frame, rng, wanted)
    wishes, levels = wishes_for_values(plan, wanted), np.zeros(1, dtype=np.int64)
    codec = plan.own_codec(by_level) if by_level in plan.owners else None
    if is_tried := isinstance(codec, CategoryCodec) and by_level is not None:
        part = plan.first_part(str(by_level))
        levels, known[part] = np.flatnonzero(np.asarray(wishes[part].levels)), True
        draws = 1 if known.all() else max(draws // len(levels), 4)
    size = max(DRAWN_AT_ONCE // (draws * len(levels)), 1)
    for start in range(0, frame.height, size):
        rows = np.arange(start, min(start + size, frame.height))
        repeated = np.repeat(rows, len(levels))
        given = block[repeated]
        if is_tried:
            given.column(part)[:] = np.tile(levels, len(rows))
        drawn, logs = model.complete(given, known[:, repeated], wishes, draws, rng)
        decoded = plan.decode(drawn, Draw(np.arange(len(drawn)), 0, rng), in_order=True)
        logs = logs.reshape(len(rows), -1)
        beside = frame[np.repeat(rows, logs.shape[1])]
        for rule in plan.rules:
            decoded = rule.align(decoded, beside)
        for name in dict.fromkeys(name for rule in plan.rules for name in rule.writes):
            if name not in plan.remarks:
                logs = logs - _disagreement(beside[name], decoded[name], logs.shape[1])
        yield Posterior(decoded, softmax(logs, axis=1))


def _disagreement(given: pl.Series, drawn: pl.Series, draws: int) -> Floats:
    """How badly each draw fits a known cell that a rule sets, which the model may not see."""
    if given.dtype.is_numeric() or given.dtype.is_temporal():
        gaps = np.nan_to_num(np.abs(to_numbers(drawn) - to_numbers(given))).reshape(-1, draws)
        beyond = gaps - gaps.min(axis=1, keepdims=True)
        return np.minimum(
            (4 * beyond / (gaps.std(axis=1, keepdims=True) + 1e-9)) ** 2 / 2, MISMATCH
        )
    return MISMATCH * (given != drawn).fill_null(False).to_numpy().reshape(-1, draws)


def log_probabilities(plan: Plan, model: Conditional, frame: pl.DataFrame) -> Floats:
    """log p(row), extended to the rows that the model could never draw.

    An unknown level or gap is summed over, and then counts as rare as one row of the real table, as
    does each broken rule. A number beyond its range loses more the farther out it lies.
    """
    rng, total = np.random.default_rng(0), np.zeros(frame.height)
    block, known = observe(plan, frame, rng, ())
    is_whole = known.all(axis=0)
    for rows, draws in ((np.flatnonzero(is_whole), 1), (np.flatnonzero(~is_whole), FEWEST_DRAWS)):
        for some in filter(len, np.array_split(rows, len(rows) * draws // DRAWN_AT_ONCE + 1)):
            logs = model.complete(block[some], known[:, some], {}, draws, rng)[1]
            total[some] = logsumexp(logs, axis=1) - np.log(logs.shape[1])
    reduced = plan.reduced(frame)
    for name, codec in plan.codecs.items():
        total -= codec.surprise(reduced[name]) + np.log(plan.rows) * ~codec.allows(reduced[name])
    return total - np.log(plan.rows) * sum(rule.is_broken(frame) for rule in plan.rules)
