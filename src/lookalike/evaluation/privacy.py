"""The measures of what the synthetic rows give away."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from lookalike import metrics
from lookalike.columns import to_numbers
from lookalike.errors import listing
from lookalike.evaluation import leaks
from lookalike.evaluation.figures import Measure, Score, beside, both
from lookalike.evaluation.study import Depth, Study, shared
from lookalike.metrics.closeness import distance_ratios
from lookalike.metrics.encoding import Frame, Space, is_number, row_keys, some
from lookalike.metrics.membership import Rate, Z
from lookalike.metrics.neighbours import Nearest, nearest, spacing
from lookalike.metrics.reappearance import reappearance
from lookalike.summaries import Floats, Integers

NEAR, VERY_NEAR = 1 / 3, 1 / 20  # of the distance to the second nearest
RATES = (0.1, 0.01, 0.001)
ATTACKED_ROWS = 10_000
SECRETS = 8


def _excess_share(study: Study, ours: np.ndarray, theirs: Callable[[], np.ndarray]) -> Score:
    """The share of synthetic rows with some mark, less that of holdout rows."""
    if study.held_out is None:
        return Score(ours.mean())
    marks = theirs()
    pooled = np.r_[ours, marks].mean()
    noise = np.sqrt(study.crowding * pooled * (1 - pooled) * (1 / len(ours) + 1 / len(marks)))
    return Score(ours.mean(), marks.mean(), ours.mean() - marks.mean(), noise)


@shared
def _space(study: Study) -> Space:
    return Space(study.sampled(study.train))


def _twins(study: Study, view: Callable[[Frame], Frame]) -> tuple[Integers, Integers, Integers]:
    """The unique training rows that are copied, the pairs among them, and the holdout's copies."""
    train, people = view(study.real.table.frame), study.people(study.real.table.frame)
    copied, paired = metrics.twins(train, view(study.given), people)
    if study.held_out is None:
        return copied, paired, copied[:0]
    return copied, paired, metrics.twins(train, view(study.held_out), people).copied


def _against_chance(study: Study, copies: float, real_pairs: float) -> Score:
    """Copies count beyond twice what the pairs of equal real rows lead one to expect."""
    sizes = study.sizes
    exposure = sizes["synthetic"] / (sizes["real"] / 2 + sizes["holdout"])
    expected = exposure * real_pairs
    noise = np.sqrt(expected + exposure**2 * (real_pairs + 0.25))
    return Score(copies, expected, copies - 2 * expected, noise)


def _unless_a_catalogue(study: Study, names: list[str], *scores: Score) -> list[Score]:
    """A catalogue has no equal rows, but so few possible ones that decoys are copied as often."""
    columns = [name for name in leaks.cells(study).real.columns if name in names]
    if not columns or all(score.excess <= 0 for score in scores):
        return list(scores)
    people = [study.real.people.ids(study.sizes["real"])]
    found = reappearance(leaks.cells(study), columns, people, least=2)
    if found.surplus >= 0 or found.expected < max(found.found / 10, 4 * scores[0].reference):
        return list(scores)
    share = found.expected / max(found.found, 1)
    return [own._replace(reference=own.value * share, excess=found.surplus) for own in scores]


def _whole_copies(study: Study) -> list[Score]:
    if not (others := [name for name in study.given.columns if name not in study.names]):
        raise metrics.UndefinedError("There are no identifiers, personal details or free text.")

    def view(table: Frame) -> Frame:
        texts = [
            table.get_column(n, default=pl.Series(n, [None] * table.height)).cast(pl.String)
            for n in others
        ]
        return Frame([*(study.comparable(table) if study.names else []), *texts])

    copied, paired, by_holdout = map(len, _twins(study, view))
    score = _against_chance(study, copied, paired + by_holdout)._replace(subject=listing(others))
    return _unless_a_catalogue(study, study.given.columns, score)


def _copies(study: Study) -> list[Score]:
    """Real tables have duplicates, mostly among their commonest sorts of row.

    So the rows farther from their neighbours than the median are also counted by themselves.
    """
    train, (copied, paired, by_holdout) = study.train, _twins(study, study.comparable)

    def apart(rows: Integers, k: int) -> float:
        if not len(rows):
            return 0
        distances = spacing(_space(study), some(train[rows], study.queries), train, k)
        return round(len(rows) * np.mean(distances > _median_spacing(study)))

    return _unless_a_catalogue(
        study,
        study.names,
        _against_chance(study, len(copied), len(paired) + len(by_holdout)),
        _against_chance(study, apart(copied, 1), apart(paired, 2) + apart(by_holdout, 1)),
    )


@shared
def _median_spacing(study: Study) -> float:
    return float(np.median(spacing(_space(study), some(study.train, 500), study.train)))


def _exact_matches(study: Study) -> list[Score]:
    def marks(table: Frame) -> np.ndarray:
        return np.arange(table.height) < round(
            metrics.exact_matches(study.train, table) * table.height
        )

    score = _excess_share(study, marks(study.synthetic), lambda: marks(study.holdout))
    return [_less_matches_by_design(study, score)]


def _less_matches_by_design(study: Study, score: Score) -> Score:
    """Allow for a table such as a catalogue, whose real rows never repeat though few are possible.

    Its holdout equals no training row. Chance then shows in how often the holdout's rows are drawn.
    """
    if not score.excess > 0:
        return score
    train, synthetic, holdout = row_keys(study.train, study.synthetic, study.holdout)
    is_seen = np.isin(holdout, train)
    hits = np.isin(synthetic, holdout[~is_seen]).sum()
    scale = len(train) / len(holdout) / len(synthetic)
    if (chance := hits * scale - is_seen.mean()) <= 0:
        return score
    return score._replace(
        excess=score.excess - chance, noise=np.hypot(score.noise, scale * hits**0.5)
    )


@shared
def _neighbours(study: Study) -> Nearest:
    return nearest(_space(study), some(study.synthetic, study.queries), study.train, 2)


def synthetic_distances(study: Study) -> Floats:
    """From synthetic rows to their two nearest training rows."""
    return _neighbours(study).distances


@shared
def closest_columns(study: Study) -> list[str]:
    """The columns in which the nearest copies agree most tellingly with their real rows."""
    found, queried = _neighbours(study), some(study.synthetic, study.queries)
    rows = np.argsort(distance_ratios(found.distances))[: max(queried.height // 100, 5)]
    ours, theirs = queried[rows], study.train[found.rows[rows, 0]]

    def evidence(name: str) -> float:
        agree = ours[name].eq_missing(theirs[name]).to_numpy()
        if is_number(ours[name]):
            distances = np.abs(to_numbers(ours[name]) - to_numbers(theirs[name]))
            agree = agree | (distances <= np.nanstd(to_numbers(study.train[name])) / 10)
        return float(agree.mean() * np.log(study.train[name].n_unique()))

    return sorted(study.names, key=evidence, reverse=True)[:3]


@shared
def holdout_distances(study: Study) -> Floats:
    """Likewise from holdout rows."""
    return nearest(_space(study), some(study.holdout, study.queries), study.train, 2).distances


def _closeness(study: Study) -> list[Score]:
    def share_near(ratio: float) -> Score:
        def is_near(distances: Floats) -> np.ndarray:
            return (distance_ratios(distances) < ratio) & ((distances[:, 0] > 0) | (ratio == NEAR))

        return _excess_share(study, is_near(ours), lambda: is_near(holdout_distances(study)))

    ours = synthetic_distances(study)
    closest = beside(np.median(ours[:, 0]), lambda: np.median(holdout_distances(study)[:, 0]))
    return [_less_matches_by_design(study, share_near(NEAR)), share_near(VERY_NEAR), *closest]


def _ratios(study: Study) -> list[Score]:
    def summary(distances: Floats) -> Floats:
        return np.percentile(distance_ratios(distances), [5, 50])

    return beside(summary(synthetic_distances(study)), lambda: summary(holdout_distances(study)))


def _holdout_share(study: Study) -> list[Score]:
    tables = (
        study.sampled(study.train),
        some(study.synthetic, study.queries),
        study.sampled(study.holdout),
    )
    share, error = metrics.holdout_share(*tables)
    return [Score(share, 0.5, share - 0.5, error * study.crowding**0.5)]


def _members_and_others(study: Study, most: int) -> tuple[Frame, Frame]:
    rows = min(study.train.height, study.holdout.height, most)
    return some(study.train, rows), some(study.holdout, rows)


@shared
def distance_attack(study: Study) -> metrics.Attack:
    """The attack that needs nothing but the synthetic rows."""
    members, others = _members_and_others(
        study, ATTACKED_ROWS if study.depth == Depth.ALL else study.queries
    )
    return metrics.distance_attack(members, study.synthetic, others)


@shared
def informed_attacks(study: Study) -> list[metrics.Attack]:
    """The attacks that also know other real rows, for which half the holdout's people stand in."""
    holdout, people = study.holdout, study.people(study.whole_holdout)
    is_known = (np.arange(holdout.height) if people is None else people) % 2 == 0
    population, others = (
        some(holdout.filter(is_known), 5_000),
        some(holdout.filter(~is_known), 2_000),
    )
    tables = (
        some(study.train, others.height),
        some(study.synthetic, population.height),
        others,
        population,
    )
    return [metrics.distance_attack(*tables), metrics.domias(*tables)]


def auc_score(study: Study, attack: metrics.Attack) -> Score:
    """An attack's AUC, beside guessing."""
    noise = np.sqrt(study.crowding * (1 / len(attack.members) + 1 / len(attack.others)) / 12)
    return Score(attack.auc, 0.5, attack.auc - 0.5, noise)


def _tpr(study: Study, fpr: float) -> list[Score]:
    return [Score(distance_attack(study).tpr(fpr).value, fpr)]


def _disclosure(study: Study, k: int) -> list[Score]:
    synthetic = study.sampled(study.synthetic)
    value = metrics.attribute_disclosure(some(study.train, 1_000), synthetic, k).f1
    return beside(
        value, lambda: metrics.attribute_disclosure(some(study.holdout, 1_000), synthetic, k).f1
    )


def _risk(
    attack: Callable[..., Rate], settings: Callable[[Study], list[Any]]
) -> Callable[[Study], list[Score]]:
    """The highest risk of an attack, over the settings that it is tried with."""

    def compute(study: Study) -> list[Score]:
        tables = [some(t, ATTACKED_ROWS) for t in (study.train, study.synthetic, study.holdout)]
        rates = {own: attack(*tables, own) for own in settings(study)}
        worst = max(rates, key=lambda own: rates[own].value - rates[own].error)
        value, error = rates[worst]
        subject = repr(worst) if isinstance(worst, str) else ""
        return [Score(value, 0, value, study.crowding**0.5 * error / Z, subject=subject)]

    return compute


_measure = partial(Measure.of, "privacy")
BRIEF, USUAL, ALL = Depth
MEASURES = [
    _measure(
        BRIEF,
        _copies,
        "unique_copies | Unique rows copied | beside what chance gives",
        "isolated_copies | Isolated rows copied | likewise, of rows far from all others",
    ),
    _measure(BRIEF, _whole_copies, "whole_copies | Rows copied with their identifiers | likewise"),
    _measure(
        BRIEF, _exact_matches, "exact_matches | Exact matches | share of rows; a risk if higher"
    ),
    _measure(
        BRIEF,
        _closeness,
        "near_copies | Near copies | share of rows; a risk if higher",
        "altered_copies | Barely altered copies | share of rows; a risk if higher",
        "closest_distance | Distance to closest row | median; a risk if lower",
    ),
    _measure(BRIEF, _holdout_share, "holdout_share | Nearer training than holdout | 0.5 is ideal"),
    _measure(
        BRIEF,
        lambda study: [auc_score(study, distance_attack(study))],
        "membership_auc | Membership attack AUC | 0.5 is guessing",
    ),
    *(
        _measure(
            USUAL,
            partial(_tpr, fpr=rate),
            f"membership_tpr_{rate} | Members found at {rate:.1%} false alarms | a risk if higher",
        )
        for rate in RATES
    ),
    _measure(
        USUAL,
        _ratios,
        "nndr_5th | Distance ratio (NNDR), 5th percentile | a risk if lower",
        "nndr_median | Distance ratio (NNDR), median | a risk if lower",
    ),
    *(
        _measure(
            USUAL,
            partial(_disclosure, k=k),
            f"attribute_disclosure_{k} | Attribute disclosure, k = {k} | F1; only a lead over the "
            "reference is a leak",
        )
        for k in (1, 10, 100)
    ),
    _measure(
        ALL,
        both(metrics.dcr_distvae),
        "dcr_real_to_synthetic | DCR as in DistVAE, real to synthetic | a risk if lower",
        "dcr_within_real | DCR as in DistVAE, within real | the spacing of the real rows",
        "dcr_within_synthetic | DCR as in DistVAE, within synthetic | far lower means repeated "
        "rows",
    ),
    _measure(
        ALL,
        both(metrics.dcr_range),
        "dcr_mean | DCR as in table-GAN, mean | a risk if lower",
        "dcr_sd | DCR as in table-GAN, deviation | if large, some rows may be close",
        "dcr_median | DCR as in TabDDPM, median | a risk if lower",
    ),
    _measure(
        ALL,
        lambda study: [auc_score(study, attack) for attack in informed_attacks(study)],
        "calibrated_membership_auc | Calibrated membership attack AUC | 0.5 is guessing",
        "domias_auc | DOMIAS membership attack AUC | 0.5 is guessing",
    ),
    _measure(
        ALL,
        _risk(metrics.singling_out, lambda _: [1]),
        "singling_out_univariate | Singling out by one value | risk from 0 to 1",
    ),
    _measure(
        ALL,
        _risk(metrics.singling_out, lambda _: [3]),
        "singling_out | Singling out by three columns | risk from 0 to 1",
    ),
    _measure(
        ALL,
        _risk(metrics.linkability, lambda _: [None]),
        "linkability | Linkability | risk from 0 to 1",
    ),
    _measure(
        ALL,
        _risk(metrics.inference, lambda study: [*study.real.targets, *study.names[::-1]][:SECRETS]),
        "inference | Inference of a column, worst of up to 8 | risk from 0 to 1",
    ),
]
