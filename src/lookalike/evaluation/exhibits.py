"""What a report draws, cut down so that it shows nothing that fewer than five people have."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from lookalike.columns import to_numbers
from lookalike.columns.category import positions_in
from lookalike.evaluation import fidelity, model, privacy, utility
from lookalike.evaluation.study import Depth, Study
from lookalike.metrics import Attack, UndefinedError
from lookalike.metrics.encoding import is_number
from lookalike.summaries import MIN_PEOPLE, Floats, Integers, summarise
from lookalike.summaries.protection import protected_marginal

Found = TypeVar("Found")

WORST = 5
DRAWN_COLUMNS = 100
MAPPED_COLUMNS = 25
DRAWN_LEVELS = 8
MOST_BINS = 30
OTHER, MISSING = "(others)", "(missing)"


class Miss(NamedTuple):
    """The error of a column or a pair, and that of the holdout."""

    names: list[str]
    value: float
    reference: float


@dataclass(frozen=True)
class Distribution:
    """The shares of a column's rows between `edges`, or at `levels`, in two tables."""

    name: str
    shares: dict[str, Floats]
    edges: Floats | None = None
    levels: list[str] | None = None
    dtype: pl.DataType | None = None


@dataclass(frozen=True)
class Exhibits:
    """A brief study has only the worst columns and pairs."""

    worst_columns: list[Miss]
    worst_pairs: list[Miss]
    distributions: list[Distribution] = field(default_factory=list)
    mapped: list[str] = field(default_factory=list)
    associations: dict[str, Floats] = field(default_factory=dict)
    skills: list[tuple[str, str, float, float]] = field(default_factory=list)  # real, synthetic
    distances: list[Distribution] = field(default_factory=list)
    attacks: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study) -> Self:
        """Whatever the study's tables allow."""
        columns = _if_defined(lambda: _by_excess(fidelity.column_errors(study))) or []
        pairs = _if_defined(lambda: _by_excess(fidelity.pair_errors(study))) or []
        if study.depth == Depth.BRIEF or not columns:
            return cls(columns[:WORST], pairs[:WORST])
        drawn = (_distribution(study, miss.names[0]) for miss in columns[:DRAWN_COLUMNS])
        worst = list(dict.fromkeys(name for miss in pairs for name in miss.names))[:MAPPED_COLUMNS]
        mapped = [name for name in study.names if name in worst]
        tables = {"Real": study.train, "Synthetic": study.synthetic} if mapped else {}
        return cls(
            worst_columns=columns[:WORST],
            worst_pairs=pairs[:WORST],
            distributions=[distribution for distribution in drawn if distribution],
            mapped=mapped,
            associations={
                label: fidelity.rank_associations(
                    study.sampled(pl.DataFrame([table[n] for n in mapped]))
                )
                for label, table in tables.items()
            },
            skills=_if_defined(lambda: _skills(study)) or [],
            distances=_if_defined(lambda: [_distances(study)]) or [],
            attacks=_if_defined(lambda: _attacks(study)) or {},
        )


def _if_defined(compute: Callable[[], Found]) -> Found | None:
    try:
        return compute()
    except UndefinedError:
        return None


def _by_excess(errors: fidelity.Errors) -> list[Miss]:
    names = [list(name) if isinstance(name, tuple) else [name] for name in errors.names]
    order = np.argsort(errors.chance - errors.synthetic, kind="stable")
    return [Miss(names[i], float(errors.synthetic[i]), float(errors.holdout[i])) for i in order]


def _shares(cells: Integers, size: int, people: Integers | None, least: int) -> Floats:
    """The share of rows in each cell, or 0 if they are those of too few people."""
    holders = cells if people is None else np.unique(people * size + cells) % size
    is_shown = np.bincount(holders, minlength=size) >= least
    return np.bincount(cells, minlength=size) * is_shown / max(len(cells), 1)


def _distribution(study: Study, name: str) -> Distribution | None:
    """Bins lie within the protected range, and only common real levels are named."""
    real, least = study.train[name], study.real.summaries[name].least
    tables = {
        "Real": (real, study.people(study.real.table.frame)),
        "Synthetic": (study.synthetic[name], study.people(study.given)),
    }
    if not is_number(real):
        common = (
            summarise(real, study.real.people, least).common["value"].drop_nulls()[:DRAWN_LEVELS]
        )
        shares = {}
        for label, (column, people) in tables.items():
            cells = np.where(
                column.is_null(), len(common) + 1, positions_in(common, column) % (len(common) + 1)
            )
            shares[label] = _shares(cells, len(common) + 2, people, least)
        shown = shares["Real"] + shares["Synthetic"] > 0
        levels = np.array([*common, OTHER, MISSING], dtype=object)[shown].tolist()
        return (
            Distribution(name, {k: v[shown] for k, v in shares.items()}, levels=levels)
            if levels
            else None
        )

    summary = study.real.numbers(name)
    marginal = protected_marginal(summary)
    if marginal.missing == 1:
        return None
    (low, high), step = marginal.quantile(np.array([0.005, 0.995])), marginal.step
    bins = int(np.clip(summary.people // 20, 3, MOST_BINS))
    width = (
        math.ceil(((high - low) / step + 1) / bins) * step if step else (high - low) / bins
    ) or 1
    edges = (
        low
        - step / 2
        + width * np.arange(max(math.ceil((high - low + step) / width - 1e-9), 1) + 1)
    )
    shares = {}
    for label, (column, people) in tables.items():
        values, present = to_numbers(column), column.is_not_null().to_numpy()
        cells = np.searchsorted(edges[1:-1], values[present])
        shares[label] = _shares(
            cells, len(edges) - 1, None if people is None else people[present], least
        )
    return Distribution(name, shares, edges=edges, dtype=real.dtype)


def _skills(study: Study) -> list[tuple[str, str, float, float]]:
    return [
        (
            f"{t.target} ({'AUC' if t.real.classifies else 'R²'})",
            t.learner,
            t.real.headline(),
            t.synthetic.headline(),
        )
        for learner in ("boosting", "forest", "linear")
        for t in utility.trials(study, learner)
    ]


def _distances(study: Study) -> Distribution:
    distances = {"Synthetic": privacy.synthetic_distances(study)[:, 0]}
    if study.held_out is not None:
        distances = {"Real holdout": privacy.holdout_distances(study)[:, 0]} | distances
    pooled = np.sort(np.concatenate(list(distances.values())))
    reach = pooled[max(min(int(0.97 * len(pooled)), len(pooled) - 2 * MIN_PEOPLE), 0)]
    edges = np.linspace(
        0, float(f"{reach:.2g}") or 1, int(np.clip(len(pooled) // 30, 4, MOST_BINS)) + 1
    )
    shares = {
        k: _shares(np.searchsorted(edges[1:-1], d), len(edges) - 1, None, 1)
        for k, d in distances.items()
    }
    return Distribution("Distance to the closest training row", shares, edges=edges)


def _attacks(study: Study) -> dict[str, tuple[Floats, Floats]]:
    attacks = {"Distance": privacy.distance_attack(study)}
    if study.depth == Depth.ALL:
        attacks |= zip(
            ("Calibrated", "DOMIAS"),
            _if_defined(lambda: privacy.informed_attacks(study)) or [],
            strict=False,
        )
    if study.depth == Depth.ALL and study.model:
        attacks |= _if_defined(lambda: {"Shadow model": model.shadow(study)}) or {}
    return {label: _curve(attack) for label, attack in attacks.items()}


def _curve(attack: Attack) -> tuple[Floats, Floats]:
    (false, true), least = attack.curve, min(MIN_PEOPLE / len(attack.others), 0.5)
    rates = np.geomspace(least, 1, 40)
    return rates, true[np.searchsorted(false, rates, side="right") - 1].clip(least / 2)
