"""The joins that the real values allow, whether or not a key is known for them.

The search is independent of the inference of keys, so that it can find the keys which that missed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from lookalike.evaluation.results import Score
from lookalike.evaluation.split import Split
from lookalike.metrics.encoding import subsample
from lookalike.schema.headers import MEASURES, Header
from lookalike.schema.keys import parent_rows

# These are judgements.
PROBED_ROWS = 200  # of each column, which are looked up in every unique column
LEAST_JOINED = 0.5  # the share of a column's values that must lie in the unique column
DENSE = 0.25  # whole numbers that fill this share of their range hold small counts by chance
# The share of such numbers that a column must span if it is named as some key, and if it is not
KEY_SPREAD, OTHER_SPREAD = 0.25, 0.9
FEWEST_DISTINCT = 20  # values of a column that nothing but its values shows to be a key
TOLERATED_LOSS = 0.05  # of the rows, where the real rows do not all join either


class Join(NamedTuple):
    """A column of the table `child`, whose values lie in the unique column `to` of a `table`."""

    child: str
    column: str
    table: str
    to: str

    def __str__(self) -> str:
        return f"{self.child}({self.column}) -> {self.table}({self.to})"

    def score(self, train: Split, synthetic: Split) -> Score:
        """Compare the shares of real and of synthetic rows that join."""

        def joins(rows: Split) -> np.ndarray:
            child, parent = rows.frames[self.child][self.column], rows.frames[self.table][self.to]
            return parent_rows(child.to_frame(), parent.to_frame()) >= 0

        values = train.frames[self.child][self.column]
        return joined_score(joins(train), joins(synthetic), values.to_frame())


def joined_score(real: np.ndarray, synthetic: np.ndarray, keys: pl.DataFrame) -> Score:
    """Score the rows that fail to join beyond the real share, given flags of those that join.

    Real rows with the same `keys` join or fail together, so the share varies as if each distinct
    key were one draw.
    """
    share, rows = float(real.mean()), len(synthetic)
    value = float(synthetic.mean()) if rows else share
    weights = keys.drop_nulls().to_struct().unique_counts().to_numpy() / keys.height
    noise = np.sqrt(share * (1 - share) * ((weights**2).sum() + 1 / max(rows, 1)))
    # However few the keys are, a join that loses half of its rows is not put down to chance.
    return Score(
        value, share, (share - value - TOLERATED_LOSS) * rows, min(noise, share / 7) * rows
    )


def joins_without_key(train: Split) -> list[Join]:
    """Find the columns that are in no foreign key, and mostly lie in a unique column.

    Whole numbers lie in many counters, so only the counter that suits them best is taken.
    """
    columns = list(_joinable(train))
    unique = [(name, own) for name, own in columns if 1 < own.n_unique() == len(own)]
    probed = [(name, own) for name, own in columns if own.n_unique() > 1]
    if not (unique and probed):
        return []
    found: dict[object, Join] = {}
    for child, parent, spread in _inclusions([c for _, c in probed], [c for _, c in unique]):
        (name, column), (table, to) = probed[child], unique[parent]
        join = Join(name, column.name, table, to.name)
        is_counter = to.dtype.is_integer() and _is_dense(to)
        is_second_key = name == table and column.n_unique() == len(column)
        if not is_second_key and (not is_counter or _suits_counter(join, column, spread)):
            slot = child if is_counter else join
            if slot not in found or _is_named(join) > _is_named(found[slot]):
                found[slot] = join
    return sorted(found.values())


def _joinable(train: Split) -> Iterator[tuple[str, pl.Series]]:
    """Yield the present values of each column of whole numbers or text that is in no foreign key.

    A column that the schema calls a number is an amount, and is left out.
    """
    for name, table in train.real.tables.items():
        layout, declared = table.table.layout, train.real.declared.table(name)
        for column in train.frames[name]:
            is_free = column.name in layout.dtypes and column.name not in layout.keys.referring
            is_amount = declared.column(column.name).stated_kind == "number"
            if (
                is_free
                and not is_amount
                and (column.dtype.is_integer() or column.dtype == pl.String)
            ):
                yield name, column.drop_nulls()


def _inclusions(probed: list[pl.Series], unique: list[pl.Series]) -> list[tuple[int, int, float]]:
    """List the pairs of columns, by number, of which the first mostly lies in the second.

    With each pair comes the share of the second's ordered values that the first spans. Pairs that
    join more rows and span more come first.
    """
    probes = pl.concat(
        subsample(column.cast(pl.String).to_frame("value"), PROBED_ROWS)["value"]
        .value_counts(normalize=True)
        .with_columns(child=number)
        for number, column in enumerate(probed)
    )
    index = pl.concat(
        column.sort()
        .cast(pl.String)
        .to_frame("value")
        .with_columns(parent=number, place=pl.int_range(pl.len()) / (pl.len() - 1))
        for number, column in enumerate(unique)
    )
    share, spread = pl.col("proportion"), pl.col("place").max() - pl.col("place").min()
    return (
        index.join(probes, on="value")
        .group_by("child", "parent")
        .agg(share.sum().round(6), spread)
        .filter(share >= LEAST_JOINED)
        .sort(-share * pl.col("place"), "child", "parent")
        .select("child", "parent", "place")
        .rows()
    )


def _is_dense(values: pl.Series) -> bool:
    numbers = values.to_numpy()
    return len(numbers) > DENSE * (float(numbers.max()) - float(numbers.min()))


def _is_named(join: Join) -> bool:
    """Whether a column's name ends as the unique column's does, or begins its table's name."""
    ours, theirs, table = (Header.of(name).words for name in (join.column, join.to, join.table))
    if not (ours and theirs and table):
        return False
    is_bare = len(theirs) == 1 and Header.of(join.to).is_identifier  # as `id`, which says nothing
    return table[-1].startswith(ours[0]) if is_bare else ours[-2:] == theirs[-2:]


def _suits_counter(join: Join, column: pl.Series, spread: float) -> bool:
    """Whether whole numbers lie in a counter for a better reason than that both are small."""
    if column.n_unique() == len(column) and _is_dense(column):  # it is a counter itself
        return _is_named(join)
    header = Header.of(join.column)
    if header.is_identifier or join.column.lower().endswith("key"):
        return _is_named(join) or spread >= KEY_SPREAD
    is_varied = column.n_unique() >= FEWEST_DISTINCT and not header.has(MEASURES)
    return _is_named(join) or (is_varied and spread >= OTHER_SPREAD)
