"""The metrics of tables, against independent oracles and known controls.

Figures that name another package were computed once with it, on the tables of `trio`: SDMetrics
0.32, dython 0.7, mostlyai-qa 1.10, prdc 0.2 and Anonymeter 1.1.
"""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats
from scipy.spatial.distance import cdist
from sklearn import metrics as sk
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KernelDensity, KNeighborsClassifier

from lookalike import metrics
from lookalike.metrics import likelihood
from lookalike.metrics.disclosure import risk
from lookalike.metrics.encoding import Space, row_keys
from lookalike.metrics.features import inception_of

approx = pytest.approx
NUMBERS = list("abcd")
samples = st.lists(st.integers(-20, 20).map(lambda x: x / 4), min_size=2, max_size=30)


@pytest.fixture(scope="module")
def trio(normals):
    """Training rows, a table that is two fifths copied and otherwise distorted, and a holdout."""
    train = normals(1)
    distorted = normals(3)[:600].with_columns(
        pl.col("a") * 1.5 + 0.3, pl.col("b", "level").reverse()
    )
    return train, pl.concat([train[:400], distorted]), normals(2)


@pytest.fixture(scope="module")
def controls(normals, shuffled):
    """Fresh rows, a copy, and shuffled columns."""
    return normals(3), normals(1), shuffled(normals(1))


@given(samples, samples)
def test_kolmogorov_and_wasserstein_are_scipys(a, b):
    real, other = pl.DataFrame({"x": [*a, None]}), pl.DataFrame({"x": b})
    assert metrics.kolmogorov(real, other) == approx(stats.ks_2samp(a, b, method="asymp").statistic)
    assert metrics.wasserstein(real, other) == approx(
        stats.wasserstein_distance(a, b) / (np.std(a) or 1)
    )


def test_total_variation_counts_gaps_and_unseen_levels():
    real, other = pl.DataFrame({"x": ["a", "a", "b", None]}), pl.DataFrame({"x": ["a", "c"]})
    assert metrics.total_variation(real, other) == 0.5
    assert metrics.missing_gap(real, other) == 0.25
    assert metrics.column_errors(pl.DataFrame({"x": [1, 2]}), pl.DataFrame({"x": [None, 2]})) == {
        "x": 0.5
    }


def test_sdmetrics_figures(trio):
    train, synthetic, _ = trio
    assert metrics.column_shapes(train, synthetic) == approx(0.952)
    assert metrics.pair_trends(train, synthetic) == approx(0.846885510823023)
    assert metrics.closest_distances(train, synthetic, "gower").mean() == approx(
        0.0206416224, rel=1e-5
    )


def test_dythons_figures(trio):
    train, synthetic, _ = trio
    assert metrics.corr_dist(train, synthetic) == approx(1.6322510296564001)
    assert metrics.corr_dist(train, synthetic, "theil") == approx(1.5776724713210997)
    theil = metrics.associations(train, "theil")
    assert [theil[4, 5], theil[5, 4], theil[0, 4]] == approx([0.1616827, 0.2528091, 0.5967213])


def test_associations_of_nested_categories():
    table = pl.DataFrame({"x": list("aabbccdd"), "y": list("xxxxyyyy"), "same": [1] * 8})
    assert metrics.associations(table, "theil") == approx(
        np.array([[1, 0.5, 0], [1, 1, 0], [0, 0, 1]])
    )
    assert metrics.associations(table)[0, 1] == approx(0.816497)


def test_mostly_ais_accuracy(trio):
    tables = (t.select("level", "y", pl.col("a") > 0, pl.col("b") > 1) for t in trio[:2])
    assert metrics.binned_accuracy(*tables) == approx((0.97075, 0.891, 0.829))


def test_prdcs_density_and_coverage(trio):
    train, synthetic, _ = trio
    assert metrics.density_coverage(train[NUMBERS], synthetic[400:][NUMBERS]) == approx(
        (0.642667, 0.707), abs=1e-6
    )


def test_anonymeters_risks(trio):
    tables = [table.with_columns(pl.col("c") + 10) for table in trio]
    assert risk(300, 100, 500) == approx((0.49761, 0.05799), abs=1e-5)
    # Both draw their attempts at random, so they agree within their intervals.
    for ours, (value, error) in [
        (metrics.linkability(*tables), (0.399, 0.031)),
        (metrics.inference(*tables, "y"), (0.405, 0.097)),
        (metrics.inference(*tables, "c"), (0.375, 0.061)),
        (metrics.singling_out(*tables, 1), (0.384, 0.055)),
        (metrics.singling_out(*tables), (0.127, 0.059)),
    ]:
        assert ours.value == approx(value, abs=np.hypot(ours.error, error))
        assert ours.value > ours.error


@pytest.mark.parametrize(
    ("metric", "expected", "tolerance"),
    [
        (lambda t, s, h: metrics.corr_dist(t, s), [0.13, 0, 3.29], 0.15),
        (lambda t, s, h: np.mean(list(metrics.pair_errors(t, s).values())), [0.11, 0, 0.29], 0.02),
        (lambda t, s, h: metrics.binned_accuracy(t, s).trivariate, [0.759, 1, 0.511], 0.03),
        (lambda t, s, h: metrics.detection_auc(t, s), [0.5, 0.5, 0.85], 0.04),
        (lambda t, s, h: metrics.detection_auc(t, s, "logistic"), [0.5, 0.5, 0.45], 0.05),
        (lambda t, s, h: metrics.pmse(t, s, interactions=False).ratio, [2.1, 0, 0], 1.7),
        (
            lambda t, s, h: metrics.alpha_beta(t[NUMBERS], s[NUMBERS]).beta_recall,
            [0.49, 1, 0.29],
            0.08,
        ),
        (lambda t, s, h: metrics.alpha_beta(t, s).authenticity, [0.48, 0, 0.73], 0.06),
        (lambda t, s, h: metrics.density_coverage(t, s).density, [1, 1, 0.42], 0.06),
        (lambda t, s, h: metrics.density_coverage(t, s).coverage, [0.969, 1, 0.58], 0.05),
        (lambda t, s, h: np.median(metrics.closest_distances(t, s)), [0.41, 0, 0.82], 0.04),
        (lambda t, s, h: np.median(metrics.nndr(t, s)), [0.84, 0, 0.89], 0.03),
        (lambda t, s, h: metrics.dcr_distvae(t, s).real_to_synthetic, [0.15, 0, 0.19], 0.03),
        (lambda t, s, h: metrics.holdout_share(t, s, h).value, [0.5, 1, 0.51], 0.06),
        (lambda t, s, h: metrics.exact_matches(t, s), [0, 1, 0], 1e-9),
        (lambda t, s, h: metrics.distance_attack(t, s, h).auc, [0.5, 1, 0.51], 0.04),
        (
            lambda t, s, h: metrics.distance_attack(t, s, h[:500], h[500:]).auc,
            [0.5, 0.95, 0.5],
            0.04,
        ),
        (lambda t, s, h: metrics.attribute_disclosure(t, s).f1, [0.64, 1, 0.41], 0.04),
        (lambda t, s, h: metrics.singling_out(t, s, h, 1).value, [0, 1, 1], 0.03),
        (lambda t, s, h: metrics.singling_out(t, s, h).value, [0.02, 0.98, 0.01], 0.08),
        (
            lambda t, s, h: metrics.train_and_test(s, h, "a", "linear").headline(),
            [0.635, 0.635, 0.04],
            0.1,
        ),
        (lambda t, s, h: metrics.vrate(h, s), [0.015, 0.015, 0.015], 0.012),
    ],
)
def test_the_three_controls(metric, expected, tolerance, trio, controls):
    train, _, holdout = trio
    assert [metric(train, table, holdout) for table in controls] == approx(expected, abs=tolerance)


def test_further_controls(trio, controls):
    (train, _, holdout), (fresh, copy, mixed) = trio, controls
    assert metrics.pmse(train, fresh).ratio < 4 < 30 < metrics.pmse(train, mixed).ratio
    precisions = [metrics.alpha_beta(train[NUMBERS], t[NUMBERS]).alpha_precision for t in controls]
    assert precisions[0] > 0.93 > precisions[2]
    attacks = [
        metrics.domias(train, t[:500], holdout[:500], holdout[500:]).auc for t in (fresh, copy)
    ]
    assert attacks[0] == approx(0.5, abs=0.04)
    assert attacks[1] > 0.57
    kernels = [metrics.kde_log_likelihood(train, table, holdout) for table in controls]
    assert kernels[0] == approx(kernels[1], abs=0.15)
    assert kernels[2] < kernels[0] - 1
    scores = [metrics.inception_score(train, table, "y").score for table in controls]
    assert scores[0] == approx(1.33, abs=0.08)
    assert scores[2] < scores[0]
    features = metrics.learned_features(train)
    for distance in (metrics.frechet_distance, metrics.kernel_distance):
        found = [distance(features(train), features(table)) for table in controls]
        assert found[1] < 1e-6
        assert 5 * abs(found[0]) < found[2]


def test_pmse_is_that_of_an_unpenalised_regression(trio):
    train, synthetic, _ = trio
    x, y = (
        pd.get_dummies(pl.concat([train, synthetic]).to_pandas(), drop_first=True),
        np.repeat([0, 1], 1000),
    )
    x, logits = np.column_stack([x, np.ones(len(x))]).astype(float), np.zeros(len(x))
    for _ in range(20):  # Newton's method
        chances = 1 / (1 + np.exp(-logits))
        logits += x @ np.linalg.pinv((x.T * chances * (1 - chances)) @ x) @ x.T @ (y - chances)
    value = np.mean((chances - 0.5) ** 2)
    assert metrics.pmse(train, synthetic, False) == approx(
        (value, value / (7 / 8 / 2000)), rel=1e-3
    )


def test_distances_are_those_of_a_full_search(trio, monkeypatch):
    monkeypatch.setattr("lookalike.metrics.neighbours.SEARCHED_ROWS", 333)
    train, synthetic, _ = (table.to_pandas() for table in trio)
    low, high = train[NUMBERS].min(), train[NUMBERS].max()
    points = [
        np.c_[(t[NUMBERS] - low) / (high - low), pd.get_dummies(t[["level", "y"]]) / 2**0.5]
        for t in (synthetic, train)
    ]
    closest = cdist(*points).min(axis=1)
    assert metrics.closest_distances(train, synthetic, "range") == approx(closest, abs=1e-9)
    assert metrics.dcr_range(train, synthetic) == approx(
        (closest.mean(), closest.std(), np.median(closest))
    )


def test_utility_scores_are_scikit_learns(trio):
    train, _, holdout = trio
    found = metrics.train_and_test(train, holdout, "level", "linear")
    truth, chosen = found.truth, found.guesses.argmax(axis=1)
    auc = sk.roc_auc_score(truth, found.guesses[:, 2:], multi_class="ovr", average="weighted")
    expected = sk.f1_score(truth, chosen, average="macro"), sk.accuracy_score(truth, chosen), auc
    assert tuple(found.scores().values()) == approx(expected)
    guesses = LinearRegression().fit(train[["b", "c"]], train["a"]).predict(holdout[["b", "c"]])
    oracles = (sk.r2_score, sk.mean_absolute_error, sk.mean_absolute_percentage_error)
    found = metrics.train_and_test(train[["a", "b", "c"]], holdout, "a", LinearRegression())
    assert list(found.scores().values()) == approx(
        [f(holdout["a"], guesses) for f in oracles], rel=1e-2
    )


@pytest.mark.parametrize("learner", ["linear", "forest", "boosting"])
def test_one_class_is_predicted_throughout(learner, trio):
    train, _, holdout = trio
    scores = metrics.train_and_test(train.filter(y="no"), holdout, "y", learner).scores()
    assert (scores["auc"], scores["accuracy"]) == approx((0.5, (holdout["y"] == "no").mean()))


@pytest.mark.parametrize("target", ["y", "a"])
def test_model_compatibility(target, trio, shuffled):
    train, _, holdout = (table[:150].with_columns(pl.col("a") + 5) for table in trio)
    same = metrics.model_compatibility(train, train, holdout, target)
    assert (same.scores.shape, same.gap, same.correlation) == ((40, 2), 0, approx(1))
    assert metrics.model_compatibility(train, shuffled(train), holdout, target).gap > 0.05


def test_attribute_disclosure_is_a_vote_of_neighbours(trio):
    train, synthetic, _ = (table.drop("level") for table in trio)
    scaled = [Space(synthetic[NUMBERS])(table) for table in (synthetic, train)]
    guesses = KNeighborsClassifier(9).fit(scaled[0], synthetic["y"]).predict(scaled[1])
    expected = (
        sk.accuracy_score(train["y"], guesses),
        sk.f1_score(train["y"], guesses, average="macro"),
    )
    assert metrics.attribute_disclosure(train, synthetic, 9) == approx(expected)


def test_an_attacks_rates(rng):
    attack = metrics.Attack(
        np.r_[np.full(50, 9), np.zeros(950)], np.r_[np.full(5, 9), np.ones(995)]
    )
    assert attack.auc == approx(
        sk.roc_auc_score(np.repeat([1, 0], 1000), np.r_[attack.members, attack.others])
    )
    assert attack.tpr(0.01).value == 0.05
    with pytest.raises(metrics.UndefinedError, match="10,000 holdout rows"):
        attack.tpr(0.001)


@pytest.mark.parametrize(("remembers", "auc"), [(True, 1), (False, 0.5)])
def test_the_shadow_attack_on_stand_in_models(remembers, auc, rng):
    def observed(stored, rows):
        feature = cdist(rows, stored).min(axis=1) if remembers else (rows**2).sum(axis=1)
        return metrics.Observed(feature[:, None], (rows[:, 0] > 0).astype(int))

    inside, outside, members, others = rng.normal(size=(4, 600, 3))
    seen = (inside, inside), (inside, outside), (members, members), (members, others)
    assert metrics.shadow_attack(*(observed(*pair) for pair in seen)).auc == approx(auc, abs=0.05)


def test_twins_count_people():
    real, synthetic = pl.DataFrame({"x": [1, 2, 2, 3, 3, 4]}), pl.DataFrame({"x": [1.0, 2.0, 3.0]})
    copied, paired = metrics.twins(real, synthetic, np.array([0, 1, 1, 2, 3, 4]))
    assert (copied.tolist(), paired.tolist()) == ([0, 1], [3])


@given(st.lists(st.tuples(*[st.sampled_from([None, 0, 1])] * 3), min_size=1, max_size=20))
def test_rows_have_the_same_key_exactly_if_they_are_equal(rows):
    (keys,) = row_keys(pl.DataFrame(rows, dict.fromkeys("abc", pl.Int8), orient="row"))
    assert (keys[:, None] == keys).tolist() == [[a == b for b in rows] for a in rows]


def test_kernel_density_is_scikit_learns(trio):
    train, synthetic, holdout = (table[NUMBERS] for table in trio)
    space = Space(train)
    expected = KernelDensity(bandwidth=0.4).fit(space(synthetic)).score_samples(space(holdout[:50]))
    assert likelihood.KernelDensity(synthetic, train).log_density(holdout[:50], 0.4) == approx(
        expected
    )


def test_feature_distances_and_the_inception_score(rng):
    a, b = rng.normal(size=(200, 3)), rng.normal(1, 2, size=(150, 3))
    first, second = np.cov(a.T), np.cov(b.T)
    trace = np.trace(first + second - 2 * linalg.sqrtm(first @ second).real)
    assert metrics.frechet_distance(a, b) == approx(((a.mean(0) - b.mean(0)) ** 2).sum() + trace)
    within = (sk.pairwise.polynomial_kernel(x)[~np.eye(len(x), dtype=bool)].mean() for x in (a, b))
    assert metrics.kernel_distance(a, b) == approx(
        sum(within) - 2 * sk.pairwise.polynomial_kernel(a, b).mean()
    )
    assert inception_of(np.tile(np.eye(3), (5, 1))).score == approx(3)
    assert inception_of(np.tile([0.2, 0.8], (5, 1))).score == approx(1)


def test_vrate_allows_for_ties():
    zeros = pl.DataFrame({"x": [0] * 92 + [5] * 8})
    assert metrics.vrate(zeros, zeros) == 0
    even = pl.DataFrame({"x": np.arange(1000.0)})
    assert metrics.vrate(even, even + 50) == approx(0.05, abs=0.002)


@pytest.mark.parametrize(
    "metric",
    [
        metrics.kolmogorov,
        metrics.wasserstein,
        metrics.total_variation,
        metrics.corr_dist,
        metrics.column_shapes,
        metrics.binned_accuracy,
        metrics.density_coverage,
        metrics.dcr_range,
        metrics.exact_matches,
    ],
)
def test_order_names_units_and_kind_of_frame_do_not_matter(metric, trio):
    train, synthetic, _ = trio
    changed = [
        t.reverse().with_columns(pl.col("a") * 8, pl.col("y").str.reverse())
        for t in (train, synthetic)
    ]
    first, second = changed[0].to_pandas(), changed[1][:, ::-1].to_arrow()
    assert metric(first, second) == approx(metric(train, synthetic))
    assert first.equals(changed[0].to_pandas())


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda t: metrics.kolmogorov(t[["y"]], t), "no numbers"),
        (lambda t: metrics.kolmogorov(t, t.clear(5)), "only one of the tables"),
        (lambda t: metrics.corr_dist(t[["a"]], t), "two columns"),
        (lambda t: metrics.detection_auc(t[:5], t), "10 rows"),
        (lambda t: metrics.density_coverage(t[:5], t), "6 distinct"),
        (lambda t: metrics.nndr(t[:1], t), "2 rows"),
        (lambda t: metrics.exact_matches(t, t.clear()), "no rows"),
    ],
)
def test_an_undefined_metric_says_why(call, reason, trio):
    with pytest.raises(metrics.UndefinedError, match=reason):
        call(trio[0])
