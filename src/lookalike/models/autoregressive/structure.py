"""What is fixed before training: the order of the columns, and their simplest relations."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lookalike.arrays import Floats, Integers
from lookalike.models.autoregressive.axis import Axis, Placed
from lookalike.models.autoregressive.detail import cosine_gains
from lookalike.models.base import Block
from lookalike.models.information import COARSE_LEVELS, mutual_information

# The limits below are judgements that trade time against the relations that can be found. The first
# keeps the cost linear in the number of columns.
MAX_ATTENDED = 48
PREDICTORS = 8
PRINCIPAL_COMPONENTS = 8
SOURCES = 3
PAIR_BUDGET = 30_000_000  # rows times pairs of columns
COPY_SHARE = 0.01  # the least share of rows, beyond chance, in which a number equals its source
MIN_COPIES = 10


@dataclass(frozen=True)
class Structure:
    """The column order and initial relations. Columns are numbered categorical first.

    `predictors` to `copy_shares` have a row for each drawn number. A number's normal score is about
    `intercepts + slopes @ scores`, with residual deviation `spreads`, and its `predictors` are the
    strongest terms. Its `sources` are earlier numbers that it exactly equals in `copy_shares` of
    the rows. Unused predictors and sources are -1.

    `attention_prior` (column, earlier column) holds the initial attention weights, and `gains`
    (number, k) the scale of each cosine feature.
    """

    order: Integers
    predictors: Integers
    slopes: Floats
    intercepts: Floats
    spreads: Floats
    sources: Integers
    copy_shares: Floats
    attention_prior: Floats
    gains: Floats

    @classmethod
    def find(
        cls, axes: list[Axis], block: Block, *, discrete_first: bool, order: Integers | None = None
    ) -> Self:
        """Estimate the structure from a block's first rows, using fewer if the table is wide."""
        drawn_numbers, drawn_codes, block = len(block.numbers), len(block.codes), block.whole
        given_codes = np.arange(len(block.codes)) >= drawn_codes
        is_given = np.r_[given_codes, np.arange(len(axes)) >= drawn_numbers]
        rows = min(len(block), max(PAIR_BUDGET // max(block.width, 1) ** 2, 500), 8_000)
        numbers, codes = block.numbers[:, :rows], block.codes[:, :rows]
        placed = [axis.place(values) for axis, values in zip(axes, numbers, strict=True)]
        coarse = [
            np.where(np.isnan(x), 0, 1 + Axis.bin(p.lower, COARSE_LEVELS - 1))
            for x, p in zip(numbers, placed, strict=True)
        ]
        discrete = [True] * len(codes) + [sum(axis.marginal.masses) > 0.9 for axis in axes]
        all_codes = np.vstack([codes.clip(max=COARSE_LEVELS - 1), *coarse])
        information = mutual_information(all_codes)
        if order is None:
            is_early = np.array(discrete, dtype=bool) & discrete_first
            order = _chain(information, 2 * is_given + is_early)
        turn = np.argsort(order)[len(codes) :]
        earlier = turn[None, :] < turn[:drawn_numbers, None]
        scores = np.array([p.scores for p in placed]).reshape(len(axes), rows)
        is_before = np.argsort(order) < np.argsort(order)[:, None]
        attention_prior = np.sqrt(information.clip(0) + 0.01) * is_before
        ranks = np.argsort(np.argsort(-attention_prior, axis=1, kind="stable"), axis=1)
        attention_prior *= ranks < MAX_ATTENDED
        attention_prior /= np.linalg.norm(attention_prior, axis=1, keepdims=True) + 1e-9
        gains = cosine_gains(placed, codes, is_before & ~is_given[:, None])
        relations = (*_regressions(scores, earlier), *_copies(axes, placed, numbers, earlier))
        return cls(order, *relations, attention_prior.astype(np.float32), gains)


def _chain(information: Floats, ranks: Integers) -> Integers:
    """Order columns by descending rank, and greedily by mutual information with a placed one."""
    order: list[int] = []
    closeness = information.sum(axis=1) * 1e-6
    left = np.ones(len(ranks), dtype=bool)
    for _ in ranks:
        candidates = left & (ranks == ranks[left].max())
        order.append(int(np.where(candidates, closeness, -np.inf).argmax()))
        left[order[-1]] = False
        closeness = np.maximum(closeness, information[order[-1]])
    return np.array(order, dtype=np.int64)


def _regressions(scores: Floats, earlier: np.ndarray) -> tuple[Integers, Floats, Floats, Floats]:
    """Regress each number on a few earlier ones, and on what all earlier ones have in common.

    The latter are the earlier numbers' parts of the principal components that rise above noise,
    whose eigenvalues end at (1 + sqrt(columns / rows))² (Marchenko and Pastur 1967).
    """
    count, rows = scores.shape
    means = scores.mean(axis=1)
    centred = scores - means[:, None]
    covariance = centred @ centred.T / rows + 1e-4 * np.eye(count)
    deviations = np.sqrt(covariance.diagonal())
    eigenvalues, vectors = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    above_noise = eigenvalues > (1 + (count / rows) ** 0.5) ** 2
    components = (vectors.T / deviations)[above_noise][-PRINCIPAL_COMPONENTS:]

    drawn = len(earlier)
    predictors = np.full((drawn, min(PREDICTORS, count)), -1)
    slopes, spreads = np.zeros((drawn, count)), np.zeros(drawn)
    for target in range(drawn):
        sums = components * earlier[target]
        across = sums @ covariance
        joint = np.block([[covariance, across.T], [across, across @ sums.T]])
        allowed = np.append(earlier[target], np.full(len(sums), earlier[target].sum() > PREDICTORS))
        chosen, weights, variance = _forward_selection(joint, target, allowed, rows)
        slopes[target], spreads[target] = weights[:count] + weights[count:] @ sums, variance**0.5
        single = [index for index in chosen if index < count]
        predictors[target, : len(single)] = single
    return predictors, slopes, means[:drawn] - slopes @ means, spreads


def _forward_selection(
    covariance: Floats, target: int, allowed: np.ndarray, rows: int
) -> tuple[list[int], Floats, float]:
    """Add predictors while the best has t > 3. Return them, the weights and residual variance."""
    chosen: list[int] = []
    while True:
        solved = np.linalg.solve(covariance[np.ix_(chosen, chosen)], covariance[chosen])
        shared = covariance[target] - covariance[target, chosen] @ solved
        left = covariance.diagonal() - (covariance[chosen] * solved).sum(axis=0)
        gains = np.where(allowed & (left > 1e-5), shared**2 / left.clip(1e-5), 0)
        if len(chosen) == PREDICTORS or gains.max() * rows < 9 * left[target]:
            weights = np.zeros(len(covariance))
            weights[chosen] = solved[:, target]
            return chosen, weights, left[target]
        chosen.append(int(gains.argmax()))


def _copies(
    axes: list[Axis], placed: list[Placed], numbers: Floats, earlier: np.ndarray
) -> tuple[Integers, Floats]:
    """Find the earlier numbers that each number equals beyond chance, as a payment its bill."""
    shares = np.zeros(earlier.shape)
    shifted = np.roll(numbers, 1, axis=1)
    for target, (axis, where) in enumerate(zip(axes[: len(earlier)], placed, strict=False)):
        is_light = np.append(axis.point_shares, 0)[where.point] < 0.02
        light = np.where(is_light, numbers[target], np.nan)
        equal, by_chance = ((light == others).sum(axis=1) for others in (numbers, shifted))
        convincing = earlier[target] & (equal >= 2 * by_chance + MIN_COPIES)
        shares[target] = convincing * (equal - by_chance) / numbers.shape[1]
    shares[shares < COPY_SHARE] = 0
    most = min(int((shares > 0).sum(axis=1).max(initial=0)), SOURCES)
    sources = np.argsort(-shares, axis=1, kind="stable")[:, :most]
    shares = np.take_along_axis(shares, sources, axis=1)
    return np.where(shares > 0, sources, -1), shares
