"""The classical anonymisers. They blur the real rows, and so are baselines beside synthesis."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lookalike import io
from lookalike.columns import CategoryCodec, Draw, FreshCodec, build_codec
from lookalike.data import SourceTable, load_table
from lookalike.errors import LookalikeError, Notice, check_columns, listing, naming
from lookalike.masking.base import Masker, MaskingInput
from lookalike.masking.microaggregation import Microaggregation
from lookalike.masking.mondrian import Mondrian
from lookalike.masking.pram import PRAM
from lookalike.models import Run
from lookalike.records import named
from lookalike.schema import SchemaSource

__all__ = [
    "CAVEAT",
    "MASKERS",
    "PRAM",
    "Masked",
    "Masker",
    "Microaggregation",
    "Mondrian",
    "mask",
    "mask_described",
    "masker_named",
]

MASKERS: list[type[Masker]] = [Mondrian, Microaggregation, PRAM]
CAVEAT = "Masking is a baseline: each row is still one real person's, blurred. It is not synthetic."


@dataclass(frozen=True)
class Masked:
    """The blurred table, and the columns that were treated in each way."""

    table: io.Table
    columns: dict[str, list[str]]


def masker_named(name: str, settings: Mapping[str, object] | None = None) -> Masker:
    """Return the anonymiser of this name, with the given settings in place of its defaults."""
    return named(MASKERS, name, settings)


def mask(
    data: object,
    method: Masker | str = "mondrian",
    *,
    quasi: Iterable[str] | None = None,
    sensitive: str | None = None,
    schema: SchemaSource = None,
    seed: int | None = None,
    encoding: str | None = None,
) -> Any:
    """Blur the real rows, and return them in their order as the kind of frame that was given.

    Args:
        data: A path or a frame.
        method: An anonymiser's name, or its settings, such as `Mondrian(k=10)`.
        quasi: The quasi-identifiers: columns that could tell who a row is, as a list, an array or
            a pandas Index. By default, all columns but the sensitive column.
        sensitive: A column that is kept as it is, and that Mondrian's l and t protect.
        schema: A YAML file or a mapping that overrides what is inferred.
        seed: The same seed gives the same result.
        encoding: As for `fit`.

    >>> import polars as pl
    >>> import lookalike as ll
    >>> ages = pl.DataFrame({"age": [20, 21, 22, 23, 24, 60, 61, 62, 63, 64]})
    >>> with warnings.catch_warnings(action="ignore"):  # a notice that the rows are still real
    ...     ll.mask(ages, ll.Mondrian(k=5))["age"].to_list()
    [22, 22, 22, 22, 22, 62, 62, 62, 62, 62]
    """
    method = masker_named(method) if isinstance(method, str) else method
    real = load_table(io.encoded(data, encoding), schema)
    masked = mask_described(real, method, quasi, sensitive, seed)
    warnings.warn(CAVEAT, Notice, stacklevel=2)
    return io.to_frame(masked.table)


def mask_described(
    real: SourceTable,
    method: Masker,
    quasi: Iterable[str] | None,
    sensitive: str | None,
    seed: int | None,
) -> Masked:
    """Mask a table that is already read."""
    rng = Run.start(seed).generator("masking")
    with naming(real.table.path):
        frame, fresh = _without_identifiers(real, rng)
        given = [quasi] if isinstance(quasi, str) else [] if quasi is None else quasi
        chosen = list(dict.fromkeys(map(str, given)))
        check_columns([*chosen, *filter(None, [sensitive])], frame.columns, "You name")
        if sensitive in chosen:
            raise LookalikeError(f"{sensitive!r} cannot be both masked and the sensitive column.")
        if sensitive in fresh:
            raise LookalikeError(f"{sensitive!r} is made anew, so it cannot be the sensitive one.")
        names = [n for n in chosen or frame.columns if n != sensitive and n not in fresh]
        if not names:
            raise LookalikeError(f"There is nothing to mask: {listing(fresh)} are made anew.")
        blurred = method.apply(MaskingInput(real, frame, names, sensitive), rng)
    changed = [column.name for column in blurred]
    layout = real.table.layout.keeping(real.listable_levels(fresh))
    as_text = dict.fromkeys(changed if method.writes_ranges else [], pl.String())
    kept = [name for name in frame.columns if name not in (*changed, *fresh)]
    return Masked(
        replace(real.table, frame=frame.with_columns(blurred), layout=io.retyped(layout, as_text)),
        {"Masked": changed, "Made anew": fresh, "Real values kept": kept},
    )


def _without_identifiers(
    real: SourceTable, rng: np.random.Generator
) -> tuple[pl.DataFrame, list[str]]:
    """Redraw rare categories and regenerate identifiers, names and text.

    Return the rows and the names of the regenerated columns.
    """
    columns, fresh = [], []
    for column in real.table.frame:
        name = column.name
        with naming(f"Column {name!r}"):
            codec = build_codec(real.schema.column(name), real.summaries[name], real.schema.locale)
        if isinstance(codec, FreshCodec):
            fresh.append(name)
            draw = Draw(np.arange(len(column)), int(rng.integers(2**62)), rng)
            unlinked = codec.model_copy(update={"pool": None})
            column = unlinked.decode(codec.encode(column, rng), draw)
        elif isinstance(codec, CategoryCodec):
            column = codec.values.gather(codec.positions(column, rng))
        columns.append(column.alias(name))
    return pl.DataFrame(columns), fresh
