"""Fitting linear, logistic, Poisson and Cox models with statsmodels."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, stats

from lookalike.arrays import Flags, Floats, Integers
from lookalike.evaluation.analysis.design import Sample
from lookalike.metrics import UndefinedError

MAX_STEPS = 60
# Under separation, a standard error grows without bound beside that of a linear model.
MAX_ERROR_RATIO = 1_000
SEPARATED = "it has no finite estimate, because it predicts the outcome perfectly (separation)"
ABSENT = "no row has this level"
ALIASED = "a level that it is compared with is missing, or other terms determine it"
NOT_CONVERGED = "the fit did not converge"


@dataclass(frozen=True)
class Estimate:
    """A coefficient with its standard error and 95% interval, or the reason why it has none."""

    value: float = math.nan
    error: float = math.nan
    low: float = math.nan
    high: float = math.nan
    reason: str = ""


@dataclass(frozen=True)
class Fit:
    """An estimate for each column of a design matrix."""

    estimates: list[Estimate]
    inflation: Floats  # each sandwich standard error over the model's own, and at least 1


def independent(matrix: Floats) -> Flags:
    """Flag the columns that are no linear combination of earlier columns."""
    reduced = np.asarray(np.linalg.qr(matrix / _scales(matrix), mode="r"))
    basis, kept = np.zeros((len(reduced), 0)), []
    for column in reduced.T:
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)  # a second pass removes the rounding error of the first
        kept.append(is_new := np.linalg.norm(rest) > 1e-9 * np.linalg.norm(column))
        if is_new:
            basis = np.c_[basis, rest / np.linalg.norm(rest)]
    return np.array(kept)


def fit(family: str, sample: Sample, people: Integers | None = None) -> Fit:
    """Fit a model, or raise `UndefinedError`. A Cox model's intercept is left without a value."""
    matrix, outcome = sample.matrix, sample.outcome
    if len(matrix) <= matrix.shape[1]:
        raise UndefinedError("there are fewer usable rows than the coefficients need")
    if not np.ptp(outcome) and not (family == "cox" and outcome.all()):
        raise UndefinedError("the outcome does not vary")
    if family == "poisson" and outcome.min() < 0:
        raise UndefinedError("a count is negative")
    if sample.time is not None and sample.time.min() < 0:
        raise UndefinedError("a time is negative")
    scales, used = _scales(matrix), independent(matrix)
    scaled = matrix / scales
    reasons = np.full(len(used), "", dtype=object)
    if not used.all():
        weights = np.linalg.lstsq(scaled[:, used], scaled[:, ~used])[0]
        reasons[used] = np.where(np.abs(weights).max(axis=1) > 1e-6, ALIASED, "")
        reasons[~used] = np.where(matrix[:, ~used].any(axis=0), ALIASED, ABSENT)
    if not used[1:].any():
        raise UndefinedError("no term varies")
    if family == "cox":
        used[0], reasons[0], scaled = False, ALIASED, scaled - scaled.mean(axis=0)
    scaled = scaled[:, used]
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # separation and convergence are checked here instead
        try:
            values, errors, robust = _solve(family, scaled, sample, people)
        except (ValueError, linalg.LinAlgError) as error:
            raise UndefinedError(NOT_CONVERGED) from error
        inflation = np.ones(len(used))
        inflation[used] = np.fmax(robust / errors, 1)
    if family != "linear":
        linear = np.linalg.norm(np.linalg.pinv(np.linalg.qr(scaled, mode="r")), axis=1)
        reasons[np.flatnonzero(used)[~(errors < MAX_ERROR_RATIO * linear)]] = SEPARATED
    elif errors.max() < 1e-10 * outcome.std():
        raise UndefinedError("the terms determine the outcome exactly")
    quantile = stats.t.ppf(0.975, len(scaled) - used.sum() if family == "linear" else np.inf)
    estimates = [Estimate(reason=reason) for reason in reasons]
    for index, value, spread in zip(np.flatnonzero(used), values, errors, strict=True):
        if not reasons[index]:
            numbers = np.array(
                [value, spread, value - quantile * spread, value + quantile * spread]
            )
            estimates[index] = Estimate(*(numbers / scales[index]).tolist())
    return Fit(estimates, inflation)


def _scales(matrix: Floats) -> Floats:
    scales = np.sqrt(np.square(matrix).mean(axis=0))
    return np.where(scales > 0, scales, 1)


def _solve(
    family: str, matrix: Floats, sample: Sample, people: Integers | None
) -> tuple[Floats, Floats, Floats]:
    """Return the coefficients, the model's standard errors, and errors clustered by person."""
    from statsmodels.duration.hazard_regression import PHReg
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    people = np.arange(len(matrix)) if people is None else np.unique(people, return_inverse=True)[1]
    if family == "cox":
        model = PHReg(sample.time, matrix, status=sample.outcome, ties="efron")
        values, covariance = _newton(model, matrix.shape[1])
        errors = np.sqrt(np.diag(covariance))
        return values, errors, errors * np.sqrt(np.bincount(people)[people].mean())
    link = {"linear": families.Gaussian, "logit": families.Binomial, "poisson": families.Poisson}
    model = GLM(sample.outcome, matrix, family=link[family]())
    result = model.fit(maxiter=MAX_STEPS)
    if not (result.converged or family == "linear") or not np.isfinite(result.params).all():
        raise UndefinedError(NOT_CONVERGED)
    influence = model.score_obs(result.params, scale=result.scale) @ result.cov_params()
    robust = [np.linalg.norm(np.bincount(people, column)) for column in influence.T]
    return result.params, result.bse, np.array(robust)


def _newton(model: Any, size: int) -> tuple[Floats, Floats]:
    """Maximise a likelihood by Newton's method, halving each step that would overshoot."""
    values = np.zeros(size)
    likelihood = model.loglike(values)
    for _ in range(MAX_STEPS):
        covariance, score = np.linalg.inv(-model.hessian(values)), model.score(values)
        step = covariance @ score
        if abs(score @ step) < 1e-8:
            return values + step, covariance
        for _ in range(MAX_STEPS):
            if math.isfinite(reached := model.loglike(values + step)) and reached >= likelihood:
                break
            step /= 2
        values, likelihood = values + step, reached
    raise UndefinedError(NOT_CONVERGED)
