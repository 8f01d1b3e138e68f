"""The data for a report's charts, without any value that fewer than five people have."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from lookalike.arrays import Floats, Integers
from lookalike.columns import to_numbers
from lookalike.columns.category import positions_in
from lookalike.evaluation import fidelity, model, privacy, utility
from lookalike.evaluation.data import Depth, EvaluationData
from lookalike.io import columns_of
from lookalike.metrics import Attack, UndefinedError
from lookalike.metrics.encoding import is_number
from lookalike.summaries import MIN_PEOPLE, summarise
from lookalike.summaries.protection import protected_marginal

Found = TypeVar("Found")

WORST_LISTED = 5
MAX_CHARTED_COLUMNS = 100
MAX_HEAT_MAP_COLUMNS = 25
MAX_CATEGORIES = 8
MAX_BINS = 30
OTHER, MISSING = "(others)", "(missing)"


class ColumnError(NamedTuple):
    """The error of a column or a pair of columns, for the synthetic rows and the holdout."""

    names: list[str]
    value: float
    reference: float


@dataclass(frozen=True)
class Distribution:
    """A column's share of rows in each bin (`edges`) or category, for each table."""

    name: str
    shares: dict[str, Floats]
    edges: Floats | None = None
    categories: list[str] | None = None
    dtype: pl.DataType | None = None


@dataclass(frozen=True)
class ChartData:
    """The data for all charts. A brief evaluation has only the worst columns and pairs."""

    worst_columns: list[ColumnError]
    worst_pairs: list[ColumnError]
    distributions: list[Distribution] = field(default_factory=list)
    heat_map_columns: list[str] = field(default_factory=list)
    associations: dict[str, Floats] = field(default_factory=dict)
    skills: list[tuple[str, str, float, float]] = field(default_factory=list)  # see `_skills`
    distances: list[Distribution] = field(default_factory=list)
    attacks: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)

    @classmethod
    def of(cls, data: EvaluationData) -> Self:
        """Collect the data for every chart that is defined for these tables."""
        columns = _if_defined(lambda: _by_excess(fidelity.column_errors(data))) or []
        pairs = _if_defined(lambda: _by_excess(fidelity.pair_errors(data))) or []
        if data.depth == Depth.BRIEF or not columns:
            return cls(columns[:WORST_LISTED], pairs[:WORST_LISTED])
        drawn = (_distribution(data, error.names[0]) for error in columns[:MAX_CHARTED_COLUMNS])
        by_error = list(dict.fromkeys(name for error in pairs for name in error.names))
        mapped = [name for name in data.names if name in by_error[:MAX_HEAT_MAP_COLUMNS]]
        tables = {"Real": data.train, "Synthetic": data.synthetic} if mapped else {}
        return cls(
            worst_columns=columns[:WORST_LISTED],
            worst_pairs=pairs[:WORST_LISTED],
            distributions=[distribution for distribution in drawn if distribution],
            heat_map_columns=mapped,
            associations={
                label: fidelity.rank_associations(data.sampled(columns_of(table, mapped)))
                for label, table in tables.items()
            },
            skills=_if_defined(lambda: _skills(data)) or [],
            distances=_if_defined(lambda: [_distances(data)]) or [],
            attacks=_if_defined(lambda: _attacks(data)) or {},
        )


def _if_defined(compute: Callable[[], Found]) -> Found | None:
    try:
        return compute()
    except UndefinedError:
        return None


def _by_excess(errors: fidelity.Errors) -> list[ColumnError]:
    names = [list(name) if isinstance(name, tuple) else [name] for name in errors.names]
    order = np.argsort(errors.chance - errors.synthetic, kind="stable")
    return [
        ColumnError(names[i], float(errors.synthetic[i]), float(errors.holdout[i])) for i in order
    ]


def _shares(bin_ids: Integers, size: int, people: Integers | None, minimum: int) -> Floats:
    """Return the share of rows in each bin, or 0 for a bin with fewer than `minimum` people."""
    holders = bin_ids if people is None else np.unique(people * size + bin_ids) % size
    is_shown = np.bincount(holders, minlength=size) >= minimum
    return np.bincount(bin_ids, minlength=size) * is_shown / max(len(bin_ids), 1)


def _distribution(data: EvaluationData, name: str) -> Distribution | None:
    """Bin a column within its protected range, or by its common real categories."""
    real, minimum = data.train[name], data.real.summaries[name].least
    tables = {
        "Real": (real, data.people(data.real.frame)),
        "Synthetic": (data.synthetic[name], data.people(data.given)),
    }
    if not is_number(real):
        counts = summarise(real, data.real.people, minimum).common
        common, shares = counts["value"].drop_nulls()[:MAX_CATEGORIES], {}
        for label, (column, people) in tables.items():
            positions = positions_in(common, column) % (len(common) + 1)
            bin_ids = np.where(column.is_null(), len(common) + 1, positions)
            shares[label] = _shares(bin_ids, len(common) + 2, people, minimum)
        shown = shares["Real"] + shares["Synthetic"] > 0
        categories = np.array([*common, OTHER, MISSING], dtype=object)[shown].tolist()
        shares = {label: own[shown] for label, own in shares.items()}
        return Distribution(name, shares, categories=categories) if categories else None

    summary = data.real.numbers(name)
    marginal = protected_marginal(summary)
    if marginal.missing == 1:
        return None
    (low, high), step = marginal.quantile(np.array([0.005, 0.995])), marginal.step
    bins = int(np.clip(summary.people // 20, 3, MAX_BINS))
    width = math.ceil(((high - low) / step + 1) / bins) * step if step else (high - low) / bins
    width = width or 1
    bins = max(math.ceil((high - low + step) / width - 1e-9), 1)
    edges = low - step / 2 + width * np.arange(bins + 1)
    shares = {}
    for label, (column, people) in tables.items():
        values, present = to_numbers(column), column.is_not_null().to_numpy()
        bin_ids = np.searchsorted(edges[1:-1], values[present])
        shares[label] = _shares(bin_ids, bins, None if people is None else people[present], minimum)
    return Distribution(name, shares, edges=edges, dtype=real.dtype)


def _skills(data: EvaluationData) -> list[tuple[str, str, float, float]]:
    """Return (target, learner, score from real rows, score from synthetic rows) for each trial."""
    skills = []
    for learner in utility.LEARNERS:
        for target, synthetic, real in utility.trials(data, learner):
            label = f"{target} ({'AUC' if real.classifies else 'R²'})"
            skills.append((label, learner, real.headline(), synthetic.headline()))
    return skills


def _distances(data: EvaluationData) -> Distribution:
    distances = {"Synthetic": privacy.synthetic_distances(data)[:, 0]}
    if data.held_out is not None:
        distances = {"Real holdout": privacy.holdout_distances(data)[:, 0]} | distances
    pooled = np.sort(np.concatenate(list(distances.values())))
    upper = pooled[max(min(int(0.97 * len(pooled)), len(pooled) - 2 * MIN_PEOPLE), 0)]
    bins = int(np.clip(len(pooled) // 30, 4, MAX_BINS))
    edges = np.linspace(0, float(f"{upper:.2g}") or 1, bins + 1)
    shares = {
        label: _shares(np.searchsorted(edges[1:-1], own), bins, None, 1)
        for label, own in distances.items()
    }
    return Distribution("Distance to the closest training row", shares, edges=edges)


def _attacks(data: EvaluationData) -> dict[str, tuple[Floats, Floats]]:
    attacks = {"Distance": privacy.distance_attack(data)}
    if data.depth == Depth.ALL:
        informed = _if_defined(lambda: privacy.informed_attacks(data)) or []
        attacks |= zip(("Calibrated", "DOMIAS"), informed, strict=False)
    if data.depth == Depth.ALL and data.model:
        attacks |= _if_defined(lambda: {"Shadow model": model.shadow(data)}) or {}
    return {label: _curve(attack) for label, attack in attacks.items()}


def _curve(attack: Attack) -> tuple[Floats, Floats]:
    """Resample an attack's ROC curve on a log scale, starting at five false positives."""
    (false, true), minimum = attack.curve, min(MIN_PEOPLE / len(attack.others), 0.5)
    rates = np.geomspace(minimum, 1, 40)
    return rates, true[np.searchsorted(false, rates, side="right") - 1].clip(minimum / 2)
