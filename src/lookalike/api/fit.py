"""Fitting any data, looking at what a fit would infer, and opening any model."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lookalike import io
from lookalike.cluster import workers_at
from lookalike.data import Source
from lookalike.data.source import Names
from lookalike.errors import Decisions, LookalikeError, Notice
from lookalike.models import Checkpoints, Method, PrivateMethod, Progress, Run, Workers
from lookalike.schema import Schema, SchemaSource
from lookalike.schema.yaml_form import AnnotatedSchema
from lookalike.synthesis import Synthesizer, fit_dataset, model_file, settle_method
from lookalike.synthesis.synthesizer import Data, Place


def fit(
    data: Data | Place,
    method: Method | str | None = None,
    *,
    schema: SchemaSource = None,
    target: Names = None,
    locale: str | None = None,
    tables: Names = None,
    exclude: Names = None,
    sequence_key: str | None = None,
    sequence_index: str | None = None,
    encoding: str | None = None,
    start: Synthesizer | Place | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    seed: int | None = None,
    time_limit: float | str | None = None,
    device: str = "auto",
    ray: str | None = None,
    checkpoints: Place | None = None,
    progress: Progress | None = None,
) -> Synthesizer[Data]:
    """Learn a table, a table of sequences, or related tables.

    Args:
        data: A pandas, Polars or Arrow table, the path of a file that holds a table, or "-" for
            stdin. For related tables, a dict of those, a folder, a database file or a URL.
        method: A method's name, or its settings, such as `Autoregressive(width=96)`. By default
            "autoregressive", or with an epsilon "aim".
        schema: A `Schema`, a YAML file or a mapping that overrides what is inferred. It may be
            partial, or be SDV's metadata, or a list of several such.
        target: The column or columns that will be predicted, for the methods that use one.
        locale: The language and country of made-up people, such as "de_DE".
        tables: The only tables to learn, of a folder or a database. One alone is a single table.
        exclude: Tables to leave out, by name or by a pattern such as "audit_*".
        sequence_key: The column in which the rows of one sequence agree.
        sequence_index: The time or number that orders them. Without a key, all rows are one series.
        encoding: The encoding of files that are not UTF-8, such as "cp1250". By default a guess.
        start: A model of earlier rows, or its file, whose weights are fine-tuned on these rows.
        epsilon: Fit with differential privacy. The schema must then give every column's kind.
        delta: The chance that this guarantee fails. By default 1e-9.
        seed: The same seed gives the same model, unless the time limit cuts training short. It
            never fixes the noise of a private fit.
        time_limit: The most time to spend, in seconds or as text such as "5m".
        device: "auto", "cpu", or a PyTorch device such as "cuda".
        ray: The address of a Ray cluster to read a long table on, or "local" to start one.
        checkpoints: A folder in which a long fit saves its state, to go on from there if killed.
        progress: Called with the share of training that is done.

    Examples:
        >>> import lookalike as ll
        >>> ll.fit(ll.example_table(300), "copula", seed=0).sample(2, seed=1).shape
        (2, 14)
    """
    from lookalike.report.notes import decisions

    method, budget = settle_method(method, {}, epsilon, delta)
    given = io.encoded(data, encoding)
    source = Source(given, schema, target, locale, tables, sequence_key, sequence_index, exclude)
    earlier = load(start) if isinstance(start, str | os.PathLike) else start
    with running(method, seed, time_limit, device, ray, checkpoints) as run:
        real = source.open(budget, run.workers)
        model = fit_dataset(real, method, run.showing(progress or run.progress), earlier)
    warnings.warn("\n".join(decisions(model)), Decisions, stacklevel=2)
    for caution in filter(None, [method.caveat, model.outcome.remark * model.outcome.cut_short]):
        warnings.warn(caution, Notice, stacklevel=2)
    return model


def inspect(
    data: object,
    *,
    schema: SchemaSource = None,
    tables: Names = None,
    exclude: Names = None,
    sequence_key: str | None = None,
    sequence_index: str | None = None,
    encoding: str | None = None,
) -> Schema:
    """Return all that `fit` would infer, as a schema that can be printed, saved or passed to `fit`.

    The arguments are those of `fit`.

    >>> import lookalike as ll
    >>> schema = ll.inspect(ll.example_table(300))
    >>> schema.columns["patient_id"].kind
    'identifier'
    """
    from lookalike.report import schema_text

    given = io.encoded(data, encoding)
    source = Source(given, schema, None, None, tables, sequence_key, sequence_index, exclude)
    return AnnotatedSchema.of(schema_text(source.load(Workers())))


def load(path: Place) -> Synthesizer:
    """Open a model that its `save` wrote. No code in the file is run.

    >>> import tempfile, lookalike as ll
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ll.fit(ll.example_table(300), "copula").save(f"{folder}/stays.lookalike")
    ...     ll.load(f"{folder}/stays.lookalike")
    <Synthesizer of 'table' (300 rows), copula>
    """
    return Synthesizer(*model_file.read(Path(path)))


@contextmanager
def running(
    method: Method,
    seed: int | None,
    time_limit: float | str | None,
    device: str,
    ray: str | None,
    checkpoints: Place | None = None,
) -> Iterator[Run]:
    """Yield the run of one fit, and remove its checkpoints if the block finishes."""
    if ray and isinstance(method, PrivateMethod):
        raise LookalikeError("A private fit keeps to one ledger on one machine. Leave out --ray.")
    kept = None
    if checkpoints:
        kept = Checkpoints.at(Path(checkpoints).resolve(), method.model_dump_json())
    run = Run.start(seed, time_limit, device, checkpoints=kept)
    with workers_at(ray) as workers:
        yield replace(run, workers=workers)
    if kept:
        kept.clear()
