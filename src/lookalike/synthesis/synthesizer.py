"""The fitted object: sampling, saving and loading."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BeforeValidator, SerializeAsAny

from lookalike import io
from lookalike.columns import Draw
from lookalike.errors import LookalikeError, whole_number
from lookalike.models import Method, Model, Outcome, Progress, method_named
from lookalike.records import Record
from lookalike.synthesis import model_file
from lookalike.synthesis.plan import Plan

BLOCK_ROWS = 4_096  # part of what a seed means: changing it changes every sample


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
    _model: Model
    source: Path | None = None  # the file that it was fitted to, which it never overwrites

    def __repr__(self) -> str:
        size = f"{self.plan.rows:,} rows by {len(self.plan.kinds)} columns"
        return f"<Synthesizer of {self.name!r}, {size}, {self._fitted.method.name}>"

    @property
    def plan(self) -> Plan:
        """The kinds, person, rules and codecs that were settled on."""
        return self._fitted.plan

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
        seed = None if seed is None else whole_number(seed, "The seed")
        key = int(np.random.default_rng(seed).integers(2**62))
        blocks = []
        for start in range(0, max(rows, 1), BLOCK_ROWS):
            rng = np.random.default_rng([key, start // BLOCK_ROWS])
            draw = Draw(np.arange(start, start + BLOCK_ROWS), key, rng)
            blocks.append(self.plan.decode(self._model.sample(BLOCK_ROWS, rng), draw))
            if progress:
                progress(start / max(rows, 1))
        return io.Table(self.name, pl.concat(blocks).head(rows).rechunk(), self.plan.layout)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which holds no real row and no code."""
        io.check_writable(Path(path), [self.source])
        table = model_file.StoredTable(self._fitted.model_dump(mode="json"), self._model.state())
        model_file.write(Path(path), {self.name: table})


def load(path: str | os.PathLike[str]) -> Synthesizer:
    """Open a model that `Synthesizer.save` wrote. No code in the file is run."""
    tables = model_file.read(Path(path))
    try:
        ((name, stored),) = tables.items()
        fitted = FittedTable.model_validate(stored.description)
        return Synthesizer(name, fitted, fitted.method.restore(fitted.plan.domain, stored.arrays))
    except (ValueError, TypeError, LookupError, RuntimeError) as error:
        raise LookalikeError(f"{path} is a damaged model file. Fit the model again.") from error
