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
ScheduleName = Annotated[  # "watched" is an earlier name, which model files may hold
    Literal["early_stopping", "constant", "linear"],
    BeforeValidator(lambda name: "early_stopping" if name == "watched" else name),
]


class NeuralMethod(Method):
    """The training settings. Without `epochs` or `steps`, the table's size sets the length."""

    # Caps on the default length. The cap on steps is halved for rows of `halving_width` inputs.
    # They are judgements that trade time against fidelity.
    most_epochs: ClassVar[int]
    most_steps: ClassVar[int]
    halving_width: ClassVar[int]
    memorises: ClassVar[bool] = True  # whether many steps would memorise a short table

    epochs: float | None = Field(default=None, gt=0, le=100_000)
    """Passes over the table."""
    steps: int | None = Field(default=None, ge=1, le=10_000_000)
    """Training steps, in place of `epochs`."""
    batch_size: BatchSize
    """Rows in a step."""
    learning_rate: Rate
    """Adam's peak rate."""
    schedule: ScheduleName = "early_stopping"
    """`early_stopping` holds the learning rate, decays it to zero in the second half, and decays it
    sooner if the network overfits. The papers' `constant` and `linear` never stop early."""

    def __init__(self, /, **settings: Any) -> None:
        if "epochs" in settings:  # in place of a preset's steps too
            settings.setdefault("steps", None)
        super().__init__(**settings)

    @abstractmethod
    def network(self, domain: Domain, rng: np.random.Generator, saved: State) -> "Generative":
        """Build the untrained network. Fitted encodings come from `saved`, unless it is empty."""

    def batch_rows(self, rows: int) -> int:
        """Return the batch size for a table of this many rows."""
        return min(self.batch_size, rows)

    def step_count(self, rows: int, width: int) -> int:
        """Return the number of steps, for rows of `width` numbers and one-hot entries."""
        steps = (self.epochs or self.most_epochs) * rows / self.batch_rows(rows)
        if not self.epochs:
            steps = min(steps, self.most_steps / (1 + width / self.halving_width))
            if self.schedule == "early_stopping" and self.memorises:
                # A short table has too few validation rows to show overfitting in time.
                steps = min(steps, max(rows**2 / 400, 100))
        return self.steps or math.ceil(steps)

    def fit(self, domain: Domain, training: Training, run: Run) -> tuple[Model, Outcome]:
        network = self.network(domain, run.generator("weights"), {})
        return network, network.learn(self, training, run)

    def restore(self, domain: Domain, state: State) -> Model:
        return self.network(domain, np.random.default_rng(0), state).restored(state)
