"""Fidelity metrics: how closely the synthetic table matches the real table."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lookalike import metrics
from lookalike.arrays import Floats
from lookalike.evaluation.data import Depth, EvaluationData, cached
from lookalike.evaluation.results import (
    NAN,
    Compute,
    Measure,
    MetricResult,
    Score,
    versus_holdout,
    with_reference,
)
from lookalike.metrics.encoding import Frame, is_number, subsample

MAX_QUADRATIC_ROWS = 5_000  # the row limit for metrics whose cost is quadratic in the rows


class Errors(NamedTuple):
    """The error of each column, or of each pair of columns, against the training rows."""

    names: list[Any]
    synthetic: Floats
    holdout: Floats  # NaN if there is no holdout
    chance: Floats  # the expected error of a real sample of the same size as the synthetic table
    unit: float  # the scale of sampling error for n and m rows: sqrt(design effect * (1/n + 1/m))

    def mean(self, noise: float) -> Score:
        """Score the mean error, with a standard error of `noise` times `unit`."""
        value = self.synthetic.mean()
        return Score(value, self.holdout.mean(), value - self.chance.mean(), noise * self.unit)

    def worst(self, noise: float) -> Score:
        """Score the largest error, with a standard error of `noise` times `unit`."""
        value, names = self.synthetic.max(), self.names[self.synthetic.argmax()]
        score = Score(value, self.holdout.max(), value - self.chance.max(), noise * self.unit)
        return score._replace(subject=" and ".join(map(repr, np.ravel(names).tolist())))


def _errors(
    data: EvaluationData,
    metric: Callable[[Frame, Frame], Mapping[Any, float]],
    part: Callable[[Frame], Frame],
) -> Errors:
    """Apply `metric` to the rows and columns that `part` selects from each table.

    The error that sampling alone causes is measured on the holdout, or between two halves of the
    training rows if there is no holdout. It is then rescaled to the size of the synthetic table.
    """
    train, synthetic = part(data.train), part(data.synthetic)
    if data.held_out is not None:
        first, second = train, part(data.holdout)
    else:
        half = data.real.choose(data.train.height // 2, np.random.default_rng(0))
        first, second = (part(data.train.filter(rows)) for rows in (half, ~half))
    errors, baseline = metric(train, synthetic), np.array([*metric(first, second).values()])
    unit, baseline_unit = (
        np.sqrt(1 / a.height + 1 / b.height) for a, b in ((train, synthetic), (first, second))
    )
    return Errors(
        names=list(errors),
        synthetic=np.array([*errors.values()]),
        holdout=baseline * (NAN if data.held_out is None else 1),
        chance=baseline * unit / baseline_unit,
        unit=unit * data.design_effect**0.5,
    )


@cached
def column_errors(data: EvaluationData) -> Errors:
    """Return the marginal error of each column, for the synthetic rows and the holdout."""
    return _errors(data, metrics.column_errors, data.sampled)


@cached
def pair_errors(data: EvaluationData) -> Errors:
    """Return the error of each pair of columns, for the synthetic rows and the holdout."""
    return _errors(data, metrics.pair_errors, data.narrowed)


def rank_associations(table: Frame) -> Floats:
    """Return the association matrix, with numbers replaced by ranks to resist outliers."""
    return metrics.associations(Frame([c.rank() if is_number(c) else c for c in table]))


def _worst_association(data: EvaluationData) -> list[Score]:
    if len(data.names) < 2:
        raise metrics.UndefinedError("This metric needs at least two columns.")

    def worst_difference(real: Frame, other: Frame) -> dict[tuple[str, str], float]:
        # Skip nearly constant columns, whose associations vary widely by chance.
        varying = [
            c.count() - c.drop_nulls().unique_counts().to_numpy().max(initial=0) >= 50 for c in real
        ]
        differences = np.abs(rank_associations(real) - rank_associations(other))
        differences *= np.outer(varying, varying)
        first, second = np.unravel_index(differences.argmax(), differences.shape)
        return {(real.columns[first], real.columns[second]): differences.max()}

    return [_errors(data, worst_difference, data.narrowed).worst(0.9)]


def _detection(data: EvaluationData, learner: Any = "trees") -> list[Score]:
    """Score a classifier that separates synthetic rows from holdout rows.

    Without a holdout, the training rows are used instead, and copied rows then lower the AUC.
    """
    has_holdout = data.held_out is not None
    real = data.held_out if data.held_out is not None else data.real.frame

    def auc(other: Frame) -> tuple[float, float]:
        rows = min(real.height, other.height, data.learned_rows)
        tables, groups = [subsample(real, rows), subsample(other, rows)], None
        real_people, other_people = map(data.people, tables)
        if real_people is not None:
            others = np.arange(rows) if other_people is None else other_people
            groups = np.r_[real_people, rows + others]
        first, second = map(data.comparable, tables)
        noise = np.sqrt(data.design_effect / (3 * rows))
        return metrics.detection_auc(first, second, learner, groups), noise

    value, noise = auc(data.given)
    (score,) = with_reference(value, lambda: auc(data.real.frame)[0] if has_holdout else NAN)
    return [score._replace(excess=value - np.fmax(score.reference, 0.5), noise=noise)]


def notes(results: Mapping[str, MetricResult]) -> list[str]:
    """Point out a detection AUC far below 0.5, which looks good but indicates copied rows."""
    score = results["detection_auc"].score
    if score.value < 0.45 - 3 * score.noise:
        return [
            "The detection AUC is well under 0.5: many synthetic rows are nearly the same as "
            "real rows."
        ]
    return []


def _equal_sample(data: EvaluationData, table: Frame) -> Frame:
    """Subsample `table` to a size common to all tables, for metrics that depend on the size."""
    return subsample(table, min(MAX_QUADRATIC_ROWS, *filter(None, data.sizes.values())))


def _on_holdout(metric: Callable[[EvaluationData, Frame], Any]) -> Compute:
    """Wrap a metric that tests on the holdout, with the training rows as its reference."""
    return lambda data: with_reference(
        metric(data, data.synthetic), lambda: metric(data, data.train)
    )


def _vrate(data: EvaluationData, rows: Frame) -> float:
    return metrics.vrate(data.sampled(data.holdout), data.sampled(rows))


def _kde(data: EvaluationData, rows: Frame) -> float:
    return metrics.kde_log_likelihood(
        data.sampled(data.train), _equal_sample(data, rows), subsample(data.holdout, 900)
    )


def _inception(data: EvaluationData) -> list[Score]:
    candidates = [*data.real.targets, *data.train.columns[::-1]]
    labels = [name for name in candidates if data.train.schema.get(name) == pl.String]
    if not labels:
        raise metrics.UndefinedError("This metric needs a categorical column.")
    return versus_holdout(partial(metrics.inception_score, label=labels[0]), _equal_sample)(data)


def _feature_distances(data: EvaluationData) -> list[Score]:
    features = metrics.learned_features(_equal_sample(data, data.train))

    def distances(real: Frame, other: Frame) -> tuple[float, float]:
        a, b = features(real), features(other)
        return metrics.frechet_distance(a, b), metrics.kernel_distance(a[::3], b[::3])

    return versus_holdout(distances, _equal_sample)(data)


_brief, _usual, _all = (partial(Measure, "fidelity", depth) for depth in Depth)
# The standard errors given to `mean` and `worst` in this file are judgements, not derived values.
MEASURES = [
    _brief(
        lambda data: [column_errors(data).mean(0.3), column_errors(data).worst(0.5)],
        "column_error | Column error, mean | share of rows misplaced",
        "worst_column_error | Column error, worst | lower is better",
    ),
    _brief(
        lambda data: [pair_errors(data).mean(0.3)],
        "pair_error | Pair error, mean | share of rows misplaced",
    ),
    _brief(
        _worst_association, "worst_association_gap | Association error, worst | lower is better"
    ),
    _brief(_detection, "detection_auc | Detection AUC | 0.5 is undetectable"),
    _usual(
        versus_holdout(metrics.kolmogorov), "kolmogorov | Kolmogorov distance | lower is better"
    ),
    _usual(
        versus_holdout(metrics.wasserstein),
        "wasserstein | Wasserstein distance | in standard deviations; lower is better",
    ),
    _usual(
        versus_holdout(metrics.total_variation),
        "total_variation | Total variation | lower is better",
    ),
    _usual(
        versus_holdout(metrics.missing_gap),
        "missing_gap | Error in the share of missing values, worst | lower is better",
    ),
    _usual(
        versus_holdout(metrics.corr_dist, EvaluationData.narrowed),
        "corr_dist | CorrDist, with Cramer's V | lower is better",
    ),
    _usual(
        versus_holdout(metrics.column_shapes),
        "column_shapes | Column shapes, as in SDMetrics | 1 is best",
    ),
    _usual(
        versus_holdout(metrics.pair_trends, EvaluationData.narrowed),
        "pair_trends | Pair trends, as in SDMetrics | 1 is best",
    ),
    _usual(
        versus_holdout(metrics.binned_accuracy, EvaluationData.narrowed),
        "accuracy_univariate | Binned accuracy, columns | well above the reference suggests "
        "copying",
        "accuracy_bivariate | Binned accuracy, pairs | as for columns",
        "accuracy_trivariate | Binned accuracy, triples | as for columns",
    ),
    _usual(_on_holdout(_vrate), "vrate | Vrate error of the quantiles | lower is better"),
    _all(
        versus_holdout(partial(metrics.corr_dist, nominal="theil"), EvaluationData.narrowed),
        "corr_dist_theil | CorrDist, with Theil's U | lower is better",
    ),
    _all(
        partial(_detection, learner="logistic"),
        "detection_auc_logistic | Detection AUC, logistic | detects only differences in means",
    ),
    _all(
        versus_holdout(metrics.pmse, _equal_sample),
        "pmse | Propensity MSE | lower is better",
        "pmse_ratio | Propensity MSE ratio | fresh rows give about 2",
    ),
    _all(
        versus_holdout(metrics.alpha_beta, _equal_sample),
        "alpha_precision | Alpha-precision | 1 is best",
        "beta_recall | Beta-recall | well above 0.5 suggests copying",
        "authenticity | Authenticity | well below 0.5 suggests copying",
    ),
    _all(
        versus_holdout(metrics.density_coverage, _equal_sample),
        "density | Density | 1 is ideal",
        "coverage | Coverage | about 0.97 is ideal",
    ),
    _all(
        _on_holdout(_kde),
        "kde_log_likelihood | Kernel log-likelihood of the holdout | higher is better",
    ),
    _all(
        _inception,
        "inception_score | Inception Score | best at the reference",
        "inception_sharpness | Inception sharpness | best at the reference",
        "inception_diversity | Inception diversity | best at the reference",
    ),
    _all(
        _feature_distances,
        "fid | Frechet distance (FID) | lower is better",
        "kid | Kernel distance (KID) | 0 is ideal",
    ),
]
