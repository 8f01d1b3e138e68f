"""The measures of a fitted model itself. Each asks for a protocol, never for a method by name."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from lookalike import metrics
from lookalike.columns import to_numbers
from lookalike.columns.category import positions_in
from lookalike.evaluation import utility
from lookalike.evaluation.figures import Measure, Score, beside
from lookalike.evaluation.privacy import auc_score
from lookalike.evaluation.shadow import shadow_attack
from lookalike.evaluation.study import Depth, Study, shared
from lookalike.metrics.encoding import Frame, some
from lookalike.models import Block, Conditional, Latent, Likelihood
from lookalike.models.gaps import Gaps
from lookalike.models.neighbours import standardised
from lookalike.summaries import Floats, Integers
from lookalike.synthesis import Synthesizer
from lookalike.synthesis.observing import read_rows

SCORED_ROWS = 4_000
BOUNDED_ROWS, ANNEALED_ROWS = 100, 100
PREDICTED_ROWS, IMPUTED_ROWS = 1_000, 300
HIDDEN, COMPLETIONS = 0.2, 100
FACTORS, FACTOR_LEVELS = 4, 10


def _fitted(study: Study) -> Synthesizer:
    assert study.model is not None
    return study.model


def _block(study: Study, table: Frame, rows: int = SCORED_ROWS) -> Block:
    plan = _fitted(study).plan
    return plan.encode(read_rows(plan, some(table, rows)), np.random.default_rng(0))


@shared
def _holdout(study: Study) -> Block:
    return _block(study, study.whole_holdout)


def _latent(study: Study) -> Latent:
    if not isinstance(model := _fitted(study).model, Latent):
        raise metrics.UndefinedError(f"{_fitted(study).method.name} has no latent vectors.")
    return model


def _likelihood(study: Study) -> list[Score]:
    """The reference is each column's own distribution, with no relations between them."""
    if not isinstance(model := _fitted(study).model, Likelihood):
        raise metrics.UndefinedError(f"{_fitted(study).method.name} has no exact likelihood.")
    rows, domain = _holdout(study), _fitted(study).plan.domain
    apart = [n.log_probability(x) for n, x in zip(domain.numbers, rows.numbers, strict=True)]
    apart += [np.log(c.shares)[x] for c, x in zip(domain.categories, rows.codes, strict=True)]
    value = metrics.code_length(model.log_prob(rows), rows.width)
    return beside(value, lambda: metrics.code_length(np.sum(apart, axis=0), rows.width))


def _alone(values: Any) -> list[Score]:
    return [Score(float(value)) for value in np.atleast_1d(values)]


def _compression(study: Study) -> list[Score]:
    ranges = np.array([np.ptp(number.bounds) or 1 for number in _fitted(study).plan.domain.numbers])
    return _alone(metrics.rate_distortion(_latent(study), _holdout(study), ranges))


def _clustering(study: Study) -> list[Score]:
    """The encoder is shown another row's label. The reference clusters the scaled rows."""
    model, rows, plan = _latent(study), _holdout(study), _fitted(study).plan
    owners = plan.owners[len(rows.numbers) :]
    if not (
        labels := [
            name for name in (*study.real.targets, *plan.targets, *owners[::-1]) if name in owners
        ]
    ):
        raise metrics.UndefinedError("It takes a category.")
    index, codes = owners.index(labels[0]), rows.codes.copy()
    codes[index] = np.random.default_rng(0).permutation(codes[index])
    blind = Block(rows.numbers, codes)
    value = metrics.latent_clustering(model.encode(blind)[0].T, rows.codes[index])
    points = standardised(
        plan.domain, Gaps(plan.domain).filled(Block(rows.numbers, np.delete(codes, index, 0)))
    )
    return beside(
        value,
        lambda: metrics.latent_clustering(points, rows.codes[index]) if points.size else np.nan,
    )


class Factored(NamedTuple):
    """Latent means, and the columns that serve as known factors."""

    codes: Floats
    factors: Integers


def _factored(study: Study) -> Factored:
    """The first four columns that are numbers, cut at their quartiles, or small categories."""
    model, rows = _latent(study), _holdout(study)
    quartiles = [
        np.searchsorted(n.typical(4)[1:], x)
        for n, x in zip(_fitted(study).plan.domain.numbers, rows.numbers, strict=True)
    ]
    factors = [
        f
        for f in (*rows.codes, *quartiles)
        if f.max() < FACTOR_LEVELS and np.bincount(f).max() < 0.9 * len(f)
    ]
    if len(factors) < 2:
        raise metrics.UndefinedError("It takes two columns of few levels.")
    return Factored(model.encode(rows)[0].T, np.column_stack(factors[:FACTORS]))


def _disentanglement(study: Study) -> list[Score]:
    data = _factored(study)
    scores = (
        metrics.beta_vae_score,
        metrics.factor_vae_score,
        metrics.mutual_information_gap,
        metrics.separated_attribute_predictability,
        metrics.modularity,
    )
    return _alone([*(score(*data) for score in scores), *metrics.dci(*data)])


def _conditional(study: Study) -> Synthesizer:
    if not isinstance((fitted := _fitted(study)).model, Conditional):
        raise metrics.UndefinedError(f"{fitted.method.name} cannot tell some columns from others.")
    return fitted


def _prediction(study: Study) -> list[Score]:
    """The first target, told by the model with no further training, beside boosted trees."""
    fitted, test = _conditional(study), some(study.whole_holdout, PREDICTED_ROWS)
    trial = utility.trials(study, "boosting")[0]
    name, test = trial.target, test.filter(test[trial.target].is_not_null())
    truth = study.comparable(test)[name]
    if (
        name in fitted.plan.remarks
        or (fitted.plan.kinds[name] == "category") != trial.real.classifies
    ):
        raise metrics.UndefinedError(f"The model has not learned {name!r} as that kind of column.")
    if trial.real.classifies:
        chances = fitted.predict(test, name, probabilities=True)
        codes = positions_in(pl.Series(chances.columns), truth) % (chances.width + 1)
        found = metrics.Predictions(codes, np.pad(chances.to_numpy(), [(0, 0), (0, 1)]))
    else:
        guesses = np.nan_to_num(to_numbers(fitted.predict(test, name)), nan=trial.real.truth.mean())
        found = metrics.Predictions(to_numbers(truth), guesses)
    rival = metrics.train_and_test(
        some(study.train, study.learned_rows), study.comparable(test), name
    )
    return [Score(found.headline(), rival.headline())]


def _imputation(study: Study) -> list[Score]:
    """A random fifth of the cells is hidden. The reference draws each from its own column."""
    fitted, truth = _conditional(study), some(study.whole_holdout, IMPUTED_ROWS)
    rng, names = np.random.default_rng(0), [n for n in study.names if n not in fitted.plan.remarks]
    hidden = truth.with_columns(
        truth[n].set(pl.Series(rng.random(truth.height) < HIDDEN), None) for n in names
    )
    drawn = [study.comparable(table) for table in fitted.impute(hidden, draws=COMPLETIONS, seed=0)]
    known = [column.drop_nulls() for column in study.train]
    blind = [
        Frame([c.gather(rng.integers(len(c), size=truth.height)) for c in known]) for _ in drawn
    ]
    tables = study.comparable(truth), study.comparable(hidden)
    return beside(
        metrics.imputation_scores(*tables, drawn), lambda: metrics.imputation_scores(*tables, blind)
    )


@shared
def shadow(study: Study) -> metrics.Attack:
    """The shadow attack on the model."""
    fitted, others = _fitted(study), _holdout(study)
    members = _block(study, study.real.table.frame, len(others))
    return shadow_attack(
        fitted.method, fitted.model, fitted.plan.domain, members, others, study.run
    )


_measure = partial(Measure.of, "model")
BRIEF, USUAL, ALL = Depth
MEASURES = [
    _measure(
        USUAL,
        _likelihood,
        "log_likelihood | Held-out log-likelihood | nats a row; beside independent columns",
        "bits_per_row | Bits a row | lower is better",
        "bits_per_cell | Bits a cell | lower is better",
        "perplexity | Perplexity of a cell | lower is better",
    ),
    _measure(
        USUAL,
        lambda study: _alone(
            metrics.variational_bounds(_latent(study), _holdout(study)[:BOUNDED_ROWS])
        ),
        "elbo | Evidence lower bound (ELBO) | nats a row; higher is better",
        "importance_weighted_bound | Importance-weighted bound | a tighter one, from 1,000 draws",
        "effective_draws | Effective draws behind it | if few, it is loose",
    ),
    _measure(
        ALL,
        lambda study: _alone(
            metrics.annealed_likelihood(_latent(study), _holdout(study)[:ANNEALED_ROWS])
        ),
        "annealed_log_likelihood | Annealed importance sampling | nats a row; higher is better",
    ),
    _measure(
        USUAL,
        _prediction,
        "prediction | Prediction by conditioning | AUC or R²; beside boosted trees",
    ),
    _measure(
        USUAL,
        _imputation,
        "imputation_rmse | Imputation error | in deviations; beside blind draws",
        "imputation_crps | Imputation CRPS | likewise",
        "imputation_coverage | Imputation, 90% intervals | the share that they cover",
        "imputation_accuracy | Imputation accuracy | higher is better",
    ),
    _measure(
        USUAL,
        _compression,
        "rate | Rate | bits of a row that its latent vector holds",
        "distortion | Distortion of the numbers | squared error over their ranges",
        "psnr | Peak signal to noise | decibels; higher is better",
        "level_error | Levels rebuilt wrongly | share of cells",
        "missing_error | Gaps rebuilt wrongly | share of cells",
    ),
    _measure(
        USUAL,
        _clustering,
        "homogeneity | Latent clusters, homogeneity | 1 is best; beside clusters of the rows",
        "completeness | Latent clusters, completeness | likewise",
        "v_measure | Latent clusters, V-measure | likewise",
        "adjusted_mutual_information | Latent clusters, adjusted information | 0 is chance",
    ),
    _measure(
        ALL,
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
        ALL,
        lambda study: [auc_score(study, shadow(study))],
        ["shadow_auc | Shadow-model attack AUC | 0.5 is guessing"],
    ),
]
