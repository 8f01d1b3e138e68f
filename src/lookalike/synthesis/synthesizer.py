"""The fitted model, as a user holds it."""

import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Unpack, cast, overload

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from typing_extensions import TypeVar

from lookalike import io
from lookalike.arrays import Floats
from lookalike.cluster import workers_at
from lookalike.columns import Draw
from lookalike.encoding import TableEncoder
from lookalike.errors import LookalikeError, as_list, check_columns, listing, whole_number
from lookalike.models import Conditional, Latent, Method, Outcome, Progress
from lookalike.private import Guarantee
from lookalike.synthesis import model_file
from lookalike.synthesis.conditions import Where
from lookalike.synthesis.distributions import Distributions
from lookalike.synthesis.observed import (
    Observed,
    conform,
    encoded_rows,
    impute_tables,
    read_tables,
    with_types,
)
from lookalike.synthesis.parts import write_parts, write_parts_in_turn
from lookalike.synthesis.real_values import ByTable, as_frame
from lookalike.synthesis.request import BATCH_ROWS, Request, SampleOptions, key_of
from lookalike.synthesis.row_stream import WantedShares
from lookalike.synthesis.table_model import (
    ModelColumn,
    TableModel,
    TableModels,
    model_columns,
    stored_values,
    user_tables,
)
from lookalike.synthesis.temporal.forecast import forecast_table

# What a model hands back: the kind of frame, or the dict of frames, that it was given
Data = TypeVar("Data", default=Any)
Given = TypeVar("Given", default=Any)
Place = str | os.PathLike[str]
MOST_DRAWS = 1_000


@dataclass(frozen=True, repr=False, eq=False)
class Synthesizer(Generic[Data]):
    """A fitted model of a table, of sequences or of related tables, from `fit` or `load`.

    A model of related tables takes and returns dicts of frames. Its columns are named as
    `table.column`, or by their bare name if only one table has it.

    >>> import lookalike as ll
    >>> model = ll.fit(ll.example_table(300), "copula", seed=0)
    >>> model
    <Synthesizer of 'table' (300 rows), copula>
    >>> model.sample(5, where="age >= 65", seed=0)["age"].min() >= 65
    True
    """

    tables: TableModels
    sources: Sequence[io.Input] = ()  # what it was fitted to, which it never overwrites

    def __repr__(self) -> str:
        tables = (f"{name!r} ({own.rows:,} rows)" for name, own in user_tables(self.tables).items())
        return (
            f"<Synthesizer of {', '.join(tables)}{f', {self.method.name}' if self.method else ''}>"
        )

    @property
    def plan(self) -> TableEncoder:
        """The kinds, person, rules and codecs of a single table that is not a sequence."""
        return self._only("`plan`").encoder

    @property
    def method(self) -> Method | None:
        """The method with all its settings, or None if every table is kept as it is."""
        return next((table.method for table in self.tables.values() if table.method), None)

    @property
    def outcome(self) -> Outcome:
        """How training ended, over all the tables."""
        each = [table.outcome for table in self.tables.values()]
        deciding = max(each, key=lambda outcome: (outcome.cut_short, outcome.steps))
        return deciding.model_copy(update={"steps": sum(outcome.steps for outcome in each)})

    @property
    def guarantee(self) -> Guarantee | None:
        """Under differential privacy: epsilon, delta, the unit protected, and each step's cost."""
        return next(iter(self.tables.values())).guarantee

    @property
    def real_values(self) -> pl.DataFrame:
        """For each column: whether real values can come out, how many, and the fewest people."""
        return as_frame(real_values_by_table(self))

    @property
    def layouts(self) -> dict[str, io.Layout]:
        """How each table was written, with parents before their children."""
        return {name: table.layout for name, table in user_tables(self.tables).items()}

    def sample(
        self,
        rows: int | None = None,
        *,
        scale: float | None = None,
        seed: int | None = None,
        length: int | None = None,
        where: Where = None,
        shares: WantedShares | None = None,
        balance: str | None = None,
    ) -> Data:
        """Draw new rows, as the kind of frame that was fitted. A file gives a Polars frame.

        In a single table that is not a sequence, a row depends only on the model, the request, the
        seed and its position, so a larger sample begins with a smaller one.

        Args:
            rows: The number of rows of a single table. By default, as many as the real table has.
                The last sequence is cut to fit.
            scale: The size beside the real data, such as 2 for twice as many people.
            seed: The same seed gives the same rows.
            length: The number of rows in every sequence, in place of a drawn number.
            where: What every row must meet: texts such as `"age >= 65"`, or a mapping from columns
                to a value, a list of values, None for a missing value, or a tuple `(low, high)`.
                A condition on a parent gives those parents with their children.
            shares: The shares of some values of one column, as in `{"ward": {"Maternity": 0.5}}`.
            balance: A category whose values are to be equally frequent.
        """
        request = Request(rows, scale, seed, length, where, shares, balance)
        batches = request.batches(self.tables, size=sys.maxsize)
        return cast(
            Data, self._as_given({name: io.to_frame(next(own)) for name, own in batches.items()})
        )

    def batches(
        self, rows: int | None = None, *, size: int = BATCH_ROWS, **request: Unpack[SampleOptions]
    ) -> Iterator[Data]:
        """Draw a single table as `sample` does, in frames of `size` rows, which changes no row."""
        if not self._is_alone:
            raise LookalikeError("Related tables are drawn whole. Use `sample` or `write`.")
        (batches,) = Request(rows, **request).batches(self.tables, size=size).values()
        return map(io.to_frame, batches)

    def write(
        self,
        out: Place,
        rows: int | None = None,
        *,
        replace: bool = False,
        size: int = BATCH_ROWS,
        **request: Unpack[SampleOptions],
    ) -> None:
        """Write what `sample` gives to a file, a folder or a database, `size` rows at a time.

        A file in a folder, or the rows of a table in a database, are replaced only with `replace`.
        """
        output = self.output(out, replace=replace)
        output.write_chunks(Request(rows, **request).chunks(self.tables, size=size))

    def output(self, out: Place, *inputs: Place, replace: bool = False) -> io.Output:
        """Check a destination for samples, which must be neither the source nor another input."""
        known = {
            name: table.static_rows
            for name, table in self.tables.items()
            if table.role == "public" or not (table.plan or table.rows)
        }
        taken = [*inputs, *self.sources]
        return io.Output.of(out, self.layouts, taken, replace=replace, known=known)

    def write_parts(
        self,
        folder: Place,
        rows: int | None = None,
        *,
        seed: int | None = None,
        ray: str | None = None,
        progress: Progress = lambda _: None,
    ) -> None:
        """Write what `sample` gives as Parquet files in a new folder, on a Ray cluster if named."""
        table, request = self._only("A folder of parts"), Request(rows, seed=seed)
        if table.uniqueness.combinations:
            (batches,) = request.batches(self.tables, progress).values()
            write_parts_in_turn(batches, Path(folder))
            return
        stream = request.sampler(self.tables).stream(next(iter(self.tables)))
        with workers_at(ray) as workers:
            write_parts(stream, request.size(table.rows), Path(folder), workers, progress)

    @overload
    def impute(
        self,
        data: Given | Place,
        *,
        columns: Collection[str] | None = None,
        draws: None = None,
        seed: int | None = None,
        encoding: str | None = None,
    ) -> Given: ...
    @overload
    def impute(
        self,
        data: Given | Place,
        *,
        columns: Collection[str] | None = None,
        draws: int,
        seed: int | None = None,
        encoding: str | None = None,
    ) -> list[Given]: ...
    def impute(
        self,
        data: object,
        *,
        columns: Collection[str] | None = None,
        draws: int | None = None,
        seed: int | None = None,
        encoding: str | None = None,
    ) -> Any:
        """Return the same rows in the same kind of frame, with missing values filled in.

        A missing value gets its expected value or its likeliest category, given the rest of its
        row, its parent and the rows before it. It stays missing where a rule says so, and in keys,
        identifiers, personal details and free text.

        Args:
            data: A path or a frame with the model's columns, or for related tables a dict of them.
            columns: The only columns to fill in.
            draws: Return a list of so many copies, in which the values are drawn at random. Unlike
                best guesses, draws keep the spread of the data.
            seed: The same seed gives the same values.
            encoding: As for `fit`.
        """
        given = read_tables(self.tables, io.encoded(data, encoding))
        copies = [
            self._as_given(
                {
                    name: io.with_index_of(
                        _part(data, name), io.to_frame(with_types(self.tables, name, own))
                    )
                    for name, own in copy.items()
                }
            )
            for copy in imputed(self, given, columns, draws, seed)
        ]
        return copies[0] if draws is None else copies

    def predict(
        self,
        data: object,
        column: str,
        *,
        probabilities: bool = False,
        quantiles: ArrayLike | None = None,
        encoding: str | None = None,
    ) -> Any:
        """Predict each row's likeliest category or expected value of a column from its others.

        The result is a column of the kind of frame that was given. With `probabilities` it is a
        frame with a column for each category, and with `quantiles`, such as `[0.05, 0.5, 0.95]`, a
        frame with a column for each quantile.
        """
        if probabilities and quantiles is not None:
            raise LookalikeError("Ask for probabilities or for quantiles, not for both.")
        (own,) = _learned_columns(self, [column])
        observed = self._observed(io.encoded(data, encoding), own)
        levels = None if quantiles is None else as_list(quantiles)
        return io.as_kind_of(
            _part(data, own.table), observed.predicted(own, levels, probabilities=probabilities)
        )

    def predict_proba(self, data: object, column: str, *, encoding: str | None = None) -> Any:
        """Return a frame with the probability of each category of a column, for each row."""
        return self.predict(data, column, probabilities=True, encoding=encoding)

    @overload
    def log_prob(  # type: ignore[overload-overlap]
        self, data: Mapping[str, object], *, encoding: str | None = None
    ) -> dict[str, Floats]: ...
    @overload
    def log_prob(self, data: object, *, encoding: str | None = None) -> Floats: ...
    def log_prob(self, data: object, *, encoding: str | None = None) -> Any:
        """Return the natural logarithm of each row's probability. The lowest are the most unusual.

        A row is scored given its parent and the rows before it, so the scores of a sequence add up
        to that of the whole sequence. Related tables give a dict, with each table that is learned.
        """
        observed = self._observed(io.encoded(data, encoding))
        names = [name for name, table in user_tables(self.tables).items() if table.plan]
        return self._as_given({name: observed.log_probabilities(name) for name in names})

    def forecast(
        self,
        data: Given | Place,
        steps: int,
        *,
        paths: int | None = None,
        quantiles: ArrayLike | None = None,
        seed: int | None = None,
        encoding: str | None = None,
    ) -> Given:
        """Draw the next rows of each given sequence, under its own key, in the same kind of frame.

        Args:
            data: A path or a frame with the sequences so far.
            steps: How many rows to add to each sequence.
            paths: Draw so many continuations, numbered in a column `path`.
            quantiles: Return these quantiles, such as `[0.1, 0.5, 0.9]`, of each number and time at
                each step, named in a column `quantile`. A category has its likeliest value.
            seed: The same seed gives the same rows.
            encoding: As for `fit`.
        """
        past = io.read(io.encoded(data, encoding))
        table = forecast_table(self.tables, past, steps, paths, as_list(quantiles), seed)
        return cast(Given, io.to_frame(table))

    def cdf(self, column: str, value: ArrayLike) -> Any:
        """Return the chance that a number or a time which is not missing is at most each value.

        `distvae` computes it from its prior. Otherwise it is measured on about 50,000 drawn rows.
        """
        return self._distributions.cdf(column, value)

    def quantile(self, column: str, level: ArrayLike) -> Any:
        """Return the least value at which `cdf` reaches each probability from 0 to 1."""
        return self._distributions.quantile(column, level)

    def encode(self, data: object, *, encoding: str | None = None) -> Floats:
        """Return the mean latent vector of each row of a path or a frame, as (row, dimension)."""
        model = self._latent_model()
        return model.encode(encoded_rows(self.tables, io.encoded(data, encoding)))[0].T

    def decode(self, latents: ArrayLike, *, seed: int | None = None) -> Data:
        """Draw one row given each latent vector, in their order."""
        model, vectors = self._latent_model(), np.asarray(latents)
        is_matrix = vectors.ndim == 2 and vectors.dtype.kind in "fi" and len(vectors) > 0
        if not is_matrix or vectors.shape[1] != model.dimensions or not np.isfinite(vectors).all():
            raise LookalikeError(
                f"Latent vectors are finite numbers, in the shape (rows, {model.dimensions})."
            )
        key = key_of(seed)
        draw = Draw(np.arange(len(vectors)), key, np.random.default_rng(key))
        frame = self.plan.decode(
            model.decode(vectors.T.astype(float), draw.rng), draw, in_order=True
        )
        return cast(Data, io.to_frame(io.Table("decoded", frame, self.plan.layout)))

    def save(self, path: Place) -> None:
        """Write the model to one file. It holds no code, and no rows but those of public tables."""
        if self.method:
            self.method.check_can_be_saved()
        io.check_writable(Path(path), self.sources)
        model_file.write(Path(path), self.tables, self.sources)

    @property
    def _is_alone(self) -> bool:
        return all(table.is_alone for table in self.tables.values())

    def _as_given(self, by_table: dict[str, Any]) -> Any:
        return next(iter(by_table.values())) if self._is_alone else by_table

    def _only(self, feature: str) -> TableModel:
        if len(self.tables) > 1 or not self._is_alone:
            raise LookalikeError(f"{feature} is for a single table that is not a sequence.")
        return next(iter(self.tables.values()))

    def _observed(self, data: object, hidden: ModelColumn | None = None) -> Observed:
        _check_conditional(self)
        given = read_tables(self.tables, data)
        typed = {
            name: conform(
                self.tables,
                name,
                given[name],
                [hidden.name] if hidden and hidden.table == name else [],
            ).frame
            for name, table in user_tables(self.tables).items()
            if table.plan
        }
        return Observed.of(self.tables, typed, np.random.default_rng(key_of(0)))

    def _latent_model(self) -> Latent:
        table = self._only("A latent vector")
        if not isinstance(table.model, Latent):
            raise LookalikeError(
                f"{table.method and table.method.name} has no latent vectors. Use distvae or tvae."
            )
        return table.model

    @cached_property
    def _distributions(self) -> Distributions:
        return Distributions(self.tables)


def real_values_by_table(model: Synthesizer) -> ByTable:
    """List the real values that can come out of a model, by table and column."""
    return {name: stored_values(name, model.tables) for name in model.layouts}


def imputed(
    model: Synthesizer,
    given: Mapping[str, io.Table],
    columns: Collection[str] | None,
    draws: int | None,
    seed: int | None,
    progress: Progress = lambda _: None,
) -> list[dict[str, io.Table]]:
    """Do the work of `Synthesizer.impute` on tables that are already read, and leave them so."""
    if draws is not None and not 0 < whole_number(draws, "The number of draws") <= MOST_DRAWS:
        raise LookalikeError(f"The number of draws must be from 1 to {MOST_DRAWS:,}.")
    wanted = _learned_columns(model, as_list(columns))
    return impute_tables(
        model.tables, given, wanted, draws, np.random.default_rng(key_of(seed)), progress
    )


def _learned_columns(model: Synthesizer, names: list[str]) -> list[ModelColumn]:
    """Look up columns whose values can be guessed. Without names, return all such columns."""
    _check_conditional(model)
    columns = model_columns(model.tables)
    check_columns(names, columns, "You name")

    def is_learned(column: ModelColumn) -> bool:
        encoder = model.tables[column.holder].plan
        return bool(encoder and column.name in encoder.kinds and not column.is_generated)

    if unlearned := [name for name in names if not is_learned(columns[name])]:
        raise LookalikeError(
            f"The values of {listing(unlearned)} are not learned, so they cannot be guessed."
        )
    chosen = (columns[name] for name in names or columns)
    return list({(own.table, own.name): own for own in chosen if is_learned(own)}.values())


def _check_conditional(model: Synthesizer) -> None:
    if not any(isinstance(table.model, Conditional) for table in model.tables.values()):
        raise LookalikeError(
            f"This {model.method.name if model.method else 'public'} model cannot tell some "
            "columns from the others. That takes the default method, and a table whose values vary."
        )


def _part(data: object, name: str) -> object:
    return data[name] if isinstance(data, Mapping) else data
