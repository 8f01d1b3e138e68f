"""Fitting a synthesizer to a real table."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from lookalike.errors import Notice, naming
from lookalike.models import (
    Block,
    Method,
    NoColumns,
    Outcome,
    Progress,
    Run,
    Training,
    method_named,
)
from lookalike.schema import SchemaSource
from lookalike.synthesis.plan import Plan
from lookalike.synthesis.real import RealTable, Targets, describe
from lookalike.synthesis.synthesizer import FittedTable, Synthesizer

BLOCK_ROWS = 65_536
MAX_VALIDATION_ROWS = 2_000
NOTHING_VARIES = NoColumns(), Outcome()


def fit(
    data: object,
    method: Method | str = "autoregressive",
    *,
    schema: SchemaSource = None,
    target: Targets = None,
    locale: str | None = None,
    seed: int | None = None,
    time_limit: float | str | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Synthesizer:
    """Learn a table.

    Args:
        data: A pandas, Polars or Arrow table, or the path of a CSV, TSV, Parquet, JSON Lines or
            xlsx file.
        method: A method's name, or its settings, such as `Autoregressive(width=96)`.
        schema: A YAML file or a mapping that overrides what is inferred. It may be partial, or
            be SDV's metadata, or a list of several such.
        target: The column or columns that will be predicted, for the methods that use one.
        locale: The language and country of made-up people, such as "de_DE".
        seed: The same seed gives the same model, unless the time limit cuts training short.
        time_limit: The most time to spend, in seconds or as text such as "5m".
        device: "auto", "cpu", or a PyTorch device such as "cuda".
        progress: Called with the share of training that is done.
    """
    run = Run.start(seed, time_limit, device, progress)
    method = method_named(method) if isinstance(method, str) else method
    synthesizer = fit_described(describe(data, schema, target, locale), method, run)
    if method.caveat:
        warnings.warn(method.caveat, Notice, stacklevel=2)
    if synthesizer.outcome.cut_short:
        warnings.warn(synthesizer.outcome.remark, Notice, stacklevel=2)
    return synthesizer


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
