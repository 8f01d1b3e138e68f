"""The one training loop."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, cycle
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from lookalike.models.base import Block, Outcome, Training
from lookalike.models.devices import pick_device
from lookalike.models.optimiser import Optimiser
from lookalike.models.run import Run
from lookalike.summaries import Floats

WARM_UP_STEPS = 15
FIRST_CHECK = 40  # steps, or half a pass over a smaller table
CHECK_SPACING = 1.25  # each check comes this many times later than the last
WATCHED_ROWS = 1_000
MEMORISING = 0.03  # nats a cell, on up to 20 columns
WORTHWHILE, PATIENCE = 0.003, 3  # nats a cell, over so many checks
SURE_STEPS = 500  # or one pass: before that, a stall says little
TIME_FOR_COOLING = 0.3  # of the time that a limit leaves for training
KEPT_CELLS = 10_000_000  # a table up to this size is prepared once, not on every pass


class Learner(nn.Module):
    """A network that the loop can train."""

    def prepare(self, block: Block) -> Sequence[Tensor]:
        """All that `losses` needs of some rows, as tensors whose first axis is the row."""
        raise NotImplementedError

    def losses(self, batch: Sequence[Tensor]) -> Tensor:
        """The loss of each row: its negative log-likelihood, or a bound on it."""
        raise NotImplementedError


@dataclass(frozen=True)
class Schedule:
    """How long to train, and on how many rows a step."""

    steps: int
    batch_size: int


def train(
    learner: Learner, optimiser: Optimiser, schedule: Schedule, training: Training, run: Run
) -> Outcome:
    """Train in place, and end on the CPU.

    The learning rate holds steady for the first half of the steps, and falls in a straight line
    to zero in the second. The first half ends early when the validation rows say so. Near a
    deadline the rate falls by the clock, so that a model which is cut short has still settled.
    """
    device = pick_device(run.device, schedule.batch_size * training.validation.width)
    learner.to(device)
    watch = _Watch(learner, training, device)
    batches = _batches(learner, training, schedule.batch_size, run.generator("batches"), device)
    cooling_time = TIME_FOR_COOLING * max(run.deadline - time.monotonic(), 1e-9)
    step, cooling_from, last_step = 0, schedule.steps // 2, schedule.steps
    one_pass = training.rows / schedule.batch_size
    next_check = min(one_pass / 2, FIRST_CHECK)
    ended_by: Literal["plan", "validation", "time limit"] = "plan"
    while step < last_step and (step == 0 or time.monotonic() < run.deadline):
        rate = min((step + 1) / WARM_UP_STEPS, (last_step - step) / (last_step - cooling_from), 1)
        if (time_left := run.deadline - time.monotonic()) < rate * cooling_time:
            rate, ended_by = max(time_left, 0) / cooling_time, "time limit"
        with torch.enable_grad():
            learner.losses(next(batches)).mean().backward()
        optimiser.step(rate)
        step += 1
        run.progress(step / last_step)
        if next_check <= step < cooling_from:
            next_check = step * CHECK_SPACING
            watch.measure()
            if watch.is_memorising or (watch.has_stalled and step >= min(one_pass, SURE_STEPS)):
                cooling_from, last_step = step, 2 * step
    if step < last_step:
        ended_by = "time limit"
    elif ended_by == "plan" and last_step < schedule.steps:
        ended_by = "validation"
    learner.cpu()
    return Outcome(steps=step, ended_by=ended_by)


class _Watch:
    """Follows the loss of the validation rows, and of some training rows, in nats a cell."""

    def __init__(self, learner: Learner, training: Training, device: torch.device) -> None:
        blocks = (training.validation, next(iter(training.blocks)).head(WATCHED_ROWS))
        self.learner, self.width = learner, training.validation.width
        self.rows = [[tensor.to(device) for tensor in learner.prepare(block)] for block in blocks]
        self.history: list[Floats] = []

    @torch.no_grad()
    def measure(self) -> None:
        """Note both losses."""
        means = []
        for rows in self.rows:
            chunks = zip(*(tensor.split(256) for tensor in rows), strict=True)
            means.append(torch.cat([self.learner.losses(chunk) for chunk in chunks]).mean().item())
        self.history.append(np.array(means) / self.width)

    @property
    def is_memorising(self) -> bool:
        """Whether the training rows have gained much more than the others.

        Their lead is what a membership attack feeds on. It adds up over the columns, so a wide
        table is allowed less of it in each. Gains count from the first check, since those before
        it differ by chance between any two sets of rows.
        """
        gain, training_gain = self.history[0] - self.history[-1]
        return training_gain - gain > MEMORISING * min(20 / self.width, 1) ** 0.5

    @property
    def has_stalled(self) -> bool:
        """Whether the validation rows gain no more."""
        recent = self.history[-1 - PATIENCE :]
        return len(recent) > PATIENCE and recent[0][0] - recent[-1][0] < WORTHWHILE


def _batches(
    learner: Learner, training: Training, size: int, rng: np.random.Generator, device: torch.device
) -> Iterator[list[Tensor]]:
    """Batches without end, shuffled anew on every pass."""

    def prepared() -> Iterator[list[Tensor]]:
        for block in training.blocks:
            yield [tensor.to(device) for tensor in learner.prepare(block)]

    is_small = training.rows * training.validation.width <= KEPT_CELLS
    for tensors in cycle(prepared()) if is_small else chain.from_iterable(iter(prepared, None)):
        shuffled = torch.from_numpy(rng.permutation(len(tensors[0]))).to(device)
        for rows in shuffled.tensor_split(max(len(shuffled) // size, 1)):
            yield [tensor.index_select(0, rows) for tensor in tensors]
