"""What the published neural methods share. This file holds their settings, and needs no PyTorch."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from lookalike.models.base import Domain, Method, Model, Outcome, Training
from lookalike.models.run import Run

if TYPE_CHECKING:
    from lookalike.models.neural.generative import Generative

State = Mapping[str, np.ndarray]
Widths = Annotated[
    tuple[Annotated[int, Field(ge=1, le=4_096)], ...],
    Field(min_length=1, max_length=16),
    BeforeValidator(lambda text: text.strip("[()]").split(",") if isinstance(text, str) else text),
]
Rate = Annotated[float, Field(gt=0, le=0.1)]
BatchSize = Annotated[int, Field(ge=2, le=65_536)]
Dimensions = Annotated[int, Field(ge=1, le=1_024)]


class NeuralMethod(Method):
    """How a network is trained. Without `epochs` or `steps`, the table sets the length."""

    has_steps = True
    # The default length: at most so many passes and steps, and half the steps on rows of this width
    most_epochs: ClassVar[int]
    most_steps: ClassVar[int]
    halving_width: ClassVar[int]
    memorises: ClassVar[bool] = True  # a short table, given many steps

    epochs: float | None = Field(default=None, gt=0, le=100_000)
    """Passes over the table."""
    steps: int | None = Field(default=None, ge=1, le=10_000_000)
    """Training steps, in place of `epochs`."""
    batch_size: BatchSize
    """Rows in a step."""
    learning_rate: Rate
    """Adam's peak rate."""
    schedule: Literal["watched", "constant", "linear"] = "watched"
    """`watched` holds the rate, lets it fall to zero in the second half, and winds down before it
    memorises. The papers' `constant` and `linear` (falling from the start) never stop early."""

    def __init__(self, /, **settings: Any) -> None:
        if "epochs" in settings:  # in place of a preset's steps too
            settings.setdefault("steps", None)
        super().__init__(**settings)

    @abstractmethod
    def network(self, domain: Domain, rng: np.random.Generator, saved: State) -> "Generative":
        """The untrained network. What fixes its shape comes from `saved`, unless that is empty."""

    def batch_rows(self, rows: int) -> int:
        """The size of a batch, on a table of so many rows."""
        return min(self.batch_size, rows)

    def step_count(self, rows: int, width: int) -> int:
        """The number of steps, on so many rows with so many numbers and levels in each."""
        steps = (self.epochs or self.most_epochs) * rows / self.batch_rows(rows)
        if not self.epochs:
            steps = min(steps, self.most_steps / (1 + width / self.halving_width))
            if self.schedule == "watched" and self.memorises:  # with too few rows to watch
                steps = min(steps, max(rows**2 / 400, 100))
        return self.steps or math.ceil(steps)

    def fit(self, domain: Domain, training: Training, run: Run) -> tuple[Model, Outcome]:
        network = self.network(domain, run.generator("weights"), {})
        return network, network.learn(self, training, run)

    def restore(self, domain: Domain, state: State) -> Model:
        return self.network(domain, np.random.default_rng(0), state).restored(state)
