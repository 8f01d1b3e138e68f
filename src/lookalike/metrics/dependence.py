"""How alike the relations between columns are."""

from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from scipy.special import entr

from lookalike.arrays import Floats, Integers
from lookalike.columns import to_numbers
from lookalike.metrics.encoding import Frame, UndefinedError, binned, is_number, on_tables, row_keys
from lookalike.metrics.marginals import code_variation

Nominal = Literal["cramer", "theil"]
MAX_TRIPLES = 1_000
MAX_CATEGORIES = 1_000


def _need_pairs(table: Frame) -> None:
    if table.width < 2:
        raise UndefinedError("The metric needs at least two columns.")


def _joint(a: Integers, b: Integers) -> Floats:
    """The shares of the pairs of codes, without empty rows or columns."""
    width = b.max() + 1
    shares = np.bincount(a * width + b, minlength=(a.max() + 1) * width).reshape(-1, width) / len(a)
    return shares[shares.any(axis=1)][:, shares.any(axis=0)]


def _cramer(joint: Floats, rows: int | None = None) -> float:
    """Cramer's V. Given the number of rows, it has Bergsma's (2013) correction of its bias."""
    expected = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    phi_squared, free = ((joint - expected) ** 2 / expected).sum(), np.array(joint.shape) - 1.0
    if rows and rows > 1:
        phi_squared, free = phi_squared - free.prod() / (rows - 1), free - free**2 / (rows - 1)
    return float(np.sqrt(max(phi_squared, 0) / free.min())) if free.min() > 0 else 0.0


def _theil(joint: Floats) -> float:
    """U(X | Y) = I(X; Y) / H(X), with X along the rows."""
    own, other = entr(joint.sum(axis=1)).sum(), entr(joint.sum(axis=0)).sum()
    return float((own + other - entr(joint).sum()) / own) if min(joint.shape) > 1 else 0.0


def _complete(a: np.ndarray, b: Floats) -> tuple[np.ndarray, Floats]:
    is_missing = np.isnan(a + b)
    return (a[~is_missing], b[~is_missing]) if is_missing.any() else (a, b)


def _pearson(a: Floats, b: Floats) -> float:
    """NaN if either is constant."""
    a, b = _complete(a, b)
    if len(a) < 2 or not np.ptp(a) or not np.ptp(b):
        return np.nan
    a, b = (a - a.mean()) / np.ptp(a), (b - b.mean()) / np.ptp(b)
    return float(np.vdot(a, b) / np.sqrt(np.vdot(a, a)) / np.sqrt(np.vdot(b, b)))


def _correlation_ratio(codes: Integers, values: Floats) -> float:
    """The square root of the share of a number's variance that lies between the categories."""
    codes, values = _complete(codes, values)
    if len(values) < 2 or not np.ptp(values):
        return 0.0
    values = (values - values.mean()) / np.ptp(values)
    between = np.bincount(codes, values) ** 2 / np.bincount(codes).clip(1)
    return float(np.sqrt(between.sum() / np.vdot(values, values)))


@on_tables
def associations(table: Frame, nominal: Nominal = "cramer") -> Floats:
    """The strength of each pair of columns, as a matrix.

    It is Pearson's r for two numbers, the correlation ratio for a category and a number, and for
    two categories the corrected Cramer's V or Theil's U(row | column). A row that lacks a number is
    left out of that number's pairs, and a constant column has 0 with all others.

    >>> import polars as pl
    >>> associations(pl.DataFrame({"x": [1, 2, 3], "y": [6, 4, 2]})).round(2).tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    numbers = [is_number(column) for column in table]
    arrays: list[np.ndarray] = [
        to_numbers(c) if is_number(c) else binned(c, top=MAX_CATEGORIES)[0] for c in table
    ]
    matrix = np.eye(table.width)
    for i, j in combinations(range(table.width), 2):
        a, b = (arrays[i], arrays[j]) if numbers[j] else (arrays[j], arrays[i])
        if numbers[i] or numbers[j]:
            measure = _pearson if numbers[i] and numbers[j] else _correlation_ratio
            matrix[i, j] = matrix[j, i] = measure(a, b)
        elif nominal == "cramer":
            matrix[i, j] = matrix[j, i] = _cramer(_joint(a, b), table.height)
        else:
            joint = _joint(arrays[i], arrays[j])
            matrix[i, j], matrix[j, i] = _theil(joint), _theil(joint.T)
    return np.nan_to_num(matrix)


@on_tables
def corr_dist(real: Frame, synthetic: Frame, nominal: Nominal = "cramer") -> float:
    """CorrDist: the Frobenius norm of the difference between the tables' `associations`.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": [1, 2, 3], "y": [1, 2, 3]})
    >>> round(corr_dist(real, real.with_columns(y=-pl.col("y"))), 2)  # sqrt(2^2 + 2^2)
    2.83
    """
    _need_pairs(real)
    return float(np.linalg.norm(associations(real, nominal) - associations(synthetic, nominal)))


def _joint_variations(cells: list[list[Integers]], sets: list[tuple[int, ...]]) -> list[float]:
    """The total variation of each set of columns, given each column's codes in both tables."""
    sizes = [max(ours.max(), theirs.max()) + 1 for ours, theirs in cells]

    def joint(columns: tuple[int, ...], side: int) -> Integers:
        codes = cells[columns[0]][side]
        for column in columns[1:]:
            codes = codes * sizes[column] + cells[column][side]
        return codes

    return [code_variation(joint(columns, 0), joint(columns, 1)) for columns in sets]


@on_tables
def pair_errors(real: Frame, synthetic: Frame) -> dict[tuple[str, str], float]:
    """The total variation of each pair of columns, with numbers cut at the real deciles.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": ["a", "b"], "y": ["a", "b"]})
    >>> pair_errors(real, pl.DataFrame({"x": ["a", "b"], "y": ["a", "a"]}))
    {('x', 'y'): 0.5}
    """
    _need_pairs(real)
    cells = [binned(a, b) for a, b in zip(real, synthetic, strict=True)]
    errors = _joint_variations(cells, list(combinations(range(real.width), 2)))
    return dict(zip(combinations(real.columns, 2), errors, strict=True))


class Accuracy(NamedTuple):
    """The accuracy of single columns, pairs and triples. NaN if the table has too few columns."""

    univariate: float
    bivariate: float
    trivariate: float


@on_tables
def binned_accuracy(real: Frame, synthetic: Frame) -> Accuracy:
    """MOSTLY AI's accuracy: 1 minus the mean total variation of sets of binned columns.

    The bins are the real deciles, or the 10 most common categories that occur at least 5 times. At
    most 1,000 triples are taken, at random. A score well above a holdout's suggests copying.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": [0, 1], "y": [0, 1]})
    >>> binned_accuracy(real, pl.DataFrame({"x": [0, 1], "y": [1, 0]}))
    Accuracy(univariate=1.0, bivariate=0.0, trivariate=nan)
    """
    cells = [binned(a, b, top=10, least=5) for a, b in zip(real, synthetic, strict=True)]
    scores = []
    for size in (1, 2, 3):
        sets = list(combinations(range(real.width), size))
        if size == 3:
            sets = [sets[i] for i in np.random.default_rng(0).permutation(len(sets))[:MAX_TRIPLES]]
        scores.append(float(1 - np.mean(_joint_variations(cells, sets))) if sets else np.nan)
    return Accuracy(*scores)


@on_tables
def pair_trends(real: Frame, synthetic: Frame, least_r: float = 0.5, least_v: float = 0.3) -> float:
    """SDMetrics' Column Pair Trends, over the pairs that are related in the real table. 1 is best.

    Two numbers count if |r| is above `least_r`, and score 1 - |r_real - r_synthetic| / 2. Other
    pairs count if Cramer's V is above `least_v`, and score 1 less their total variation, with a
    number cut evenly over each table's own range. That makes it blind to shifts and scales.

    >>> import polars as pl
    >>> real = pl.DataFrame({"x": [1, 2, 3], "y": [1, 2, 3]})
    >>> round(pair_trends(real, pl.DataFrame({"x": [1, 2, 3], "y": [1, 3, 1]})), 2)
    0.5
    """
    pairs = list(zip(real, synthetic, strict=True))
    numbers = {i: (to_numbers(a), to_numbers(b)) for i, (a, b) in enumerate(pairs) if is_number(a)}
    cells = [
        [_even_bins(x) for x in numbers[i]] if i in numbers else _all_categories(*pair)
        for i, pair in enumerate(pairs)
    ]
    scores = []
    for i, j in combinations(range(real.width), 2):
        if i in numbers and j in numbers:
            if abs(r := _pearson(numbers[i][0], numbers[j][0])) > least_r:
                scores.append(1 - abs(r - _pearson(numbers[i][1], numbers[j][1])) / 2)
        elif not least_v or _cramer(_joint(cells[i][0], cells[j][0])) > least_v:
            scores.append(1 - _joint_variations([cells[i], cells[j]], [(0, 1)])[0])
    if np.isnan(scores).all():
        raise UndefinedError("No pair of columns is strongly enough related.")
    return float(np.nanmean(scores))


def _even_bins(values: Floats) -> Integers:
    """Bin as `np.histogram_bin_edges` does, which refuses a range too narrow for its floats."""
    known = values[~np.isnan(values)]
    low, high = (known.min(), known.max()) if len(known) else (0, 1)
    margin = 0.5 * (low == high)
    return np.digitize(values, np.linspace(low - margin, high + margin, 11))


def _all_categories(real: pl.Series, other: pl.Series) -> list[Integers]:
    keys = row_keys(real.to_frame(), other.to_frame())
    are_few = max(map(np.max, keys)) < MAX_CATEGORIES
    return keys if are_few else binned(real, other, top=MAX_CATEGORIES)
