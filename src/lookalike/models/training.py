"""The one training loop."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, cycle
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from lookalike.models.base import Block, Outcome, Training
from lookalike.models.devices import pick_device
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

Batch = Sequence[Tensor]  # the first axis of each is the row


class Learner(nn.Module):
    """A network that the loop can train."""

    def prepare(self, block: Block) -> Batch:
        """All that training needs of some rows."""
        raise NotImplementedError

    def losses(self, batch: Batch) -> Tensor:
        """Each row's negative log-likelihood, or the nearest thing to it that the method has."""
        raise NotImplementedError

    def chances(self, batch: Batch) -> Tensor | None:
        """How often each row is to be drawn into a batch, unless each comes once a pass."""
        return None


@dataclass(frozen=True)
class Schedule:
    """How long to train, on how many rows a step, and when to stop early."""

    steps: int
    batch_size: int
    steady: float = 0.5  # the share of the steps before the learning rate begins to fall
    lead: float | None = MEMORISING  # by which training rows may gain on others; None: unwatched
    patient: bool = False  # for noisy losses: a stall ends nothing, nor does a lead that is chance


def train(
    learner: Learner,
    update: Callable[[Batch, float], None],
    schedule: Schedule,
    training: Training,
    run: Run,
) -> Outcome:
    """Call `update` with batch after batch and a share of the peak learning rate. End on the CPU.

    The rate holds steady, then falls in a straight line to zero. The steady part ends early when
    the validation rows say so, and as many steps again follow. Near a deadline the rate falls by
    the clock, so that a model which is cut short has still settled.
    """
    device = pick_device(run.device, schedule.batch_size * training.validation.width)
    learner.to(device)
    watch = _Watch(learner, training, device) if schedule.lead else None
    batches = _batches(learner, training, schedule.batch_size, run.generator("batches"), device)
    cooling_time = TIME_FOR_COOLING * max(run.deadline - time.monotonic(), 1e-9)
    step, cooling_from, last_step = 0, int(schedule.steps * schedule.steady), schedule.steps
    one_pass = training.rows / schedule.batch_size
    next_check = min(one_pass / 2, FIRST_CHECK)
    ended_by: Literal["plan", "validation", "time limit"] = "plan"
    while step < last_step and (step == 0 or time.monotonic() < run.deadline):
        cooled = (last_step - step) / max(last_step - cooling_from, 1)
        rate = min((step + 1) / WARM_UP_STEPS, cooled, 1)
        if (time_left := run.deadline - time.monotonic()) < rate * cooling_time:
            rate, ended_by = max(time_left, 0) / cooling_time, "time limit"
        with torch.enable_grad():
            update(next(batches), rate)
        step += 1
        run.progress(step / last_step)
        if watch and schedule.lead and next_check <= step < cooling_from:
            next_check = step * CHECK_SPACING
            watch.measure()
            is_memorising = watch.lead > schedule.lead
            if schedule.patient:
                is_done = is_memorising and watch.gains_are_mostly_private
            else:
                is_done = is_memorising or (watch.has_stalled and step >= min(one_pass, SURE_STEPS))
            if is_done:
                cooling_from, last_step = step, min(2 * step, last_step)
    if step < last_step:
        ended_by = "time limit"
    elif ended_by == "plan" and last_step < schedule.steps:
        ended_by = "validation"
    learner.cpu().eval()
    return Outcome(steps=step, ended_by=ended_by)


class _Watch:
    """Follows the loss of the validation rows, and of some training rows, in nats a cell."""

    def __init__(self, learner: Learner, training: Training, device: torch.device) -> None:
        blocks = (training.validation, next(iter(training.blocks))[:WATCHED_ROWS])
        self.learner, self.width = learner, training.validation.width
        self.rows = [[tensor.to(device) for tensor in learner.prepare(block)] for block in blocks]
        self.history: list[Floats] = []

    @torch.no_grad()
    def measure(self) -> None:
        """Note both losses."""
        means = []
        self.learner.eval()
        for rows in self.rows:
            chunks = zip(*(tensor.split(256) for tensor in rows), strict=True)
            means.append(torch.cat([self.learner.losses(chunk) for chunk in chunks]).mean().item())
        self.learner.train()
        self.history.append(np.array(means) / self.width)

    @property
    def lead(self) -> float:
        """How much more the training rows have gained than the others.

        Their lead is what a membership attack feeds on. It adds up over the columns, so in a
        wide table it counts for more. Gains count from the first check, since those before
        it differ by chance between any two sets of rows.
        """
        gain, training_gain = self.history[0] - self.history[-1]
        return (training_gain - gain) * max(self.width / 20, 1) ** 0.5

    @property
    def gains_are_mostly_private(self) -> bool:
        """Whether the validation rows have lately gained under half of what training rows have."""
        gain, training_gain = self.history[-1 - PATIENCE :][0] - self.history[-1]
        return training_gain > max(2 * gain, 0)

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
        count = len(tensors[0])
        batches = max(count // size, 1)
        if (chances := learner.chances(tensors)) is None:
            order = rng.permutation(count)
        else:
            shares = chances.cpu().double().numpy()
            order = rng.choice(count, batches * size, p=shares / shares.sum())
        for rows in torch.from_numpy(order).to(device).tensor_split(batches):
            yield [tensor.index_select(0, rows) for tensor in tensors]
