"""Find linear combinations of terms that are constant, apart from rounding and typos."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from lookalike.arrays import Floats, Integers, standard_deviation
from lookalike.rules.evidence import MIN_CHANCE_VIOLATIONS, TYPO_SHARE

# These are judgements. Every candidate is then checked as a rule.
MAX_RESIDUAL = 0.06  # as a share of a term's standard deviation
SPARE_ROWS = 20  # beyond one for each term
MAX_TERMS = 40
SIGNIFICANCE = 6  # the standard errors that a weight needs
TRIMMINGS = 6


class Relation(NamedTuple):
    """sum(weights * terms) is constant. `errors` are the weights' relative standard errors."""

    terms: Integers
    weights: Floats
    errors: Floats


def relations(
    values: Floats, noise: Floats, accepts: Callable[[Relation], bool] = lambda _: True
) -> Iterator[Relation]:
    """Search values (row, term), each of which rounding may have moved by its `noise`.

    Each term is regressed on the independent terms before it, with the sweep operator (Goodnight
    1979). Exact relations come first, so that a part that is nearly always zero is not taken for a
    typo. Then outlying rows are trimmed, which works best if the term with the typos comes last in
    its relation. So the terms are ordered by kurtosis, and then by how well the rest explain them.
    """
    rows, terms = _complete(values)
    if len(terms) < 2:
        return
    values, noise = values[rows][:, terms], noise[rows][:, terms]
    scales = standard_deviation(values)
    scores, noise = np.asfortranarray((values - values.mean(axis=0)) / scales), noise / scales
    order, correlations = np.arange(len(terms)), scores.T @ scores / len(scores)
    kurtosis = np.square(scores**2).mean(axis=0)
    for turn, typos in enumerate((0, TYPO_SHARE, TYPO_SHARE)):
        swept, independent = correlations[order][:, order], list[int]()
        for k, term in enumerate(order.tolist()):
            slopes = swept[independent, k]
            strongest = np.argsort(-np.abs(slopes))[:MAX_TERMS]
            used, found = order[independent][strongest], None
            if _is_promising(scores, term, used, slopes[strongest], typos, swept[k, k]):
                found = _fitted(scores, noise, term, used, typos)
            if found:
                found = Relation(
                    terms[found.terms], found.weights / scales[found.terms], found.errors
                )
            if found and accepts(found):
                yield found
            elif swept[k, k] > 1e-12:
                row = swept[k] / swept[k, k]
                swept -= np.outer(swept[:, k], row)
                swept[k] = row
                independent.append(k)
        order = order[independent]
        explained = (
            np.linalg.pinv(correlations[order][:, order], hermitian=True).diagonal() if turn else 0
        )
        order = order[np.argsort(explained if turn else kurtosis[order], kind="stable")]


def _complete(values: Floats) -> tuple[np.ndarray, Integers]:
    """Choose the terms that vary, leaving out any whose missing values cost too many rows."""
    known, rows, terms = ~np.isnan(values), np.ones(len(values), dtype=bool), list[int]()
    for term in np.argsort(-known.sum(axis=0), kind="stable"):
        if (rows & known[:, term]).sum() >= max(len(terms) + SPARE_ROWS, len(values) // 10):
            rows &= known[:, term]
            terms.append(int(term))
    if not terms:
        return rows, np.zeros(0, dtype=np.int64)
    kept = values[rows][:, sorted(terms)]
    varies = (kept != np.median(kept, axis=0)).sum(axis=0) >= MIN_CHANCE_VIOLATIONS
    return rows, np.sort(terms)[varies]


def _is_promising(
    scores: Floats, term: int, used: Integers, slopes: Floats, typos: float, variance: float
) -> bool:
    """Tell whether the residuals are small, or with typos, whether a few rows make up most."""
    if variance < MAX_RESIDUAL**2 or not typos or not len(used):
        return bool(len(used)) and variance < MAX_RESIDUAL**2
    residuals = scores[:, term] - scores[:, used] @ slopes
    return bool((np.abs(residuals) < 0.6 * variance**0.5).mean() > 0.85)


def _fitted(
    scores: Floats, noise: Floats, term: int, used: Integers, typos: float
) -> Relation | None:
    """Fit by trimmed least squares, drop the insignificant terms, and check what is left."""
    target, kept = scores[:, term], np.ones(len(scores), dtype=bool)
    for turn in range(TRIMMINGS + 3):
        design = np.column_stack([scores[:, used], np.ones(len(scores))])
        rows = design[kept]
        inverse = np.linalg.inv(rows.T @ rows + 1e-10 * np.eye(len(used) + 1))
        slopes = inverse @ (rows.T @ target[kept])
        residuals = np.abs(target - design @ slopes)
        deviation = (
            max((residuals[kept] ** 2).sum() / max(kept.sum() - len(slopes), 1), 1e-12) ** 0.5
        )
        errors = (
            deviation * np.sqrt(np.abs(inverse.diagonal()[:-1])) / (np.abs(slopes[:-1]) + 1e-300)
        )
        inside = residuals <= 2 * np.quantile(residuals, 1 - 1.5 * typos) + 1e-7 if typos else kept
        if turn < TRIMMINGS and (inside != kept).any():
            kept = inside
        elif deviation > MAX_RESIDUAL * target[kept].std() or errors.min() > 1 / SIGNIFICANCE:
            return None
        elif errors.max() > 1 / SIGNIFICANCE:
            used = used[errors < max(1 / SIGNIFICANCE, errors.max() / 100 * (turn < 2))]
        else:
            slack = 2 * (noise[:, term] + noise[:, used] @ np.abs(slopes[:-1])) + 1e-6
            if (residuals > slack).mean() > typos:
                return None
            return Relation(np.r_[used, term], np.r_[slopes[:-1], -1], np.r_[errors, 0])
    return None
