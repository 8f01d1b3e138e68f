"""Arrow's columns of bytes, which are held as text: UUIDs, JSON and plain UTF-8."""

import uuid
from collections.abc import Mapping

import polars as pl
import pyarrow as pa

from lookalike.errors import LookalikeError
from lookalike.io.table import BinaryType

ARROW_TYPES: dict[BinaryType, pa.DataType] = {
    "uuid": pa.uuid(),
    "16 bytes": pa.binary(16),
    "json": pa.json_(),
    "text": pa.binary(),
}
UUID_GROUPS = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"


def types_in(schema: pa.Schema) -> dict[str, BinaryType]:
    """The type of each column of bytes. Bytes of no particular type are taken for text."""
    known = {str(type_): name for name, type_ in ARROW_TYPES.items()}
    return {f.name: known.get(str(f.type), "text") for f in schema if _is_binary(f.type, known)}


def _is_binary(type_: pa.DataType, known: Mapping[str, BinaryType]) -> bool:
    is_plain = type_ in (pa.large_binary(), pa.binary_view())
    return is_plain or str(type_) in known or pa.types.is_fixed_size_binary(type_)


def as_text(
    frame: pl.DataFrame, types: Mapping[str, BinaryType], *, strict: bool = True
) -> pl.DataFrame:
    """Decode the columns of bytes. Invalid UTF-8 is refused if `strict`, and else replaced."""
    return frame.with_columns(_decoded(frame[name], types[name], strict) for name in types)


def _decoded(column: pl.Series, type_: BinaryType, strict: bool) -> pl.Series:
    if isinstance(column.dtype, pl.BaseExtension):
        column = column.ext.storage()
    if type_ in ("uuid", "16 bytes"):
        return column.bin.encode("hex").str.replace(UUID_GROUPS, "$1-$2-$3-$4-$5")
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError as error:
        if not strict:
            return pl.Series(
                column.name, [v.decode(errors="replace") if v else None for v in column]
            )
        raise LookalikeError(
            f"Column {column.name!r} holds bytes that are neither text nor UUIDs. "
            "Drop the column, or store it as hexadecimal text."
        ) from error


def restored(frame: pl.DataFrame, types: Mapping[str, BinaryType]) -> pa.Table:
    """Convert a frame to Arrow, with its columns of bytes in the types that they came in."""
    table = frame.to_arrow()
    for index, column in enumerate(frame):
        if column.dtype == pl.String and (type_ := types.get(column.name)):
            values = _uuid_bytes(column) if type_ in ("uuid", "16 bytes") else column
            table = table.set_column(index, column.name, _cast(values, ARROW_TYPES[type_]))
    return table


def _cast(values: pl.Series, type_: pa.DataType) -> pa.Array:
    return values.to_arrow().cast(getattr(type_, "storage_type", type_)).cast(type_)


def _uuid_bytes(texts: pl.Series) -> pl.Series:
    """Encode UUIDs. Any other text, such as a rare value's stand-in, gets a UUID of its own."""
    digits = texts.str.replace_all("-", "", literal=True)
    others = digits.filter(~digits.str.contains("^[0-9a-fA-F]{32}$")).unique()
    made = {text: uuid.uuid5(uuid.NAMESPACE_OID, text).hex for text in others}
    return digits.replace(made).str.decode("hex")
