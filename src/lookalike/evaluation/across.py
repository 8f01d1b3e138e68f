"""The relations that span tables: keys that lead to the same row, and totals of children."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from lookalike.arrays import Flags
from lookalike.data.links import Link
from lookalike.evaluation.paths import Path, paths_from
from lookalike.evaluation.split import Split
from lookalike.evaluation.validity import Relation, badness, flagged_per_person, relation_of
from lookalike.evaluation.violations import wrong_totals
from lookalike.rules.evidence import are_typos
from lookalike.synthesis.relational.totals import Total

# A relation's text, the table whose rows can break it, and how to flag those that do
Check = tuple[str, str, Callable[[Split], Flags]]


def relations_across(train: Split, synthetic: Split, holdout: Split | None) -> list[Relation]:
    """Find such relations in the real tables, and count the rows that break them in each part."""
    learned = [name for name, table in train.real.tables.items() if table.role == "learned"]
    checks = [own for name in learned for own in (*_meetings(train, name), *_totals(train, name))]
    relations = []
    for text, name, flag in checks:
        parts = [p for p in (train, synthetic, holdout) if p and p.counted[name].any()]
        if synthetic.counted[name].any():
            flags = [flag(part)[part.counted[name]] for part in parts]
            people = train.real.tables[name].person_ids[train.counted[name]]
            clustering = flagged_per_person(people, flags[0])
            relations.append(relation_of(text, flags, clustering, len(checks)))
    return sorted(relations, key=badness, reverse=True)


def _meetings(train: Split, name: str) -> Iterator[Check]:
    """Find the pairs of paths that lead to the same row, and have no table in common before it."""
    for first, second in combinations(paths_from(train.real, name), 2):
        on_the_way = ({link.table for link in path[:-1]} for path in (first, second))
        if first[-1].table != second[-1].table or set.intersection(*on_the_way):
            continue
        ours, theirs = train.ancestors(first), train.ancestors(second)
        both = (ours >= 0) & (theirs >= 0)
        shuffled = np.random.default_rng(0).permutation(theirs[both])
        if are_typos((ours != theirs)[both].sum(), (ours[both] != shuffled).sum(), both.sum()):
            yield f"{_dotted(first)} = {_dotted(second)}", name, partial(_lead_apart, first, second)


def _dotted(path: Path) -> str:
    """Write the key at the end of a path as `payment.rental_id.customer_id`."""
    return ".".join([path[0].child, *("+".join(link.columns) for link in path)])


def _lead_apart(first: Path, second: Path, rows: Split) -> Flags:
    ours, theirs = rows.ancestors(first), rows.ancestors(second)
    return (ours >= 0) & (theirs >= 0) & (ours != theirs)


def _totals(train: Split, name: str) -> Iterator[Check]:
    """Find the columns of a table's parents that sum its numbers."""
    for link in train.real.tables[name].links:
        if train.real.tables[link.table].role == "learned":
            own, targets = (
                [column.name for column in train.learned(table) if column.dtype.is_numeric()]
                for table in (name, link.table)
            )
            for total in Total.find(link, *_with_counts(link, train), own, targets):
                yield total.text, link.table, partial(wrong_totals, total)


def _with_counts(link: Link, rows: Split) -> tuple[pl.DataFrame, pl.DataFrame]:
    counts = pl.Series(link.count_column, rows.children(link))
    return rows.with_parent_rows(link), rows.frames[link.table].with_columns(counts)
