"""The training loop, and its stream of batches."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, cycle
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from lookalike.models.base import Outcome, Training
from lookalike.models.devices import pick_device
from lookalike.models.optimiser import Optimiser
from lookalike.models.run import Run
from lookalike.models.trainer.checkpointer import Checkpointer
from lookalike.models.trainer.early_stopping import FIRST_CHECK, EarlyStopping
from lookalike.models.trainer.learner import Batch, Learner
from lookalike.models.trainer.schedule import Schedule, TrainState

DECAY_TIME = 0.3  # the share of a time limit that is kept for the decay of the learning rate
KEPT_CELLS = 10_000_000  # a table up to this size is prepared once, not in every epoch


def train(
    learner: Learner,
    update: Callable[[Batch, float], None],
    optimisers: Sequence[Optimiser],
    schedule: Schedule,
    training: Training,
    run: Run,
) -> Outcome:
    """Call `update(batch, lr_scale)` for each step, and leave the trained learner on the CPU.

    `optimisers` are those that `update` uses, and are checkpointed with the weights. Near a
    deadline the learning rate decays by the clock, so a model that is cut short has still settled.
    """
    size, rng = schedule.batch_size, run.generator("batches")
    device = pick_device(run.device, size * training.validation.width)
    learner.to(device)
    first_check = math.ceil(min(training.rows / size / 2, FIRST_CHECK))
    state = TrainState(0, int(schedule.steps * schedule.steady), schedule.steps, first_check)
    stopping, checkpointer = None, None
    if schedule.max_generalisation_gap:
        stopping = EarlyStopping(learner, schedule, training, device)
    if run.checkpoints:
        moments = (tensor for optimiser in optimisers for tensor in optimiser.moments())
        tensors = learner.state_dict() | {f"moment.{i}": m for i, m in enumerate(moments)}
        settings = f"{run.seed} {schedule} {training.rows}"
        history = stopping.history if stopping else []
        checkpointer = Checkpointer(run.checkpoints, settings, training, tensors, history)
        state = checkpointer.resume() or state
    batches = _batches(learner, training, size, rng, device, state.step)
    ended_by: Literal["plan", "validation", "time limit"] = "plan"
    decay_time = DECAY_TIME * max(run.deadline - time.monotonic(), 1e-9)
    while state.step < state.last_step:
        if (left := run.deadline - time.monotonic()) <= 0 and state.step:
            break
        lr_scale, batch = state.lr_scale, next(batches)
        if left < lr_scale * decay_time:
            lr_scale, ended_by = max(left, 0) / decay_time, "time limit"
        with torch.enable_grad():
            update(batch, lr_scale)
        state.step += 1
        if stopping:
            stopping.check(state)
        if checkpointer:
            checkpointer.save_if_due(state)
        run.progress(state.step / state.last_step)
    if state.step < state.last_step:
        ended_by = "time limit"
    elif ended_by == "plan" and state.last_step < schedule.steps:
        ended_by = "validation"
    learner.cpu().eval()
    return Outcome(steps=state.step, ended_by=ended_by)


def _batches(
    learner: Learner,
    training: Training,
    size: int,
    rng: np.random.Generator,
    device: torch.device,
    skipped: int,
) -> Iterator[list[Tensor]]:
    """Yield batches forever, reshuffled in every epoch, leaving out the first `skipped`."""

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
            if (skipped := skipped - 1) < 0:
                yield [tensor.index_select(0, rows) for tensor in tensors]
