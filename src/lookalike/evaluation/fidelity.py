"""The measures of how alike the tables are."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lookalike import metrics
from lookalike.evaluation.figures import NAN, Figure, Measure, Score, beside, both
from lookalike.evaluation.study import Depth, Study, shared
from lookalike.metrics.encoding import Frame, is_number, some
from lookalike.summaries import Floats

HEAVY_ROWS = 5_000  # for the measures whose cost grows with the square of the rows


class Errors(NamedTuple):
    """The errors of some columns or pairs: of the synthetic rows, and of the holdout if any."""

    names: list[Any]
    synthetic: Floats
    holdout: Floats
    chance: Floats  # what as many real rows as there are synthetic ones would have
    unit: float  # the scale of chance: sqrt(1 / n + 1 / m)

    def mean(self, noise: float) -> Score:
        """The mean error. Its noise is given in units."""
        value = self.synthetic.mean()
        return Score(value, self.holdout.mean(), value - self.chance.mean(), noise * self.unit)

    def worst(self, noise: float) -> Score:
        """The largest error."""
        value, names = self.synthetic.max(), self.names[self.synthetic.argmax()]
        score = Score(value, self.holdout.max(), value - self.chance.max(), noise * self.unit)
        return score._replace(subject=" and ".join(map(repr, np.ravel(names).tolist())))


def _errors(
    study: Study,
    metric: Callable[[Frame, Frame], Mapping[Any, float]],
    part: Callable[[Frame], Frame],
) -> Errors:
    """Chance is measured on the holdout, or else between halves of the training rows."""
    train, synthetic = part(study.train), part(study.synthetic)
    if study.held_out is not None:
        first, second = train, part(study.holdout)
    else:
        half = study.real.choose(study.train.height // 2, np.random.default_rng(0))
        first, second = (part(study.train.filter(rows)) for rows in (half, ~half))
    errors, between = metric(train, synthetic), np.array([*metric(first, second).values()])
    unit, own_unit = (
        np.sqrt(1 / a.height + 1 / b.height) for a, b in ((train, synthetic), (first, second))
    )
    return Errors(
        names=list(errors),
        synthetic=np.array([*errors.values()]),
        holdout=between * (NAN if study.held_out is None else 1),
        chance=between * unit / own_unit,
        unit=unit * study.crowding**0.5,
    )


@shared
def column_errors(study: Study) -> Errors:
    """Each column's."""
    return _errors(study, metrics.column_errors, study.sampled)


@shared
def pair_errors(study: Study) -> Errors:
    """Each pair's."""
    return _errors(study, metrics.pair_errors, study.narrowed)


def rank_associations(table: Frame) -> Floats:
    """Associations with numbers as ranks, which a few outliers cannot sway."""
    return metrics.associations(Frame([c.rank() if is_number(c) else c for c in table]))


def _worst_association(study: Study) -> list[Score]:
    if len(study.names) < 2:
        raise metrics.UndefinedError("It takes two columns.")

    def gaps(real: Frame, other: Frame) -> dict[tuple[str, str], float]:
        # A column in which few rows differ from the rest has associations that swing by chance.
        varying = [
            c.count() - c.drop_nulls().unique_counts().to_numpy().max(initial=0) >= 50 for c in real
        ]
        gaps = np.abs(rank_associations(real) - rank_associations(other)) * np.outer(
            varying, varying
        )
        first, second = np.unravel_index(gaps.argmax(), gaps.shape)
        return {(real.columns[first], real.columns[second]): gaps.max()}

    return [_errors(study, gaps, study.narrowed).worst(0.9)]


def _detection(study: Study, learner: Any = "trees") -> list[Score]:
    """Against the holdout. Without one, against the training rows, where copying lowers it."""
    held = study.held_out is not None
    real = study.held_out if study.held_out is not None else study.real.table.frame

    def auc(other: Frame) -> tuple[float, float]:
        rows = min(real.height, other.height, study.learned_rows)
        tables, groups = [some(real, rows), some(other, rows)], None
        ours, theirs = map(study.people, tables)
        if ours is not None:
            groups = np.r_[ours, rows + (np.arange(rows) if theirs is None else theirs)]
        first, second = map(study.comparable, tables)
        noise = np.sqrt(study.crowding / (3 * rows))
        return metrics.detection_auc(first, second, learner, groups), noise

    value, noise = auc(study.given)
    (score,) = beside(value, lambda: auc(study.real.table.frame)[0] if held else NAN)
    return [score._replace(excess=value - np.fmax(score.reference, 0.5), noise=noise)]


def notes(figures: Mapping[str, Figure]) -> list[str]:
    """What a reader could miss."""
    score = figures["detection_auc"].score
    if score.value < 0.45 - 3 * score.noise:
        return [
            "The detection AUC is well under 0.5: the two tables hold rows that are nearly the "
            "same."
        ]
    return []


def _few(study: Study, table: Frame) -> Frame:
    """Equally many rows of each table, for measures that depend on their number."""
    return some(table, min(HEAVY_ROWS, *filter(None, study.sizes.values())))


def _on_holdout(metric: Callable[[Study, Frame], Any]) -> Callable[[Study], list[Score]]:
    """The holdout is the test here, so the training rows stand in as the reference."""
    return lambda study: beside(metric(study, study.synthetic), lambda: metric(study, study.train))


def _kde(study: Study, rows: Frame) -> float:
    return metrics.kde_log_likelihood(
        study.sampled(study.train), _few(study, rows), some(study.holdout, 900)
    )


def _inception(study: Study) -> list[Score]:
    train = study.train
    labels = [
        n
        for n in (*study.real.targets, *train.columns[::-1])
        if n in train and train[n].dtype == pl.String
    ]
    if not labels:
        raise metrics.UndefinedError("It takes a category.")
    return both(lambda real, other: metrics.inception_score(real, other, labels[0]), _few)(study)


def _feature_distances(study: Study) -> list[Score]:
    features = metrics.learned_features(_few(study, study.train))

    def distances(real: Frame, other: Frame) -> tuple[float, float]:
        a, b = features(real), features(other)
        return metrics.frechet_distance(a, b), metrics.kernel_distance(a[::3], b[::3])

    return both(distances, _few)(study)


_measure = partial(Measure.of, "fidelity")
BRIEF, USUAL, ALL = Depth
MEASURES = [
    _measure(
        BRIEF,
        lambda study: [column_errors(study).mean(0.3), column_errors(study).worst(0.5)],
        "column_error | Column error, mean | share of rows misplaced",
        "worst_column_error | Column error, worst | lower is better",
    ),
    _measure(
        BRIEF,
        lambda study: [pair_errors(study).mean(0.3)],
        "pair_error | Pair error, mean | share of rows misplaced",
    ),
    _measure(
        BRIEF,
        _worst_association,
        "worst_association_gap | Association gap, worst | lower is better",
    ),
    _measure(BRIEF, _detection, "detection_auc | Detection AUC | 0.5 is undetectable"),
    _measure(USUAL, both(metrics.kolmogorov), "kolmogorov | Kolmogorov distance | lower is better"),
    _measure(
        USUAL,
        both(metrics.wasserstein),
        "wasserstein | Wasserstein distance | in standard deviations; lower is better",
    ),
    _measure(
        USUAL, both(metrics.total_variation), "total_variation | Total variation | lower is better"
    ),
    _measure(
        USUAL,
        both(metrics.missing_gap),
        "missing_gap | Gap in missing values, worst | lower is better",
    ),
    _measure(
        USUAL,
        both(metrics.corr_dist, Study.narrowed),
        "corr_dist | CorrDist, with Cramer's V | lower is better",
    ),
    _measure(
        USUAL,
        both(metrics.column_shapes),
        "column_shapes | Column shapes, as in SDMetrics | 1 is best",
    ),
    _measure(
        USUAL,
        both(metrics.pair_trends, Study.narrowed),
        "pair_trends | Pair trends, as in SDMetrics | 1 is best",
    ),
    _measure(
        USUAL,
        both(metrics.binned_accuracy, Study.narrowed),
        "accuracy_univariate | Binned accuracy, columns | well above the reference suggests "
        "copying",
        "accuracy_bivariate | Binned accuracy, pairs | likewise",
        "accuracy_trivariate | Binned accuracy, triples | likewise",
    ),
    _measure(
        USUAL,
        _on_holdout(
            lambda study, rows: metrics.vrate(study.sampled(study.holdout), study.sampled(rows))
        ),
        "vrate | Vrate gap of the quantiles | lower is better",
    ),
    _measure(
        ALL,
        both(partial(metrics.corr_dist, nominal="theil"), Study.narrowed),
        "corr_dist_theil | CorrDist, with Theil's U | lower is better",
    ),
    _measure(
        ALL,
        partial(_detection, learner="logistic"),
        "detection_auc_logistic | Detection AUC, logistic | sees only means",
    ),
    _measure(
        ALL,
        both(metrics.pmse, _few),
        "pmse | Propensity MSE | lower is better",
        "pmse_ratio | Propensity MSE ratio | fresh rows give about 2",
    ),
    _measure(
        ALL,
        both(metrics.alpha_beta, _few),
        "alpha_precision | Alpha-precision | 1 is best",
        "beta_recall | Beta-recall | well above 0.5 suggests copying",
        "authenticity | Authenticity | well below 0.5 suggests copying",
    ),
    _measure(
        ALL,
        both(metrics.density_coverage, _few),
        "density | Density | 1 is ideal",
        "coverage | Coverage | about 0.97 is ideal",
    ),
    _measure(
        ALL,
        _on_holdout(_kde),
        "kde_log_likelihood | Kernel log-likelihood of the holdout | higher is better",
    ),
    _measure(
        ALL,
        _inception,
        "inception_score | Inception Score | best at the reference",
        "inception_sharpness | Inception sharpness | likewise",
        "inception_diversity | Inception diversity | likewise",
    ),
    _measure(
        ALL,
        _feature_distances,
        "fid | Frechet distance (FID) | lower is better",
        "kid | Kernel distance (KID) | 0 is ideal",
    ),
]
