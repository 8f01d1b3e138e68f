"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, cycle
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from lookalike.models.base import Block, Outcome, Training
from lookalike.models.devices import pick_device
from lookalike.models.optimiser import Optimiser
from lookalike.models.run import Run, Team
from lookalike.summaries import Floats

WARM_UP_STEPS = 15
FIRST_CHECK = 40  # steps, or half a pass over a smaller table
CHECK_SPACING = 1.25  # each check comes this many times later than the last
WATCHED_ROWS = 1_000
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
    lead: float | None = None  # by which training rows may gain on others; None: unwatched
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
    course = _Course(
        learner,
        schedule,
        training,
        _Watch(learner, training, device, run.team) if schedule.lead else None,
    )
    keeper = _Keeper(course, run) if run.checkpoints else None
    batches = _batches(
        learner, training, schedule.batch_size, run.generator("batches"), device, course.step
    )
    ended_by: Literal["plan", "validation", "time limit"] = "plan"
    cooling_time = TIME_FOR_COOLING * max(_time_left(run), 1e-9)
    with _in_team(learner, run.team):
        while course.step < course.last_step and ((left := _time_left(run)) > 0 or not course.step):
            rate, batch = course.rate, next(batches)
            if left < rate * cooling_time:
                rate, ended_by = max(left, 0) / cooling_time, "time limit"
            if run.team and len(batch[0]) >= 2 * run.team.size:
                batch = [tensor.tensor_split(run.team.size)[run.team.rank] for tensor in batch]
            with torch.enable_grad():
                update(batch, rate)
            course.advance()
            if keeper:
                keeper.keep()
            run.progress(course.step / course.last_step)
    if course.step < course.last_step:
        ended_by = "time limit"
    elif ended_by == "plan" and course.last_step < schedule.steps:
        ended_by = "validation"
    learner.cpu().eval()
    return Outcome(steps=course.step, ended_by=ended_by)


def _time_left(run: Run) -> float:
    """A team must agree on it, or some would stop and leave the others waiting."""
    left = run.deadline - time.monotonic()
    return run.team.mean(torch.tensor(left)).item() if run.team and math.isfinite(left) else left


@contextmanager
def _in_team(learner: Learner, team: Team | None) -> Iterator[None]:
    """Make every gradient the mean of the team's."""
    hooks = [w.register_hook(team.mean) for w in learner.parameters() if team and w.requires_grad]
    yield
    for hook in hooks:
        hook.remove()


class _Course:
    """How far training has come, and when its rate falls."""

    def __init__(
        self, learner: Learner, schedule: Schedule, training: Training, watch: "_Watch | None"
    ) -> None:
        self.learner, self.schedule, self.training, self.watch = learner, schedule, training, watch
        self.step, self.cooling_from, self.last_step = (
            0,
            int(schedule.steps * schedule.steady),
            schedule.steps,
        )
        self.one_pass = training.rows / schedule.batch_size
        self.next_check = math.ceil(min(self.one_pass / 2, FIRST_CHECK))

    @property
    def rate(self) -> float:
        """The share of the peak learning rate."""
        cooled = (self.last_step - self.step) / max(self.last_step - self.cooling_from, 1)
        return min((self.step + 1) / WARM_UP_STEPS, cooled, 1)

    def advance(self) -> None:
        """Count a step. Now and then, see whether it is time to wind down."""
        self.step += 1
        watch, schedule, step = self.watch, self.schedule, self.step
        if watch and schedule.lead and self.next_check <= step < self.cooling_from:
            self.next_check = math.ceil(step * CHECK_SPACING)
            watch.measure()
            is_memorising = watch.lead > schedule.lead
            if schedule.patient:
                is_done = is_memorising and watch.gains_are_mostly_private
            else:
                is_done = is_memorising or (
                    watch.has_stalled and step >= min(self.one_pass, SURE_STEPS)
                )
            if is_done:
                self.cooling_from, self.last_step = step, min(2 * step, self.last_step)


class _Keeper:
    """Takes a course up where its checkpoint left it, and writes further ones."""

    PLACE = ("step", "cooling_from", "last_step", "next_check")

    def __init__(self, course: _Course, run: Run) -> None:
        assert run.checkpoints
        self.course, self.checkpoints, self.saved = course, run.checkpoints, run.checkpoints.started
        self.writes = not run.team or not run.team.rank
        rows = course.training.validation, next(iter(course.training.blocks))
        facts = [
            array.tobytes() for block in rows for array in (block.whole.numbers, block.whole.codes)
        ]
        facts += [weight.cpu().numpy().tobytes() for weight in course.learner.state_dict().values()]
        self.file = self.checkpoints.file(
            f"{run.seed} {course.schedule} {course.training.rows}".encode(), *facts
        )
        if state := self.checkpoints.load(self.file):
            for name, tensor in self._tensors().items():
                tensor.copy_(torch.tensor(state[name]).view_as(tensor))
            vars(course).update(zip(self.PLACE, state["place"].tolist(), strict=True))
            if course.watch:
                course.watch.history = list(state["history"])

    def keep(self) -> None:
        """Save if it is time, and at the end of any training in a long fit."""
        course, is_last = self.course, self.course.step == self.course.last_step
        if self.writes and self.checkpoints.is_due(
            self.checkpoints.started if is_last else self.saved
        ):
            state = {
                name: tensor.cpu().contiguous().numpy() for name, tensor in self._tensors().items()
            }
            state["place"] = np.array([getattr(course, name) for name in self.PLACE])
            state["history"] = np.array(course.watch.history if course.watch else [])
            self.checkpoints.save(self.file, state)
            self.saved = time.time()

    def _tensors(self) -> dict[str, Tensor]:
        learner = self.course.learner
        optimisers = (value for value in vars(learner).values() if isinstance(value, Optimiser))
        moments = (tensor for optimiser in optimisers for tensor in optimiser.moments())
        return learner.state_dict() | {f"moment.{i}": tensor for i, tensor in enumerate(moments)}


class _Watch:
    """Follows the loss of the validation rows, and of some training rows, in nats a cell."""

    def __init__(
        self, learner: Learner, training: Training, device: torch.device, team: Team | None
    ) -> None:
        blocks = (training.validation, next(iter(training.blocks))[:WATCHED_ROWS])
        self.learner, self.width, self.team = learner, training.validation.width, team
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
        agreed = self.team.mean(torch.tensor(means)).tolist() if self.team else means
        self.history.append(np.array(agreed) / self.width)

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
    learner: Learner,
    training: Training,
    size: int,
    rng: np.random.Generator,
    device: torch.device,
    skipped: int,
) -> Iterator[list[Tensor]]:
    """Batches without end, shuffled anew on every pass, but for the first so many."""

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
