"""Describe a column of few values as thresholds on a term."""

from itertools import pairwise

import numpy as np
import polars as pl

from lookalike.arrays import Floats, Integers
from lookalike.rules.evidence import Evidence
from lookalike.rules.language import Expression, Values, call, constant, evaluate
from lookalike.rules.search.constants import cut_between
from lookalike.summaries import MIN_PEOPLE

NEAR_A_CUT = 0.1  # of the rows, among which errors are blur and not typos. A judgement.


def band_of(evidence: Evidence, name: str, term: Expression) -> Expression | None:
    """Return `term < cut` or `band(term, ...)` from the column's runs in the order of the term."""
    rows = evidence.checked
    (x, dtype), y = evaluate(term, rows), rows[name]
    order = np.argsort(x, kind="stable")[: np.count_nonzero(~np.isnan(x))]
    levels, codes = np.unique(y.numbers[order], return_inverse=True)
    x, runs = np.round(x[order], 9), _runs(codes)
    # A column's few values are codes, for a table of combinations to keep.
    is_coded = term.name is not None and len(np.unique(x)) <= max(len(runs), 6)
    if is_coded or not 2 <= len(runs) <= len(levels) + 1:
        return None
    cuts = [_best_cut(x, codes, *pair) for pair in pairwise(runs)]
    kept = codes[[start for start, _ in runs]]
    values = rows.series_of(Values(levels[kept], y.dtype))
    is_common = values.is_in(evidence.summaries[name].common["value"].implode(), nulls_equal=True)
    if not is_common.all() or np.diff([0, *cuts, len(x)]).min() < MIN_PEOPLE:
        return None
    errors = np.flatnonzero(codes != kept[np.searchsorted(cuts, np.arange(len(x)), side="right")])
    reach = max(NEAR_A_CUT * len(x) / (2 * len(cuts)), MIN_PEOPLE)
    if (np.abs(errors[:, None] - cuts).min(axis=1) <= reach).sum() > len(errors) / 2:
        return None
    limits = [cut_between(x[cut - 1], x[cut], dtype) for cut in cuts]
    is_flag = y.dtype != pl.String and sorted(levels[kept]) == [0, 1]
    if is_difference(term, evidence):  # only its sign counts, since other cuts may fit by luck
        if len(cuts) > 1 or not x[cuts[0] - 1] <= 0 <= x[cuts[0]]:
            return None
        if is_flag and x[cuts[0] - 1] == 0:
            return call(">" if levels[kept[1]] else "<=", *term.args)
    if is_flag:
        sides = term.args if term.op == "-" and limits == [constant(0)] else (term, limits[0])
        return call(">=" if levels[kept[1]] else "<", *sides)
    first, *others = values.to_list()
    return call(
        "band", term, first, *(own for pair in zip(limits, others, strict=True) for own in pair)
    )


def is_difference(term: Expression, evidence: Evidence) -> bool:
    """Tell whether a term is the difference of two numeric columns."""
    is_bare = term.op == "-" and all(arg.name for arg in term.args)
    return is_bare and evidence.schema.column(term.columns[0]).kind == "number"


def _runs(codes: Integers) -> list[tuple[int, int]]:
    """List the starts and ends of runs of one code, passing over those too short to count."""
    edges = np.flatnonzero(np.diff(codes, prepend=-1, append=-1))
    is_long = np.diff(edges) >= MIN_PEOPLE
    runs: list[tuple[int, int]] = []
    for start, end in zip(edges[:-1][is_long], edges[1:][is_long], strict=True):
        is_continued = runs and codes[runs[-1][0]] == codes[start]
        runs.append((runs.pop()[0] if is_continued else start, end))
    return runs


def _best_cut(x: Floats, codes: Integers, lower: tuple[int, int], upper: tuple[int, int]) -> int:
    """Return the first row of the upper run, at the change of x that misplaces the fewest rows."""
    start, end = lower[0], upper[1]
    gains = np.cumsum((codes[start:end] == codes[start]) * 1 - (codes[start:end] == codes[end - 1]))
    return start + 1 + int(np.where(np.diff(x[start:end]) > 0, gains[:-1], -np.inf).argmax())
