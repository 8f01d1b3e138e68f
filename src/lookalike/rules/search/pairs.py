"""Find skip patterns and pairs of levels that never occur, in two columns' tables of counts."""

from collections.abc import Iterator, Sequence

import numpy as np

from lookalike.arrays import Floats
from lookalike.rules.evidence import MIN_CHANCE_VIOLATIONS, TYPO_SHARE, Evidence, are_typos
from lookalike.rules.language import Expression, call, chained
from lookalike.rules.restriction import Restriction
from lookalike.rules.search.levels import Levels, needed_surprise, surprise
from lookalike.summaries import MIN_PEOPLE

# These are judgements. A pair that never occurs is listed if chance would give it so many rows.
MIN_EXPECTED = 3
GRADED_FACTOR = 5  # by which a level needs more evidence if it has nearly empty cells too
MOST_MARKED_LEVELS = 6  # of a category, up to which any one of them may mean "does not apply"


class Tables:
    """The counts of a sample for each two columns that have empty cells, the emptiest first."""

    def __init__(self, evidence: Evidence, columns: Sequence[Levels]) -> None:
        flags = [own.flags(evidence.sample) for own in columns]
        starts = np.cumsum([0, *map(len, flags)])
        stacked = np.vstack(flags or [np.zeros((0, 1), dtype=bool)]).astype(np.float32)
        counts = (stacked @ stacked.T).astype(float)
        expected = np.outer(counts.diagonal(), counts.diagonal()) / len(evidence.sample)
        lacking = expected * (counts <= expected / 8)
        for axis in (0, 1):
            lacking = np.add.reduceat(lacking, starts[:-1], axis=axis)
        np.fill_diagonal(lacking, 0)
        pairs = np.argwhere(lacking >= MIN_CHANCE_VIOLATIONS / 2).tolist()
        pairs.sort(key=lambda p: (-round(lacking[p[0], p[1]]), columns[p[0]].is_measurement))
        names = [set(own.term.columns) for own in columns]
        pairs = [[a, b] for a, b in pairs if not (names[a] <= names[b] or names[b] <= names[a])]
        self.evidence, self.columns = evidence, columns
        self.needed = needed_surprise(len(columns) ** 2 / 2)
        self.counts = {
            (a, b): counts[starts[a] : starts[a + 1], starts[b] : starts[b + 1]] for a, b in pairs
        }

    def skip_patterns(self) -> Iterator[Restriction]:
        """Yield the rules of the form `target follows source`."""
        for (a, b), counts in self.counts.items():
            if counts.sum() >= (1 - TYPO_SHARE) * len(self.evidence.sample):
                yield from skip_patterns(self.evidence, self.columns[a], self.columns[b], counts)

    def impossible_pairs(self) -> Iterator[Restriction]:
        """Yield for each two columns the rule that some of their levels never occur together."""
        for (a, b), counts in self.counts.items():
            first, second = self.columns[a], self.columns[b]
            # The condition is on a category if it can be, and otherwise on the earlier column.
            if (first.is_measurement, a) < (second.is_measurement, b):
                # Two numbers that rise together leave their far corners empty by chance.
                needed = self.needed * (2 if first.is_ordered and second.is_ordered else 1)
                yield from _never_together(self.evidence, first, second, counts, needed)


def counted(evidence: Evidence, first: Levels, second: Levels) -> Floats:
    """Count the checked rows for each pair of levels."""
    a, b = (own.flags(evidence.checked).astype(np.float32) for own in (first, second))
    return (a @ b.T).astype(float)


def skip_patterns(
    evidence: Evidence, source: Levels, target: Levels, counts: Floats | None = None
) -> Iterator[Restriction]:
    """Find a value that the target has exactly when the source has certain levels.

    `counts` are those of a sample, which must show the pattern beyond chance.
    """
    has_few = 2 < len(target.values) <= MOST_MARKED_LEVELS
    marks = [
        mark
        for mark, value in enumerate(target.values)
        if value in (None, 0, -1) or target.is_measurement or has_few
    ]
    if counts is not None:
        rows, marked = counts.sum(), counts.sum(axis=0)
        is_close = np.minimum(counts, counts.sum(axis=1, keepdims=True) - counts).sum(
            axis=0
        ) <= marked * (rows - marked) / (4 * rows)
        marks = [mark for mark in marks if is_close[mark] and _follows(counts, mark)]
    table = counted(evidence, source, target) if marks else np.zeros((0, 0))
    marks.sort(key=lambda m: np.minimum(table[:, m], table.sum(axis=1) - table[:, m]).sum())
    for mark in marks:
        if causes := _follows(table, mark, is_declared=counts is None):
            same = call("=", target.among([mark]), source.among(causes))
            is_named = source.term.name is not None and target.term.name is not None
            text = f"{target.term} follows {source.term}" if is_named else None
            yield Restriction.of(same, evidence, target.term.columns, text)
            return


def _follows(counts: Floats, mark: int, *, is_declared: bool = False) -> list[int]:
    """List the source's levels that cause a mark, if they explain nearly every row."""
    marked, totals = counts[:, mark], counts.sum(axis=1)
    share, broken = marked.sum() / max(totals.sum(), 1), np.minimum(marked, totals - marked)
    by_chance = 2 * share * (1 - share) * totals.sum()
    by_chance = max(by_chance, MIN_CHANCE_VIOLATIONS) if is_declared else by_chance
    # A level that often goes both ways is no typo, however few its rows are.
    is_mixed = (broken >= MIN_PEOPLE) & (broken > totals / 5)
    # Nor are many exceptions that all go one way. The other way is then an impossible pair.
    missed = (totals - marked)[marked > totals / 2].sum()
    is_one_way = broken.sum() >= 2 * MIN_PEOPLE and missed in (0, broken.sum()) and not is_declared
    if (
        is_mixed.any()
        or is_one_way
        or not are_typos(broken.sum(), by_chance, totals.sum())
        or not 0 < share < 1
    ):
        return []
    return np.flatnonzero(marked > totals / 2).tolist()


def _never_together(
    evidence: Evidence, first: Levels, second: Levels, counts: Floats, needed: float
) -> Iterator[Restriction]:
    """State the pairs of levels that too few people have to be stored, and chance would give."""
    rows, shares = counts.sum(axis=1), counts.sum(axis=0) / max(counts.sum(), 1)
    expected = np.outer(rows, shares)
    is_empty = (expected >= MIN_EXPECTED) & (counts <= expected / 20)
    if not is_empty.any():
        return
    # Naming each empty cell costs some of the evidence. Cells that are nearly empty show a strong
    # association, which leaves others empty by chance, most of all in their own row.
    surprises = surprise((counts * is_empty).sum(axis=1), rows, is_empty @ shares)
    surprises -= np.log(len(shares)) * is_empty.sum(axis=1)
    is_graded = ((expected >= MIN_EXPECTED) & ~is_empty & (counts < expected / 3)).any(axis=1)
    is_evident = surprises >= needed * np.where(is_graded, GRADED_FACTOR, 1 + is_graded.any())
    if not is_evident.any():
        return
    # Once one level shows the structure, the others need less.
    is_evident |= ~is_graded & (surprises >= needed / 2)
    is_empty &= (counted(evidence, first, second) < MIN_PEOPLE) & is_evident[:, None]
    groups: dict[tuple[int, ...], list[int]] = {}
    for level in np.flatnonzero(is_empty.any(axis=1)).tolist():
        groups.setdefault(tuple(np.flatnonzero(is_empty[level])), []).append(level)
    parts: list[Expression] = [
        call("if", first.among(levels), second.not_among(never)) for never, levels in groups.items()
    ]
    if expected[is_empty].sum() >= MIN_CHANCE_VIOLATIONS / 2:
        yield Restriction.of(chained("and", parts), evidence, second.term.columns)
