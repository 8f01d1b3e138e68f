"""The fitted object: sampling, saving and loading."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, SerializeAsAny

from lookalike import io
from lookalike.cluster import workers_at
from lookalike.columns import Draw
from lookalike.errors import LookalikeError, whole_number
from lookalike.models import (
    Conditional,
    Latent,
    Method,
    Model,
    NoColumns,
    Outcome,
    Progress,
    method_named,
)
from lookalike.private import Guarantee
from lookalike.records import Record
from lookalike.summaries import Floats
from lookalike.synthesis import model_file
from lookalike.synthesis.completion import Completion
from lookalike.synthesis.conditions import Where, conditions_of
from lookalike.synthesis.distributions import Distributions
from lookalike.synthesis.drawing import Rows, Shares, Stream, draw_rows, strata_of
from lookalike.synthesis.observing import read_rows, understand, whole
from lookalike.synthesis.parts import BATCH_ROWS, write_parts
from lookalike.synthesis.plan import Plan
from lookalike.synthesis.posterior import log_probabilities
from lookalike.synthesis.real_values import ByTable, as_frame

MOST_DRAWS = 1_000


def _saved_method(saved: Any) -> Method:
    return saved if isinstance(saved, Method) else method_named(saved["name"], saved)


class FittedTable(Record):
    """What a model file says of one table."""

    plan: Plan
    method: Annotated[SerializeAsAny[Method], BeforeValidator(_saved_method)]
    outcome: Outcome
    guarantee: Guarantee | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Synthesizer:
    """A fitted model of a table, from `lookalike.fit` or `lookalike.load`."""

    name: str
    _fitted: FittedTable
    model: Model  # works on arrays
    sources: Sequence[io.Input] = ()  # what it was fitted to, which it never overwrites

    def __repr__(self) -> str:
        size = f"{self.plan.rows:,} rows by {len(self.plan.kinds)} columns"
        return f"<Synthesizer of {self.name!r}, {size}, {self.method.name}>"

    @property
    def plan(self) -> Plan:
        """The kinds, person, rules and codecs that were settled on."""
        return self._fitted.plan

    @property
    def layouts(self) -> dict[str, io.Layout]:
        """How its one table arrived."""
        return {self.name: self.plan.layout}

    @property
    def method(self) -> Method:
        """The method, with all its settings."""
        return self._fitted.method

    @property
    def outcome(self) -> Outcome:
        """How training ended."""
        return self._fitted.outcome

    @property
    def guarantee(self) -> Guarantee | None:
        """The epsilon, the delta, the unit protected and what each step spent, if it has them."""
        return self._fitted.guarantee

    @property
    def real_values(self) -> pl.DataFrame:
        """For each column: whether real values can come out, how many, and the fewest people."""
        return as_frame(self.stored_values)

    @property
    def stored_values(self) -> ByTable:
        """The same list, by table and column."""
        return {self.name: self.plan.real_values}

    def sample(
        self,
        rows: int | None = None,
        *,
        seed: int | None = None,
        where: Where = None,
        shares: Shares | None = None,
        balance: str | None = None,
    ) -> Any:
        """New rows, as the kind of frame that was fitted. A file gives a Polars frame.

        A row depends only on the model, the request, the seed and its position, so a larger sample
        begins with a smaller one.

        Args:
            rows: How many. By default, as many as the real table has.
            seed: The same seed gives the same rows.
            where: What every row must meet: texts such as `"age >= 65"`, or a mapping from columns
                to a value, a list of values, None for a gap, or a tuple `(low, high)`.
            shares: The shares of some values of one column, as in `{"ward": {"Maternity": 0.5}}`.
            balance: A category whose levels are to be equally frequent.
        """
        return io.to_frame(
            self.sample_table(rows, seed=seed, where=where, shares=shares, balance=balance)
        )

    def write(
        self, out: io.Place, rows: int | None = None, *, replace: bool = False, **request: Any
    ) -> None:
        """Write what `sample` gives to a file. In a folder or a database it may `replace` one."""
        output = io.Output.of(out, self.layouts, self.sources, replace=replace)
        output.write({self.name: self.tables(rows, **request)})

    def write_parts(
        self,
        folder: str | os.PathLike[str],
        rows: int | None = None,
        *,
        seed: int | None = None,
        ray: str | None = None,
        progress: Progress = lambda _: None,
    ) -> None:
        """Write what `sample` gives as Parquet files in a new folder, on a Ray cluster if any."""
        rows = self.plan.rows if rows is None else whole_number(rows, "The number of rows")
        with workers_at(ray) as workers:
            write_parts(
                Stream(self.plan, self.model, key_of(seed)), rows, Path(folder), workers, progress
            )

    def batches(
        self, rows: int | None = None, *, size: int = BATCH_ROWS, **request: Any
    ) -> Iterator[Any]:
        """What `sample` gives, in frames of so many rows. Their size changes no row."""
        return map(io.to_frame, self.tables(rows, size=size, **request))

    def sample_table(self, rows: int | None = None, **request: Any) -> io.Table:
        """New rows in the working dtypes."""
        return next(self.tables(rows, size=sys.maxsize, **request))

    def tables(
        self,
        rows: int | None = None,
        *,
        size: int = BATCH_ROWS,
        seed: int | None = None,
        where: Where = None,
        shares: Shares | None = None,
        balance: str | None = None,
        progress: Progress = lambda _: None,
    ) -> Iterator[io.Table]:
        """At least one batch, in the working dtypes. The request is checked before any is drawn."""
        total = self.plan.rows if rows is None else whole_number(rows, "The number of rows")
        if not whole_number(size, "The size of a batch"):
            raise LookalikeError("The size of a batch must be 1 or more.")
        stream = Stream(self.plan, self.model, key_of(seed), conditions_of(where, self.plan))
        source = Rows(draw_rows(stream, strata_of(shares, balance, self.plan)))

        def batch(start: int) -> io.Table:
            frame = source.take(
                min(size, total - start), lambda ready: progress((start + ready) / max(total, 1))
            )
            return io.Table(self.name, frame, self.plan.layout)

        return map(batch, range(0, max(total, 1), size))

    def impute(
        self,
        data: object,
        *,
        columns: Sequence[str] | None = None,
        draws: int | None = None,
        seed: int | None = None,
    ) -> Any:
        """The same rows in the same kind of frame, with gaps filled and all else untouched.

        A gap gets its expected value or its likeliest level, given the rest of its row. It stays
        where a rule wants one, and in identifiers, personal details and free text.

        Args:
            data: A path or a frame with the model's columns.
            columns: The only columns to fill in.
            draws: Give a list of so many frames, in which the gaps are drawn at random instead.
                Unlike best guesses, draws keep the spread of the data.
            seed: The same seed gives the same values.
        """
        tables = self.impute_table(io.read(data), columns=columns, draws=draws, seed=seed)
        frames = [io.with_index_of(data, io.to_frame(self.typed(table))) for table in tables]
        return frames[0] if draws is None else frames

    def impute_table(
        self,
        given: io.Table,
        *,
        columns: Sequence[str] | None = None,
        draws: int | None = None,
        seed: int | None = None,
        progress: Progress = lambda _: None,
    ) -> list[io.Table]:
        """Filled copies of a table as it was read, so that a text file keeps its exact cells."""
        if draws is not None and not 0 < whole_number(draws, "The number of draws") <= MOST_DRAWS:
            raise LookalikeError(f"The number of draws must be from 1 to {MOST_DRAWS:,}.")
        given = io.named_like(given, self.plan.dtypes)
        completion, understood = self._completion(seed), understand(self.plan, given)
        columns = [columns] if isinstance(columns, str) else columns
        filled = completion.imputed(whole(self.plan, understood.frame), columns, draws, progress)
        return [io.fill_in(given, understood, frame) for frame in filled]

    def typed(self, table: io.Table) -> io.Table:
        """A table from a text file with its numbers and times read. Any other has types already."""
        if not table.layout.is_text:
            return table
        understood = understand(self.plan, table)
        return replace(understood, frame=table.frame.with_columns(understood.frame))

    def predict(
        self,
        data: object,
        column: str,
        *,
        probabilities: bool = False,
        quantiles: Sequence[float] | None = None,
    ) -> Any:
        """Each row's likeliest level or expected value of a column, given its other columns.

        The result is of the kind of frame that was given. With `probabilities` it has a column for
        each level, and with `quantiles` one for each of those, such as `[0.05, 0.5, 0.95]`.
        """
        completion, frame = self._completion(0), read_rows(self.plan, data, optional=[column])
        if probabilities:
            return io.as_kind_of(data, completion.probabilities(frame, column))
        if quantiles is not None:
            return io.as_kind_of(data, completion.quantiles(frame, column, quantiles))
        return io.as_kind_of(data, completion.predicted(frame, column))

    def log_prob(self, data: object) -> Floats:
        """The natural logarithm of each row's probability. The lowest are the most unusual."""
        return log_probabilities(self.plan, self._completion(0).model, read_rows(self.plan, data))

    def _completion(self, seed: int | None) -> Completion:
        if not isinstance(self.model, Conditional):
            raise LookalikeError(
                f"This {self.method.name} model cannot tell some columns from the others. "
                "That takes the default method, and a table whose values vary."
            )
        return Completion(self.plan, self.model, np.random.default_rng(key_of(seed)))

    def cdf(self, column: str, value: ArrayLike) -> Any:
        """The chance that a number or time which is not missing is at most each value.

        `distvae` computes it from its prior. Other methods, times, and columns that a rule sets
        are measured on 50,000 drawn rows.
        """
        return self._distributions.cdf(column, value)

    def quantile(self, column: str, level: ArrayLike) -> Any:
        """The least value at which `cdf` reaches each level from 0 to 1."""
        return self._distributions.quantile(column, level)

    @cached_property
    def _distributions(self) -> Distributions:
        return Distributions(self.plan, self.model)

    def encode(self, data: object) -> Floats:
        """The mean latent vector of each row of a path or a frame, as an array (row, dimension)."""
        model = self._latent_model()
        return model.encode(self.plan.encode(read_rows(self.plan, data), np.random.default_rng(0)))[
            0
        ].T

    def decode(self, latents: ArrayLike, *, seed: int | None = None) -> Any:
        """One row drawn given each latent vector, in their order."""
        model, vectors = self._latent_model(), np.asarray(latents)
        is_matrix = vectors.ndim == 2 and vectors.dtype.kind in "fi" and len(vectors) > 0
        if not is_matrix or vectors.shape[1] != model.dimensions or not np.isfinite(vectors).all():
            raise LookalikeError(
                "Latent vectors are finite numbers in an array of shape (rows, "
                f"{model.dimensions})."
            )
        key = key_of(seed)
        draw = Draw(np.arange(len(vectors)), key, np.random.default_rng(key))
        frame = self.plan.decode(
            model.decode(vectors.T.astype(float), draw.rng), draw, in_order=True
        )
        return io.to_frame(io.Table(self.name, frame, self.plan.layout))

    def _latent_model(self) -> Latent:
        if not isinstance(self.model, Latent):
            raise LookalikeError(f"{self.method.name} has no latent vectors. Use distvae or tvae.")
        return self.model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which holds no real row and no code."""
        self.method.check_can_be_saved()
        io.check_writable(Path(path), self.sources)
        table = model_file.StoredTable(self._fitted.model_dump(mode="json"), self.model.state())
        model_file.write(Path(path), {self.name: table}, self.sources)


def key_of(seed: int | None) -> int:
    """The number that all of a sample's randomness comes from."""
    seed = None if seed is None else whole_number(seed, "The seed")
    return int(np.random.default_rng(seed).integers(2**62))


def restore(stored: Mapping[str, model_file.StoredTable]) -> Synthesizer:
    """The model whose one table was saved."""
    ((name, table),) = stored.items()
    fitted = FittedTable.model_validate(table.description)
    if not fitted.plan.owners:
        return Synthesizer(name, fitted, NoColumns())
    return Synthesizer(name, fitted, fitted.method.restore(fitted.plan.domain, table.arrays))
