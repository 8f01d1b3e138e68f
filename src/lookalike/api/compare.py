"""Evaluating several methods, or one along its dial, on the same rows."""

import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from lookalike import io
from lookalike.cluster import workers_at
from lookalike.data import Dataset, Source
from lookalike.data.source import Names
from lookalike.errors import LookalikeError, as_list, listing, naming
from lookalike.evaluation import Depth, Split, evaluate_dataset
from lookalike.masking import MASKERS, Masker, mask_described
from lookalike.models import METHODS, Method, Progress, Run, method_named
from lookalike.records import Settings, named
from lookalike.report import Comparison, Entry, Report
from lookalike.schema import SchemaSource
from lookalike.synthesis import Request, fit_dataset

USUAL_METHODS = ("autoregressive", "distvae", "tabddpm", "tvae", "copula", "smote")
MAX_HOLDOUT_ROWS = 10_000
MAX_DRAWN = 100_000


def compare(
    data: object,
    methods: Collection[Settings | str] | Settings | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    dial: Mapping[str, Collection[Any]] | None = None,
    target: Names = None,
    schema: SchemaSource = None,
    encoding: str | None = None,
    seed: int | None = None,
    time_limit: float | str | None = None,
    device: str = "auto",
    ray: str | None = None,
    stage: Callable[[str], Progress] = lambda _: lambda _: None,
) -> Comparison:
    """Fit each method to two thirds of the data, and evaluate it beside the rest.

    Args:
        data: Anything that `fit` takes. Sequences are declared in the schema.
        methods: Names or settings, of anonymisers too. One name alone is run along its own dial.
        settings: Changes for each named method that has such a setting.
        dial: Values to run the named methods at, such as `{"beta": [0.5, 1, 5]}`. Several settings
            turn together.
        target: The column or columns to predict.
        schema: A YAML file or a mapping that overrides what is inferred.
        encoding: As for `fit`.
        seed: The same seed gives the same results.
        time_limit: The most to spend on each fit.
        device: As for `fit`.
        ray: As for `fit`. Each method is then a task of its own.
        stage: Called with each method's label. It returns what to tell that method's progress to.

    Examples:
        >>> import lookalike as ll
        >>> ll.compare(ll.example_table(150), ["copula", "smote"]).to_frame()["method"].to_list()
        ['copula', 'smote']
    """
    chosen = [methods] if isinstance(methods, Settings) else as_list(methods)
    turns = {name: as_list(values) for name, values in (dial or {}).items()}
    candidates = _candidates(chosen or USUAL_METHODS, settings or {}, turns)
    run = Run.start(seed, time_limit, device)
    with workers_at(ray) as workers:
        real = Source(io.encoded(data, encoding), schema, target).load(workers)
        real = real.with_holdout(1 / 3, 0, MAX_HOLDOUT_ROWS, run.generator("holdout"))
        if not (held := sum(table.is_held.sum() for table in real.tables.values())):
            raise LookalikeError("The data has too few people to compare methods on. It takes 30.")
        if real.needs_context and not chosen:
            candidates = [own for own in candidates if method_named(own.name, {}).takes_context]

        def tried(method: Settings) -> tuple[Entry, list[str]]:
            shown = stage(method.name) if ray is None else None  # a worker has no terminal
            started, own = time.perf_counter(), Run.start(run.seed, time_limit, device, shown)
            with naming(method.name):
                frames, remarks = _output_of(method, real, own)
            seconds = time.perf_counter() - started
            train, holdout = (Split.of_real(real, held=is_held) for is_held in (False, True))
            found = evaluate_dataset(train, Split.of(real, frames), holdout, Depth.BRIEF, run)
            changed = {k: v for k, v in method if k in method.model_fields_set and v is not None}
            return Entry(method.name, changed, seconds, Report(found)), [*found.notes, *remarks]

        outcomes = workers.each([partial(tried, own) for own in candidates])
        entries, remarks = zip(*outcomes, strict=True)
    rows = sum(table.rows for table in real.tables.values())
    notes = [f"{held:,} of the {rows:,} real rows were held out as the yardstick."]
    return Comparison(list(entries), list(dict.fromkeys(chain(notes, *remarks))))


def _output_of(
    method: Settings, real: Dataset, run: Run
) -> tuple[dict[str, pl.DataFrame], list[str]]:
    """Return a method's tables, and what a reader must be told of them."""
    if isinstance(method, Masker):
        if method.writes_ranges or not real.is_alone:
            raise LookalikeError("Masking can be compared on one table, and with publish=means.")
        training = real.only.training
        sensitive = next(iter(training.targets), None)
        masked = mask_described(training, method, None, sensitive, run.seed)
        return {training.name: masked.table.frame}, []
    assert isinstance(method, Method)
    model = fit_dataset(real, method, run)
    rows = min(real.only.training.rows, MAX_DRAWN) if real.is_alone else None
    batches = Request(rows, seed=run.seed).batches(model.tables, size=sys.maxsize)
    remarks = [method.caveat, f"The time limit cut {method.name} short." * model.outcome.cut_short]
    return {name: next(own).frame for name, own in batches.items()}, list(filter(None, remarks))


def _candidates(
    methods: Sequence[Settings | str],
    settings: Mapping[str, Any],
    dial: Mapping[str, Sequence[Any]],
) -> list[Settings]:
    if len({len(values) for values in dial.values()}) > 1:
        raise LookalikeError("Settings that turn together need equally many values.")
    turns = [dict(zip(dial, values, strict=True)) for values in zip(*dial.values(), strict=True)]
    kinds: list[type[Settings]] = [*METHODS, *MASKERS]
    candidates, unused, is_only = [], {*settings, *dial}, len(methods) == 1
    for method in methods:
        if isinstance(method, Settings):
            candidates.append(method)
            continue
        kind = type(named(kinds, method, None))
        fields = {*kind.model_fields, *["preset"] * bool(kind.presets)}
        unused -= fields
        uses_dial = is_only and settings.keys().isdisjoint(next(iter(kind.dial), {}))
        for turn in turns or (kind.dial if uses_dial else []) or [{}]:
            own = {k: v for k, v in {**settings, **turn}.items() if k in fields or is_only}
            if (candidate := kind(**own)) not in candidates:
                candidates.append(candidate)
    if unused:
        raise LookalikeError(f"None of these methods has the setting {listing(sorted(unused))}.")
    return candidates
