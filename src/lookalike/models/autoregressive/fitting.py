"""Choosing the network's size and schedule from the table, and training it."""

import math
from functools import partial

import numpy as np

from lookalike.models.autoregressive import Autoregressive
from lookalike.models.autoregressive.axis import Axis
from lookalike.models.autoregressive.calibration import Correction
from lookalike.models.autoregressive.ensemble import Ensemble
from lookalike.models.autoregressive.network import Network
from lookalike.models.autoregressive.sampler import Sampler
from lookalike.models.autoregressive.structure import Structure
from lookalike.models.base import Domain, Outcome, Training
from lookalike.models.optimiser import Group, Optimiser
from lookalike.models.run import Run
from lookalike.models.threads import train_side_by_side
from lookalike.models.training import Batch, Schedule, train

CALIBRATION_ROWS = 8192


def fit(
    method: Autoregressive, domain: Domain, training: Training, run: Run
) -> tuple[Ensemble, Outcome]:
    """Train the networks side by side. Every other one draws the discrete columns first."""
    axes = [Axis(marginal) for marginal in domain.whole.numbers]
    schedule, width = _schedule(method, training.rows), method.width or _width(training.rows)
    first_block = next(iter(training.blocks))
    calibration_rows = CALIBRATION_ROWS if first_block.width <= 100 else CALIBRATION_ROWS // 4
    calibrated = first_block[np.arange(calibration_rows) % len(first_block)]

    def fit_one(index: int, own: Run) -> tuple[Sampler, Outcome]:
        structure = Structure.find(axes, first_block, discrete_first=index % 2 == 0)
        network = Network(domain, axes, structure, width, own.generator("weights"))
        optimiser = vars(network)["optimiser"] = _optimiser(network, schedule)

        def update(batch: Batch, pace: float) -> None:
            optimiser.descend(network.losses(batch).mean(), pace)

        outcome = train(network, update, schedule, training, own)
        sampler = Sampler(domain, network, corrections={})
        sampler.sample(calibration_rows, own.generator("calibration"), calibrated.context)
        if domain.echoes:  # a correction's own error would add up from each row to the next
            sampler.corrections = {
                c: Correction.none(len(k.shifts)) for c, k in sampler.corrections.items()
            }
        return sampler, outcome

    fitted = train_side_by_side([partial(fit_one, index) for index in range(method.networks)], run)
    outcome = min((outcome for _, outcome in fitted), key=lambda o: (not o.cut_short, o.steps))
    return Ensemble([sampler for sampler, _ in fitted]), outcome


def _width(rows: int) -> int:
    """A wide network learns more from a long table, but memorises a short one sooner."""
    return 8 * min(max(round(rows**0.5 / 20), 4), 12)


def _schedule(method: Autoregressive, rows: int) -> Schedule:
    """At most 16 passes, and fewer over a long table. Validation mostly stops training sooner.

    A short table has too few validation rows to show memorising in time, so it gets only
    (rows / 300)^2 passes, or 48 steps if that is more.
    """
    batch_size = method.batch_size or min(max(rows // 24, 16), 256 if rows < 50_000 else 512)
    batch_size = min(batch_size, rows)
    if_short = max((rows / 300) ** 2, 48 * batch_size / rows)
    epochs = method.epochs or min(16, 17_000 * rows**-0.7, if_short)
    return Schedule(math.ceil(epochs * rows / batch_size), batch_size)


def _optimiser(network: Network, schedule: Schedule) -> Optimiser:
    pace = min(schedule.batch_size / 256, 1) ** 0.5  # small batches are noisy
    weights = {name: weight for name, weight in network.named_parameters() if weight.numel()}
    layers = weights.pop("layers")
    biases = [weights.pop(name) for name in list(weights) if name.endswith(".bias")]
    return Optimiser(
        [
            Group([layers], rate=0.02 * pace, decay=0.1, orthogonal=True),
            Group(list(weights.values()), rate=0.015 * pace, decay=0.1),
            Group(biases, rate=0.015 * pace),
        ]
    )
