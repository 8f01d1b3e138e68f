"""Fitting any data, and opening any model."""

import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lookalike import io, related, synthesis
from lookalike.cluster import workers_at
from lookalike.errors import Decisions, LookalikeError, Notice
from lookalike.models import Checkpoints, Method, PrivateMethod, Progress, Run, Workers
from lookalike.private import Budget
from lookalike.related import RealTables, RelatedSynthesizer, SequenceSynthesizer
from lookalike.report.notes import decisions
from lookalike.schema import Schema, SchemaSource, load_schema
from lookalike.synthesis import RealTable, Synthesizer, model_file
from lookalike.synthesis.real import Targets
from lookalike.synthesis.streaming import describe_scan, is_long

AnyModel = Synthesizer | SequenceSynthesizer | RelatedSynthesizer


@dataclass(frozen=True)
class Unseen:
    """A table for a private fit, of which nothing has been inferred."""

    table: io.Table
    schema: Schema
    budget: Budget
    target: Targets
    data: object  # as it was given, for a report, which is outside the guarantee

    @property
    def sources(self) -> list[io.Input]:
        """All that the table was read from."""
        return self.table.sources

    @property
    def layouts(self) -> dict[str, io.Layout]:
        """How it arrived."""
        return {self.table.name: self.table.layout}


@dataclass(frozen=True)
class Source:
    """The data, and all that the user says of it."""

    data: object
    schema: SchemaSource = None
    target: Targets = None
    locale: str | None = None
    tables: str | Collection[str] | None = None
    sequence_key: str | None = None
    sequence_index: str | None = None

    @property
    def names(self) -> Collection[str]:
        """The only tables to read, if any are named."""
        return [self.tables] if isinstance(self.tables, str) else self.tables or []

    @property
    def is_related(self) -> bool:
        """Whether it is a set of tables, and not one."""
        return len(self.names) != 1 and (io.is_several(self.data) or bool(self.names))

    def one_of(self, data: object) -> object:
        """The one table that is named, if the data has several."""
        is_folder = isinstance(data, str | os.PathLike) and Path(data).is_dir()
        has_tables = is_folder or io.is_several(data)
        return io.one_of(data, min(self.names)) if self.names and has_tables else data

    def described(self, workers: Workers | None = None) -> RealTable | RealTables:
        """Read, with whatever the schema leaves out inferred. Workers may thin a long table."""
        if not self.is_related:
            data = self.one_of(self.data)
            scan = io.Scan.of(data) if workers else None
            if workers and scan and is_long(scan):
                return describe_scan(scan, workers, self.schema, self.target, **self._options)
            return synthesis.describe(data, self.schema, self.target, **self._options)
        if self.target:
            raise LookalikeError("A target is a column of one table. Leave it out, or add --table.")
        return related.describe_related(self.data, self.schema, tables=self.names, **self._options)

    def opened(self, budget: Budget | None, workers: Workers) -> RealTable | RealTables | Unseen:
        """Ready to be fitted, with or without a guarantee."""
        if not budget:
            return self.described(workers)
        if len(self.names) > 1 or (not self.names and io.cellwise.is_several(self.data)):
            raise LookalikeError("The guarantee of --epsilon does not cover related tables.")
        data = self.one_of(self.data)
        name = io.cellwise.name_of(data)
        try:
            declared = load_schema(self.schema, name)
        except LookalikeError:  # SDV's metadata of several tables may need the header to choose one
            declared = load_schema(self.schema, name, io.cellwise.header_of(data))
        names = list(dict.fromkeys([*declared.columns, *declared.primary_key]))
        table, schema = synthesis.read_with_schema(
            io.cellwise.read(data, names), declared, **self._options
        )
        if schema.is_sequence:
            raise LookalikeError("The guarantee of --epsilon does not cover sequences.")
        return Unseen(table, schema, budget, self.target, data)

    @property
    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("locale", "sequence_key", "sequence_index")}


def learn(
    real: RealTable | RealTables | Unseen, method: Method, run: Run, earlier: AnyModel | None = None
) -> AnyModel:
    """Fit a method to all of the data, from nothing or from an earlier model's weights."""
    if earlier:
        is_plain = isinstance(real, RealTable) and not real.schema.is_sequence
        if (
            not is_plain
            or not isinstance(earlier, Synthesizer)
            or not (method.takes_start and earlier.method.takes_start)
        ):
            raise LookalikeError(
                "Fitting from a model takes the default method, and one table whose rows stand "
                "alone. Leave out --from."
            )
        assert isinstance(real, RealTable)
        return synthesis.fit_described(real, method, run, earlier)
    match real:
        case Unseen():
            return synthesis.fit_privately(real.table, real.schema, method, real.budget, run)
        case RealTables():
            return related.fit_related(real, method, run)
    fit_one = related.fit_sequences if real.schema.is_sequence else synthesis.fit_described
    return fit_one(real, method, run)


@contextmanager
def running(
    method: Method,
    seed: int | None,
    time_limit: float | str | None,
    device: str,
    ray: str | None,
    checkpoints: str | os.PathLike[str] | None = None,
) -> Iterator[Run]:
    """The run of one fit. Its checkpoints are removed if the block finishes."""
    if ray and isinstance(method, PrivateMethod):
        raise LookalikeError("A private fit keeps to one ledger on one machine. Leave out --ray.")
    kept = (
        Checkpoints.at(Path(checkpoints).resolve(), method.model_dump_json())
        if checkpoints
        else None
    )
    run = Run.start(seed, time_limit, device, checkpoints=kept)
    with workers_at(ray) as workers:
        yield replace(run, workers=workers)
    if kept:
        kept.clear()


def fit(
    data: object,
    method: Method | str | None = None,
    *,
    schema: SchemaSource = None,
    target: Targets = None,
    locale: str | None = None,
    tables: str | Collection[str] | None = None,
    sequence_key: str | None = None,
    sequence_index: str | None = None,
    start: Synthesizer | str | os.PathLike[str] | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    seed: int | None = None,
    time_limit: float | str | None = None,
    device: str = "auto",
    ray: str | None = None,
    checkpoints: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Any:
    """Learn a table, a table of sequences, or related tables.

    The result is a `Synthesizer`, a `SequenceSynthesizer` or a `RelatedSynthesizer` in turn.

    Args:
        data: A pandas, Polars or Arrow table, or the path of a CSV, TSV, Parquet, JSON Lines or
            xlsx file. For related tables, a dict of those, a folder, a SQLite file or a URL.
        method: A method's name, or its settings, such as `Autoregressive(width=96)`. By default
            "autoregressive", or with an epsilon "aim".
        schema: A YAML file or a mapping that overrides what is inferred. It may be partial, or
            be SDV's metadata, or a list of several such.
        target: The column or columns that will be predicted, for the methods that use one.
        locale: The language and country of made-up people, such as "de_DE".
        tables: The only tables to learn, of a folder or a database. One alone is a single table.
        sequence_key: The column in which the rows of one sequence agree.
        sequence_index: The time or number that orders them. Without a key, all rows are one series.
        start: A model of earlier rows, or its file, whose weights are fine-tuned on these.
        epsilon: Fit with differential privacy. The schema must then give every column's kind.
        delta: The chance that this guarantee fails. By default 1e-9.
        seed: The same seed gives the same model, unless the time limit cuts training short. It
            never fixes the noise of a private fit.
        time_limit: The most time to spend, in seconds or as text such as "5m".
        device: "auto", "cpu", or a PyTorch device such as "cuda".
        ray: The address of a Ray cluster to read and train on, or "local" to start one.
        checkpoints: A folder in which a long fit saves its state, to go on there if it is killed.
        progress: Called with the share of training that is done.
    """
    method, budget = synthesis.settle_method(method, {}, epsilon, delta)
    source = Source(data, schema, target, locale, tables, sequence_key, sequence_index)
    earlier = load(start) if isinstance(start, str | os.PathLike) else start
    with running(method, seed, time_limit, device, ray, checkpoints) as run:
        model = learn(
            source.opened(budget, run.workers),
            method,
            run.showing(progress or run.progress),
            earlier,
        )
    warnings.warn("\n".join(decisions(model)), Decisions, stacklevel=2)
    if method.caveat:
        warnings.warn(method.caveat, Notice, stacklevel=2)
    if model.outcome.cut_short:
        warnings.warn(model.outcome.remark, Notice, stacklevel=2)
    return model


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that its `save` wrote. No code in the file is run."""
    tables, sources = model_file.read(Path(path))
    try:
        is_related = any(table.description.get("type") == "related" for table in tables.values())
        model = related.restore(tables) if is_related else synthesis.restore(tables)
    except (ValueError, TypeError, LookupError, RuntimeError) as error:
        raise LookalikeError(f"{path} is a damaged model file. Fit the model again.") from error
    sources += [io.Fingerprint(own.origin) for own in model.layouts.values() if own.origin]
    return replace(model, sources=sources)
