"""What a model makes of the unknown cells of some rows, as weighted draws."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import logsumexp, softmax

from lookalike.arrays import Floats
from lookalike.columns import CategoryCodec, Draw, from_numbers, to_numbers
from lookalike.encoding.encoder import TableEncoder
from lookalike.encoding.observations import constraints_for_values, encode_with_mask
from lookalike.models import Block, Conditional
from lookalike.models.resampling import systematic

# These trade time and memory against noise. They are judgements, not tuned.
DRAWN_AT_ONCE = 16_384
ALL_CELLS, FEWEST_DRAWS, MOST_DRAWS = 5_000_000, 64, 512
MISMATCH = 20  # nats that a draw loses for contradicting a known cell


@dataclass(frozen=True)
class Scorer:
    """A table's encoder and model, with the context of each of the rows that it is to work on."""

    encoder: TableEncoder
    model: Conditional
    rng: np.random.Generator
    context: Block | None = None


@dataclass(frozen=True)
class Posterior:
    """Equally many whole rows drawn for each given row, and their weights (row, draw)."""

    drawn: pl.DataFrame
    weights: Floats

    def chances(self, name: str, levels: pl.Series) -> Floats:
        """Return the probability of each of a column's categories, as (row, category)."""
        column = self.drawn[name]
        hits = (column.eq_missing(levels[i : i + 1]).to_numpy() for i in range(len(levels)))
        return np.column_stack(
            [(self.weights * hit.reshape(self.weights.shape)).sum(axis=1) for hit in hits]
        )

    def likeliest(self, names: Sequence[str]) -> pl.DataFrame:
        """Choose for each row the draw whose categories are, one by one, the most probable."""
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
        """Return a column's draws and weights. Weights are NaN where most draws are missing."""
        values = to_numbers(self.drawn[name]).reshape(self.weights.shape)
        weights = self.weights * ~np.isnan(values)
        totals = weights.sum(axis=1, keepdims=True)
        return np.nan_to_num(values), weights / np.where(totals > 0.5, totals, np.nan)

    def mean(self, name: str) -> Floats:
        """Return each row's expected value of a number or a time."""
        values, weights = self._numbers(name)
        return values[:, 0] + (weights * (values - values[:, :1])).sum(axis=1)

    def quantile(self, name: str, q: float) -> pl.Series:
        """Return each row's least number or time that has the weight q at or below it."""
        values, weights = self._numbers(name)
        order = values.argsort(axis=1)
        below = np.take_along_axis(weights, order, 1).cumsum(axis=1)
        first = (below >= np.clip(q, 1e-9, 1 - 1e-9)).argmax(axis=1, keepdims=True)
        chosen = np.take_along_axis(values, np.take_along_axis(order, first, 1), 1)[:, 0]
        return from_numbers(chosen + 0 * below[:, -1], self.drawn[name].dtype)

    def resampled(self, count: int, rng: np.random.Generator) -> list[pl.DataFrame]:
        """Return so many tables, each of which has one draw for each row."""
        chosen = rng.permuted(systematic(self.weights, count, rng), axis=1)
        return [self.drawn[np.arange(len(own)) * self.weights.shape[1] + own] for own in chosen.T]


def draws_for(rows: int, encoder: TableEncoder) -> int:
    """Choose the number of draws for each row, which is higher if there are few cells."""
    return int(
        np.clip(ALL_CELLS // max(rows * max(encoder.domain.width, 12), 1), FEWEST_DRAWS, MOST_DRAWS)
    )


def posteriors(
    scorer: Scorer,
    frame: pl.DataFrame,
    wanted: Collection[str],
    draws: int,
    by_level: str | None = None,
) -> Iterator[Posterior]:
    """Yield draws for the rows, some at a time, in which the wanted columns are never missing.

    A missing value in another column is evidence, if that column had missing values. Each category
    of the column `by_level` is tried in turn, which gives its probabilities without sampling noise.
    """
    encoder, model, rng = scorer.encoder, scorer.model, scorer.rng
    block, known = encode_with_mask(encoder, frame, rng, wanted)
    block = replace(block, context=scorer.context)
    constraints, levels = constraints_for_values(encoder, wanted), np.zeros(1, dtype=np.int64)
    codec = encoder.own_codec(by_level) if by_level in encoder.feature_columns else None
    if is_tried := isinstance(codec, CategoryCodec) and by_level is not None:
        part = encoder.first_part(str(by_level))
        levels, known[part] = np.flatnonzero(np.asarray(constraints[part].levels)), True
        draws = 1 if known.all() else max(draws // len(levels), 4)
    size = max(DRAWN_AT_ONCE // (draws * len(levels)), 1)
    for start in range(0, frame.height, size):
        rows = np.arange(start, min(start + size, frame.height))
        repeated = np.repeat(rows, len(levels))
        given = block[repeated]
        if is_tried:
            given.column(part)[:] = np.tile(levels, len(rows))
        drawn, logs = model.complete(given, known[:, repeated], constraints, draws, rng)
        logs = logs.reshape(len(rows), -1)
        beside = frame[np.repeat(rows, logs.shape[1])]
        values = encoder.values(drawn, Draw(np.arange(len(drawn)), 0, rng), in_order=True)
        decoded = encoder.restored(values.with_columns(beside[name] for name in encoder.given))
        for rule in encoder.rules:
            decoded = rule.align(decoded, beside)
        for name in dict.fromkeys(name for rule in encoder.rules for name in rule.writes):
            if name not in encoder.generated_columns:
                logs = logs - _disagreement(beside[name], decoded[name], logs.shape[1])
        yield Posterior(decoded, softmax(logs, axis=1))


def _disagreement(given: pl.Series, drawn: pl.Series, draws: int) -> Floats:
    """Score in nats how badly each draw fits a known cell that a rule hides from the model."""
    if given.dtype.is_numeric() or given.dtype.is_temporal():
        distances = np.nan_to_num(np.abs(to_numbers(drawn) - to_numbers(given))).reshape(-1, draws)
        beyond = distances - distances.min(axis=1, keepdims=True)
        return np.minimum(
            (4 * beyond / (distances.std(axis=1, keepdims=True) + 1e-9)) ** 2 / 2, MISMATCH
        )
    return MISMATCH * (given != drawn).fill_null(False).to_numpy().reshape(-1, draws)


def log_probabilities(scorer: Scorer, frame: pl.DataFrame) -> Floats:
    """Return log p(row), extended to the rows that the model could never draw.

    An unknown category or missing value is summed over, and then counts as rare as one row of the
    real table, as does each broken rule. A number beyond its range loses more the farther out it
    lies.
    """
    rng, total = np.random.default_rng(0), np.zeros(frame.height)
    encoder, model = scorer.encoder, scorer.model
    block, known = encode_with_mask(encoder, frame, rng, ())
    block = replace(block, context=scorer.context)
    is_whole = known.all(axis=0)
    for rows, draws in ((np.flatnonzero(is_whole), 1), (np.flatnonzero(~is_whole), FEWEST_DRAWS)):
        for some in filter(len, np.array_split(rows, len(rows) * draws // DRAWN_AT_ONCE + 1)):
            logs = model.complete(block[some], known[:, some], {}, draws, rng)[1]
            total[some] = logsumexp(logs, axis=1) - np.log(logs.shape[1])
    reduced = encoder.reduced(frame)
    for name, codec in encoder.codecs.items():
        total -= codec.surprise(reduced[name]) + np.log(encoder.rows) * ~codec.allows(reduced[name])
    return total - np.log(encoder.rows) * sum(rule.is_broken(frame) for rule in encoder.rules)
