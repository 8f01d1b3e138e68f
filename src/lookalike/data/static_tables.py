"""Tables whose rows a model holds: the public ones as they were written, and stand-ins."""

from dataclasses import replace

import numpy as np
import polars as pl

from lookalike import io
from lookalike.schema import Column, Kind
from lookalike.schema.infer import MANY_LEVELS


def as_written(table: io.Table, text: pl.DataFrame) -> io.Table:
    """Keep the original text in each column of a typed table that would be written differently."""
    spellings = {
        name: spelling
        for name, spelling in table.layout.spellings.items()
        if spelling.write(table.frame[name]).equals(text[name].cast(pl.String))
    }
    frame = table.frame.with_columns(column for column in text if column.name not in spellings)
    return replace(
        table, frame=frame, layout=table.layout.model_copy(update={"spellings": spellings})
    )


def kinds(table: io.Table) -> dict[str, Column]:
    """Describe a public table's columns other than its keys. The dtypes alone settle the kinds."""

    def kind(values: pl.Series) -> Kind:
        if values.dtype.is_numeric() or values.dtype.is_temporal():
            return "number" if values.dtype.is_numeric() else "time"
        return "category" if values.n_unique() <= MANY_LEVELS else "text"

    keys = [*table.layout.keys.primary_key, *table.layout.keys.referring]
    return {n: Column(kind=kind(table.frame[n])) for n in table.layout.dtypes if n not in keys}


def packed(frame: pl.DataFrame) -> np.ndarray:
    """Turn rows into the bytes of an Arrow file, which a model file can hold."""
    return np.frombuffer(frame.write_ipc(None).getvalue(), dtype=np.uint8)


def unpacked(array: np.ndarray) -> pl.DataFrame:
    """Read rows from the bytes that `packed` gave."""
    return pl.read_ipc(array.tobytes())
