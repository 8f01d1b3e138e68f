"""From values in the forms that they are read in to the literals that their database takes."""

import ipaddress
import json
import re
from collections.abc import Callable
from typing import Any

import polars as pl

from lookalike.io.sql_types import SqlType


def as_literals(cells: pl.Series, own: SqlType, type_: SqlType) -> pl.Series:
    """Spell text that was read as the type `own` for a column of a type that is in `LITERALS`.

    Text from a file that is not JSON may be a literal already, and is left as it is.
    """
    spell, distinct = LITERALS[type_.form], cells.drop_nulls().unique()
    if type_.is_json and not own.is_json:
        start = r'\{\s*"' if type_.form in ("range", "point") else r"\["
        distinct = distinct.filter(distinct.str.contains(rf"^\s*{start}"))
    return cells.replace(distinct, pl.Series(list(map(spell, distinct)), dtype=pl.String))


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
    "bits": lambda text: re.sub("[^01]", "0", re.sub("[3579]", "1", text)),  # made-up digits
    "inet": _address,
    "cidr": _network,
}
