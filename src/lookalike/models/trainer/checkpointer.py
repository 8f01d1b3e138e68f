"""Saving and resuming the training of one network."""

import time
from collections.abc import Mapping
from dataclasses import astuple

import numpy as np
import torch
from torch import Tensor

from lookalike.arrays import Floats
from lookalike.models.base import Training
from lookalike.models.checkpoints import Checkpoints
from lookalike.models.trainer.schedule import TrainState


class Checkpointer:
    """Saves and restores tensors (weights and optimiser moments) and early stopping's history.

    Both are shared with their owners, and are restored in place. The file is named after the
    settings, some rows and the initial tensors, so only the same fit of the same rows finds it.
    """

    def __init__(
        self,
        checkpoints: Checkpoints,
        settings: str,
        training: Training,
        tensors: Mapping[str, Tensor],
        history: list[Floats],
    ) -> None:
        self.checkpoints, self.tensors, self.history = checkpoints, tensors, history
        self.saved_at = checkpoints.started
        blocks = training.validation.whole, next(iter(training.blocks)).whole
        arrays = [array for block in blocks for array in (block.numbers, block.codes)]
        arrays += self._arrays().values()
        self.file = checkpoints.file(settings.encode(), *(array.tobytes() for array in arrays))

    def resume(self) -> TrainState | None:
        """Load the checkpoint, if there is one, and return its step counters."""
        if not (saved := self.checkpoints.load(self.file)):
            return None
        for name, tensor in self.tensors.items():
            tensor.copy_(torch.tensor(saved[name]).view_as(tensor))
        self.history[:] = saved["history"]
        return TrainState(*saved["place"].tolist())

    def save_if_due(self, state: TrainState) -> None:
        """Save at intervals, and also at the last step if the whole fit has lasted an interval."""
        is_last = state.step == state.last_step
        if self.checkpoints.is_due(self.checkpoints.started if is_last else self.saved_at):
            progress = {"place": np.array(astuple(state)), "history": np.array(self.history)}
            self.checkpoints.save(self.file, self._arrays() | progress)
            self.saved_at = time.time()

    def _arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().contiguous().numpy() for name, tensor in self.tensors.items()}
