"""Fitting a synthesizer to a real table."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from lookalike import io
from lookalike.errors import LookalikeError, Notice, naming
from lookalike.models import (
    Block,
    Method,
    NoColumns,
    Outcome,
    PrivateMethod,
    Progress,
    Run,
    Training,
    method_named,
)
from lookalike.private import Budget, release
from lookalike.private.ledger import DELTA
from lookalike.schema import Schema, SchemaSource
from lookalike.synthesis.plan import Plan
from lookalike.synthesis.real import RealTable, Targets, describe, read_with_schema
from lookalike.synthesis.synthesizer import FittedTable, Synthesizer

BLOCK_ROWS = 65_536
MAX_VALIDATION_ROWS = 2_000
NOTHING_VARIES = NoColumns(), Outcome()


def fit(
    data: object,
    method: Method | str | None = None,
    *,
    schema: SchemaSource = None,
    target: Targets = None,
    locale: str | None = None,
    epsilon: float | None = None,
    delta: float | None = None,
    seed: int | None = None,
    time_limit: float | str | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Synthesizer:
    """Learn a table.

    Args:
        data: A pandas, Polars or Arrow table, or the path of a CSV, TSV, Parquet, JSON Lines or
            xlsx file.
        method: A method's name, or its settings, such as `Autoregressive(width=96)`. By default
            "autoregressive", or with an epsilon "aim".
        schema: A YAML file or a mapping that overrides what is inferred. It may be partial, or
            be SDV's metadata, or a list of several such.
        target: The column or columns that will be predicted, for the methods that use one.
        locale: The language and country of made-up people, such as "de_DE".
        epsilon: Fit with differential privacy. The schema must then give every column's kind.
        delta: The chance that this guarantee fails. By default 1e-9.
        seed: The same seed gives the same model, unless the time limit cuts training short. It
            never fixes the noise of a private fit.
        time_limit: The most time to spend, in seconds or as text such as "5m".
        device: "auto", "cpu", or a PyTorch device such as "cuda".
        progress: Called with the share of training that is done.
    """
    run = Run.start(seed, time_limit, device, progress)
    method, budget = settle_method(method, {}, epsilon, delta)
    if budget:
        synthesizer = fit_privately(*read_with_schema(data, schema, locale), method, budget, run)
    else:
        synthesizer = fit_described(describe(data, schema, target, locale), method, run)
    if method.caveat:
        warnings.warn(method.caveat, Notice, stacklevel=2)
    if synthesizer.outcome.cut_short:
        warnings.warn(synthesizer.outcome.remark, Notice, stacklevel=2)
    return synthesizer


def settle_method(
    method: Method | str | None,
    settings: Mapping[str, object],
    epsilon: float | None,
    delta: float | None,
) -> tuple[Method, Budget | None]:
    """A method and a privacy budget that go together, checked before any data is read."""
    if epsilon is None and delta is not None:
        raise LookalikeError("Delta has no meaning without an epsilon. Give --epsilon too.")
    budget = None if epsilon is None else Budget(epsilon, DELTA if delta is None else delta)
    if not isinstance(method, Method):
        method = method_named(method or ("aim" if budget else "autoregressive"), settings)
    if budget and not isinstance(method, PrivateMethod):
        raise LookalikeError(f"{method.name} gives no guarantee. With --epsilon, use aim or mst.")
    if not budget and isinstance(method, PrivateMethod):
        raise LookalikeError(method.needs_budget)
    return method, budget


def fit_privately(
    table: io.Table, schema: Schema, method: Method, budget: Budget, run: Run
) -> Synthesizer:
    """Learn a table with differential privacy."""
    assert isinstance(method, PrivateMethod)
    with naming(table.path):
        given = release(table, schema, method, budget, run)
    fitted = FittedTable(
        plan=Plan.of_release(given), method=method, outcome=Outcome(), guarantee=given.guarantee
    )
    return Synthesizer(table.name, fitted, given.model, source=table.path)


def fit_described(real: RealTable, method: Method, run: Run) -> Synthesizer:
    """Learn a table that is already read, holding some people back to know when to stop."""
    with naming(real.table.path):
        plan = Plan.of(real)
    frame, rng = real.table.frame, run.generator("split")
    held = real.choose(_validation_rows(frame.height), rng)
    rows = rng.permutation(np.flatnonzero(~held))
    training = Training(
        blocks=_Blocks(plan, frame, rows, int(rng.integers(2**63))),
        rows=len(rows),
        validation=plan.encode(frame.filter(held), rng),
    )
    model, outcome = method.fit(plan.domain, training, run) if plan.owners else NOTHING_VARIES
    fitted = FittedTable(plan=plan, method=method, outcome=outcome)
    return Synthesizer(real.table.name, fitted, model, source=real.table.path)


def _validation_rows(rows: int) -> int:
    """A fifth of a small table, falling to a twentieth of a large one."""
    return min(max(min(rows // 5, 300), rows // 20), MAX_VALIDATION_ROWS)


@dataclass(frozen=True)
class _Blocks:
    """The training rows, encoded a block at a time and the same way on every pass."""

    plan: Plan
    frame: pl.DataFrame
    rows: np.ndarray
    seed: int

    def __iter__(self) -> Iterator[Block]:
        rng = np.random.default_rng(self.seed)
        for rows in np.array_split(self.rows, -(-len(self.rows) // BLOCK_ROWS)):
            yield self.plan.encode(self.frame[rows], rng)
