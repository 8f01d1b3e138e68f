"""Parents that have one child of a kind: one owner in each team, one main address each.

Such a relation is found in the real rows, or stated by a partial unique index. The model learns
nearly all of it from a row's earlier siblings, and the few rows that break it are changed.
"""

from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Integers
from lookalike.columns import CategoryCodec
from lookalike.data import SourceTable
from lookalike.encoding import TableEncoder
from lookalike.hashing import hashed
from lookalike.rules.evidence import are_typos
from lookalike.rules.language import call, column
from lookalike.schema.keys import parent_rows
from lookalike.synthesis.constraints.model import Constraints, Distinct, recoded

MOST_LEVELS = 30  # of a category in which such a level is sought. A judgement of time.
Served = Callable[[Distinct, pl.DataFrame], Flags]


def with_only_children_found(
    constraints: Constraints, own: SourceTable, encoder: TableEncoder
) -> Constraints:
    """Mark the stated indexes under which each group has one row, and add the relations found."""
    if not own.schema.find_rules or not own.links:
        return constraints
    frame, marked = own.frame, []
    for index in constraints.distinct:
        if index.where and set(index.columns) <= set(frame.columns):
            is_required = _evidence(index.groups(frame), index.is_counted(frame))[1]
            index = index.model_copy(update={"is_required": is_required})
        marked.append(index)
    marked += [found for found in _found(own, encoder) if found not in marked]
    return constraints.model_copy(update={"distinct": marked})


def _found(own: SourceTable, encoder: TableEncoder) -> Iterator[Distinct]:
    keys, names = own.table.layout.keys.distinct, [*own.table.layout.dtypes]
    names = [name for name in names if name not in recoded(own.table.layout)]
    for link in (link for link in own.links if link.role in ("owner", "reference")):
        parents = own.frame[link.row_column].fill_null(-1).to_numpy()
        for name in names:
            codec = encoder.own_codec(name)
            if not isinstance(codec, CategoryCodec) or codec.dtype.is_temporal():
                continue
            if len(codec.levels) > MOST_LEVELS or any({*k} <= {*link.columns, name} for k in keys):
                continue
            levels, found = codec.examples.drop_nulls().to_list(), []
            for level in levels:
                at_most, exactly = _evidence(parents, own.frame[name].eq_missing(level).to_numpy())
                if at_most or exactly:
                    relation = Distinct.of(link.columns, call("=", column(name), level))
                    found.append(relation.model_copy(update={"is_required": exactly}))
            if len(found) < len(codec.levels):  # a level must be left for the other children
                yield from found


def _evidence(groups: Integers, is_counted: Flags) -> tuple[bool, bool]:
    """Tell whether groups have at most one counted row, and exactly one, beyond chance.

    By chance, the number of counted rows in a group would be binomial.
    """
    groups, is_counted = groups[groups >= 0], is_counted[groups >= 0]
    if not is_counted.any():
        return False, False
    sizes, share = np.bincount(groups), is_counted.mean()
    counts, sizes = np.bincount(groups, is_counted)[sizes > 0], sizes[sizes > 0]
    none, one = (1 - share) ** sizes, sizes * share * (1 - share) ** (sizes - 1)
    return (
        are_typos((counts > 1).sum(), (1 - none - one).sum(), len(sizes)),
        are_typos((counts != 1).sum(), (1 - one).sum(), len(sizes)),
    )


def with_every_parent(parents: Integers, strata: Integers, wanting: Integers) -> Integers:
    """Move children who have siblings to the childless parents of the same stratum.

    `wanting` has the stratum of each parent that must have a child, and is below zero for others.
    """
    childless = np.flatnonzero((wanting >= 0) & ~np.isin(np.arange(len(wanting)), parents))
    spare = np.flatnonzero((parents >= 0) & ~pl.Series(parents).is_first_distinct().to_numpy())
    spare = spare[np.argsort(hashed(spare, 0))]

    def queued(cells: Integers) -> pl.DataFrame:
        return pl.DataFrame({"cell": cells}).with_columns(turn=pl.int_range(pl.len()).over("cell"))

    found = parent_rows(queued(wanting[childless]), queued(strata[spare]))
    parents = parents.copy()
    parents[spare[found[found >= 0]]] = childless[found >= 0]
    return parents


def with_only_children(
    frame: pl.DataFrame,
    relations: Sequence[Distinct],
    movable: Collection[str],
    rng: np.random.Generator,
    is_served: Served | None = None,
) -> pl.DataFrame:
    """Give each surplus or lacking child the values of a row that is of the kind it should be.

    `is_served` flags the rows whose group has its one child already, outside the frame.
    """
    for relation in relations:
        names = [n for n in (relation.where.columns if relation.where else []) if n in movable]
        if not names or not frame.height:
            continue
        is_counted = relation.is_counted(frame)
        is_plain = ~is_counted
        for other in relations:
            if other.where and not {*names}.isdisjoint(other.where.columns):
                is_plain &= ~other.is_counted(frame)
        sources, donors = np.arange(frame.height), np.flatnonzero(is_plain)
        served = is_served(relation, frame) if is_served else np.zeros_like(is_counted)
        if len(donors) and (is_surplus := relation.repeats(frame) | (is_counted & served)).any():
            sources[is_surplus] = rng.choice(donors, is_surplus.sum())
        if relation.is_required and is_counted.any():
            lacking = _to_promote(
                np.where(served, -1, relation.groups(frame)), is_counted, is_plain
            )
            sources[lacking] = rng.choice(np.flatnonzero(is_counted), len(lacking))
        frame = frame.with_columns(frame[name].gather(sources) for name in names)
    return frame


def _to_promote(groups: Integers, is_counted: Flags, is_plain: Flags) -> Integers:
    """Choose the first row of each group that lacks a counted one, or the last if that is usual."""
    groups_ = pl.Series(groups)
    firsts, lasts = (
        own.to_numpy()[is_counted].sum()
        for own in (groups_.is_first_distinct(), groups_.is_last_distinct())
    )
    rows = np.flatnonzero((groups >= 0) & ~np.isin(groups, groups[is_counted]))
    rows = rows[::-1] if lasts > firsts else rows
    rows = rows[np.argsort(~is_plain[rows], kind="stable")]
    return rows[np.unique(groups[rows], return_index=True)[1]]
