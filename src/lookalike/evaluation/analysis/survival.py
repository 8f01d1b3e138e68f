"""Kaplan-Meier curves that are too coarse to show when any one person had an event."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats
from lookalike.evaluation.analysis.design import Design, Sample, label, people_in
from lookalike.summaries import MIN_PEOPLE

MAX_GROUPS = 4
MAX_STEPS = 20


@dataclass(frozen=True)
class Curve:
    """The share of a group that is free of the event at each time, in both tables."""

    group: str
    times: list[float]
    real: list[float]
    synthetic: list[float]  # empty if no synthetic row is in the group


def kaplan_meier(time: Floats, event: Floats, grid: Floats) -> Floats:
    """Estimate survival at each time of a grid, as the product of 1 - events / rows at risk.

    >>> kaplan_meier(np.array([1, 2, 3, 4]), np.array([1, 0, 1, 0]), np.array([0, 2, 3])).tolist()
    [1.0, 0.75, 0.375]
    """
    times, events = np.unique(time[event > 0], return_counts=True)
    at_risk = len(time) - np.searchsorted(np.sort(time), times)
    return np.r_[1, np.cumprod(1 - events / at_risk)][np.searchsorted(times, grid, side="right")]


def curves(design: Design, real: Sample, synthetic: Sample) -> list[Curve]:
    """Draw a curve for each level of the first term that has few levels, or else for all rows."""
    if real.time is None or synthetic.time is None:
        return []
    found = []
    for name, (ours, theirs) in _groups(design, real, synthetic).items():
        if len(grid := _grid(design, real, ours)) > 1:
            shares = [
                [1.0, *kaplan_meier(time[rows], event[rows], grid[1:]).round(2).tolist()]
                * bool(rows.any())
                for time, event, rows in (
                    (real.time, real.outcome, ours),
                    (synthetic.time, synthetic.outcome, theirs),
                )
            ]
            found.append(Curve(name, grid.tolist(), *shares))
    return found


def _groups(design: Design, *samples: Sample) -> dict[str, list[Flags]]:
    for variable, *others in design.formula.terms:
        levels = samples[0].values[variable].unique().sort()
        is_text = levels.dtype == pl.String
        if not others and len(levels) <= (MAX_GROUPS if is_text else 2):
            return {
                label(variable, level if is_text else f"{level:g}"): [
                    (own.values[variable] == level).to_numpy() for own in samples
                ]
                for level in levels
            }
    return {"All rows": [np.ones(len(own.rows), dtype=bool) for own in samples]}


def _grid(design: Design, real: Sample, group: Flags) -> Floats:
    """Choose round times with five people's events in each step, and five people left after it."""
    assert real.time is not None

    def is_common(chosen: Flags) -> bool:
        rows = real.rows[chosen & group]
        counts = people_in(np.zeros_like(rows), rows, design.table, design.formula)
        return bool(counts.sum() >= MIN_PEOPLE)

    least = np.sort(real.time)[-MIN_PEOPLE:][0] / MAX_STEPS or 1
    widths = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    grid, last = [0.0], -np.inf
    for time in (widths[widths >= least][0] * np.arange(1, MAX_STEPS + 1)).round(12):
        in_step = (real.outcome > 0) & (real.time > last) & (real.time <= time)
        if is_common(in_step) and is_common(real.time > time):
            grid.append(last := time)
    return np.array(grid)
