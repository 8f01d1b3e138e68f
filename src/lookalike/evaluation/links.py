"""The metrics of one foreign key: whether it joins, and whether children suit their parents."""

from collections.abc import Callable

import numpy as np
import polars as pl

from lookalike import metrics
from lookalike.arrays import Integers
from lookalike.data import SourceTable
from lookalike.data.links import Link, as_rows
from lookalike.evaluation.results import NAN, MetricResult, Score, results_of
from lookalike.evaluation.sequences import LAG_LINE, in_order, lag_score, size_score
from lookalike.evaluation.split import Split
from lookalike.metrics.encoding import Frame, subsample
from lookalike.schema.keys import NO_PARENT, ORPHAN

JOINED_ROWS = 25_000
JOINED_COLUMNS = 30
LINES = (
    "key_validity | Keys that are valid | 1 if every key joins",
    "children_per_parent | Children per parent, Kolmogorov | 0 if they are distributed alike",
    "parent_child_trend | Parent-child association, worst error | 0 if they go together as "
    "they should",
    LAG_LINE,
)


def link_results(
    link: Link, train: Split, synthetic: Split, holdout: Split | None
) -> list[MetricResult]:
    """Compute one result for each of `LINES`."""
    tables = train.real.tables
    child, parent = tables[link.child], tables[link.table]

    def validity() -> Score:
        rows, was_optional = synthetic.parents[link], (train.parents[link] == NO_PARENT).any()
        is_broken = (rows == ORPHAN) | ((rows == NO_PARENT) & ~was_optional)
        return Score(1 - is_broken.mean() if len(rows) else 1, 1, float(is_broken.sum()))

    def sizes(rows: Split | None) -> Integers:
        if rows is None:
            return np.zeros(0, dtype=np.int64)
        found = rows.parents[link]
        counts = np.bincount(found[found >= 0], minlength=rows.frames[link.table].height)
        return counts[rows.counted[link.table]]

    def children() -> Score:
        if synthetic.lacks_children(link):
            raise metrics.UndefinedError("Only some of each parent's children are evaluated.")
        if parent.role != "learned" or child.role != "learned" or not len(sizes(synthetic)):
            raise metrics.UndefinedError("One of the two tables is kept as it is.")
        return size_score(sizes(train), sizes(synthetic), sizes(holdout))

    def associations(rows: Split) -> tuple[np.ndarray, int]:
        found = rows.parents[link]
        joined = np.flatnonzero((found >= 0) & rows.counted[link.child])
        chosen = subsample(Frame({"row": joined}), JOINED_ROWS)["row"]
        parents = _learned(parent, rows.frames[link.table][found[chosen]])
        children = _learned(child, rows.frames[link.child][chosen])
        return metrics.cross_associations(parents, children), len(np.unique(found[chosen]))

    def trend() -> Score:
        if "made up" in (parent.role, child.role):
            raise metrics.UndefinedError("One of the two tables is too short to be learned.")
        (ours, count), (theirs, other_count) = associations(train), associations(synthetic)
        differences, unit = np.abs(ours - theirs), np.sqrt(1 / count + 1 / other_count)
        reference = NAN
        if holdout and holdout.counted[link.child].any():
            reference = np.abs(ours - associations(holdout)[0]).max()
        first, second = np.unravel_index(differences.argmax(), differences.shape)
        of_parent, of_child = (_learned(table, table.frame).columns for table in (parent, child))
        subject = f"{of_parent[first]!r} and {of_child[second]!r}"
        worst, chance = differences.max(), unit * np.sqrt(np.log(differences.size + 1))
        return Score(worst, reference, worst - chance, unit / 3, subject=subject)

    def steps(rows: Split) -> Frame:
        counted, index = rows.counted[link.child], child.schema.sequence_index
        frame, key = rows.frames[link.child].filter(counted), child.schema.sequence_key
        keys = frame[key] if key else as_rows("", rows.parents[link][counted])
        return in_order(_learned(child, frame), keys, [frame[index]] if index else [])

    def lag() -> Score:
        if link.role != "owner":
            raise metrics.UndefinedError("Rows are in order only under the parent that owns them.")
        return lag_score(steps(train), steps(synthetic), steps(holdout) if holdout else None)

    scores = [validity, children, trend, lag]
    return [_result(score, line) for score, line in zip(scores, LINES, strict=True)]


def _result(score: Callable[[], Score], line: str) -> MetricResult:
    return results_of("fidelity", lambda: [score()], [line])[0]


def _learned(table: SourceTable, frame: Frame) -> Frame:
    """Select the columns that are compared, with the categories as text."""
    kinds = {n: column.kind for n, column in table.schema.columns.items() if column.is_learned}
    columns = [frame[name] for name in kinds if table.frame[name].count()][:JOINED_COLUMNS]
    return Frame([c if kinds[c.name] in ("number", "time") else c.cast(pl.String) for c in columns])
