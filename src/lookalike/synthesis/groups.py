"""Identifiers that repeat: several rows of one person, or of one of their orders."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from lookalike.records import Record
from lookalike.schema import Schema
from lookalike.summaries import MIN_PEOPLE, Integers, Marginal, summarise
from lookalike.summaries.protection import protected_marginal


class Group(Record):
    """Rows that share a key, and with it the columns that never vary under one key."""

    key: str
    sizes: Marginal
    fixed: list[str]  # the coarsest first


def find_groups(
    frame: pl.DataFrame, schema: Schema, people: pl.Series | None, distinct: Mapping[str, int]
) -> list[Group]:
    """The person's group, then that of each identifier that lies inside the one before it."""
    person = schema.person
    if not person or people is None or person not in frame or schema.column(person).is_learned:
        return []
    identifiers = [name for name in frame.columns if schema.column(name).kind == "identifier"]
    groups: list[Group] = []
    for key in dict.fromkeys([person, *sorted(identifiers, key=distinct.__getitem__)]):
        keyed = frame.filter(pl.col(key).is_not_null())
        repeated = keyed.filter(pl.col(key).is_duplicated())
        if repeated[key].n_unique() < MIN_PEOPLE or schema.column(key).public:
            continue
        varying = repeated.select((pl.all().n_unique().over(pl.col(key)) > 1).any())
        fixed = sorted((c.name for c in varying if not c.item()), key=distinct.__getitem__)
        if key == person or (groups and groups[-1].key in fixed):
            groups.append(Group(key=key, sizes=_sizes(frame[key], people), fixed=fixed))
    return groups


def _sizes(key: pl.Series, people: pl.Series) -> Marginal:
    counts = pl.DataFrame({"key": key, "person": people}).drop_nulls().group_by(pl.all()).len()
    return protected_marginal(summarise(counts["len"].cast(pl.Float64), counts["person"]))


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
    # Made-up values that say nothing of their row, not even by a gap, keep their order.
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
    """Number runs of drawn sizes, starting afresh in each outer run."""
    drawn_sizes = iter(np.nan_to_num(sizes.draw(rng.random(len(outer)))).clip(1).astype(int))
    ends = np.searchsorted(outer, outer, side="right")
    is_start, row = np.zeros(len(outer), dtype=bool), 0
    while row < len(outer):
        is_start[row] = True
        row = min(row + next(drawn_sizes), ends[row])
    return np.cumsum(is_start | alone) - 1
