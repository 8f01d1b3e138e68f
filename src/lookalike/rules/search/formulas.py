"""Find columns that are linear forms of others, or products of their powers."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.rules.derived import SINGLE_PRECISION, Derived, spread
from lookalike.rules.evidence import Evidence
from lookalike.rules.language import Expression, call, chained, column, constant, evaluate
from lookalike.rules.search.constants import digits, roundest
from lookalike.rules.search.regression import SPARE_ROWS, Relation, relations

MOST_PAIRED = 10  # columns, up to which the product or the sum of each two is a term too
PAIRED_ROWS = 400  # on which so many terms are searched
MOST_POWER = 3


def formulas(evidence: Evidence) -> Iterator[Iterator[Derived]]:
    """Find forms such as `a + 60 * b`, `100 * a / b`, `a * b + c` and `a / (a + b)`."""
    numbers = list(map(column, evidence.names("number")))
    dates = [column(n) for n in evidence.names("time") if evidence.frame[n].dtype == pl.Date]
    yield from linear_forms(evidence, numbers + dates)
    yield from _products(evidence, numbers)
    values = evidence.matrix(numbers)
    is_share = np.sum((values < 0) | (values >= 1), axis=0) == 0
    shares = [own for own, is_one in zip(numbers, is_share, strict=True) if is_one]
    if 0 < len(shares) <= MOST_PAIRED:  # discounts and taxes
        others = [own for own in numbers if own not in shares]
        yield from _products(evidence, [call(op, 1, s) for s in shares for op in "-+"] + others)
    pairs = list(combinations(numbers, 2))
    if 2 < len(numbers) <= MOST_PAIRED and len(values) > 2 * (len(pairs) + SPARE_ROWS):
        yield from linear_forms(
            evidence, [call("*", *pair) for pair in pairs] + numbers, PAIRED_ROWS
        )
        yield from _products(evidence, [call("+", *pair) for pair in pairs] + numbers, PAIRED_ROWS)


def linear_forms(
    evidence: Evidence, terms: Sequence[Expression], rows: int | None = None
) -> Iterator[Iterator[Derived]]:
    """Find the columns that are linear forms of other terms, in all or in the first `rows`."""
    values = evidence.matrix(terms)
    for relation in relations(values[:rows], _noise(evidence, terms, values[:rows])):
        yield _solved_sums(evidence, terms, values, relation)


def _products(
    evidence: Evidence, terms: Sequence[Expression], rows: int | None = None
) -> Iterator[Iterator[Derived]]:
    """Find products as linear forms of logarithms."""
    values = evidence.matrix(terms)
    sizes = np.where(values == 0, np.nan, np.abs(values))[:rows]
    for relation in relations(
        np.log(sizes), _noise(evidence, terms, sizes) / sizes, _has_simple_powers
    ):
        yield _solved_products(evidence, terms, values, relation)


def _has_simple_powers(relation: Relation) -> bool:
    powers = 6 * relation.weights / np.abs(relation.weights).min()
    return np.allclose(powers, 3 * np.round(powers / 3), rtol=0.05) and np.abs(powers).max() < 40


def _noise(evidence: Evidence, terms: Sequence[Expression], values: Floats) -> Floats:
    """Bound the rounding error of each value. A compound term is taken to be exact."""
    units = [evidence.grid(term.name).unit / 2 if term.name else 0 for term in terms]
    return np.array(units) + np.abs(values) * SINGLE_PRECISION


def _targets(
    terms: Sequence[Expression], values: Floats, relation: Relation
) -> Iterator[tuple[int, Floats]]:
    """Yield the place of each bare column in a relation, with the weights that solve for it.

    A whole number that would need rounding comes last. Otherwise the term that varies most comes
    first, since a model would blur a small difference of large terms.
    Of two that vary alike, such as a start and an end, the one that is a sum comes first.
    """
    sizes = np.abs(relation.weights) * [spread(values[:, term]) for term in relation.terms]
    is_whole = np.sum(values[:, relation.terms] % 1 > 0, axis=0) == 0

    def rank(place: int) -> tuple[float, ...]:
        negatives = (relation.weights * relation.weights[place] > 0).sum()
        size = -np.nanmedian(values[:, relation.terms[place]])
        weights = relation.weights / relation.weights[place]
        stays_whole = is_whole.all() and np.allclose(weights, np.round(weights), rtol=0.01, atol=0)
        share = min(sizes[place] / sizes.max(), 0.8)
        return is_whole[place] and not stays_whole, -share, negatives, size

    names = [name for term in relation.terms for name in terms[term].columns]
    bare = [i for i, term in enumerate(relation.terms) if names.count(str(terms[term].name)) == 1]
    for place in sorted(bare, key=rank):
        yield place, -relation.weights / relation.weights[place]


def _solved_sums(
    evidence: Evidence, terms: Sequence[Expression], values: Floats, relation: Relation
) -> Iterator[Derived]:
    is_date = [evaluate(terms[t], evidence.sample).dtype == pl.Date for t in relation.terms]
    for place, weights in _targets(terms, values, relation):
        if abs(weights @ is_date) > 0.01 * np.abs(weights) @ is_date:  # dates only subtract
            return
        target, errors = (
            relation.terms[place],
            4 * (relation.errors + relation.errors[place]) + 1e-7,
        )
        parts = [
            (_simplest(weight, error), terms[term])
            for term, weight, error in sorted(zip(relation.terms, weights, errors, strict=True))
            if term != target
        ]
        rest = values[:, target] - evaluate(_sum(parts), evidence.sample).numbers
        name = str(terms[target].name)
        if offset := _typical(
            rest, evidence.grid(name).unit / 2 + 1e-7 * np.nanstd(values[:, target])
        ):
            parts.append((float(np.sign(offset)), constant(abs(offset))))
        yield Derived.of(name, _sum(parts), evidence)


def _solved_products(
    evidence: Evidence, terms: Sequence[Expression], values: Floats, relation: Relation
) -> Iterator[Derived]:
    ways = []
    for place, weights in _targets(terms, values, relation):
        target, powers = relation.terms[place], np.round(2 * weights) / 2
        if np.abs(powers).max() > MOST_POWER or not np.allclose(powers, weights, rtol=0.05):
            continue
        parts = [
            (p, terms[t])
            for t, p in sorted(zip(relation.terms, powers, strict=True))
            if t != target
        ]
        above, below = (
            [own if abs(p) == 1 else call("^", own, abs(p)) for p, own in parts if p * sign > 0]
            for sign in (1, -1)
        )
        product = chained("/", [chained("*", above or [constant(1)]), *below])
        with np.errstate(all="ignore"):
            factor = _typical(values[:, target] / evaluate(product, evidence.sample).numbers, 0)
        if abs(factor - 1) > 1e-6:
            product = chained("/", [chained("*", [constant(factor), *above]), *below])
        ways.append(Derived.of(str(terms[target].name), product, evidence))
    # A count is seldom computed from a rate, and a rounded result does not give back its factors.
    yield from sorted(
        ways, key=lambda way: (way.grids[way.target].decimals == 0, _misses(way, evidence))
    )


def _misses(rule: Derived, evidence: Evidence) -> float:
    """Return the share of the rows that a rule gives another last digit, to the nearest tenth."""
    real = evidence.sample[rule.target].numbers
    return round(1 - np.isclose(rule.compute(evidence.sample), real).mean(), 1)


def _typical(values: Floats, negligible: float) -> float:
    """Return a round number at the centre of values that are nearly constant."""
    values = values[np.isfinite(values)]
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9]) if len(values) else np.zeros(3)
    reach = 3 * (high - low) / max(len(values), 1) ** 0.5 + 1e-7 * abs(middle)
    return 0 if abs(middle) < negligible else roundest(middle - reach, middle + reach)


def _simplest(weight: float, error: float) -> float:
    """Round a weight within its relative error, or round its reciprocal if that is shorter."""
    direct, inverse = (
        roundest(*sorted([w * (1 - error), w * (1 + error)])) for w in (weight, 1 / weight)
    )
    return 1 / inverse if inverse and digits(inverse) < digits(direct) else direct


def _sum(parts: list[tuple[float, Expression]]) -> Expression:
    """Write a weighted sum with its positive terms first, and a common weight outside."""
    if (
        len(parts) > 1
        and len(sizes := {abs(weight) for weight, _ in parts}) == 1
        and sizes - {0, 1}
    ):
        return _scaled(sizes.pop(), _sum([(np.sign(weight), term) for weight, term in parts]))
    (weight, term), *others = sorted(parts, key=lambda part: part[0] < 0)
    total = _scaled(weight, term)
    for weight, term in others:
        total = call("+" if weight > 0 else "-", total, _scaled(abs(weight), term))
    return total


def _scaled(weight: float, term: Expression) -> Expression:
    if abs(weight) == 1:
        return term if weight > 0 else call("negative", term)
    if weight and digits(inverse := float(f"{1 / weight:.12g}")) < digits(weight):
        return call("/", term, inverse)
    return call("*", weight, term)
