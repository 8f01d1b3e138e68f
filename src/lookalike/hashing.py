"""Random numbers computed from a row's number, so that rows can be generated in any order."""

from collections.abc import Sequence

import numpy as np

from lookalike.arrays import Floats, Integers

GOLDEN_GAMMA = 0x9E3779B97F4A7C15


def hashed(numbers: Integers, seed: int) -> Integers:
    """A 62-bit hash of each number, by the SplitMix64 finaliser (Steele et al. 2014)."""
    x = numbers.astype(np.uint64) + np.uint64((seed + 1) * GOLDEN_GAMMA % 2**64)
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB
    return ((x ^ (x >> 31)) >> 2).astype(np.int64)


def uniforms(numbers: Integers, seed: int) -> Floats:
    """A uniform number in [0, 1) for each number."""
    return (hashed(numbers, seed) >> 9) / 2**53


def scrambled(numbers: Integers, radices: Sequence[int], seed: int) -> list[Integers]:
    """Map numbers to random-looking digits in mixed radices, one-to-one below their product.

    Each digit is shifted by a hash of the digits before it. The shifts can be undone in the same
    order, which makes the map one-to-one.
    """
    digits, state = [], hashed(np.zeros_like(numbers), seed)
    for radix in radices:
        numbers, digit = np.divmod(numbers, radix)
        digits.append((digit + state) % radix)
        state = hashed(state + digit, seed)
    if len(digits) > 1:  # otherwise the first digit would repeat with a short period
        shift = np.zeros_like(numbers)
        for digit in digits[1:]:
            shift = hashed(shift + digit, seed)
        digits[0] = (digits[0] + shift) % radices[0]
    return digits
