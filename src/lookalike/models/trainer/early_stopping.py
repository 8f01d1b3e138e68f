"""Ending training before a network memorises its training rows."""

import math

import numpy as np
import torch

from lookalike.arrays import Floats
from lookalike.models.base import Training
from lookalike.models.trainer.learner import Learner
from lookalike.models.trainer.schedule import Schedule, TrainState

# These are judgements, which trade the time spent on checks against the risk of stopping on noise.
FIRST_CHECK = 40  # steps, or half an epoch on a smaller table
CHECK_SPACING = 1.25  # each check comes this many times later than the last
MEASURED_ROWS = 1_000  # of the training rows
MIN_GAIN, PATIENCE = 0.003, 3  # a plateau gains fewer nats per cell than this in so many checks
MIN_PLATEAU_STEP = 500  # or one epoch, if that is sooner


class EarlyStopping:
    """Tracks the loss of the validation rows and of some training rows, in nats per cell."""

    def __init__(
        self, learner: Learner, schedule: Schedule, training: Training, device: torch.device
    ) -> None:
        self.learner, self.schedule, self.width = learner, schedule, training.validation.width
        self.epoch_steps = training.rows / schedule.batch_size
        blocks = (training.validation, next(iter(training.blocks))[:MEASURED_ROWS])
        self.rows = [[tensor.to(device) for tensor in learner.prepare(block)] for block in blocks]
        self.history: list[Floats] = []  # (validation loss, training loss) at each check

    def check(self, state: TrainState) -> None:
        """Measure the losses if a check is due. To stop, start the decay now, for as long again."""
        limit, step = self.schedule.max_generalisation_gap, state.step
        if not (limit and state.next_check <= step < state.decay_from):
            return
        state.next_check = math.ceil(step * CHECK_SPACING)
        self._measure()
        stops = self.generalisation_gap > limit
        if self.schedule.noisy_loss:
            stops = stops and self.is_overfitting
        elif step >= min(self.epoch_steps, MIN_PLATEAU_STEP):
            stops = stops or self.is_on_plateau
        if stops:
            state.decay_from, state.last_step = step, min(2 * step, state.last_step)

    @torch.no_grad()
    def _measure(self) -> None:
        means = []
        self.learner.eval()
        for rows in self.rows:
            chunks = zip(*(tensor.split(256) for tensor in rows), strict=True)
            means.append(torch.cat([self.learner.losses(chunk) for chunk in chunks]).mean().item())
        self.learner.train()
        self.history.append(np.array(means) / self.width)

    @property
    def generalisation_gap(self) -> float:
        """How much further the training loss has fallen than the validation loss.

        A membership attack exploits this difference. Its evidence adds up over the columns, so
        beyond 20 columns the gap is scaled by sqrt(columns / 20). Both losses are taken relative
        to the first check, because any two sets of rows differ by chance.
        """
        gain, training_gain = self.history[0] - self.history[-1]
        return (training_gain - gain) * max(self.width / 20, 1) ** 0.5

    @property
    def is_overfitting(self) -> bool:
        """Whether the training loss has lately fallen over twice as far as the validation loss."""
        gain, training_gain = self.history[-1 - PATIENCE :][0] - self.history[-1]
        return training_gain > max(2 * gain, 0)

    @property
    def is_on_plateau(self) -> bool:
        """Whether the validation loss has stopped falling."""
        recent = self.history[-1 - PATIENCE :]
        return len(recent) > PATIENCE and recent[0][0] - recent[-1][0] < MIN_GAIN
