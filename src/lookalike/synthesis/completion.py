"""Filling in the missing values of a table, and predicting one of its columns."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lookalike.columns import NumberCodec, from_numbers
from lookalike.errors import LookalikeError
from lookalike.models import Progress
from lookalike.synthesis.posterior import Posterior, Scorer, draws_for, posteriors


@dataclass(frozen=True)
class Completion(Scorer):
    """Imputes and predicts the columns of one table, whose rows are in the model's own dtypes."""

    def imputed(
        self, frame: pl.DataFrame, wanted: Sequence[str], draws: int | None, progress: Progress
    ) -> list[pl.DataFrame]:
        """Return the rows with best guesses for missing values, or so many copies with draws."""
        deduced = self._deduced(frame)
        start = frame.with_columns(deduced[name] for name in wanted)
        rows = np.flatnonzero(np.any([start[name].is_null() for name in wanted], axis=0))
        if not len(rows):
            return [start] * (draws or 1)
        open_names = [name for name in wanted if start[name].has_nulls()]
        count, parts, done = max(draws_for(len(rows), self.encoder), 4 * (draws or 0)), [], 0
        scorer = replace(self, context=None if self.context is None else self.context[rows])
        for posterior in posteriors(scorer, deduced[rows], wanted, count):
            parts.append(
                posterior.resampled(draws, self.rng)
                if draws
                else [self._best(posterior, open_names)]
            )
            progress((done := done + len(posterior.weights)) / len(rows))
        places = pl.Series([None] * frame.height, dtype=pl.Int64).scatter(
            rows, np.arange(len(rows))
        )
        tables = []
        for guesses in map(pl.concat, zip(*parts, strict=True)):
            filled = start.with_columns(
                start[n].fill_null(guesses[n].gather(places)) for n in open_names
            )
            tables.append(self._settled(start, filled))
        return tables

    def predicted(self, frame: pl.DataFrame, name: str) -> pl.Series:
        """Return a column's likeliest category or its mean, given the other columns."""
        return pl.concat([self._best(found, [name])[name] for found in self._without(frame, name)])

    def probabilities(self, frame: pl.DataFrame, name: str) -> pl.DataFrame:
        """Return a column of probabilities for each category, in the order of their names."""
        if self.encoder.kinds[name] != "category":
            raise LookalikeError(
                f"{name!r} is no category, so it has no probabilities. Ask for quantiles."
            )
        found, codec = list(self._without(frame, name)), self.encoder.own_codec(name)
        seen = codec.examples if codec else pl.concat([part.drawn[name].unique() for part in found])
        levels = seen.drop_nulls().unique().sort()
        chances = np.vstack([part.chances(name, levels) for part in found])
        return pl.DataFrame(chances, schema=levels.cast(pl.String).to_list(), orient="row")

    def quantiles(self, frame: pl.DataFrame, name: str, levels: Sequence[float]) -> pl.DataFrame:
        """Return a column for each quantile of a number or a time."""
        if not self.encoder.is_ordered(name):
            raise LookalikeError(
                f"{name!r} has no order, so it has no quantiles. Ask for probabilities."
            )
        if not len(levels) or not all(0 <= level <= 1 for level in levels):
            raise LookalikeError(f"Levels lie from 0 to 1, but got {levels!r}.")
        parts = (
            {f"{a:g}": found.quantile(name, a) for a in levels}
            for found in self._without(frame, name)
        )
        return pl.concat(map(pl.DataFrame, parts))

    def _without(self, frame: pl.DataFrame, name: str) -> Iterator[Posterior]:
        hidden = self._deduced(frame.with_columns(frame[name].clear(frame.height)))
        by_level = name if hidden[name].null_count() == frame.height else None
        draws = 2 * draws_for(frame.height, self.encoder)
        return posteriors(self, hidden, [name], draws, by_level)

    def _settled(self, start: pl.DataFrame, filled: pl.DataFrame) -> pl.DataFrame:
        """Move guesses so that the rules hold, and take back any guess that still breaks one."""
        guessed = pl.DataFrame([c.is_null() & filled[c.name].is_not_null() for c in start])
        for rule in self.encoder.rules:
            filled = rule.settle(filled, guessed)
        for rule in self.encoder.rules:
            spoilt = pl.Series(rule.is_broken(filled) & ~rule.is_broken(start))
            names = dict.fromkeys([*rule.reads, *rule.writes])
            filled = filled.with_columns(start[n].zip_with(spoilt, filled[n]) for n in names)
        return filled

    def _deduced(self, frame: pl.DataFrame) -> pl.DataFrame:
        for rule in (*self.encoder.rules, *self.encoder.rules[::-1]):
            frame = rule.deduce(frame)
        return frame

    def _best(self, posterior: Posterior, names: Collection[str]) -> pl.DataFrame:
        """Return the likeliest categories, and means rounded to values that can occur."""
        best = posterior.likeliest([name for name in names if not self.encoder.is_ordered(name)])
        for name in filter(self.encoder.is_ordered, names):
            codec = self.encoder.own_codec(name)
            if isinstance(codec, NumberCodec):
                mean = from_numbers(codec.marginal.nearest(posterior.mean(name)), best[name].dtype)
            else:  # its precision is not known, but a median is one of the draws
                mean = posterior.quantile(name, 0.5)
            best = best.with_columns(mean.alias(name))
        return best
