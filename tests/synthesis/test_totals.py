"""A parent's total is found at its own precision, despite typos, and never by chance."""

import numpy as np
import polars as pl
import pytest

from lookalike.data.links import Link
from lookalike.io import ForeignKey
from lookalike.synthesis.relational.totals import Total

PARENTS = 1000
OWNERS = np.repeat(np.arange(PARENTS), 3)
LINK = Link.of(ForeignKey(columns=("id",), table="parent", to=("id",)), "child", [])


def sums(values):
    return np.bincount(OWNERS, values)


def found(total, **columns):
    child = pl.DataFrame({LINK.row_column: OWNERS, **columns})
    parent = pl.DataFrame({LINK.count_column: np.bincount(OWNERS), "total": total})
    return [own.factors for own in Total.find(LINK, child, parent, list(columns), ["total"])]


def test_small_unrelated_values_do_not_add_up(rng):
    parts = rng.uniform(1e-5, 2e-4, len(OWNERS))
    assert not found(rng.uniform(0.003, 0.004, PARENTS).round(5), a=parts)
    assert not found(np.zeros(PARENTS), a=parts)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("decimals", [0, 2, 8])
def test_a_sum_is_found_at_the_precision_of_its_total(rng, decimals, dtype):
    parts = rng.uniform(0, 100, len(OWNERS)) / 10**decimals
    assert found(sums(parts).round(decimals).astype(dtype), a=parts) == [["a"]]


@pytest.mark.parametrize(("typos", "expected"), [(20, [["a"]]), (100, [])])
def test_a_few_typos_are_allowed(rng, typos, expected):
    parts = rng.uniform(0, 100, len(OWNERS))
    assert found(sums(parts).round(2) + 9 * (np.arange(PARENTS) < typos), a=parts) == expected


def test_zeros_that_agree_prove_no_sum(rng):
    parts = rng.uniform(1, 100, len(OWNERS)) * (OWNERS < 25)
    assert found(sums(parts), a=parts) == [["a"]]
    assert not found(sums(parts) * (np.arange(PARENTS) < 10), a=parts)


def test_an_exact_sum_wins_over_a_near_one(rng):
    prices, counts = rng.uniform(1, 100, len(OWNERS)), 1 + (OWNERS < 10)
    assert found(sums(prices * counts), a=prices, b=counts) == [["a", "b"]]
