"""Judging several methods, or one along its dial, on the same rows."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import polars as pl

from lookalike.cluster import workers_at
from lookalike.errors import LookalikeError, listing, naming
from lookalike.evaluation import Depth, Study, judge
from lookalike.masking import MASKERS, Masker, mask_described
from lookalike.models import METHODS, Method, Progress, Run
from lookalike.records import Settings, named
from lookalike.report import Comparison, Entry, Report
from lookalike.schema import SchemaSource
from lookalike.synthesis import RealTable, fit_described
from lookalike.synthesis.real import Targets
from lookalike.workflows.learning import Source
from lookalike.workflows.synth import held_rows, hold_out

USUAL_METHODS = ("autoregressive", "distvae", "tabddpm", "tvae", "copula", "smote")
MAX_HELD_OUT = 10_000
MAX_DRAWN = 100_000


def compare(
    data: object,
    methods: Sequence[Settings | str] | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    dial: Mapping[str, Sequence[Any]] | None = None,
    target: Targets = None,
    schema: SchemaSource = None,
    seed: int | None = None,
    time_limit: float | str | None = None,
    device: str = "auto",
    ray: str | None = None,
    stage: Callable[[str], Progress] = lambda _: lambda _: None,
) -> Comparison:
    """Fit each method to two thirds of a table, and judge it by the rest.

    Args:
        data: A path or a frame.
        methods: Names or settings, of anonymisers too. One name alone is run along its own dial.
        settings: Changes for each named method that has such a setting.
        dial: Values to run the named methods at, such as `{"beta": [0.5, 1, 5]}`. Several settings
            turn together.
        target: The column or columns to predict.
        schema: A YAML file or a mapping that overrides what is inferred.
        seed: The same seed gives the same figures.
        time_limit: The most to spend on each fit.
        device: As for `fit`.
        ray: As for `fit`. Each method is then a task of its own.
        stage: Called with each method's label. It returns what to tell that method's progress to.
    """
    methods = [methods] if isinstance(methods, str | Settings) else methods or USUAL_METHODS
    contenders, run = (
        _contenders(methods, settings or {}, dial or {}),
        Run.start(seed, time_limit, device),
    )
    source = Source(data, schema, target)
    with workers_at(ray) as workers:
        real = None if source.is_related else source.described(workers)
        if not isinstance(real, RealTable) or real.schema.is_sequence:
            raise LookalikeError("Methods are compared on one table whose rows stand alone.")
        most = min(real.table.frame.height // 3, MAX_HELD_OUT)
        training, holdout = hold_out(real, held_rows(real, most, run))
        if holdout is None:
            raise LookalikeError("The table has too few people to compare methods on. It takes 30.")

        def tried(method: Settings) -> tuple[Entry, list[str]]:
            started, own = (
                time.perf_counter(),
                Run.start(run.seed, time_limit, device, shown(method.name)),
            )
            with naming(method.name):
                rows, remarks = _rows_of(method, training, own)
            seconds, found = (
                time.perf_counter() - started,
                judge(Study(training, rows, holdout, Depth.BRIEF, run)),
            )
            changed = {
                k: value
                for k, value in method
                if k in method.model_fields_set and value is not None
            }
            return Entry(method.name, changed, seconds, Report(found)), [*found.notes, *remarks]

        shown = stage if ray is None else lambda _: run.progress  # a worker has no terminal
        entries, remarks = zip(
            *workers.each([partial(tried, method) for method in contenders]), strict=True
        )
    notes = [f"{holdout.height:,} of the {real.rows:,} real rows were held out as the yardstick."]
    return Comparison(list(entries), list(dict.fromkeys(chain(notes, *remarks))))


def _rows_of(method: Settings, training: RealTable, run: Run) -> tuple[pl.DataFrame, list[str]]:
    """A method's output, and what to say of it."""
    if isinstance(method, Masker):
        if method.writes_ranges:
            raise LookalikeError("Ranges are text, and cannot be compared. Set publish=means.")
        sensitive = next(iter(training.targets), None)
        return mask_described(training, method, None, sensitive, run.seed).table.frame, []
    assert isinstance(method, Method)
    model = fit_described(training, method, run)
    rows = model.sample_table(min(model.plan.rows, MAX_DRAWN), seed=run.seed).frame
    remarks = [method.caveat, f"The time limit cut {method.name} short." * model.outcome.cut_short]
    return rows, list(filter(None, remarks))


def _contenders(
    methods: Sequence[Settings | str],
    settings: Mapping[str, Any],
    dial: Mapping[str, Sequence[Any]],
) -> list[Settings]:
    if len({len(values) for values in dial.values()}) > 1:
        raise LookalikeError("Settings that turn together need equally many values.")
    turns = [dict(zip(dial, values, strict=True)) for values in zip(*dial.values(), strict=True)]
    kinds: list[type[Settings]] = [*METHODS, *MASKERS]
    contenders, unused = [], {*settings, *dial}
    for method in methods:
        if isinstance(method, Settings):
            contenders.append(method)
            continue
        kind = type(named(kinds, method, None))
        fields = {*kind.model_fields, *["preset"] * bool(kind.presets)}
        unused -= fields
        is_alone = len(methods) == 1 and settings.keys().isdisjoint(next(iter(kind.dial), {}))
        for turn in turns or (kind.dial if is_alone else []) or [{}]:
            own = {
                k: v for k, v in {**settings, **turn}.items() if k in fields or len(methods) == 1
            }
            if (contender := kind(**own)) not in contenders:
                contenders.append(contender)
    if unused:
        raise LookalikeError(f"None of these methods has the setting {listing(sorted(unused))}.")
    return contenders
