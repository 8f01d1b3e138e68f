"""Find each child's parent by the values of a key."""

import polars as pl

from lookalike.arrays import Integers
from lookalike.io import cast_like

NO_PARENT, ORPHAN = -1, -2


def parent_rows(child: pl.DataFrame, parent: pl.DataFrame) -> Integers:
    """For each child row, return the index of the parent row with the same key.

    The result is `NO_PARENT` where the key is missing, and `ORPHAN` where no parent row has it.
    """
    ours, theirs = {}, {}
    for name, pair in enumerate(zip(child, parent, strict=True)):
        if pair[0].dtype != pair[1].dtype:
            pair = cast_like(pair[0], pl.String()), cast_like(pair[1], pl.String())
        ours[str(name)], theirs[str(name)] = pair
    keys = list(ours)
    listed = pl.DataFrame(theirs).with_row_index("row").unique(keys, keep="first")
    found = pl.DataFrame(ours).join(listed, on=keys, how="left", maintain_order="left")
    missing = pl.when(pl.any_horizontal(pl.col(keys).is_null())).then(NO_PARENT).otherwise(ORPHAN)
    return found.select(pl.col("row").cast(pl.Int64).fill_null(missing)).to_series().to_numpy()
