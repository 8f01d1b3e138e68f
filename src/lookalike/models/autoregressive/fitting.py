"""Choosing the network's size and schedule from the table, and training it."""

import math
from functools import partial

import numpy as np

from lookalike.models.autoregressive import Autoregressive
from lookalike.models.autoregressive.axis import Axis
from lookalike.models.autoregressive.ensemble import Ensemble
from lookalike.models.autoregressive.network import Network
from lookalike.models.autoregressive.sampler import Sampler
from lookalike.models.autoregressive.structure import Structure
from lookalike.models.autoregressive.transfer import order_like, take_over
from lookalike.models.base import Domain, Outcome, Training
from lookalike.models.optimiser import Group, Optimiser
from lookalike.models.run import Run
from lookalike.models.threads import train_side_by_side
from lookalike.models.training import Batch, Schedule, train

CALIBRATION_ROWS = 8192
LEAD = 0.034  # nats a cell
FEWEST_STEPS = 36
MOST_PAIRS = 8  # of networks
# The seconds that a pair takes for a step and for each of its cells, on a slow laptop
STEP_SECONDS, CELL_SECONDS = 0.01, 3e-6


def fit(
    method: Autoregressive, domain: Domain, training: Training, run: Run
) -> tuple[Ensemble, Outcome]:
    """Train the networks side by side. Every other one draws the discrete columns first."""
    axes = [Axis(marginal) for marginal in domain.whole.numbers]
    schedule, first_block = _schedule(method, training.rows), next(iter(training.blocks))
    calibration_rows = CALIBRATION_ROWS if first_block.width <= 100 else CALIBRATION_ROWS // 4
    context = first_block.context
    context = context and context[np.arange(calibration_rows) % len(context)]
    earlier = (
        training.start.model.members
        if training.start and isinstance(training.start.model, Ensemble)
        else []
    )

    def fit_one(index: int, own: Run) -> tuple[Sampler, Outcome]:
        old = earlier[index % len(earlier)] if earlier else None
        order = order_like(old, domain, training.start) if old and training.start else None
        structure = Structure.find(axes, first_block, discrete_first=index % 2 == 0, order=order)
        width = len(old.network.layers[0]) if old else method.width or _width(training.rows)
        network = Network(domain, axes, structure, width, own.generator("weights"))
        if old and training.start:
            take_over(network, domain, old, training.start)
        optimiser = vars(network)["optimiser"] = _optimiser(network, schedule, training.rows)

        def update(batch: Batch, pace: float) -> None:
            optimiser.descend(network.losses(batch).mean(), pace)

        outcome = train(network, update, schedule, training, own)
        del vars(network)["optimiser"]
        sampler = Sampler(domain, network, corrections={})
        if domain.echoes:  # a correction's own error would add up from each row to the next
            sampler.leave_uncorrected()
        else:
            sampler.sample(calibration_rows, own.generator("calibration"), context)
        return sampler, outcome

    networks = method.networks or _networks(schedule, domain, run.time_limit)
    fitted = train_side_by_side([partial(fit_one, index) for index in range(networks)], run)
    outcome = min((outcome for _, outcome in fitted), key=lambda o: (not o.cut_short, o.steps))
    return Ensemble([sampler for sampler, _ in fitted]), outcome


def _networks(schedule: Schedule, domain: Domain, time_limit: float) -> int:
    """Two, or as many as a time limit surely allows. The clock has no say, so a seed still holds.

    Longer training would memorise. More networks do not, and their errors partly cancel.
    """
    pair = schedule.steps * (STEP_SECONDS + CELL_SECONDS * schedule.batch_size * domain.width)
    return (
        2 if math.isinf(time_limit) else 2 * min(max(int(time_limit / (pair + 1)), 1), MOST_PAIRS)
    )


def _width(rows: int) -> int:
    """A wide network learns more from a long table, but memorises a short one sooner."""
    return 8 * min(max(round(rows**0.5 / 18), 4), 12)


def _schedule(method: Autoregressive, rows: int) -> Schedule:
    """At most 10 passes, and fewer over a long table. Validation mostly stops training sooner.

    A short table has too few validation rows to show memorising in time, so it gets only
    (rows / 300)^2 passes, or `FEWEST_STEPS` if that is more. They also measure the training rows'
    lead less surely, so it is allowed a smaller one.
    """
    batch_size = method.batch_size or min(max(rows // 20, 16), 384 if rows < 50_000 else 512)
    batch_size = min(batch_size, rows)
    if_short = max((rows / 300) ** 2, FEWEST_STEPS * batch_size / rows)
    epochs = method.epochs or min(10, 11_000 * rows**-0.7, if_short)
    lead = LEAD * min(max((rows / 8_000) ** 0.5, 0.7), 1)
    return Schedule(math.ceil(epochs * rows / batch_size), batch_size, lead=lead)


def _optimiser(network: Network, schedule: Schedule, rows: int) -> Optimiser:
    """Small batches are noisy. The fewer the rows, the more the weights are held back."""
    pace, decay = min(schedule.batch_size / 256, 1) ** 0.5, min(max(1_500 / rows, 0.1), 2)
    support = min(rows / (100 * len(network.head_order)), 1) ** 0.75
    weights = {name: weight for name, weight in network.named_parameters() if weight.numel()}
    layers, attention = weights.pop("layers"), weights.pop("attention")
    biases = [weights.pop(name) for name in list(weights) if name.endswith(".bias")]
    embeddings = [weights.pop(name) for name in list(weights) if name.endswith("embeddings")]
    return Optimiser(
        [
            Group([layers], rate=0.06 * pace, decay=0.1, orthogonal=True),
            Group([attention], rate=0.05 * pace, decay=0.1),
            Group(embeddings, rate=0.015 * pace * support, decay=decay),
            Group(list(weights.values()), rate=0.03 * pace, decay=decay),
            Group(biases, rate=0.015 * pace),
        ]
    )
