"""IPv4 and IPv6 addresses, and networks in CIDR notation."""

import ipaddress
import re
import socket
from functools import partial
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.columns.makers.common import Common, thinned, where
from lookalike.hashing import hashed, scrambled
from lookalike.records import Record
from lookalike.schema.standards import IP, PORT
from lookalike.summaries import Summary

KEPT_BYTES = {4: 2, 6: 4}  # at most, of a common prefix; more would point at one office or home
ANY_PORT = ":"
OCTETS = pl.Series(range(256)).cast(pl.String)


class Network(Record):
    """Generates addresses of the real versions, mask lengths and common networks.

    Each of the `kinds` is a version, a mask or port, whether the bits after the mask are zero, and
    a hexadecimal prefix. So `4|/24|net|0a01` stands for the networks 10.1.x.0/24.

    The bits after the prefix are a one-to-one function of the row number. Once they run out, the
    prefix is given up byte by byte.
    """

    type: Literal["network"] = "network"
    kinds: Common
    is_upper: bool
    is_exploded: bool  # whether IPv6 addresses keep their zeros

    @classmethod
    def learn(cls, texts: Summary) -> Self:
        """Learn from texts of which nearly all are addresses."""
        texts = thinned(texts)
        texts = where(texts, IP.passes(texts.counts["value"]))
        sixes = texts.values.filter(texts.values.str.contains(":"))
        ports = texts.map(lambda values: values.str.extract(PORT, 2)).common["value"]
        kind = partial(_kind, ports=set(ports))
        kinds = texts.map(lambda values: pl.Series(list(map(kind, values)), dtype=pl.String))
        steps = [partial(_shortened, kept=kept) for kept in range(max(KEPT_BYTES.values()), -1, -1)]
        is_six = 2 * len(sixes) > len(texts.values)
        return cls(
            kinds=Common.learn(kinds, steps, "6||host|" if is_six else "4||host|"),
            is_upper=2 * sixes.str.contains("[A-F]").sum() > len(sixes),
            is_exploded=2 * sixes.str.contains(r"(^|:)0[\da-fA-F]").sum() > len(sixes) / 2,
        )

    def make(self, numbers: Integers, seed: int) -> pl.Series:
        """Generate an address for each row number."""
        made = pl.Series([""]).new_from_index(0, len(numbers))
        for kind, rows in self.kinds.groups(numbers, seed):
            version, mask, role, prefix = kind.split("|")
            size = 4 if version == "4" else 16
            bits = int(mask[1:]) if role == "net" else 8 * size
            octets = _octets(numbers[rows], seed, bytes.fromhex(prefix), bits, size)
            written = self._written(octets) + mask
            if mask == ANY_PORT:
                written += pl.Series(1024 + hashed(numbers[rows], seed) % 64_512).cast(pl.String)
            made.scatter(rows, written)
        return made.str.to_uppercase() if self.is_upper else made

    def _written(self, octets: Integers) -> pl.Series:
        if octets.shape[1] == 4:
            parts = (OCTETS.gather(column) for column in octets.T)
            return pl.select(pl.concat_str(parts, separator=".")).to_series()
        packed = map(bytes, octets.astype(np.uint8))
        if self.is_exploded:
            return pl.Series([address.hex(":", 2) for address in packed])
        return pl.Series([socket.inet_ntop(socket.AF_INET6, address) for address in packed])


def _kind(text: str, ports: set[str]) -> str:
    mask = text[text.index("/") :] if "/" in text else ""
    if with_port := re.match(PORT, text):
        text, mask = with_port[1], with_port[2] if with_port[2] in ports else ANY_PORT
    address = ipaddress.ip_interface(text)
    is_network = "/" in text and address.ip == address.network.network_address
    kept = KEPT_BYTES[address.version]
    if is_network:  # two bytes of a network are made up
        kept = min(kept, max(address.network.prefixlen // 8 - 2, 0))
    role = "net" if is_network else "host"
    return f"{address.version}|{mask}|{role}|{address.packed[:kept].hex()}"


def _shortened(kinds: pl.Series, kept: int) -> pl.Series:
    return kinds.str.extract(rf"^.*\|\w{{0,{2 * kept}}}", 0)


def _octets(numbers: Integers, seed: int, prefix: bytes, bits: int, size: int) -> Integers:
    """Draw addresses as (row, byte), in which all but the first `bits` bits are zero."""
    widths = np.clip(bits - 8 * np.arange(size), 0, 8).tolist()
    octets = np.zeros((len(numbers), size), dtype=np.int64)
    octets[:, : len(prefix)] = list(prefix)
    # The last free byte takes the lowest digit of the row number, and so on.
    state, left = np.zeros_like(numbers), numbers
    if bits >= 16:  # otherwise the last byte would count up
        low, high = scrambled(numbers, [256, 256], seed)
        left = numbers >> 16 << 16 | high << 8 | low
    for at in reversed(range(size)):
        radix = 2 ** widths[at]
        left, digit = np.divmod(left, radix)
        if at >= len(prefix):
            (digit,) = scrambled(digit + state, [radix], seed + at)
            state = hashed(state + digit, seed)
        octets[:, at] = (octets[:, at] + (digit << 8 - widths[at])) % 256
    return octets
