"""The threshold on undeclared categories, against the exact distribution of its noise."""

import math
from decimal import Decimal
from itertools import product

import opendp.prelude as dp
import polars as pl
import pytest

from lookalike.private import Budget
from lookalike.private.ledger import Ledger, rho_for, threshold_for


def exact_tail(sigma, start):
    """P(Z >= start), summed from the definition of the discrete Gaussian to 28 digits."""
    reach = start + math.ceil(12 * sigma)
    weights = [(-((z / Decimal(sigma)) ** 2) / 2).exp() for z in range(reach + 1)]
    return sum(weights[start:]) / (2 * sum(weights) - 1)


def partitions(rows):
    """Every way in which one person's rows can be spread over keys."""
    if not rows:
        return {()}
    return {tuple(sorted((n, *rest))) for n in range(1, rows + 1) for rest in partitions(rows - n)}


@pytest.mark.parametrize("cap", [1, 2, 5])
@pytest.mark.parametrize("delta", [0.01, 1e-9, 1e-20])
def test_the_keys_of_one_person_come_out_within_delta(cap, delta):
    for epsilon, share in product([0.5, 1, 2.55, 6, 14.9, 15, 100], [0.55, 0.1]):
        sigma = cap / math.sqrt(2 * share * rho_for(epsilon, delta / 2))
        threshold = threshold_for(sigma, cap, delta / 2)
        chance = {n: exact_tail(sigma, threshold - n) for n in range(1, cap + 1)}
        assert max(sum(chance[n] for n in counts) for counts in partitions(cap)) <= delta / 2


@pytest.mark.parametrize("sigma", [1.468, 7.943, 30])
def test_the_threshold_is_at_most_one_higher_than_it_must_be(sigma):
    assert exact_tail(sigma, threshold_for(sigma, 1, 5e-10) - 1 - 2) > 5e-10


def test_opendp_releases_a_count_that_equals_the_threshold():
    dp.enable_features("contrib")
    space = dp.map_domain(dp.atom_domain(T=str), dp.atom_domain(T=dp.i64))
    metric = dp.l02inf_distance(dp.absolute_distance(T=dp.i64))
    noiseless = dp.m.make_gaussian_threshold(space, metric, 1e-3, 5)
    assert noiseless({"under": 4, "at": 5, "over": 6}) == {"at": 5, "over": 6}


def test_lone_keys_come_out_as_often_as_the_exact_probability_says():
    """The noise is not seeded, so the tolerance is five standard errors."""
    people, delta = 30_000, 0.01
    ledger = Ledger(pl.DataFrame({"x": map(str, range(people))}), 1, Budget(2.55, delta), 1)
    found, sigma = ledger.keys("keys", lambda rows: rows["x"], 0.55 * ledger.rho)
    expected = people * float(exact_tail(sigma, threshold_for(sigma, 1, delta / 2) - 1))
    assert len(found) == pytest.approx(expected, abs=5 * expected**0.5)
    assert len(found) < people * delta / 2


def test_a_delta_below_the_precision_of_floats_has_a_threshold():
    ledger = Ledger(pl.DataFrame({"x": ["common"] * 500 + ["rare"]}), 1, Budget(5, 1e-20), 1)
    assert list(ledger.keys("keys", lambda rows: rows["x"], ledger.rho / 2)[0]) == ["common"]
