"""A network that learns a table in the shared loop, and is itself the fitted model."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from lookalike.errors import LookalikeError
from lookalike.models.base import Block, Domain, Outcome, Training
from lookalike.models.missing import MissingIndicators
from lookalike.models.neural import NeuralMethod, State
from lookalike.models.neural.layers import Noise, tensor
from lookalike.models.optimiser import Optimiser, ParameterGroup
from lookalike.models.run import Run
from lookalike.models.threads import torch_threads
from lookalike.models.trainer import Batch, Learner, Schedule, train

STEADY = {"early_stopping": 0.5, "constant": 1.0, "linear": 0.0}
# Rows times weights in a step. Threads gain little on less, and lose much when a core is busy.
WORK_FOR_A_THREAD = 10**9


class Generative(Learner):
    """Sees a table without missing numbers, which `indicators` turns into categorical columns."""

    max_generalisation_gap: ClassVar[float]  # per cell, in the units of `losses`
    width: int  # of a row as the network sees it

    def __init__(self, domain: Domain, rng: np.random.Generator) -> None:
        super().__init__()
        self.indicators, self.noise = MissingIndicators(domain), Noise(rng)
        self.domain, self.optimisers = self.indicators.domain, list[Optimiser]()

    def adam(
        self,
        networks: Sequence[nn.Module | None],
        rate: float,
        decay: float = 0,
        momenta: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
    ) -> Optimiser:
        """Make an Adam optimiser for the networks that exist, and register it for checkpoints."""
        weights = [weight for network in networks if network for weight in network.parameters()]
        self.optimisers.append(Optimiser([ParameterGroup(weights, rate, decay, momenta, epsilon)]))
        return self.optimisers[-1]

    def update(self, batch: Batch, lr_scale: float) -> None:
        """Take one training step, at this share of the peak learning rate."""
        raise NotImplementedError

    def draw(self, rows: int, noise: Noise) -> Block:
        """Draw rows in `self.domain`, with indicators in place of missing numbers."""
        raise NotImplementedError

    def learn(self, method: NeuralMethod, training: Training, run: Run) -> Outcome:
        """Train in place."""
        stops_early = method.schedule == "early_stopping"
        schedule = Schedule(
            steps=method.step_count(training.rows, self.width),
            batch_size=method.batch_rows(training.rows),
            steady=STEADY[method.schedule],
            max_generalisation_gap=self.max_generalisation_gap if stops_early else None,
            noisy_loss=True,
        )
        work = schedule.batch_size * sum(weight.numel() for weight in self.parameters())
        with torch_threads(min(1 + work // WORK_FOR_A_THREAD, torch.get_num_threads())):
            outcome = train(self, self.update, self.optimisers, schedule, training, run)
        if not all(weight.isfinite().all() for weight in self.parameters()):
            raise LookalikeError(f"{method.name} diverged. Set a lower learning_rate.")
        return outcome

    @torch.inference_mode()
    def sample(self, rows: int, rng: np.random.Generator) -> Block:
        return self.indicators.emptied(self.draw(rows, Noise(rng)))

    def state(self) -> dict[str, np.ndarray]:
        return {name: weight.numpy() for name, weight in self.state_dict().items()}

    def restored(self, state: State) -> Self:
        """Load saved weights, and return this network."""
        own = self.state_dict()
        self.load_state_dict({name: torch.tensor(state[name]).view_as(own[name]) for name in own})
        return self.eval()


def as_batch(*arrays: np.ndarray) -> Batch:
    """Transpose arrays (column, row) into a batch, whose first axis is the row."""
    return [tensor(array.T) for array in arrays]


def by_column(batch: Batch) -> list[Tensor]:
    """A batch as tensors (column, row)."""
    return [part.T.contiguous() for part in batch]
