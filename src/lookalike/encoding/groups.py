"""Identifiers that repeat: several rows of one person, or of one of their orders."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.records import Record
from lookalike.schema import Schema
from lookalike.summaries import MIN_PEOPLE, Marginal, People, summarise
from lookalike.summaries.people import ids_by
from lookalike.summaries.protection import protected_marginal


class Group(Record):
    """Rows that share a key, and with it the columns that never vary under one key."""

    key: str
    sizes: Marginal
    fixed: list[str]  # the coarsest first


def find_groups(
    frame: pl.DataFrame, schema: Schema, people: People, distinct: Mapping[str, int]
) -> list[Group]:
    """Find the person's group, and then each identifier that lies inside the group before it.

    People whom no column names form groups only if most rows are those of a returning person.
    """
    if not people.main or not (key := [name for name in people.main.key if name in frame]):
        return []
    if schema.person and schema.column(schema.person).is_learned:
        return []
    if not schema.person and pl.Series(people.main.ids).is_duplicated().sum() < frame.height / 2:
        return []
    identifiers = [name for name in frame.columns if schema.column(name).kind == "identifier"]
    inner = [[name] for name in sorted(identifiers, key=distinct.__getitem__) if [name] != key]
    groups: list[Group] = []
    for names in (key, *inner):
        has_key = frame[names[0]].is_not_null()
        ids = pl.Series(ids_by(frame, names)).filter(has_key)
        repeats = ids.is_duplicated()
        repeated, repeated_ids = frame.filter(has_key).filter(repeats), ids.filter(repeats)
        if repeated_ids.n_unique() < MIN_PEOPLE or schema.column(names[0]).public:
            continue
        varying = repeated.select((pl.all().n_unique().over(pl.lit(repeated_ids)) > 1).any())
        fixed = sorted((c.name for c in varying if not c.item()), key=distinct.__getitem__)
        if names is key or (groups and groups[-1].key in fixed):
            sizes = _sizes(ids, people.main.ids[has_key.to_numpy()])
            groups.append(Group(key=names[0], sizes=sizes, fixed=fixed))
    return groups


def _sizes(groups: pl.Series, people: Integers) -> Marginal:
    counts = pl.DataFrame({"group": groups, "person": people}).group_by(pl.all()).len()
    whose = People.of(counts["person"].to_numpy())
    return protected_marginal(summarise(counts["len"].cast(pl.Float64), whose))


def gather_groups(
    drawn: pl.DataFrame,
    groups: Sequence[Group],
    made_anew: Collection[str],
    unattached: Collection[str],
    rng: np.random.Generator,
) -> pl.DataFrame:
    """Gather independent rows into groups that stand together, in a random order.

    Rows are sorted by what a group holds fixed and cut into runs, so that each row takes those
    columns from a row that is much like it.
    """
    runs = np.zeros(drawn.height, dtype=np.int64)
    # Made-up values that say nothing of their row, not even by being missing, keep their order.
    staying = [name for name in unattached if not drawn[name].null_count()]
    for group in groups:
        keys = [
            pl.Series(runs),
            drawn[group.key].is_null(),
            *(drawn[name] for name in group.fixed if name not in made_anew),
        ]
        order = drawn.select(pl.arg_sort_by(keys, maintain_order=True)).to_series().to_numpy()
        runs = _cut(runs[order], drawn[group.key].is_null().to_numpy()[order], group.sizes, rng)
        if group is groups[0]:
            runs = rng.permutation(runs[-1] + 1)[runs]
            shuffle = np.argsort(runs, kind="stable")
            order, runs = order[shuffle], runs[shuffle]
        drawn = drawn[order].with_columns(drawn.select(staying))
        starts, ends = (np.searchsorted(runs, runs, side) for side in ("left", "right"))
        fixed = [drawn[name].gather((starts + ends - 1) // 2) for name in group.fixed]
        drawn = drawn.with_columns(fixed)
    return drawn


def _cut(outer: Integers, alone: np.ndarray, sizes: Marginal, rng: np.random.Generator) -> Integers:
    """Cut the rows into numbered runs of drawn sizes, starting afresh in each outer run."""
    drawn_sizes = iter(np.nan_to_num(sizes.draw(rng.random(len(outer)))).clip(1).astype(int))
    ends = np.searchsorted(outer, outer, side="right")
    is_start, row = np.zeros(len(outer), dtype=bool), 0
    while row < len(outer):
        is_start[row] = True
        row = min(row + next(drawn_sizes), ends[row])
    return np.cumsum(is_start | alone) - 1
