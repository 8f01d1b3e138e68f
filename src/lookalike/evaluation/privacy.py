"""Privacy metrics on whole rows: copies, near copies, and attacks on the synthetic table."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from lookalike import metrics
from lookalike.arrays import Floats, Integers
from lookalike.columns import to_numbers
from lookalike.errors import listing
from lookalike.evaluation import leaks
from lookalike.evaluation.data import Depth, EvaluationData, cached
from lookalike.evaluation.results import Compute, Measure, Score, versus_holdout, with_reference
from lookalike.metrics.closeness import distance_ratios
from lookalike.metrics.encoding import Frame, Space, is_number, row_keys, subsample
from lookalike.metrics.membership import Rate, Z
from lookalike.metrics.neighbours import Nearest, nearest, spacing
from lookalike.metrics.reappearance import reappearance

# A near copy's distance to its nearest training row is below this share of its distance to the
# second nearest. Both ratios are judgements.
NEAR, VERY_NEAR = 1 / 3, 1 / 20
FALSE_POSITIVE_RATES = (0.1, 0.01, 0.001)
MAX_ATTACKED_ROWS = 10_000
MAX_INFERRED_COLUMNS = 8  # the most columns that the inference attack tries to guess


def _excess_share(
    data: EvaluationData, flags: np.ndarray, flag_holdout: Callable[[], np.ndarray]
) -> Score:
    """Compare the share of flagged synthetic rows with the share of flagged holdout rows."""
    if data.held_out is None:
        return Score(flags.mean())
    return excess_share(flags, flag_holdout(), data.design_effect)


def excess_share(flags: np.ndarray, real_flags: np.ndarray, design_effect: float = 1) -> Score:
    """Score the excess of one share of flags over another, with its standard error."""
    pooled = np.r_[flags, real_flags].mean()
    noise = np.sqrt(design_effect * pooled * (1 - pooled) * (1 / len(flags) + 1 / len(real_flags)))
    return Score(flags.mean(), real_flags.mean(), flags.mean() - real_flags.mean(), noise)


@cached
def _space(data: EvaluationData) -> Space:
    return Space(data.sampled(data.train))


def _repeated_rows(
    data: EvaluationData, view: Callable[[Frame], Frame]
) -> tuple[Integers, Integers, Integers]:
    """Return three sets of training rows, by index, compared on the columns of `view`.

    They are the unique rows that the synthetic table copies, the rows that exactly two people
    share, and the unique rows that the holdout repeats.
    """
    train, people = view(data.real.frame), data.people(data.real.frame)
    copied, paired = metrics.twins(train, view(data.given), people)
    if data.held_out is None:
        return copied, paired, copied[:0]
    return copied, paired, metrics.twins(train, view(data.held_out), people).copied


def _against_chance(data: EvaluationData, copies: float, real_pairs: float) -> Score:
    """Score the copies in excess of twice the number that duplicate real rows predict."""
    sizes = data.sizes
    exposure = sizes["synthetic"] / (sizes["real"] / 2 + sizes["holdout"])
    expected = exposure * real_pairs
    noise = np.sqrt(expected + exposure**2 * (real_pairs + 0.25))
    return Score(copies, expected, copies - 2 * expected, noise)


def _correct_for_catalogue(data: EvaluationData, names: list[str], *scores: Score) -> list[Score]:
    """Correct copy scores for a table, such as a catalogue, that has few possible rows.

    Such a table has no duplicates, so its duplicates predict no copies. The rate at which decoys
    (slightly changed real rows) appear in the synthetic table then estimates chance instead.
    """
    columns = [name for name in leaks.cells(data).real.columns if name in names]
    if not columns or all(score.excess <= 0 for score in scores):
        return list(scores)
    people = [data.real.person_ids]
    found = reappearance(leaks.cells(data), columns, people, least=2)
    if found.surplus >= 0 or found.expected < max(found.found / 10, 4 * scores[0].reference):
        return list(scores)
    share = found.expected / max(found.found, 1)
    return [s._replace(reference=s.value * share, excess=found.surplus) for s in scores]


def _whole_copies(data: EvaluationData) -> list[Score]:
    """Count the rows copied together with their identifiers, personal details and free text."""
    if not (others := [name for name in data.given.columns if name not in data.names]):
        raise metrics.UndefinedError("There are no identifiers, personal details or free text.")

    def view(table: Frame) -> Frame:
        texts = [
            table.get_column(n, default=pl.Series(n, [None] * table.height)).cast(pl.String)
            for n in others
        ]
        return Frame([*(data.comparable(table) if data.names else []), *texts])

    copied, paired, by_holdout = map(len, _repeated_rows(data, view))
    score = _against_chance(data, copied, paired + by_holdout)._replace(subject=listing(others))
    return _correct_for_catalogue(data, data.given.columns, score)


def _copies(data: EvaluationData) -> list[Score]:
    """Count the unique training rows that are copied, and the isolated rows among them.

    Chance duplicates occur mostly in dense regions and can hide real copies. So rows that are
    farther from their nearest neighbour than the median distance are also counted separately.
    """
    train, (copied, paired, by_holdout) = data.train, _repeated_rows(data, data.comparable)

    def count_isolated(rows: Integers, k: int) -> float:
        if not len(rows):
            return 0
        distances = spacing(_space(data), subsample(train[rows], data.queries), train, k)
        return round(len(rows) * np.mean(distances > _median_spacing(data)))

    unique = _against_chance(data, len(copied), len(paired) + len(by_holdout))
    isolated_pairs = count_isolated(paired, 2) + count_isolated(by_holdout, 1)
    isolated = _against_chance(data, count_isolated(copied, 1), isolated_pairs)
    return _correct_for_catalogue(data, data.names, unique, isolated)


@cached
def _median_spacing(data: EvaluationData) -> float:
    return float(np.median(spacing(_space(data), subsample(data.train, 500), data.train)))


def _exact_matches(data: EvaluationData) -> list[Score]:
    def flags(table: Frame) -> np.ndarray:
        matches = round(metrics.exact_matches(data.train, table) * table.height)
        return np.arange(table.height) < matches

    score = _excess_share(data, flags(data.synthetic), lambda: flags(data.holdout))
    return [_subtract_expected_matches(data, score)]


def _subtract_expected_matches(data: EvaluationData, score: Score) -> Score:
    """Subtract the exact matches that are expected in a table with few possible rows.

    The real rows of a catalogue never repeat, so no holdout row equals a training row. Chance is
    then estimated from how often synthetic rows equal holdout rows.
    """
    if not score.excess > 0:
        return score
    train, synthetic, holdout = row_keys(data.train, data.synthetic, data.holdout)
    is_seen = np.isin(holdout, train)
    hits = np.isin(synthetic, holdout[~is_seen]).sum()
    scale = len(train) / len(holdout) / len(synthetic)
    if (chance := hits * scale - is_seen.mean()) <= 0:
        return score
    noise = np.hypot(score.noise, scale * hits**0.5)
    return score._replace(excess=score.excess - chance, noise=noise)


@cached
def _neighbours(data: EvaluationData) -> Nearest:
    return nearest(_space(data), subsample(data.synthetic, data.queries), data.train, 2)


def synthetic_distances(data: EvaluationData) -> Floats:
    """Return the distances from sampled synthetic rows to their two nearest training rows."""
    return _neighbours(data).distances


@cached
def closest_columns(data: EvaluationData) -> list[str]:
    """Return the three columns in which near copies most clearly match their training rows.

    Agreement counts for more in a column with many distinct values.
    """
    found, queried = _neighbours(data), subsample(data.synthetic, data.queries)
    rows = np.argsort(distance_ratios(found.distances))[: max(queried.height // 100, 5)]
    copies, originals = queried[rows], data.train[found.rows[rows, 0]]

    def evidence(name: str) -> float:
        agree = copies[name].eq_missing(originals[name]).to_numpy()
        if is_number(copies[name]):
            distances = np.abs(to_numbers(copies[name]) - to_numbers(originals[name]))
            agree = agree | (distances <= np.nanstd(to_numbers(data.train[name])) / 10)
        return float(agree.mean() * np.log(data.train[name].n_unique()))

    return sorted(data.names, key=evidence, reverse=True)[:3]


@cached
def holdout_distances(data: EvaluationData) -> Floats:
    """Return the distances from sampled holdout rows to their two nearest training rows."""
    return nearest(_space(data), subsample(data.holdout, data.queries), data.train, 2).distances


def are_near(distances: Floats, ratio: float) -> np.ndarray:
    """Flag the rows that are much nearer one row than any other. Only `NEAR` counts equal rows."""
    return (distance_ratios(distances) < ratio) & ((distances[:, 0] > 0) | (ratio == NEAR))


def _closeness(data: EvaluationData) -> list[Score]:
    def share_near(ratio: float) -> Score:
        flags = are_near(synthetic, ratio)
        return _excess_share(data, flags, lambda: are_near(holdout_distances(data), ratio))

    synthetic = synthetic_distances(data)
    closest = with_reference(
        np.median(synthetic[:, 0]), lambda: np.median(holdout_distances(data)[:, 0])
    )
    return [_subtract_expected_matches(data, share_near(NEAR)), share_near(VERY_NEAR), *closest]


def _ratios(data: EvaluationData) -> list[Score]:
    def summary(distances: Floats) -> Floats:
        return np.percentile(distance_ratios(distances), [5, 50])

    return with_reference(
        summary(synthetic_distances(data)), lambda: summary(holdout_distances(data))
    )


def _holdout_share(data: EvaluationData) -> list[Score]:
    train, synthetic = data.sampled(data.train), subsample(data.synthetic, data.queries)
    share, error = metrics.holdout_share(train, synthetic, data.sampled(data.holdout))
    return [Score(share, 0.5, share - 0.5, error * data.design_effect**0.5)]


@cached
def distance_attack(data: EvaluationData) -> metrics.Attack:
    """Run the membership attack that uses only the distance to the nearest synthetic row."""
    most = MAX_ATTACKED_ROWS if data.depth == Depth.ALL else data.queries
    rows = min(data.train.height, data.holdout.height, most)
    members, others = subsample(data.train, rows), subsample(data.holdout, rows)
    return metrics.distance_attack(members, data.synthetic, others)


@cached
def informed_attacks(data: EvaluationData) -> list[metrics.Attack]:
    """Run the calibrated distance attack and DOMIAS, which also use a sample of the population.

    Half of the people in the holdout serve as that sample, and the other half as non-members.
    """
    holdout, people = data.holdout, data.people(data.whole_holdout)
    is_known = (np.arange(holdout.height) if people is None else people) % 2 == 0
    population = subsample(holdout.filter(is_known), 5_000)
    others = subsample(holdout.filter(~is_known), 2_000)
    members = subsample(data.train, others.height)
    tables = members, subsample(data.synthetic, population.height), others, population
    return [metrics.distance_attack(*tables), metrics.domias(*tables)]


def auc_score(data: EvaluationData, attack: metrics.Attack) -> Score:
    """Score an attack's AUC against 0.5, the AUC of guessing."""
    noise = np.sqrt(data.design_effect * (1 / len(attack.members) + 1 / len(attack.others)) / 12)
    return Score(attack.auc, 0.5, attack.auc - 0.5, noise)


def _tpr(data: EvaluationData, fpr: float) -> list[Score]:
    return [Score(distance_attack(data).tpr(fpr).value, fpr)]


def _disclosure(data: EvaluationData, k: int) -> list[Score]:
    def f1(real: Frame) -> float:
        return metrics.attribute_disclosure(subsample(real, 1_000), synthetic, k).f1

    synthetic = data.sampled(data.synthetic)
    return with_reference(f1(data.train), lambda: f1(data.holdout))


def _risk(attack: Callable[..., Rate], settings: Callable[[EvaluationData], list[Any]]) -> Compute:
    """Build a metric that reports an attack's risk at the worst of its settings."""

    def compute(data: EvaluationData) -> list[Score]:
        tables = [
            subsample(t, MAX_ATTACKED_ROWS) for t in (data.train, data.synthetic, data.holdout)
        ]
        rates = {setting: attack(*tables, setting) for setting in settings(data)}
        worst = max(rates, key=lambda setting: rates[setting].value - rates[setting].error)
        value, error = rates[worst]
        subject = repr(worst) if isinstance(worst, str) else ""
        return [Score(value, 0, value, data.design_effect**0.5 * error / Z, subject=subject)]

    return compute


def _inferred_columns(data: EvaluationData) -> list[str]:
    return [*data.real.targets, *data.names[::-1]][:MAX_INFERRED_COLUMNS]


_brief, _usual, _all = (partial(Measure, "privacy", depth) for depth in Depth)
MEASURES = [
    _brief(
        _copies,
        "unique_copies | Unique rows copied | compare with the number expected by chance",
        "isolated_copies | Isolated rows copied | rows far from all others; compare with chance",
    ),
    _brief(
        _whole_copies, "whole_copies | Rows copied with their identifiers | compare with chance"
    ),
    _brief(_exact_matches, "exact_matches | Exact matches | share of rows; a risk if higher"),
    _brief(
        _closeness,
        "near_copies | Near copies | share of rows; a risk if higher",
        "altered_copies | Barely altered copies | share of rows; a risk if higher",
        "closest_distance | Distance to closest row | median; a risk if lower",
    ),
    _brief(_holdout_share, "holdout_share | Nearer training than holdout | 0.5 is ideal"),
    _brief(
        lambda data: [auc_score(data, distance_attack(data))],
        "membership_auc | Membership attack AUC | 0.5 is guessing",
    ),
    *(
        _usual(
            partial(_tpr, fpr=rate),
            f"membership_tpr_{rate} | Members found at {rate:.1%} false positives | "
            "a risk if higher",
        )
        for rate in FALSE_POSITIVE_RATES
    ),
    _usual(
        _ratios,
        "nndr_5th | Distance ratio (NNDR), 5th percentile | a risk if lower",
        "nndr_median | Distance ratio (NNDR), median | a risk if lower",
    ),
    *(
        _usual(
            partial(_disclosure, k=k),
            f"attribute_disclosure_{k} | Attribute disclosure, k = {k} | F1; a leak only if above "
            "the reference",
        )
        for k in (1, 10, 100)
    ),
    _all(
        versus_holdout(metrics.dcr_distvae),
        "dcr_real_to_synthetic | DCR as in DistVAE, real to synthetic | a risk if lower",
        "dcr_within_real | DCR as in DistVAE, within real | the spacing of the real rows",
        "dcr_within_synthetic | DCR as in DistVAE, within synthetic | far lower means repeated "
        "rows",
    ),
    _all(
        versus_holdout(metrics.dcr_range),
        "dcr_mean | DCR as in table-GAN, mean | a risk if lower",
        "dcr_sd | DCR as in table-GAN, deviation | if large, some rows may be close",
        "dcr_median | DCR as in TabDDPM, median | a risk if lower",
    ),
    _all(
        lambda data: [auc_score(data, attack) for attack in informed_attacks(data)],
        "calibrated_membership_auc | Calibrated membership attack AUC | 0.5 is guessing",
        "domias_auc | DOMIAS membership attack AUC | 0.5 is guessing",
    ),
    _all(
        _risk(metrics.singling_out, lambda _: [1]),
        "singling_out_univariate | Singling out by one value | risk from 0 to 1",
    ),
    _all(
        _risk(metrics.singling_out, lambda _: [3]),
        "singling_out | Singling out by three columns | risk from 0 to 1",
    ),
    _all(
        _risk(metrics.linkability, lambda _: [None]), "linkability | Linkability | risk from 0 to 1"
    ),
    _all(
        _risk(metrics.inference, _inferred_columns),
        "inference | Inference of a column, worst of up to 8 | risk from 0 to 1",
    ),
]
