"""Round numbers for the constants of found rules, which are easy to read and are nobody's value."""

import math

import numpy as np
import polars as pl

from lookalike.columns import from_numbers
from lookalike.rules.language import Expression, constant


def roundest(low: float, high: float) -> float:
    """Return the number with the fewest significant digits from `low` to `high`.

    >>> roundest(2487, 2512), roundest(0.4531, 0.4538), roundest(-3, 8)
    (2500.0, 0.4535, 0.0)
    """
    if low <= 0 <= high:
        return 0.0
    middle = (low + high) / 2
    first = math.ceil(math.log10(max(abs(low), abs(high))))
    for power in range(first, first - 15, -1):
        for unit in (10.0**power, 10.0**power / 2):
            if low <= (number := round(round(middle / unit) * unit, 1 - power)) <= high:
                return float(number)
    return float(middle)


def cut_between(below: float, above: float, dtype: pl.DataType) -> Expression:
    """Return a round constant c with `below` < c <= `above`. A date is written as a text."""
    if dtype == pl.Date:
        days = from_numbers(np.arange(below + 1, above + 1), dtype)
        return constant(str(days[int(np.argmin(days.dt.day()))]))
    return constant(roundest(below + (above - below) * 1e-6, above))


def digits(number: float) -> int:
    """Count a number's significant digits."""
    return len(np.format_float_positional(abs(number)).replace(".", "").strip("0"))
