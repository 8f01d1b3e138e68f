"""The columns of a short table that a regression draws better than the network does.

A network must stop early on a few rows, or it memorises them, and stopping early shrinks every
effect. A `Regression` has few parameters, so it can be fitted to convergence. Each column gets one,
and the network keeps the column only if it is clearly better on the validation rows.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch

from lookalike.arrays import Floats
from lookalike.models.autoregressive.design import Design
from lookalike.models.autoregressive.network import Network
from lookalike.models.autoregressive.regression import (
    Likelihood,
    Regression,
    Regressions,
    fit_regression,
)
from lookalike.models.autoregressive.sampler import Sampler, SamplingState
from lookalike.models.base import Block, Domain, Training
from lookalike.models.run import Run
from lookalike.models.threads import on_sampling_threads

# On more rows the network does nearly as well in far less time. With more columns, the regressions
# would be slow, and their many coefficients would bring the output near the real rows.
MOST_ROWS, MOST_COLUMNS = 2_000, 60
# The network must win by so many standard errors, and then by so many nats in the whole table.
# These were chosen on the twelve studies of docs/benchmarks.md.
STANDARD_ERRORS, LEAST_GAIN = 2, 100
SHRINKAGE = 12  # times the columns per row; likewise, and within the gate for short tables


def gets_regressions(domain: Domain, training: Training) -> bool:
    """Tell whether a table's columns are to get regressions."""
    return training.rows <= MOST_ROWS and domain.whole.width <= MOST_COLUMNS


def better_regressions(
    networks: Sequence[Network], design: Design, domain: Domain, training: Training, run: Run
) -> list[Regressions]:
    """For each network, return the regressions, fitted to all rows, that it does not beat.

    A column that is not reached before the deadline stays with the network.
    """
    validation, given = training.validation, domain.whole.width - domain.width
    is_held_out = training.rows + len(validation) <= domain.rows
    block = _joined([*training.blocks, *[validation] * is_held_out]).whole
    columns, features = [*block.codes, *block.numbers], design.empty(len(block))
    for column, values in enumerate(columns):
        design.put(features, column, values)
    predictors = torch.from_numpy(features).double()
    shrinkage = SHRINKAGE * domain.width / len(block)

    @cache
    def fitted(column: int, earlier: tuple[int, ...]) -> tuple[Regression, Regression] | None:
        if time.monotonic() > run.deadline:
            return None
        cells = design.cells[column]
        with torch.inference_mode():
            likelihood = Likelihood.of(cells, predictors, cells.of(columns[column]))
            return fit_regression(
                cells, likelihood, design.features_of(earlier), training.rows, shrinkage
            )

    chosen = []
    for network in networks:
        order = tuple(network.structure.order.tolist())
        jobs = [partial(fitted, order[turn], order[:turn]) for turn in range(given, len(order))]
        pairs = dict(zip(order[given:], on_sampling_threads(jobs), strict=True))
        is_beaten = np.zeros(len(pairs), dtype=bool)
        if is_held_out:
            unseen = {column: pair[1] for column, pair in pairs.items() if pair}
            samplers = [Sampler.uncorrected(domain, network, own, design) for own in ({}, unseen)]
            gains = np.subtract(*(_log_probabilities(own, validation) for own in samplers))
            margins = STANDARD_ERRORS * gains.std(axis=1) / len(validation) ** 0.5
            # A fine-tuned network has seen further rows, so any gain is believed.
            margins = 0 if training.start else margins + LEAST_GAIN / len(block)
            is_beaten = gains.mean(axis=1) > margins
        kept = zip(pairs.items(), ~is_beaten, strict=True)
        chosen.append({column: pair[0] for (column, pair), wins in kept if pair and wins})
    return chosen


def _joined(blocks: list[Block]) -> Block:
    contexts = [block.context for block in blocks if block.context]
    return replace(Block.joined(blocks), context=Block.joined(contexts) if contexts else None)


@torch.inference_mode()
def _log_probabilities(sampler: Sampler, block: Block) -> Floats:
    """Return log p(value | earlier values) as (column, row), in the order of drawing."""
    state, chances = SamplingState(sampler, len(block), np.random.default_rng(0), block.context), []
    for column, distribution in state:
        chances.append(distribution.probability(block.column(column)))
        state.put(distribution.given(block.column(column)))
    return np.log(np.clip(chances, 1e-30, None))
