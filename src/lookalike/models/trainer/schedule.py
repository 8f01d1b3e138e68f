"""The learning-rate schedule, and the position of a training run in it."""

from dataclasses import dataclass

WARM_UP_STEPS = 15


@dataclass(frozen=True)
class Schedule:
    """The length of training, the batch size and the rule for early stopping."""

    steps: int
    batch_size: int
    steady: float = 0.5  # the share of the steps before the learning rate begins to decay
    max_generalisation_gap: float | None = None  # see `EarlyStopping`; None never stops early
    noisy_loss: bool = False  # if so, early stopping ignores a plateau and asks for more evidence


@dataclass
class TrainState:
    """The step counters of a training run."""

    step: int
    decay_from: int
    last_step: int
    next_check: int  # the step at which early stopping next measures the losses

    @property
    def lr_scale(self) -> float:
        """The share of the peak learning rate: a warm-up, a plateau and a linear decay to zero."""
        decayed = (self.last_step - self.step) / max(self.last_step - self.decay_from, 1)
        return min((self.step + 1) / WARM_UP_STEPS, decayed, 1)
