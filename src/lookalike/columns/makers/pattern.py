"""Texts that match a regular expression."""

import re
import string
from collections.abc import Callable
from functools import partial
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

import numpy as np

# A character comes from the alphabet of which the pattern allows the most, or else from the others.
ALPHABETS = (string.ascii_lowercase + string.digits, string.ascii_uppercase + string.digits)
OTHERS = "".join(map(chr, range(32, 0x500)))
Writer = Callable[[], str]


def matching(pattern: str, count: int, spare: int, rng: np.random.Generator) -> list[str]:
    """Make texts in which each part repeats up to `spare` times more often than it must.

    Anchors and assertions are passed over, so the caller must check the texts.

    >>> matching(r"^(ab){2}-[7]$", 1, 0, np.random.default_rng(0))
    ['abab-7']
    """
    try:
        tree = _parser.parse(pattern)
    except re.error:  # Polars has some classes that Python lacks
        return [""] * count

    def sequence(parts: Any) -> Writer:
        writers = [one(str(op), op, argument) for op, argument in parts]
        return lambda: "".join(write() for write in writers)

    def one(name: str, op: Any, argument: Any) -> Writer:
        if name == "SUBPATTERN":
            return sequence(argument[-1])
        if name == "BRANCH":
            branches = list(map(sequence, argument[1]))
            return lambda: branches[rng.integers(len(branches))]()
        if name.endswith("_REPEAT"):
            least, most, write = argument[0], argument[1], sequence(argument[2])
            times = partial(
                rng.integers, min(least + spare // 2, most), min(least + spare, most) + 1
            )
            return lambda: "".join(write() for _ in range(times()))
        if name == "LITERAL":
            return lambda: chr(argument)
        if name not in ("IN", "ANY", "NOT_LITERAL"):
            return str
        allowed = _compiler.compile(_parser.SubPattern(_parser.State(), [(op, argument)])).findall
        signs = max(map(allowed, ALPHABETS), key=len) or allowed(OTHERS) or [""]
        return lambda: signs[rng.integers(len(signs))]

    write = sequence(tree)
    return [write() for _ in range(count)]
