"""Pure functions that judge tables and models.

A table is a Polars, pandas or Arrow table. Its numeric and temporal columns count as numbers and
all others as categories, so drop identifiers and free text first. Scales and bins come from the
first table. A metric that has no value raises `UndefinedError`, with the reason.
"""

from lookalike.metrics.closeness import (
    closest_distances,
    dcr_distvae,
    dcr_range,
    exact_matches,
    holdout_share,
    nndr,
    twins,
)
from lookalike.metrics.dependence import (
    associations,
    binned_accuracy,
    corr_dist,
    pair_errors,
    pair_trends,
)
from lookalike.metrics.detection import detection_auc, pmse
from lookalike.metrics.disclosure import attribute_disclosure, inference, linkability, singling_out
from lookalike.metrics.disentanglement import (
    beta_vae_score,
    dci,
    factor_vae_score,
    modularity,
    mutual_information_gap,
    separated_attribute_predictability,
)
from lookalike.metrics.encoding import UndefinedError
from lookalike.metrics.features import (
    frechet_distance,
    inception_score,
    kernel_distance,
    learned_features,
)
from lookalike.metrics.imputation import crps, imputation_scores
from lookalike.metrics.likelihood import (
    annealed_likelihood,
    code_length,
    kde_log_likelihood,
    variational_bounds,
)
from lookalike.metrics.marginals import (
    column_errors,
    column_shapes,
    kolmogorov,
    missing_gap,
    total_variation,
    vrate,
    wasserstein,
)
from lookalike.metrics.membership import Attack, Observed, distance_attack, domias, shadow_attack
from lookalike.metrics.relations import cross_associations, lag_correlations, size_gap
from lookalike.metrics.representation import latent_clustering, rate_distortion
from lookalike.metrics.support import alpha_beta, density_coverage
from lookalike.metrics.utility import Predictions, model_compatibility, train_and_test

__all__ = [
    "Attack",
    "Observed",
    "Predictions",
    "UndefinedError",
    "alpha_beta",
    "annealed_likelihood",
    "associations",
    "attribute_disclosure",
    "beta_vae_score",
    "binned_accuracy",
    "closest_distances",
    "code_length",
    "column_errors",
    "column_shapes",
    "corr_dist",
    "cross_associations",
    "crps",
    "dci",
    "dcr_distvae",
    "dcr_range",
    "density_coverage",
    "detection_auc",
    "distance_attack",
    "domias",
    "exact_matches",
    "factor_vae_score",
    "frechet_distance",
    "holdout_share",
    "imputation_scores",
    "inception_score",
    "inference",
    "kde_log_likelihood",
    "kernel_distance",
    "kolmogorov",
    "lag_correlations",
    "latent_clustering",
    "learned_features",
    "linkability",
    "missing_gap",
    "model_compatibility",
    "modularity",
    "mutual_information_gap",
    "nndr",
    "pair_errors",
    "pair_trends",
    "pmse",
    "rate_distortion",
    "separated_attribute_predictability",
    "shadow_attack",
    "singling_out",
    "size_gap",
    "total_variation",
    "train_and_test",
    "twins",
    "variational_bounds",
    "vrate",
    "wasserstein",
]
