"""The metrics of one foreign key: whether it joins, and whether children suit their parents."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lookalike import metrics
from lookalike.arrays import Flags, Integers
from lookalike.data.links import Link, as_rows
from lookalike.evaluation.joins import joined_score, joins_without_key
from lookalike.evaluation.paths import (
    independent_rows,
    joined_children,
    path_text,
    path_trend,
    paths_from,
    worst_trend,
)
from lookalike.evaluation.results import NAN, MetricResult, Score, results_of
from lookalike.evaluation.sequences import LAG_LINE, in_order, lag_score, size_score
from lookalike.evaluation.split import Split
from lookalike.io import columns_of
from lookalike.metrics.encoding import Frame
from lookalike.schema.keys import NO_PARENT, ORPHAN

JOINED_ROWS = 25_000
LINES = (
    "key_validity | Keys that are valid | 1 if every key joins; best at the real share",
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
        def is_valid(rows: Split) -> Flags:
            found = rows.parents[link][link.applies_to(rows.frames[link.child])]
            return (found >= 0) | ((found == NO_PARENT) & (train.parents[link] == NO_PARENT).any())

        valid = is_valid(synthetic)
        if (train.parents[link] == ORPHAN).any():
            return joined_score(is_valid(train), valid, columns_of(child.real_rows, link.columns))
        return Score(valid.mean() if len(valid) else 1, 1, float((~valid).sum()))

    def sizes(rows: Split | None) -> Integers:
        if rows is None:
            return np.zeros(0, dtype=np.int64)
        return rows.children(link)[rows.counted[link.table]]

    def children() -> Score:
        if synthetic.lacks_children(link):
            raise metrics.UndefinedError("Only some of each parent's children are evaluated.")
        if parent.role != "learned" or child.role != "learned" or not len(sizes(synthetic)):
            raise metrics.UndefinedError("One of the two tables is kept as it is.")
        return size_score(sizes(train), sizes(synthetic), sizes(holdout))

    def associations(rows: Split) -> tuple[np.ndarray, int]:
        chosen = joined_children(rows, (link,), JOINED_ROWS)
        parents = rows.learned(link.table)[rows.parents[link][chosen]]
        found = metrics.cross_associations(parents, rows.learned(link.child)[chosen])
        return found, independent_rows(rows, (link,), chosen)

    def trend() -> Score:
        if "made up" in (parent.role, child.role):
            raise metrics.UndefinedError("One of the two tables is too short to be learned.")
        if train.learned(link.table).is_empty() or train.learned(link.child).is_empty():
            raise metrics.UndefinedError("The metric needs a learned column in each table.")
        (ours, count), (theirs, other_count) = associations(train), associations(synthetic)
        reference = NAN
        if holdout and holdout.counted[link.child].any():
            reference = np.abs(ours - associations(holdout)[0]).max()
        both = [train.learned(name) for name in (link.table, link.child)]
        of_parent, of_child = ([c.count() / len(c) for c in own] for own in both)  # present shares
        variances = (1 / count + 1 / other_count) / np.outer(of_parent, of_child)
        score = worst_trend(np.abs(ours - theirs), variances, *(own.columns for own in both))
        return score._replace(reference=reference)

    def steps(rows: Split) -> Frame:
        counted, index = rows.counted[link.child], child.schema.sequence_index
        frame, key = rows.frames[link.child].filter(counted), child.schema.sequence_key
        keys = frame[key] if key else as_rows("", rows.parents[link][counted])
        columns = Frame([column.filter(counted) for column in rows.learned(link.child)])
        return in_order(columns, keys, [frame[index]] if index else [])

    def lag() -> Score:
        if link.role != "owner":
            raise metrics.UndefinedError("Rows are in order only under the parent that owns them.")
        return lag_score(steps(train), steps(synthetic), steps(holdout) if holdout else None)

    scores = [validity, children, trend, lag]
    return [_result(score, line) for score, line in zip(scores, LINES, strict=True)]


def join_results(train: Split, synthetic: Split) -> dict[str, MetricResult]:
    """Check the joins that are no single key: those that only values show, and paths of keys."""
    found = {
        str(join): _result(partial(join.score, train, synthetic), LINES[0])
        for join in joins_without_key(train)
    }
    learned = (name for name, table in train.real.tables.items() if table.role == "learned")
    for path in (path for name in learned for path in paths_from(train.real, name) if path[1:]):
        found[path_text(path)] = _result(partial(path_trend, path, train, synthetic), LINES[2])
    return {name: result for name, result in found.items() if not result.score.reason}


def _result(score: Callable[[], Score], line: str) -> MetricResult:
    return results_of("fidelity", lambda: [score()], [line])[0]
