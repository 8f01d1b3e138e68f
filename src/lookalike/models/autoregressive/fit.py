"""Choosing the network's size and schedule from the table, and training it.

The defaults here were chosen on the seven tables of docs/benchmarks.md, and less so on its other
tables. They are held to that page's privacy gate.
"""

import math
import time
from functools import partial

import numpy as np

from lookalike.models.autoregressive import Autoregressive
from lookalike.models.autoregressive.axis import Axis
from lookalike.models.autoregressive.design import Design
from lookalike.models.autoregressive.ensemble import Ensemble
from lookalike.models.autoregressive.linear_path import better_regressions, gets_regressions
from lookalike.models.autoregressive.network import Network
from lookalike.models.autoregressive.regression import Regressions
from lookalike.models.autoregressive.sampler import Sampler
from lookalike.models.autoregressive.structure import Structure
from lookalike.models.autoregressive.transfer import copy_weights, order_like
from lookalike.models.base import Domain, Outcome, Training
from lookalike.models.optimiser import Optimiser, ParameterGroup
from lookalike.models.run import Run
from lookalike.models.threads import on_sampling_threads, train_in_parallel
from lookalike.models.trainer import Batch, Schedule, train

CALIBRATION_ROWS = 8192
MAX_GENERALISATION_GAP = 0.034  # nats per cell; with more, the output moves closer to real rows
FEWEST_STEPS = 36
MOST_PAIRS = 8  # of networks
# A cautious estimate of the seconds that a pair takes for each step, and for each cell of a batch
STEP_SECONDS, CELL_SECONDS = 0.01, 3e-6


def fit(
    method: Autoregressive, domain: Domain, training: Training, run: Run
) -> tuple[Ensemble, Outcome]:
    """Train the networks in parallel. Then give a short table's columns their regressions.

    Every second network draws the discrete columns first. On a short table all do, because a
    number given categories is nearer to a linear model than a category given numbers.

    One of many short tables gets a single network, which is hardly trained. Its initial weights
    find exact copies, and the regressions draw all else, as they nearly always would anyway.
    """
    axes = [Axis(marginal) for marginal in domain.whole.numbers]
    schedule, first_block = _schedule(method, training.rows), next(iter(training.blocks))
    calibration_rows = CALIBRATION_ROWS if first_block.width <= 100 else CALIBRATION_ROWS // 4
    context = first_block.context
    context = context and context[np.arange(calibration_rows) % len(context)]
    start = training.start
    earlier = start.model.members if start and isinstance(start.model, Ensemble) else []

    design = Design(domain, axes) if gets_regressions(domain, training) else None
    is_set = method.epochs or method.networks or start
    if is_hurried := design is not None and training.is_one_of_many and not is_set:
        schedule = Schedule(1, schedule.batch_size)

    def fit_one(index: int, own: Run) -> tuple[Network, Outcome, Run]:
        old = earlier[index % len(earlier)] if earlier else None
        order = order_like(old, domain, start) if old and start else None
        discrete_first = design is not None or index % 2 == 0
        structure = Structure.find(axes, first_block, discrete_first=discrete_first, order=order)
        width = len(old.network.layers[0]) if old else method.width or _width(training.rows)
        network = Network(domain, axes, structure, width, own.generator("weights"))
        if old and start:
            copy_weights(network, domain, old, start)
        optimiser = _optimiser(network, schedule, training.rows)

        def update(batch: Batch, lr_scale: float) -> None:
            optimiser.descend(network.losses(batch).mean(), lr_scale)

        return network, train(network, update, [optimiser], schedule, training, own), own

    def calibrated(network: Network, regressions: Regressions, own: Run) -> Sampler:
        if domain.has_lag_features:  # the error of a correction would add up from row to row
            return Sampler.uncorrected(domain, network, regressions, design)
        sampler = Sampler(domain, network, {}, regressions, design)
        sampler.sample(calibration_rows, own.generator("calibration"), context)
        return sampler

    count = 1 if is_hurried else method.networks or _networks(schedule, domain, run.time_limit)
    fitted = train_in_parallel([partial(fit_one, index) for index in range(count)], run)
    networks, outcomes, runs = zip(*fitted, strict=True)
    outcome = min(outcomes, key=lambda o: (not o.cut_short, o.steps))
    regressions = (
        better_regressions(networks, design, domain, training, run) if design else [{}] * count
    )
    if design and time.monotonic() > run.deadline:
        outcome = outcome.model_copy(update={"ended_by": "time limit"})
    jobs = [partial(calibrated, *own) for own in zip(networks, regressions, runs, strict=True)]
    return Ensemble(on_sampling_threads(jobs)), outcome


def _networks(schedule: Schedule, domain: Domain, time_limit: float) -> int:
    """Return 2, or as many networks as the time limit safely allows.

    The cost is estimated, not timed, so the seed still fixes the model. Spare time goes into more
    networks because their errors partly cancel, whereas longer training would memorise.
    """
    if math.isinf(time_limit):
        return 2
    pair = schedule.steps * (STEP_SECONDS + CELL_SECONDS * schedule.batch_size * domain.width)
    return 2 * min(max(int(time_limit / (pair + 1)), 1), MOST_PAIRS)


def _width(rows: int) -> int:
    """A wide network learns more from a long table, but memorises a short one sooner."""
    return 8 * min(max(round(rows**0.5 / 18), 4), 12)


def _schedule(method: Autoregressive, rows: int) -> Schedule:
    """Plan at most 10 epochs, and fewer on a long table. Early stopping usually comes sooner.

    A short table has too few validation rows to show overfitting in time. It therefore gets no more
    than (rows / 300)^2 epochs, or `FEWEST_STEPS` steps if that is more. Its generalisation gap is
    also measured less precisely, so the limit on the gap is lower.
    """
    batch_size = method.batch_size or min(max(rows // 20, 16), 384 if rows < 50_000 else 512)
    batch_size = min(batch_size, rows)
    if_short = max((rows / 300) ** 2, FEWEST_STEPS * batch_size / rows)
    epochs = method.epochs or min(10, 11_000 * rows**-0.7, if_short)
    max_generalisation_gap = MAX_GENERALISATION_GAP * min(max((rows / 8_000) ** 0.5, 0.7), 1)
    steps = math.ceil(epochs * rows / batch_size)
    return Schedule(steps, batch_size, max_generalisation_gap=max_generalisation_gap)


def _optimiser(network: Network, schedule: Schedule, rows: int) -> Optimiser:
    """Use lower learning rates for small, noisy batches, and more weight decay for few rows."""
    lr_scale, decay = min(schedule.batch_size / 256, 1) ** 0.5, min(max(1_500 / rows, 0.1), 2)
    support = min(rows / (100 * len(network.head_order)), 1) ** 0.75
    weights = {name: weight for name, weight in network.named_parameters() if weight.numel()}
    layers, attention = weights.pop("layers"), weights.pop("attention")
    biases = [weights.pop(name) for name in list(weights) if name.endswith(".bias")]
    embeddings = [weights.pop(name) for name in list(weights) if name.endswith("embeddings")]
    groups = [
        ParameterGroup([layers], rate=0.06 * lr_scale, decay=0.1, orthogonal=True),
        ParameterGroup([attention], rate=0.05 * lr_scale, decay=0.1),
        ParameterGroup(embeddings, rate=0.015 * lr_scale * support, decay=decay),
        ParameterGroup(list(weights.values()), rate=0.03 * lr_scale, decay=decay),
        ParameterGroup(biases, rate=0.015 * lr_scale),
    ]
    return Optimiser(groups)
