"""Identifiers that end in a number: 1042, P-00317, CA-2016-152156."""

import math
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.columns.makers.shape import Shape
from lookalike.hashing import scrambled
from lookalike.records import Record
from lookalike.summaries import Summary

LAST_NUMBER = "[0-9]+$"
HEADROOM = 10  # new numbers go among the real ones only if this many times as many would fit


class Serial(Record):
    """Distinct numbers `start + stride * i`, none of which is a real identifier.

    If the real numbers are sparse, the new numbers lie among them, with a remainder modulo `stride`
    that no real number has. Otherwise they count up from a round number above the real maximum.
    """

    type: Literal["serial"] = "serial"
    prefix: Shape | None = None
    width: int = 0
    start: int = 1
    stride: int = 1
    shuffled: int = 0  # the first `shuffled` numbers come in a random order
    limits: tuple[int, int] | None = None  # numbers above the second go on from the first

    @classmethod
    def learn(cls, texts: Summary, *, is_sample: bool = False) -> Self | None:
        """Learn the format, or return None unless nearly all texts end in a number.

        A sample of a table does not show which remainders are unused, so with `is_sample` the new
        numbers always count up from above the maximum.
        """
        is_serial = texts.counts["value"].str.contains(r"(^|\D)[0-9]{1,18}$")
        if is_serial.sum() < 0.98 * len(is_serial):
            return None
        texts = Summary(texts.counts.filter(is_serial), texts.least)
        digits = texts.values.str.extract(LAST_NUMBER, 0)
        prefixes = texts.map(lambda text: text.str.replace(LAST_NUMBER, ""))
        if len(prefixes.values) > digits.n_unique():  # the prefix identifies rows, not the number
            return None
        numbers = digits.cast(pl.Int64).to_numpy()
        least, greatest = int(numbers.min()), int(numbers.max())
        unit = 10 ** max(len(str(greatest - least)) - 1, 1)
        low, high = least // unit * unit, (greatest // unit + 1) * unit
        width = int(digits.str.len_chars().to_numpy().min())
        prefix = Shape.learn(prefixes) if any(prefixes.values) else None
        serial = cls(prefix=prefix, width=width, start=high + 1)
        stride, remainder = _unused_remainder(numbers - low)
        room = (high - low) // stride
        if is_sample or room < HEADROOM * len(numbers):
            return serial
        among = {"start": low + remainder, "stride": stride, "shuffled": _rounded_down(room)}
        return serial.model_copy(update=among)

    def within(self, low: int, high: int) -> Self:
        """Return the maker whose numbers leave a range only once they have used it up."""
        while math.gcd(high - low + 1, self.stride) > 1:  # so that no number comes twice
            high -= 1
        shuffled = self.shuffled if self.shuffled <= high - low else 0
        return self.model_copy(update={"limits": (low, high), "shuffled": shuffled})

    def make(self, numbers: Integers, seed: int) -> pl.Series:
        """The identifier of each row number."""
        steps = numbers
        if self.shuffled:
            places = len(str(self.shuffled)) - 1
            digits = scrambled(numbers, [10] * places + [self.shuffled // 10**places], seed)
            shuffled = sum(digit * 10**place for place, digit in enumerate(digits))
            steps = np.where(numbers < self.shuffled, shuffled, numbers)
        values = self.start + self.stride * steps
        if self.limits:
            low, size = self.limits[0], self.limits[1] - self.limits[0] + 1
            values = low + np.where(steps < size, (values - low) % size, steps)
        text = pl.Series(values).cast(pl.String).str.zfill(self.width)
        return self.prefix.make(numbers, seed, distinct=False) + text if self.prefix else text


def _unused_remainder(numbers: Integers) -> tuple[int, int]:
    """Find a small divisor, and a remainder modulo that divisor that none of the numbers has."""
    divisor = len(numbers) // 20 | 101
    while True:
        counts = np.bincount(numbers % divisor, minlength=divisor)
        if counts.min() == 0:
            return divisor, int(counts.argmin())
        divisor = divisor * 5 // 4 | 1


def _rounded_down(number: int) -> int:
    """The number with all digits but the first set to zero."""
    return number - number % 10 ** (len(str(number)) - 1)
