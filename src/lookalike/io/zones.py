"""Time zones that Arrow holds and Polars does not, such as the fixed offset +05:30.

Inside lookalike another zone stands in for each. Arrow stores a timestamp as an instant in UTC, so
changing its zone, in either direction, never changes the instant.
"""

from collections.abc import Mapping
from functools import cache

import polars as pl
import pyarrow as pa

from lookalike.errors import LookalikeError

# Named zones without daylight saving, whose clocks have shown these offsets since 1986 or earlier.
STAND_INS = {
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+09:30": "Australia/Darwin",
    "-09:30": "Pacific/Marquesas",
}


def foreign_zones(schema: pa.Schema) -> dict[str, str]:
    """Return the zone of each column whose zone Polars refuses or renames."""
    zones = {field.name: getattr(field.type, "tz", None) for field in schema}
    return {name: zone for name, zone in zones.items() if zone and _stand_in(zone) != zone}


def to_polars(arrow: pa.Table) -> pl.DataFrame:
    """Convert an Arrow table, with a stand-in for each foreign zone."""
    stand_ins = {name: _stand_in(zone) for name, zone in foreign_zones(arrow.schema).items()}
    arrow = with_zones(arrow, stand_ins)
    return pl.DataFrame([_series(name, arrow[name]) for name in arrow.column_names])


def _series(name: str, values: pa.ChunkedArray) -> pl.Series:
    try:
        return pl.Series(name, values)
    except pl.exceptions.ComputeError as error:  # such as a foreign zone inside a list
        raise LookalikeError(
            f"Column {name!r} has the type {values.type}, which cannot be read. Convert any times "
            "inside it to UTC, or drop it."
        ) from error


def with_zones(arrow: pa.Table, zones: Mapping[str, str]) -> pa.Table:
    """Give the named timestamp columns other zones."""
    for position, field in enumerate(arrow.schema):
        if field.name in zones and pa.types.is_timestamp(field.type):
            zoned = arrow[position].cast(pa.timestamp(field.type.unit, zones[field.name]))
            arrow = arrow.set_column(position, field.name, zoned)
    return arrow


@cache
def _stand_in(zone: str) -> str:
    """Return Polars' name for a zone, or else a zone with the same clock times, or else UTC."""
    try:
        return str(pl.Series(pa.array([], pa.timestamp("us", zone))).to_arrow().type.tz)
    except pl.exceptions.ComputeError:
        return STAND_INS.get(zone, "UTC")
