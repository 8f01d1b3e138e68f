"""The measures of a fitted model itself. Each asks for a protocol, never for a method by name."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from lookalike import metrics
from lookalike.arrays import Floats, Integers
from lookalike.columns import to_numbers
from lookalike.columns.category import positions_in
from lookalike.evaluation import utility
from lookalike.evaluation.data import Depth, EvaluationData, cached
from lookalike.evaluation.privacy import auc_score
from lookalike.evaluation.results import Measure, Score, with_reference
from lookalike.evaluation.shadow import shadow_attack
from lookalike.metrics.encoding import Frame, subsample
from lookalike.models import Block, Conditional, Latent, Likelihood, Method
from lookalike.models.missing import MissingIndicators
from lookalike.models.neighbours import standardised
from lookalike.synthesis import Synthesizer, TableModel
from lookalike.synthesis.observed import encoded_rows

SCORED_ROWS = 4_000
BOUNDED_ROWS, ANNEALED_ROWS = 100, 100
PREDICTED_ROWS, IMPUTED_ROWS = 1_000, 300
HIDDEN_SHARE, COMPLETIONS = 0.2, 100
FACTORS, FACTOR_LEVELS = 4, 10


def _fitted(data: EvaluationData) -> Synthesizer:
    assert data.model is not None
    return data.model


def _table(data: EvaluationData) -> TableModel:
    return next(iter(_fitted(data).tables.values()))


def _method(data: EvaluationData) -> Method:
    method = _fitted(data).method
    assert method
    return method


def _block(data: EvaluationData, table: Frame, rows: int) -> Block:
    return encoded_rows(_fitted(data).tables, subsample(table, rows))


@cached
def _holdout(data: EvaluationData) -> Block:
    return _block(data, data.whole_holdout, SCORED_ROWS)


def _latent(data: EvaluationData) -> Latent:
    if not isinstance(model := _table(data).model, Latent):
        raise metrics.UndefinedError(f"{_method(data).name} has no latent vectors.")
    return model


def _likelihood(data: EvaluationData) -> list[Score]:
    """The reference is each column's own distribution, with no relations between them."""
    if not isinstance(model := _table(data).model, Likelihood):
        raise metrics.UndefinedError(f"{_method(data).name} has no exact likelihood.")
    rows, domain = _holdout(data), _fitted(data).plan.domain
    apart = [n.log_probability(x) for n, x in zip(domain.numbers, rows.numbers, strict=True)]
    apart += [np.log(c.shares)[x] for c, x in zip(domain.categories, rows.codes, strict=True)]
    value = metrics.code_length(model.log_prob(rows), rows.width)
    return with_reference(value, lambda: metrics.code_length(np.sum(apart, axis=0), rows.width))


def _without_reference(values: Any) -> list[Score]:
    return [Score(float(value)) for value in np.atleast_1d(values)]


def _variational_bounds(data: EvaluationData) -> list[Score]:
    bounds = metrics.variational_bounds(_latent(data), _holdout(data)[:BOUNDED_ROWS])
    return _without_reference(bounds)


def _annealed_likelihood(data: EvaluationData) -> list[Score]:
    return [Score(metrics.annealed_likelihood(_latent(data), _holdout(data)[:ANNEALED_ROWS]))]


def _compression(data: EvaluationData) -> list[Score]:
    ranges = np.array([np.ptp(number.bounds) or 1 for number in _fitted(data).plan.domain.numbers])
    return _without_reference(metrics.rate_distortion(_latent(data), _holdout(data), ranges))


def _clustering(data: EvaluationData) -> list[Score]:
    """The encoder is shown another row's label. The reference clusters the scaled rows."""
    model, rows, plan = _latent(data), _holdout(data), _fitted(data).plan
    categories = plan.feature_columns[len(rows.numbers) :]
    candidates = (*data.real.targets, *plan.targets, *categories[::-1])
    if not (labels := [name for name in candidates if name in categories]):
        raise metrics.UndefinedError("This metric needs a category.")
    index, codes = categories.index(labels[0]), rows.codes.copy()
    truth = rows.codes[index]
    codes[index] = np.random.default_rng(0).permutation(truth)
    value = metrics.latent_clustering(model.encode(Block(rows.numbers, codes))[0].T, truth)
    unlabelled = Block(rows.numbers, np.delete(codes, index, 0))
    points = standardised(plan.domain, MissingIndicators(plan.domain).filled(unlabelled))
    return with_reference(
        value, lambda: metrics.latent_clustering(points, truth) if points.size else np.nan
    )


def _latents_and_factors(data: EvaluationData) -> tuple[Floats, Integers]:
    """Return the latent means, and the columns that serve as known factors.

    These are the first four columns that are small categories, or numbers cut at their quartiles.
    """
    model, rows = _latent(data), _holdout(data)
    quartiles = [
        np.searchsorted(n.typical(4)[1:], x)
        for n, x in zip(_fitted(data).plan.domain.numbers, rows.numbers, strict=True)
    ]
    factors = [
        f
        for f in (*rows.codes, *quartiles)
        if f.max() < FACTOR_LEVELS and np.bincount(f).max() < 0.9 * len(f)
    ]
    if len(factors) < 2:
        raise metrics.UndefinedError("This metric needs two columns of few levels.")
    return model.encode(rows)[0].T, np.column_stack(factors[:FACTORS])


def _disentanglement(data: EvaluationData) -> list[Score]:
    arrays = _latents_and_factors(data)
    scores = (
        metrics.beta_vae_score,
        metrics.factor_vae_score,
        metrics.mutual_information_gap,
        metrics.separated_attribute_predictability,
        metrics.modularity,
    )
    return _without_reference([*(score(*arrays) for score in scores), *metrics.dci(*arrays)])


def _conditional(data: EvaluationData) -> Synthesizer:
    if not isinstance(_table(data).model, Conditional):
        raise metrics.UndefinedError(f"{_method(data).name} cannot tell some columns from others.")
    return _fitted(data)


def _prediction(data: EvaluationData) -> list[Score]:
    """The first target, told by the model with no further training, beside boosted trees."""
    fitted, test = _conditional(data), subsample(data.whole_holdout, PREDICTED_ROWS)
    trial = utility.trials(data, "boosting")[0]
    name, test = trial.target, test.filter(test[trial.target].is_not_null())
    truth = data.comparable(test)[name]
    is_category = fitted.plan.kinds.get(name) == "category"
    if name in fitted.plan.generated_columns or is_category != trial.real.classifies:
        raise metrics.UndefinedError(f"The model has not learned {name!r} as that kind of column.")
    if trial.real.classifies:
        chances = fitted.predict(test, name, probabilities=True)
        codes = positions_in(pl.Series(chances.columns), truth) % (chances.width + 1)
        found = metrics.Predictions(codes, np.pad(chances.to_numpy(), [(0, 0), (0, 1)]))
    else:
        guesses = np.nan_to_num(to_numbers(fitted.predict(test, name)), nan=trial.real.truth.mean())
        found = metrics.Predictions(to_numbers(truth), guesses)
    train = subsample(data.train, data.learned_rows)
    boosted = metrics.train_and_test(train, data.comparable(test), name)
    return [Score(found.headline(), boosted.headline())]


def _imputation(data: EvaluationData) -> list[Score]:
    """A random fifth of the cells is hidden. The reference draws each from its own column."""
    fitted, truth = _conditional(data), subsample(data.whole_holdout, IMPUTED_ROWS)
    rng = np.random.default_rng(0)
    names = [name for name in data.names if name not in fitted.plan.generated_columns]
    hidden = truth.with_columns(
        truth[n].set(pl.Series(rng.random(truth.height) < HIDDEN_SHARE), None) for n in names
    )
    drawn = [data.comparable(table) for table in fitted.impute(hidden, draws=COMPLETIONS, seed=0)]
    known = [column.drop_nulls() for column in data.train]
    blind = [
        Frame([c.gather(rng.integers(len(c), size=truth.height)) for c in known]) for _ in drawn
    ]
    tables = data.comparable(truth), data.comparable(hidden)
    return with_reference(
        metrics.imputation_scores(*tables, drawn), lambda: metrics.imputation_scores(*tables, blind)
    )


@cached
def shadow(data: EvaluationData) -> metrics.Attack:
    """Run the shadow-model membership attack on the model."""
    domain, others = _fitted(data).plan.domain, _holdout(data)
    members = _block(data, data.real.frame, len(others))
    return shadow_attack(_method(data), _table(data).model, domain, members, others, data.run)


_usual, _all = (partial(Measure, "model", depth) for depth in (Depth.USUAL, Depth.ALL))
MEASURES = [
    _usual(
        _likelihood,
        "log_likelihood | Held-out log-likelihood | nats a row; beside independent columns",
        "bits_per_row | Bits a row | lower is better",
        "bits_per_cell | Bits a cell | lower is better",
        "perplexity | Perplexity of a cell | lower is better",
    ),
    _usual(
        _variational_bounds,
        "elbo | Evidence lower bound (ELBO) | nats a row; higher is better",
        "importance_weighted_bound | Importance-weighted bound | a tighter one, from 1,000 draws",
        "effective_draws | Effective draws behind it | if few, it is loose",
    ),
    _all(
        _annealed_likelihood,
        "annealed_log_likelihood | Annealed importance sampling | nats a row; higher is better",
    ),
    _usual(
        _prediction, "prediction | Prediction by conditioning | AUC or R²; beside boosted trees"
    ),
    _usual(
        _imputation,
        "imputation_rmse | Imputation error | in deviations; beside blind draws",
        "imputation_crps | Imputation CRPS | likewise",
        "imputation_coverage | Imputation, 90% intervals | the share that they cover",
        "imputation_accuracy | Imputation accuracy | higher is better",
    ),
    _usual(
        _compression,
        "rate | Rate | bits of a row that its latent vector holds",
        "distortion | Distortion of the numbers | squared error over their ranges",
        "psnr | Peak signal to noise | decibels; higher is better",
        "level_error | Categories rebuilt wrongly | share of cells",
        "missing_error | Missing values rebuilt wrongly | share of cells",
    ),
    _usual(
        _clustering,
        "homogeneity | Latent clusters, homogeneity | 1 is best; beside clusters of the rows",
        "completeness | Latent clusters, completeness | likewise",
        "v_measure | Latent clusters, V-measure | likewise",
        "adjusted_mutual_information | Latent clusters, adjusted information | 0 is chance",
    ),
    _all(
        _disentanglement,
        "beta_vae_score | Beta-VAE score | 1 is best",
        "factor_vae_score | FactorVAE score | 1 is best",
        "mig | Mutual information gap (MIG) | 1 is best",
        "sap | Separated attribute predictability (SAP) | higher is better",
        "modularity | Modularity | 1 is best",
        "dci_disentanglement | DCI disentanglement | 1 is best",
        "dci_completeness | DCI completeness | 1 is best",
        "dci_informativeness | DCI informativeness | 1 is best",
    ),
    Measure(
        "privacy",
        Depth.ALL,
        lambda data: [auc_score(data, shadow(data))],
        "shadow_auc | Shadow-model attack AUC | 0.5 is guessing",
    ),
]
