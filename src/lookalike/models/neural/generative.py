"""A network that learns a table in the shared loop, and is itself the fitted model."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from lookalike.errors import LookalikeError
from lookalike.models.base import Block, Domain, Outcome, Training
from lookalike.models.gaps import Gaps
from lookalike.models.neural import NeuralMethod, State
from lookalike.models.neural.layers import Noise, tensor
from lookalike.models.optimiser import Group, Optimiser
from lookalike.models.run import Run
from lookalike.models.threads import working_with
from lookalike.models.training import Batch, Learner, Schedule, train

STEADY = {"watched": 0.5, "constant": 1.0, "linear": 0.0}
# Rows times weights in a step. Threads gain little on less, and lose much when a core is busy.
WORK_FOR_A_THREAD = 10**9


class Generative(Learner):
    """Sees a table in which no number is missing: `gaps` turns that into more categories."""

    lead: ClassVar[float]  # in `losses` a cell: what training rows may gain on validation rows
    width: int  # of a row as the network sees it

    def __init__(self, domain: Domain, rng: np.random.Generator) -> None:
        super().__init__()
        self.gaps, self.noise = Gaps(domain), Noise(rng)
        self.domain = self.gaps.domain

    def update(self, batch: Batch, pace: float) -> None:
        """One training step, at this share of the peak learning rate."""
        raise NotImplementedError

    def draw(self, rows: int, noise: Noise) -> Block:
        """Rows without gaps."""
        raise NotImplementedError

    def learn(self, method: NeuralMethod, training: Training, run: Run) -> Outcome:
        """Train in place."""
        schedule = Schedule(
            steps=method.step_count(training.rows, self.width),
            batch_size=method.batch_rows(training.rows),
            steady=STEADY[method.schedule],
            lead=self.lead if method.schedule == "watched" else None,
            patient=True,
        )
        work = schedule.batch_size * sum(weight.numel() for weight in self.parameters())
        with working_with(min(1 + work // WORK_FOR_A_THREAD, torch.get_num_threads())):
            outcome = train(self, self.update, schedule, training, run)
        if not all(weight.isfinite().all() for weight in self.parameters()):
            raise LookalikeError(f"{method.name} diverged. Set a lower learning_rate.")
        return outcome

    @torch.inference_mode()
    def sample(self, rows: int, rng: np.random.Generator) -> Block:
        return self.gaps.emptied(self.draw(rows, Noise(rng)))

    def state(self) -> dict[str, np.ndarray]:
        return {name: weight.numpy() for name, weight in self.state_dict().items()}

    def restored(self, state: State) -> Self:
        """This network with saved weights."""
        own = self.state_dict()
        self.load_state_dict({name: torch.tensor(state[name]).view_as(own[name]) for name in own})
        return self.eval()


def adam(
    networks: Sequence[nn.Module],
    rate: float,
    decay: float = 0,
    momenta: tuple[float, float] = (0.9, 0.999),
    epsilon: float = 1e-8,
) -> Optimiser:
    """Adam on the weights of some networks."""
    weights = [weight for network in networks for weight in network.parameters()]
    return Optimiser([Group(weights, rate, decay, momenta, epsilon)])


def as_batch(*arrays: np.ndarray) -> Batch:
    """Arrays (column, row) as the loop takes them."""
    return [tensor(array.T) for array in arrays]


def by_column(batch: Batch) -> list[Tensor]:
    """A batch as tensors (column, row)."""
    return [part.T.contiguous() for part in batch]
