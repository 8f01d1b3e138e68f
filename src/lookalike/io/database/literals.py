"""From values in the forms that they are read in, back to those that their database takes."""

import ipaddress
import json
import re
from collections.abc import Callable
from typing import Any

import polars as pl

from lookalike.io.sql_types import EARLIEST, LATEST, SqlType

MADE_UP_BYTES = 8
ENDS = {  # what the earliest and the latest stand-in stand for
    "postgresql": ("-infinity", "infinity"),
    "duckdb": ("-infinity", "infinity"),
    "mysql": ("0000-00-00", "9999-12-31"),
}


def stored(column: pl.Series, type_: SqlType, engine: str, first_row: int = 0) -> pl.Series:
    """Convert a whole column that was read as `type_`, to write it to a column of that same type.

    Bytes come as `Binary`, and are made up from the number of each row. Arrays, sets, ranges and
    points become the database's literals. Times become text if they include a stand-in.
    """
    if type_.is_cut_off:
        return column.clear(len(column))
    if type_.form in ("bytes", "hex"):
        return _bytes(column, type_, first_row)
    if engine != type_.engine or engine not in ENDS:
        return column
    if type_.engine == "postgresql" and type_.form == "bits":  # new ones may have any digits
        return column.cast(pl.String).str.replace_all("[3579]", "1").str.replace_all("[^01]", "0")
    if write := LITERALS.get(type_.form):
        distinct = column.cast(pl.String).drop_nulls().unique()
        literals = pl.Series([write(cell) for cell in distinct], dtype=pl.String)
        return column.cast(pl.String).replace(distinct, literals)
    if column.dtype in (pl.Date, pl.Datetime):
        return _with_ends(column, *ENDS[engine])
    if type_.required and type_.name in ("Float", "Double", "Numeric") and column.has_nulls():
        return column.cast(pl.Float64).fill_null(float("nan"))  # which is what was read as missing
    return column


def _bytes(column: pl.Series, type_: SqlType, first_row: int) -> pl.Series:
    if type_.form == "hex":
        text = column.cast(pl.String)
        return text.str.decode("hex", strict=False).fill_null(text.cast(pl.Binary))
    size = min(type_.size or MADE_UP_BYTES, MADE_UP_BYTES)
    rows = range(first_row, first_row + len(column))
    cells = [(row % 256**size).to_bytes(size) if type_.required else None for row in rows]
    return pl.Series(column.name, cells, pl.Binary)


def _with_ends(times: pl.Series, earliest: str, latest: str) -> pl.Series:
    is_early, is_late = (
        (times.dt.date() == end.date()).fill_null(False) for end in (EARLIEST, LATEST)
    )
    if not (is_early | is_late).any():
        return times
    return times.dt.to_string("iso").set(is_early, earliest).set(is_late, latest)


def _quoted(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _array(value: object) -> str:
    r"""Write PostgreSQL's literal of an array.

    >>> print(_array([[1, None], ['a "b"', "NULL"]]))
    {{"1",NULL},{"a \"b\"","NULL"}}
    """
    if isinstance(value, list):
        return "{" + ",".join(map(_array, value)) + "}"
    return "NULL" if value is None else _quoted(value)


def _range(value: dict[str, Any]) -> str:
    """Write a range. Its ends are put in order, since they may have been drawn apart."""
    bounds, ends = value.get("bounds") or "[)", [value.get("lower"), value.get("upper")]
    if bounds == "empty":
        return bounds
    lower, upper = (
        "" if end is None else _quoted(end)
        for end in (ends if None in ends else sorted(ends, key=_order))
    )
    return f"{bounds[0]}{lower},{upper}{bounds[-1]}"


def _order(end: Any) -> tuple[int, Any]:
    return {"-infinity": -1, "infinity": 1}.get(end, 0), end


def _address(text: str) -> str:
    """Bring the numbers of a new address into their ranges.

    >>> _address("300.1.02.3/40"), _address("::1/999")
    ('44.1.2.3/32', '::1/128')
    """
    address, slash, prefix = text.partition("/")
    if is_four := re.fullmatch(r"\d+(\.\d+){3}", address):
        address = ".".join(str(int(number) % 256) for number in address.split("."))
    if prefix.isdecimal():
        prefix = str(min(int(prefix), 32 if is_four else 128))
    return address + slash + prefix


def _network(text: str) -> str:
    """Clear the bits beyond a network's prefix. Other text is left for the database to refuse.

    >>> _network("10.1.2.3/16")
    '10.1.0.0/16'
    """
    try:
        return str(ipaddress.ip_network(_address(text), strict=False))
    except ValueError:
        return text


def _parsed(text: str, kind: type[Any]) -> Any:
    """Read a JSON list or object. Text that was made up in place of one counts as an empty one."""
    try:
        value = json.loads(text)
    except ValueError:
        return kind()
    return value if isinstance(value, kind) else kind()


LITERALS: dict[str | None, Callable[[str], str]] = {
    "array": lambda text: _array(_parsed(text, list)),
    "set": lambda text: ",".join(map(str, _parsed(text, list))),
    "range": lambda text: _range(_parsed(text, dict)),
    "ranges": lambda text: "{" + ",".join(map(_range, _parsed(text, list))) + "}",
    "point": lambda text: "({},{})".format(*(_parsed(text, dict).get(n) or 0 for n in "xy")),
    "inet": _address,
    "cidr": _network,
}
