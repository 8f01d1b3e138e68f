"""The fitted objects: one of several tables, and one of a table of sequences."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lookalike import io
from lookalike.errors import LookalikeError, whole_number
from lookalike.models import Method, NoColumns, Outcome, Progress
from lookalike.related import forecasting, kept
from lookalike.related.drawing import Drawing
from lookalike.related.fitted import Design, Fitted
from lookalike.related.real_values import stored_values
from lookalike.related.splitting import head_of
from lookalike.synthesis import model_file
from lookalike.synthesis.real_values import ByTable, as_frame
from lookalike.synthesis.synthesizer import key_of

MOST_ROWS = 200_000_000  # of a sample, all of which is held in memory
QUANTILE_PATHS = 200


@dataclass(frozen=True, repr=False, eq=False)
class _OfTables:
    tables: Mapping[str, Fitted]
    sources: Sequence[io.Input] = ()  # what it was fitted to, which it never overwrites

    @property
    def layouts(self) -> dict[str, io.Layout]:
        """How each table arrived, with parents before their children."""
        own = (name for name in self.tables if not name.startswith(head_of("")))
        return {name: self.tables[name].design.layout for name in own}

    @property
    def method(self) -> Method | None:
        """The method, with all its settings, unless every table is kept as it is."""
        return next(
            (t.design.learned.method for t in self.tables.values() if t.design.learned), None
        )

    @property
    def outcome(self) -> Outcome:
        """How training ended, over all the tables."""
        each = [t.design.learned.outcome for t in self.tables.values() if t.design.learned]
        is_cut = any(outcome.cut_short for outcome in each)
        return Outcome(
            steps=sum(o.steps for o in each), ended_by="time limit" if is_cut else "plan"
        )

    @property
    def real_values(self) -> pl.DataFrame:
        """For each column: whether real values can come out, how many, and the fewest people."""
        return as_frame(self.stored_values)

    @property
    def stored_values(self) -> ByTable:
        """The same list, by table and column."""
        return {name: stored_values(name, self.tables) for name in self.layouts}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file. It holds no code, and no rows but those of public tables."""
        io.check_writable(Path(path), self.sources)
        stored = {}
        for name, fitted in self.tables.items():
            arrays = fitted.model.state() if fitted.model else {}
            arrays |= {} if fitted.kept is None else {"rows": kept.packed(fitted.kept)}
            stored[name] = model_file.StoredTable(fitted.design.model_dump(mode="json"), arrays)
        model_file.write(Path(path), stored, self.sources)

    def _check_size(self, rows: float) -> None:
        if rows > MOST_ROWS:
            raise LookalikeError(f"That is {rows:,.0f} rows, and the limit is {MOST_ROWS:,}.")


class RelatedSynthesizer(_OfTables):
    """A fitted model of several tables, from `lookalike.fit` or `lookalike.load`."""

    def __repr__(self) -> str:
        return f"<RelatedSynthesizer of {', '.join(map(repr, self.layouts))}>"

    def sample(
        self, scale: float = 1, *, seed: int | None = None, length: int | None = None
    ) -> dict[str, Any]:
        """New tables by name, each as the kind of frame that was fitted.

        Args:
            scale: Their size beside the real ones. Public tables stay as they are.
            seed: The same seed gives the same tables.
            length: The number of rows in every sequence, in place of a drawn one.
        """
        tables = self.sample_tables(scale, seed=seed, length=length)
        return {name: io.to_frame(table) for name, table in tables.items()}

    def write(
        self, out: io.Place, scale: float = 1, *, replace: bool = False, **request: Any
    ) -> None:
        """Write what `sample` gives to a folder or a database, whose tables it may `replace`."""
        output = io.Output.of(out, self.layouts, self.sources, replace=replace)
        output.write(
            {name: [table] for name, table in self.sample_tables(scale, **request).items()}
        )

    def sample_tables(
        self,
        scale: float = 1,
        *,
        seed: int | None = None,
        length: int | None = None,
        progress: Progress = lambda _: None,
    ) -> dict[str, io.Table]:
        """New tables in the working dtypes."""
        if not isinstance(scale, int | float) or not 0 < scale < math.inf:
            raise LookalikeError(f"The scale must be a number above 0, not {scale!r}.")
        self._check_size(scale * sum(fitted.design.rows for fitted in self.tables.values()))
        return Drawing(self.tables, key_of(seed), scale, _checked(length)).finished(progress)


class SequenceSynthesizer(_OfTables):
    """A fitted model of a table of sequences, from `lookalike.fit` or `lookalike.load`."""

    def __repr__(self) -> str:
        sizes = (f"{self.tables[name].design.rows:,}" for name in (self.name, head_of(self.name)))
        return "<SequenceSynthesizer of {!r}, {} rows in {} sequences>".format(self.name, *sizes)

    @property
    def name(self) -> str:
        """That of the table."""
        return next(iter(self.layouts))

    def sample(
        self, rows: int | None = None, *, seed: int | None = None, length: int | None = None
    ) -> Any:
        """New sequences, one after another, as the kind of frame that was fitted.

        Args:
            rows: How many in all. The last sequence is cut to fit. By default, as many as the real
                table has, or with a `length` as many sequences.
            seed: The same seed gives the same rows.
            length: The number of rows in every sequence, in place of a drawn one.
        """
        return io.to_frame(self.sample_table(rows, seed=seed, length=length))

    def write(
        self, out: io.Place, rows: int | None = None, *, replace: bool = False, **request: Any
    ) -> None:
        """Write what `sample` gives to a file. In a folder or a database it may `replace` one."""
        output = io.Output.of(out, self.layouts, self.sources, replace=replace)
        output.write({self.name: [self.sample_table(rows, **request)]})

    def sample_table(
        self,
        rows: int | None = None,
        *,
        seed: int | None = None,
        length: int | None = None,
        progress: Progress = lambda _: None,
    ) -> io.Table:
        """New rows in the working dtypes."""
        head, key, length = self.tables[head_of(self.name)].design, key_of(seed), _checked(length)
        usual = length * head.rows if length else self.tables[self.name].design.rows
        rows = usual if rows is None else whole_number(rows, "The number of rows")
        scale = max(rows, 1) / usual
        while True:
            self._check_size(scale * usual)
            table = Drawing(self.tables, key, scale, length).finished(progress)[self.name]
            if table.frame.height >= rows or (head.is_few and length):
                return replace(table, frame=table.frame.head(rows))
            scale = scale * 1.02 * rows / max(table.frame.height, rows / 2) + 1 / usual

    def forecast(
        self,
        data: object,
        steps: int,
        *,
        paths: int | None = None,
        quantiles: Sequence[float] | None = None,
        seed: int | None = None,
    ) -> Any:
        """The next rows of each given sequence, under its own key, in the same kind of frame.

        Args:
            data: A path or a frame with the sequences so far.
            steps: How many rows to add to each.
            paths: Draw so many continuations, numbered in a column `path`.
            quantiles: Give these, such as `[0.1, 0.5, 0.9]`, of each number and time at each step,
                named in a column `quantile`. A category has its likeliest level.
            seed: The same seed gives the same rows.
        """
        table = self.forecast_table(
            io.read(data), steps, paths=paths, quantiles=quantiles, seed=seed
        )
        return io.to_frame(table)

    def forecast_table(
        self,
        given: io.Table,
        steps: int,
        *,
        paths: int | None = None,
        quantiles: Sequence[float] | None = None,
        seed: int | None = None,
        progress: Progress = lambda _: None,
    ) -> io.Table:
        """A forecast in the working dtypes, to be written as the given table was."""
        head, own = self.tables[head_of(self.name)], self.tables[self.name]
        count = (QUANTILE_PATHS if quantiles else 1) if paths is None else paths
        if not whole_number(steps, "The number of steps") or not whole_number(
            count, "The number of paths"
        ):
            raise LookalikeError("A forecast takes at least one step and one path.")
        if not all(isinstance(level, int | float) and 0 <= level <= 1 for level in quantiles or []):
            raise LookalikeError("Quantiles are numbers from 0 to 1.")
        added = "quantile" if quantiles else "path" if paths else None
        if added in own.design.dtypes:
            raise LookalikeError(f"The table has a column {added!r} of its own. Rename it.")
        codecs = head.plan.codecs | own.plan.codecs
        texts = {name: codec.examples for name, codec in codecs.items() if len(codec.examples)}
        past = io.read_like(given, own.design.layout, own.design.dtypes, texts)
        parts, rng = (
            list(forecasting.in_parts(own, past.frame, count * steps)),
            np.random.default_rng(key_of(seed)),
        )
        self._check_size(count * steps)
        frames = []
        for part in parts:
            frame = forecasting.continued(head, own, part, steps, count, rng)
            if quantiles:
                ordered = [n for n, kind in own.plan.kinds.items() if kind in ("number", "time")]
                ordered += [own.design.timeline.index] if own.design.timeline else []
                frame = forecasting.quantiles_of(frame, ordered, steps, count, quantiles)
            elif paths:
                frame = frame.with_columns(path=pl.int_range(pl.len()) // steps % paths + 1)
            frames.append(frame)
            progress(len(frames) / len(parts))
        frame, layout = pl.concat(frames), past.layout.keeping({})
        layout = io.retyped(layout, {added: frame[added].dtype}) if added else layout
        return io.Table(given.name, pl.DataFrame([frame[name] for name in layout.dtypes]), layout)


def _checked(length: int | None) -> int | None:
    if length is not None and not whole_number(length, "The length"):
        raise LookalikeError("The length of a sequence must be 1 or more.")
    return length


def restore(
    stored: Mapping[str, model_file.StoredTable],
) -> RelatedSynthesizer | SequenceSynthesizer:
    """The model whose tables were saved."""
    tables = {}
    for name, table in stored.items():
        fitted = Fitted(Design.model_validate(table.description))
        if not (learned := fitted.design.learned):
            tables[name] = replace(fitted, kept=kept.unpacked(table.arrays["rows"]))
        elif not learned.plan.owners:
            tables[name] = replace(fitted, model=NoColumns())
        else:
            tables[name] = replace(
                fitted, model=learned.method.restore(fitted.domain, table.arrays)
            )
    is_alone = any(fitted.design.stands_alone for fitted in tables.values())
    return SequenceSynthesizer(tables) if is_alone else RelatedSynthesizer(tables)
