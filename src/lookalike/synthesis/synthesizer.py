"""The fitted object: sampling, saving and loading."""

import os
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, SerializeAsAny

from lookalike import io
from lookalike.columns import Draw, from_numbers, to_numbers
from lookalike.errors import LookalikeError, check_columns, whole_number
from lookalike.models import (
    Latent,
    Method,
    Model,
    NoColumns,
    Outcome,
    Progress,
    Quantiles,
    method_named,
)
from lookalike.records import Record
from lookalike.summaries import Floats
from lookalike.synthesis import model_file
from lookalike.synthesis.distributions import Modelled, Sampled
from lookalike.synthesis.plan import Plan

BLOCK_ROWS = 4_096  # part of what a seed means: changing it changes every sample
MEASURED_ROWS = 50_000


def _saved_method(saved: Any) -> Method:
    return saved if isinstance(saved, Method) else method_named(saved["name"], saved)


class FittedTable(Record):
    """What a model file says of one table."""

    plan: Plan
    method: Annotated[SerializeAsAny[Method], BeforeValidator(_saved_method)]
    outcome: Outcome


@dataclass(frozen=True, repr=False, eq=False)
class Synthesizer:
    """A fitted model of a table, from `lookalike.fit` or `lookalike.load`."""

    name: str
    _fitted: FittedTable
    model: Model  # works on arrays
    source: Path | None = None  # the file that it was fitted to, which it never overwrites

    def __repr__(self) -> str:
        size = f"{self.plan.rows:,} rows by {len(self.plan.kinds)} columns"
        return f"<Synthesizer of {self.name!r}, {size}, {self.method.name}>"

    @property
    def plan(self) -> Plan:
        """The kinds, person, rules and codecs that were settled on."""
        return self._fitted.plan

    @property
    def method(self) -> Method:
        """The method, with all its settings."""
        return self._fitted.method

    @property
    def outcome(self) -> Outcome:
        """How training ended."""
        return self._fitted.outcome

    def sample(self, rows: int | None = None, *, seed: int | None = None) -> Any:
        """New rows, as the kind of frame that was fitted. A file gives a Polars frame.

        A row depends only on the model, the seed and its position, so a larger sample begins
        with a smaller one. By default there are as many rows as the real table has.
        """
        return io.to_frame(self.sample_table(rows, seed=seed))

    def write(
        self, out: str | os.PathLike[str], rows: int | None = None, *, seed: int | None = None
    ) -> None:
        """Write new rows to a file, with numbers and dates spelled as the input had them."""
        path = io.destination(Path(out), self.name, self.plan.layout, [self.source])
        io.write(self.sample_table(rows, seed=seed), path)

    def sample_table(
        self, rows: int | None = None, *, seed: int | None = None, progress: Progress | None = None
    ) -> io.Table:
        """New rows in the working dtypes."""
        rows = self.plan.rows if rows is None else whole_number(rows, "The number of rows")
        key = _key(seed)
        blocks = []
        for start in range(0, max(rows, 1), BLOCK_ROWS):
            rng = np.random.default_rng([key, start // BLOCK_ROWS])
            draw = Draw(np.arange(start, start + BLOCK_ROWS), key, rng)
            blocks.append(self.plan.decode(self.model.sample(BLOCK_ROWS, rng), draw))
            if progress:
                progress(start / max(rows, 1))
        return io.Table(self.name, pl.concat(blocks).head(rows).rechunk(), self.plan.layout)

    def cdf(self, column: str, value: ArrayLike) -> Any:
        """The chance that a number or time which is not missing is at most each value.

        `distvae` computes it from its prior. Other methods, times, and columns that a rule sets
        are measured on 50,000 drawn rows.
        """
        distribution, dtype = self._distribution(column), self.plan.dtypes[column]
        given = pl.Series(np.ravel(value).tolist(), strict=False)
        if (
            given.null_count()
            or given.dtype.is_temporal() != dtype.is_temporal()
            or (given.dtype == pl.String)
        ):
            raise LookalikeError(f"Column {column!r} holds {dtype} values, but got {value!r}.")
        numbers = to_numbers(given.cast(dtype) if dtype.is_temporal() else given)
        shares = np.where(np.isnan(numbers), np.nan, distribution.cdf(np.nan_to_num(numbers)))
        return shares.reshape(np.shape(value)) if np.ndim(value) else shares.item()

    def quantile(self, column: str, level: ArrayLike) -> Any:
        """The least value at which `cdf` reaches each level from 0 to 1."""
        levels = np.ravel(level)
        if levels.dtype.kind not in "fi" or not ((levels >= 0) & (levels <= 1)).all():
            raise LookalikeError(f"A level lies from 0 to 1, but got {level!r}.")
        numbers = self._distribution(column).quantile(levels)
        values = from_numbers(numbers, self.plan.dtypes[column])
        return values.to_numpy().reshape(np.shape(level)) if np.ndim(level) else values.item()

    def _distribution(self, column: str) -> Modelled | Sampled:
        plan = self.plan
        check_columns([column], plan.kinds, "The column is")
        if plan.kinds[column] not in ("number", "time") or column in plan.remarks:
            raise LookalikeError(f"Column {column!r} holds no learned numbers or times.")
        is_free = column in plan.owners and all(column not in rule.writes for rule in plan.rules)
        if is_free and isinstance(self.model, Quantiles) and plan.kinds[column] == "number":
            index = plan.owners.index(column)
            return Modelled(plan.domain.numbers[index], partial(self.model.cdf, index))
        return Sampled(np.sort(to_numbers(self._measured[column].drop_nulls())))

    @cached_property
    def _measured(self) -> pl.DataFrame:
        return self.sample_table(MEASURED_ROWS, seed=0).frame

    def encode(self, data: object) -> Floats:
        """The mean latent vector of each row of a path or a frame, as an array (row, dimension)."""
        model = self._latent_model()
        return model.encode(self.plan.encode(self.plan.read(data), np.random.default_rng(0)))[0].T

    def decode(self, latents: ArrayLike, *, seed: int | None = None) -> Any:
        """One row drawn given each latent vector, in their order."""
        model, vectors = self._latent_model(), np.asarray(latents)
        is_matrix = vectors.ndim == 2 and vectors.dtype.kind in "fi" and len(vectors) > 0
        if not is_matrix or vectors.shape[1] != model.dimensions or not np.isfinite(vectors).all():
            raise LookalikeError(
                "Latent vectors are finite numbers in an array of shape (rows, "
                f"{model.dimensions})."
            )
        key = _key(seed)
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
        io.check_writable(Path(path), [self.source])
        table = model_file.StoredTable(self._fitted.model_dump(mode="json"), self.model.state())
        model_file.write(Path(path), {self.name: table})


def _key(seed: int | None) -> int:
    seed = None if seed is None else whole_number(seed, "The seed")
    return int(np.random.default_rng(seed).integers(2**62))


def load(path: str | os.PathLike[str]) -> Synthesizer:
    """Open a model that `Synthesizer.save` wrote. No code in the file is run."""
    tables = model_file.read(Path(path))
    try:
        ((name, stored),) = tables.items()
        fitted = FittedTable.model_validate(stored.description)
        if not fitted.plan.owners:
            return Synthesizer(name, fitted, NoColumns())
        return Synthesizer(name, fitted, fitted.method.restore(fitted.plan.domain, stored.arrays))
    except (ValueError, TypeError, LookupError, RuntimeError) as error:
        raise LookalikeError(f"{path} is a damaged model file. Fit the model again.") from error
