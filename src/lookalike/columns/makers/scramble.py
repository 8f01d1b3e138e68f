"""Randomness that is a function of a row's number, so that no earlier row is needed."""

from collections.abc import Sequence

import numpy as np

from lookalike.summaries import Floats, Integers

GOLDEN_GAMMA = 0x9E3779B97F4A7C15


def hashed(numbers: Integers, key: int) -> Integers:
    """A 62-bit hash of each number, by the SplitMix64 finaliser (Steele et al. 2014)."""
    x = numbers.astype(np.uint64) + np.uint64((key + 1) * GOLDEN_GAMMA % 2**64)
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB
    return ((x ^ (x >> 31)) >> 2).astype(np.int64)


def uniforms(numbers: Integers, key: int) -> Floats:
    """A uniform number in [0, 1) for each number."""
    return (hashed(numbers, key) >> 9) / 2**53


def scrambled(numbers: Integers, radices: Sequence[int], key: int) -> list[Integers]:
    """Digits in the given radices that look random, and differ for numbers below their product.

    Each digit is shifted by a hash of the digits before it, which can be undone in the same order.
    """
    digits, state = [], hashed(np.zeros_like(numbers), key)
    for radix in radices:
        numbers, digit = np.divmod(numbers, radix)
        digits.append((digit + state) % radix)
        state = hashed(state + digit, key)
    if len(digits) > 1:  # the first digit would go round in a short cycle
        shift = np.zeros_like(numbers)
        for digit in digits[1:]:
            shift = hashed(shift + digit, key)
        digits[0] = (digits[0] + shift) % radices[0]
    return digits
